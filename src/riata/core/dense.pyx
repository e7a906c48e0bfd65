"""Dense X in either order, as float32 or float64, and its 16-bit shadow."""

from libc.math cimport sqrt
from libc.stdint cimport int16_t
from libc.stdlib cimport free, malloc

from . cimport kernels
from .columns cimport Columns, DenseColumns
from .kernels cimport ROW_BAND, real
from .matrix cimport Matrix, Selection, gain_of
from .memory cimport clear, copy, prefetch, zeroed
from .monitor cimport Monitor


cdef enum:
    STRIP = 8192  # rows of a column-major X whose weights stay in the cache
    TILE = 8  # rows of a row-major X that fill one cache line of a gathered column
    PANEL = 64  # columns of a row-major X that are worth reading together


cdef enum Operation:
    MOMENTS, CORRELATE, GATHER


cdef struct Pass:
    # The arguments of any operation, as a job for threads and for one switch over storage types.
    Operation operation
    void* matrix
    Selection* selection
    const double* weight
    const double* vectors
    Py_ssize_t count  # of vectors; for MOMENTS, the row that sums are taken about
    double* out
    Py_ssize_t stride  # of out
    double* mean
    double* variance


cdef inline Pass new_pass(Operation operation, void* matrix, Selection* selection,
                          const double* vectors, Py_ssize_t count, double* out,
                          Py_ssize_t stride) noexcept nogil:
    return Pass(operation, matrix, selection, NULL, vectors, count, out, stride, NULL, NULL)


cdef class DenseMatrix(Matrix):
    cdef const void* values
    cdef bint single
    cdef Py_ssize_t grain

    def __init__(self, X):
        self.n_rows, self.n_columns = X.shape
        cdef double size = self.n_rows * self.n_columns
        self.values = self.address(X, X.nbytes)
        self.single = X.itemsize == 4
        self.by_column = X.flags.f_contiguous
        self.grain = 1 if self.by_column else 8 * PANEL
        self.pass_cost = 0.06 * X.nbytes
        if self.n_rows >= 32:
            self.shadow_bytes = 2 * size
            self.shadow_cost = (0.9 if self.by_column else 1.2) * size

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        # Sums are taken about the heaviest row: they do not cancel, and a constant column gives 0.
        cdef Py_ssize_t i, j, heaviest = 0
        cdef double vector_total = kernels.total(self.n_rows, vector)
        for i in range(self.n_rows):
            if weight[i] > weight[heaviest]:
                heaviest = i
        cdef Pass job = new_pass(MOMENTS, <void*>self, NULL, vector, heaviest, product, 0)
        job.weight, job.mean, job.variance = weight, mean, variance
        monitor.share(do_pass, &job, self.n_columns, self.grain, self.pass_cost)
        for j in range(self.n_columns):
            variance[j] -= mean[j] * mean[j]
            product[j] -= mean[j] * vector_total
            mean[j] += self.entry(heaviest, j)
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t count = selection.count if self.by_column else self.n_columns
        cdef Pass job = new_pass(CORRELATE, <void*>self, selection, vectors, n_vectors, out, count)
        return monitor.share(do_pass, &job, count, self.grain,
                             self.pass_cost * n_vectors * count / self.n_columns)

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef double* out = (<DenseColumns>target).extend(selection.count)
        cdef Pass job = new_pass(GATHER, <void*>self, selection, NULL, 0, out,
                                 (<DenseColumns>target).stride)
        return target.monitor.share(do_pass, &job, selection.count, min(self.grain, PANEL),
                                    (3.0 - 2 * self.by_column) * self.n_rows * selection.count)

    cdef Columns new_columns(self, Monitor monitor):
        return DenseColumns(self.n_rows, monitor)

    cdef Matrix build_shadow(self, Monitor monitor):
        return QuantisedMatrix(self, monitor)

    cdef double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        i = j * self.n_rows + i if self.by_column else i * self.n_columns + j
        return (<const float*>self.values)[i] if self.single else (<const double*>self.values)[i]


cdef void do_pass(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef void* X = (<Pass*>job).matrix
    cdef const void* values = (<DenseMatrix>X).values
    if (<DenseMatrix>X).single:
        do_typed_pass(<DenseMatrix>X, <const float*>values, <Pass*>job, first, stop)
    else:
        do_typed_pass(<DenseMatrix>X, <const double*>values, <Pass*>job, first, stop)


cdef void do_typed_pass(DenseMatrix X, const real* values, Pass* job, Py_ssize_t first,
                        Py_ssize_t stop) noexcept nogil:
    if X.by_column and job.operation == MOMENTS:
        sum_by_columns(values, X.n_rows, job, first, stop)
    elif X.by_column:
        pass_by_columns(values, X.n_rows, job, first, stop)
    elif job.operation == GATHER:
        gather_by_rows(values, X.n_rows, X.n_columns, job, first, stop)
    else:
        while first < stop:
            pass_by_rows(values, X.n_rows, X.n_columns, job, first, min(stop - first, ROW_BAND))
            first += ROW_BAND


cdef void sum_by_columns(const real* values, Py_ssize_t n, Pass* job, Py_ssize_t first,
                         Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t j, top = 0
    cdef double sums[3]
    while top < n:
        for j in range(first, stop):
            kernels.column_sums(min(n - top, <Py_ssize_t>STRIP), values + j * n + top,
                                values[j * n + job.count], job.weight + top, job.vectors + top,
                                sums)
            job.mean[j] += sums[0]
            job.variance[j] += sums[1]
            job.out[j] += sums[2]
        top += STRIP


cdef void pass_by_columns(const real* values, Py_ssize_t n, Pass* job, Py_ssize_t first,
                          Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i, j, k
    cdef const real* x
    for i in range(first, stop):
        j = job.selection.columns[i]
        x = values + j * n
        if job.operation == GATHER:
            kernels.rescale(n, x, job.selection.centre[j], gain_of(job.selection.gain, j),
                            job.out + i * job.stride)
        else:
            for k in range(job.count):
                job.out[k * job.stride + i] = kernels.centred_dot(n, x, job.selection.centre[j],
                                                                  job.vectors + k * n)


cdef void pass_by_rows(const real* values, Py_ssize_t n, Py_ssize_t p, Pass* job, Py_ssize_t first,
                       Py_ssize_t width) noexcept nogil:
    cdef double sums[3 * ROW_BAND]
    cdef Py_ssize_t i, k
    values += first
    if job.operation == MOMENTS:
        for k in range(3):
            clear(width, sums + k * ROW_BAND)
        for i in range(0, n, 4):
            kernels.row_sums(width, values + i * p, p, n - i, values + job.count * p,
                             job.weight + i, job.vectors + i, sums)
        copy(width, sums, job.mean + first)
        copy(width, sums + ROW_BAND, job.variance + first)
        copy(width, sums + 2 * ROW_BAND, job.out + first)
        return
    for k in range(job.count):
        clear(width, job.out + k * p + first)
    for i in range(0, n, 4):
        for k in range(job.count):
            kernels.add_centred_rows(width, job.vectors + k * n + i, values + i * p, p, n - i,
                                     job.selection.centre + first, job.out + k * p + first)


cdef void gather_by_rows(const real* values, Py_ssize_t n, Py_ssize_t p, Pass* job,
                         Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Py_ssize_t i, j, row, top = 0
    cdef double centre, gain
    cdef const real* x
    cdef double* out
    while top < n:
        for i in range(first, stop):
            j = job.selection.columns[i]
            centre, gain = job.selection.centre[j], gain_of(job.selection.gain, j)
            x, out = values + top * p + j, job.out + i * job.stride + top
            prefetch(out + 2 * TILE)
            prefetch(x + (TILE + i % TILE) * p)
            if top + TILE <= n:
                for row in range(TILE):
                    out[row] = (x[row * p] - centre) * gain
            else:
                for row in range(n - top):
                    out[row] = (x[row * p] - centre) * gain
        top += TILE


cdef class QuantisedMatrix(Matrix):
    """Column j is about origin[j] + step[j] * values[j]: a quarter of the bytes, by columns."""

    cdef void* source  # only while it is being built
    cdef int16_t* values
    cdef double* origin
    cdef double* step
    cdef Py_ssize_t stride

    def __init__(self, DenseMatrix X, Monitor monitor):
        cdef Py_ssize_t n = X.n_rows, p = X.n_columns
        self.n_rows, self.n_columns, self.by_column = n, p, True
        self.pass_cost = 0.1 * n * p
        self.stride = (n + 31) // 32 * 32
        self.reserve(&self.values, self.stride * p, sizeof(int16_t))
        self.reserve(&self.origin, p)
        self.reserve(&self.step, p)
        self.reserve(&self.error, p)
        self.source = <void*>X
        with nogil:
            monitor.share(quantise_columns, <void*>self, p, PANEL, X.shadow_cost)
        if self.source == NULL:
            raise MemoryError

    cdef void quantise(self, Py_ssize_t first, Py_ssize_t stop, void* X) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, i, j, width = 1 if (<DenseMatrix>X).by_column else PANEL
        cdef Py_ssize_t column_bytes = n * (8 - 4 * (<DenseMatrix>X).single) * (width == 1)
        cdef Py_ssize_t columns[PANEL]
        cdef const char* upcoming
        cdef Selection selection = Selection(&columns[0], 0, self.origin, self.step)
        cdef Pass job = new_pass(GATHER, X, &selection, NULL, 0, <double*>malloc(8 * n * width), n)
        while first < stop and job.out:
            width = min(width, stop - first)
            for i in range(width):
                j = columns[i] = first + i
                self.origin[j], self.step[j] = (<DenseMatrix>X).entry(0, j), 1
            do_pass(&job, 0, width)
            for j in range(first, first + width):
                upcoming = <const char*>(<DenseMatrix>X).values + (j + 1) * column_bytes
                self.step[j] = kernels.quantise(n, job.out + (j - first) * n,
                                                self.values + j * self.stride, upcoming)
                # Half a step from rounding, and under a seventh from float32 arithmetic.
                self.error[j] = 0.65 * self.step[j] * sqrt(n)
            first += width
        if job.out == NULL:
            self.source = NULL
        free(job.out)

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
        cdef Pass job = new_pass(CORRELATE, <void*>self, selection, norms, n_vectors, out,
                                 selection.count)
        try:
            monitor.share(correlate_quantised, &job, selection.count, 1,
                          self.pass_cost * n_vectors * selection.count / self.n_columns)
        finally:
            free(norms)
        return 0

    cdef void multiply(self, Pass* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
        cdef const double* norms = job.vectors
        cdef const double* totals = norms + job.count
        cdef const float* narrow = <const float*>(totals + job.count)
        cdef Py_ssize_t i, j, k
        cdef double product
        cdef const int16_t* upcoming
        for i in range(first, stop):
            j = job.selection.columns[i]
            upcoming = self.values + job.selection.columns[min(i + 2, stop - 1)] * self.stride
            for k in range(job.count):
                product = kernels.quantised_dot(self.stride, self.values + j * self.stride,
                                                narrow + k * self.stride, upcoming)
                job.out[k * job.stride + i] = (product * self.step[j] * norms[k] + totals[k]
                                               * (self.origin[j] - job.selection.centre[j]))


cdef void quantise_columns(void* matrix, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef void* source = (<QuantisedMatrix>matrix).source
    if source:
        (<QuantisedMatrix>matrix).quantise(first, stop, source)


cdef void correlate_quantised(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    (<QuantisedMatrix>(<Pass*>job).matrix).multiply(<Pass*>job, first, stop)
