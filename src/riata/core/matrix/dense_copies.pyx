"""Copies of dense X: the working set's columns, the screening copy and the sparse copy."""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int16_t
from libc.stdlib cimport free, malloc

from ..linalg cimport blas
from ..runtime cimport Arena, Monitor, clear, round_up, zeroed
from ..simd cimport elementwise, kernels
from ..simd.kernels cimport real
from ..simd.lines cimport Vectors, mix_lines
from .base cimport Selection


cdef enum:
    BLAS_WIDTH = 192  # the fewest columns that BLAS multiplies at nearly full speed
    SLIM = 40  # the most columns for which BLAS would spend too long repacking the other side
    STRIP = 512  # rows of four columns that stay in the nearest cache, for several vectors


cdef inline bint consecutive(const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if slots[i] != slots[0] + i:
            return False
    return True


cdef struct Product:
    # out += left.T @ right; left[:, slots] if there are slots.
    Py_ssize_t rows
    double* left
    Py_ssize_t left_stride
    const Py_ssize_t* slots
    double* right
    Py_ssize_t n_right
    double* out


cdef void multiply_panel(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """The rows first:stop of a Product; a triangle of them, if left is right."""
    cdef Product* p = <Product*>job
    cdef double* left = p.left + first * p.left_stride
    cdef double* out = p.out + first * p.n_right
    cdef Py_ssize_t done = stop if p.left == p.right else 0
    if done:
        blas.add_gram(True, stop - first, p.rows, 1, left, p.rows, out + first, p.n_right)
    if p.slots:
        kernels.add_dots(p.rows, p.left, p.left_stride, p.slots + first, stop - first, p.right,
                         p.rows, p.n_right, out)
    elif done < p.n_right:
        blas.add_product(c"T", p.n_right - done, p.rows, p.right + done * p.rows, p.rows,
                         stop - first, left, p.left_stride, out + done, p.n_right)


cdef struct Combination:
    void* columns
    const Py_ssize_t* slots
    Py_ssize_t count, width
    const double* a
    double* out


cdef void combine_rows(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Combination* c = <Combination*>job
    cdef Py_ssize_t n = (<DenseColumns>c.columns).n_rows, stride = (<DenseColumns>c.columns).stride
    mix_lines(stop - first, (<DenseColumns>c.columns).values + first, stride, c.slots, c.count,
              Vectors(c.a, 1, c.width), c.out + first, n, c.width)


cdef class DenseColumns(Columns):
    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        Columns.__init__(self, n_rows, monitor)
        self.centred = True
        self.stride = round_up(n_rows, 8)

    cdef double* extend(self, Py_ssize_t count) except NULL nogil:
        """Room for `count` more columns, `stride` apart."""
        self.reserve(&self.values, (self.count + count) * self.stride)
        self.count += count
        return self.values + (self.count - count) * self.stride

    cdef int append_ones(self) except -1 nogil:
        cdef double* x = self.extend(1)
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            x[i] = 1
        return 0

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        return kernels.weighted_dot(self.n_rows, self.values + slot * self.stride, vector, weight)

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        kernels.weighted_axpy(self.n_rows, a, self.values + slot * self.stride, vector, weight)

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, first = 0, rows
        clear(count * width, out)
        while first < n:
            rows = min(n - first, n if width == 1 else <Py_ssize_t>STRIP)
            kernels.add_dots(rows, self.values + first, self.stride, slots, count, vectors + first,
                             n, width, out)
            first += rows

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Combination job = Combination(<void*>self, slots, count, width, a, vectors)
        return self.monitor.share(combine_rows, &job, self.n_rows, 2048,
                                  count * (1 + width) / 2.0 * self.pass_cost(0))

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        cdef const double* x = self.values + slot * self.stride
        cdef double sums[3]
        if weight == NULL:
            total[0] = kernels.total(self.n_rows, x)
            return kernels.dot(self.n_rows, x, x)
        kernels.column_sums(self.n_rows, x, 0, weight, weight, sums)
        total[0] = sums[0]
        return sums[1]

    cdef void pack(self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t first,
                   Py_ssize_t rows, const double* weight, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            kernels.multiply(rows, self.values + slots[i] * self.stride + first, weight,
                             out + i * rows)

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        cdef bint slim = n_b <= SLIM, in_place = slim or consecutive(a, n_a)
        cdef Py_ssize_t chunk = min(self.n_rows, 1024 * (1 + (n_b < 16)) if slim else 512)
        cdef Py_ssize_t first = 0, rows, i
        self.reserve(&self.packed, chunk * (1 + n_b + (0 if in_place or a == b else n_a)))
        cdef double* sqrt_weight = self.packed
        cdef double* right = sqrt_weight + chunk
        cdef Product product
        while first < self.n_rows:
            rows = min(chunk, self.n_rows - first)
            product = Product(rows, right, rows, NULL, right, n_b, out)
            if a == b and not slim:
                if weight:
                    for i in range(rows):
                        sqrt_weight[i] = sqrt(weight[first + i])
                self.pack(b, n_b, first, rows, sqrt_weight if weight else NULL, right)
            else:
                self.pack(b, n_b, first, rows, weight + first if weight else NULL, right)
                if in_place:
                    product.left = self.values + first + (0 if slim else a[0] * self.stride)
                    product.slots = a if slim else NULL
                    product.left_stride = self.stride
                else:
                    product.left = right + chunk * n_b
                    self.pack(a, n_a, first, rows, NULL, product.left)
            self.monitor.share(multiply_panel, &product, n_a, 16 if slim else BLAS_WIDTH,
                               self.cross_cost(n_a, n_b) * rows / self.n_rows / (1 + (a == b)))
            first += rows
        return 0

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 15 + 0.22 * self.n_rows

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return 500 + self.n_rows * (0.055 * n_a * n_b + 0.2 * n_a + 0.4 * n_b)


cdef struct Products:
    void* matrix
    Selection* selection
    const double* norms  # of the vectors; their totals and their float32 copies follow
    Py_ssize_t count
    double* out


cdef class DenseStorage(Matrix):
    """What the screening copy reads of dense X."""

    cdef void copy_panel(self, Py_ssize_t first, Py_ssize_t width, const double* centre,
                         double* out) noexcept nogil:
        """Up to PANEL neighbouring columns, less their centres, one after another."""

    cdef double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        i = j * self.n_rows + i if self.by_column else i * self.n_columns + j
        return (<const float*>self.values)[i] if self.single else (<const double*>self.values)[i]


cdef class QuantisedMatrix(Matrix):
    """The 16-bit screening copy. Column j is about origin[j] + step[j] * values[j]."""

    cdef void* source  # only while it is being built
    cdef int16_t* values
    cdef double* origin
    cdef double* step
    cdef Py_ssize_t stride

    def __init__(self, DenseStorage X, Monitor monitor):
        cdef Py_ssize_t n = X.n_rows, p = X.n_columns
        self.n_rows, self.n_columns, self.by_column = n, p, True
        self.pass_cost = 0.1 * n * p
        self.stride = round_up(n, 32)
        self.reserve(&self.values, self.stride * p, sizeof(int16_t))
        self.reserve(&self.origin, p)
        self.reserve(&self.step, p)
        self.reserve(&self.error, p)
        self.source = <void*>X
        with nogil:
            monitor.share(quantise_columns, <void*>self, p, PANEL, X.copy_cost)
        if self.source == NULL:
            raise MemoryError

    cdef void quantise(self, Py_ssize_t first, Py_ssize_t stop, void* X) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, j, width = 1 if (<DenseStorage>X).by_column else PANEL
        cdef Py_ssize_t column_bytes = n * (8 - 4 * (<DenseStorage>X).single) * (width == 1)
        cdef const char* upcoming
        cdef double* panel = <double*>malloc(8 * n * width)
        while first < stop and panel:
            width = min(width, stop - first)
            for j in range(first, first + width):
                self.origin[j] = (<DenseStorage>X).entry(0, j)
            (<DenseStorage>X).copy_panel(first, width, self.origin, panel)
            for j in range(first, first + width):
                upcoming = <const char*>(<DenseStorage>X).values + (j + 1) * column_bytes
                self.step[j] = elementwise.quantise(n, panel + (j - first) * n,
                                                    self.values + j * self.stride, upcoming)
                # Half a step from rounding, and under a seventh from float32 arithmetic.
                self.error[j] = 0.65 * self.step[j] * sqrt(n)
            first += width
        if panel == NULL:
            self.source = NULL
        free(panel)

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t n = self.n_rows, i, k
        cdef double* norms = <double*>zeroed(n_vectors * (2 * sizeof(double) + 4 * self.stride))
        cdef double* totals = norms + n_vectors
        cdef float* narrow = <float*>(totals + n_vectors)
        for k in range(n_vectors):  # at unit norm, whatever the units of y, float32 has the range
            norms[k] = max(sqrt(kernels.dot(n, vectors + k * n, vectors + k * n)), 1e-300)
            totals[k] = kernels.total(n, vectors + k * n)
            for i in range(n):
                narrow[k * self.stride + i] = vectors[k * n + i] / norms[k]
        cdef Products job = Products(<void*>self, selection, norms, n_vectors, out)
        try:
            monitor.share(correlate_quantised, &job, selection.count, 1,
                          self.pass_cost * n_vectors * selection.count / self.n_columns)
        finally:
            free(norms)
        return 0

    cdef void multiply(self, Products* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef const double* norms = job.norms
        cdef const double* totals = norms + job.count
        cdef const float* narrow = <const float*>(totals + job.count)
        cdef Py_ssize_t i, j, k
        cdef double product
        cdef const int16_t* upcoming
        for i in range(first, stop):
            j = job.selection.columns[i]
            upcoming = self.values + job.selection.columns[min(i + 2, stop - 1)] * self.stride
            for k in range(job.count):
                product = elementwise.quantised_dot(self.stride, self.values + j * self.stride,
                                                    narrow + k * self.stride, upcoming)
                job.out[k * job.selection.count + i] = (
                    product * self.step[j] * norms[k]
                    + totals[k] * (self.origin[j] - job.selection.centre[j]))


cdef void quantise_columns(void* matrix, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef void* source = (<QuantisedMatrix>matrix).source
    if source:
        (<QuantisedMatrix>matrix).quantise(first, stop, source)


cdef void correlate_quantised(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    (<QuantisedMatrix>(<Products*>job).matrix).multiply(<Products*>job, first, stop)


def compress(X, origin, Py_ssize_t most_entries, Monitor monitor):
    """The sparse copy of X - origin, or None if it has more than `most_entries`.

    It is CSC's three arrays if X is column-major, or else CSR's.
    """
    cdef Arena arrays = Arena()
    cdef bint by_column = X.flags.f_contiguous, single = X.itemsize == 4
    cdef Py_ssize_t n_lines, length, line = 0
    n_lines, length = X.shape[::-1] if by_column else X.shape
    data, indices = np.empty(most_entries + length), np.empty(most_entries + length, np.int32)
    indptr = np.zeros(n_lines + 1, np.intp)
    cdef const void* source = arrays.address(X, X.size * (4 if single else 8))
    cdef const double* origins = arrays.borrow(origin, X.shape[1])
    cdef double* values = arrays.borrow(data, 0)
    cdef int* places = <int*>arrays.address(indices, 0)
    cdef Py_ssize_t* start = <Py_ssize_t*>arrays.address(indptr, 0)
    cdef SparseLine out
    with nogil:
        while line < n_lines and start[line] <= most_entries:
            out = SparseLine(values + start[line], places + start[line], origins + line * by_column,
                             not by_column)
            start[line + 1] = start[line] + (
                compress_line(length, <const float*>source + line * length, out) if single
                else compress_line(length, <const double*>source + line * length, out))
            line += 1
            monitor.spend(0.5 * length)
    if start[line] > most_entries:
        return None
    return data[:start[line]], indices[:start[line]], indptr.astype(
        np.int32 if start[line] < 2**31 else np.int64)


cdef struct SparseLine:
    double* values
    int* places
    const double* origin
    Py_ssize_t origin_step


cdef Py_ssize_t compress_line(Py_ssize_t length, const real* x, SparseLine out) noexcept nogil:
    """Every place is written and only some are kept, so that there is no branch to mispredict."""
    cdef Py_ssize_t i, count = 0
    for i in range(length):
        out.places[count] = i
        count += x[i] != out.origin[i * out.origin_step]
    for i in range(count):
        out.values[i] = x[out.places[i]] - out.origin[out.places[i] * out.origin_step]
    return count
