"""Dense X in either order, as float32 or float64, and its 16-bit shadow."""

from libc.math cimport sqrt
from libc.stdint cimport int16_t
from libc.stdlib cimport calloc, free

from . cimport kernels
from .columns cimport Columns, DenseColumns
from .kernels cimport real
from .matrix cimport Matrix, Selection
from .memory cimport clear
from .monitor cimport Monitor


cdef enum:
    BAND = 1024  # columns of a row-major X whose sums stay in the nearest cache
    TILE = 8  # rows of a row-major X that fill one cache line of a gathered column
    PANEL = 64  # columns quantised at a time


cdef class DenseMatrix(Matrix):
    cdef const void* values
    cdef bint single

    def __init__(self, X):
        self.n_rows, self.n_columns = X.shape
        cdef double size = self.n_rows * self.n_columns
        self.values = self.address(X, X.nbytes)
        self.single = X.itemsize == 4
        self.by_column = X.flags.f_contiguous
        self.pass_cost = 0.06 * X.nbytes
        if self.n_rows >= 32:
            self.shadow_bytes = 2 * size
            self.shadow_cost = 1.2 * size

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        if self.single:
            return moments(self, <const float*>self.values, weight, vector, mean, variance,
                           product, monitor)
        return moments(self, <const double*>self.values, weight, vector, mean, variance, product,
                       monitor)

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        if self.single:
            return correlate(self, <const float*>self.values, selection, vectors, n_vectors, out,
                             monitor)
        return correlate(self, <const double*>self.values, selection, vectors, n_vectors, out,
                         monitor)

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef double* out = (<DenseColumns>target).extend(selection.count)
        cdef Py_ssize_t stride = (<DenseColumns>target).stride
        if self.single:
            return gather(self, <const float*>self.values, selection, out, stride, target.monitor)
        return gather(self, <const double*>self.values, selection, out, stride, target.monitor)

    cdef Columns new_columns(self, Monitor monitor):
        return DenseColumns(self.n_rows, monitor)

    cdef Matrix build_shadow(self, Monitor monitor):
        return QuantisedMatrix(self, monitor)

    cdef double first_entry(self, Py_ssize_t j) noexcept nogil:
        j *= self.n_rows if self.by_column else 1
        return (<const float*>self.values)[j] if self.single else (<const double*>self.values)[j]


cdef int moments(DenseMatrix X, const real* values, const double* weight, const double* vector,
                 double* mean, double* variance, double* product, Monitor monitor) except -1 nogil:
    # Sums are taken about the heaviest row: they do not cancel, and a constant column gives 0.
    cdef Py_ssize_t n = X.n_rows, p = X.n_columns, i, j, first = 0, heaviest = 0
    cdef double vector_total = kernels.total(n, vector)
    cdef double sums[3]
    for i in range(n):
        if weight[i] > weight[heaviest]:
            heaviest = i
    cdef const real* origin = values + heaviest * (1 if X.by_column else p)
    if X.by_column:
        for j in range(p):
            kernels.column_sums(n, values + j * n, origin[j * n], weight, vector, sums)
            mean[j], variance[j], product[j] = sums[0], sums[1], sums[2]
            monitor.spend(0.5 * n)
    else:
        while first < p:
            j = min(<Py_ssize_t>BAND, p - first)
            for i in range(n):
                kernels.row_sums(j, values + i * p + first, origin + first, weight[i], vector[i],
                                 mean + first, variance + first, product + first)
                monitor.spend(0.5 * j)
            first += j
    for j in range(p):
        variance[j] -= mean[j] * mean[j]
        product[j] -= mean[j] * vector_total
        mean[j] += origin[j * n if X.by_column else j]
    return 0


cdef int correlate(DenseMatrix X, const real* values, Selection* selection, const double* vectors,
                   Py_ssize_t n_vectors, double* out, Monitor monitor) except -1 nogil:
    cdef Py_ssize_t n = X.n_rows, p = X.n_columns, i, j, k
    if X.by_column:
        for i in range(selection.count):
            j = selection.columns[i]
            for k in range(n_vectors):
                out[k * p + j] = kernels.centred_dot(n, values + j * n, selection.centre[j],
                                                     vectors + k * n)
            monitor.spend(X.pass_cost * n_vectors / p)
    else:
        clear(n_vectors * p, out)
        for i in range(n):
            for k in range(n_vectors):
                kernels.centred_axpy(p, vectors[k * n + i], values + i * p, selection.centre,
                                     out + k * p)
            monitor.spend(X.pass_cost * n_vectors / n)
    return 0


cdef int gather(DenseMatrix X, const real* values, Selection* selection, double* out,
                Py_ssize_t stride, Monitor monitor) except -1 nogil:
    cdef Py_ssize_t n = X.n_rows, p = X.n_columns, i, j, row, first = 0
    cdef double centre, gain
    if X.by_column:
        for i in range(selection.count):
            j = selection.columns[i]
            kernels.rescale(n, values + j * n, selection.centre[j], selection.gain[j],
                            out + i * stride)
            monitor.spend(n)
        return 0
    while first < n:
        for i in range(selection.count):
            j = selection.columns[i]
            centre, gain = selection.centre[j], selection.gain[j]
            for row in range(first, min(first + TILE, n)):
                out[i * stride + row] = (values[row * p + j] - centre) * gain
        monitor.spend(3 * TILE * selection.count)
        first += TILE
    return 0


cdef class QuantisedMatrix(Matrix):
    """Column j is about origin[j] + step[j] * values[j]: a quarter of the bytes, by columns."""

    cdef int16_t* values
    cdef double* origin
    cdef double* step
    cdef Py_ssize_t stride

    def __init__(self, DenseMatrix X, Monitor monitor):
        cdef Py_ssize_t n = X.n_rows, p = X.n_columns, i, j, first = 0
        cdef Py_ssize_t columns[PANEL]
        cdef Selection selection
        cdef DenseColumns panel = X.new_columns(monitor)
        self.n_rows, self.n_columns, self.by_column = n, p, True
        self.pass_cost = 0.12 * n * p
        self.stride = (n + 31) // 32 * 32
        self.reserve(&self.values, self.stride * p, sizeof(int16_t))
        self.reserve(&self.origin, p)
        self.reserve(&self.step, p)
        self.reserve(&self.error, p)
        selection = Selection(&columns[0], 0, self.origin, self.step)
        with nogil:
            while first < p:
                selection.count = min(1 if X.by_column else <Py_ssize_t>PANEL, p - first)
                for i in range(selection.count):
                    j = columns[i] = first + i
                    self.origin[j], self.step[j] = X.first_entry(j), 1
                panel.count = 0
                X.gather(&selection, panel)
                for i in range(selection.count):
                    j = first + i
                    self.step[j] = kernels.quantise(n, panel.values + i * panel.stride,
                                                    self.values + j * self.stride)
                    # Half a step from rounding, and under a seventh from float32 arithmetic.
                    self.error[j] = 0.65 * self.step[j] * sqrt(n)
                first += selection.count

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t n = self.n_rows, i, j, k
        cdef double product
        cdef double* norms = <double*>calloc(n_vectors, 2 * sizeof(double) + 4 * self.stride)
        if norms == NULL:
            raise MemoryError
        cdef double* totals = norms + n_vectors
        cdef float* narrow = <float*>(totals + n_vectors)
        for k in range(n_vectors):  # at unit norm, whatever the units of y, float32 has the range
            norms[k] = max(sqrt(kernels.dot(n, vectors + k * n, vectors + k * n)), 1e-300)
            totals[k] = kernels.total(n, vectors + k * n)
            for i in range(n):
                narrow[k * self.stride + i] = vectors[k * n + i] / norms[k]
        for i in range(selection.count):
            j = selection.columns[i]
            for k in range(n_vectors):
                product = kernels.quantised_dot(self.stride, self.values + j * self.stride,
                                                narrow + k * self.stride)
                out[k * self.n_columns + j] = (product * self.step[j] * norms[k]
                                               + (self.origin[j] - selection.centre[j]) * totals[k])
        free(norms)
        return monitor.spend(self.pass_cost * n_vectors * selection.count / self.n_columns)
