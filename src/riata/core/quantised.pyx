"""A 16-bit shadow of dense X, with a bound on its error."""

from libc.math cimport sqrt
from libc.stdint cimport int16_t
from libc.stdlib cimport free, malloc

from . cimport kernels, screen_kernels
from .dense cimport PANEL, DenseMatrix
from .matrix cimport Matrix, Selection
from .memory cimport zeroed
from .monitor cimport Monitor


cdef struct Products:
    void* matrix
    Selection* selection
    const double* norms  # of the vectors; their totals and their float32 copies follow
    Py_ssize_t count
    double* out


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
        cdef Py_ssize_t n = self.n_rows, j, width = 1 if (<DenseMatrix>X).by_column else PANEL
        cdef Py_ssize_t column_bytes = n * (8 - 4 * (<DenseMatrix>X).single) * (width == 1)
        cdef const char* upcoming
        cdef double* panel = <double*>malloc(8 * n * width)
        while first < stop and panel:
            width = min(width, stop - first)
            for j in range(first, first + width):
                self.origin[j] = (<DenseMatrix>X).entry(0, j)
            (<DenseMatrix>X).copy_panel(first, width, self.origin, panel)
            for j in range(first, first + width):
                upcoming = <const char*>(<DenseMatrix>X).values + (j + 1) * column_bytes
                self.step[j] = screen_kernels.quantise(n, panel + (j - first) * n,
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
                product = screen_kernels.quantised_dot(self.stride, self.values + j * self.stride,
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
