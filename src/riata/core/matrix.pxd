from .columns cimport Columns
from .memory cimport Arena
from .monitor cimport Monitor


cdef struct Selection:
    # Some columns of X, each read as (x - centre[j]) * gain[j].
    const Py_ssize_t* columns
    Py_ssize_t count
    const double* centre
    const double* gain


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
    void* target


cdef inline Pass new_pass(Operation operation, void* matrix, Selection* selection,
                          const double* vectors, Py_ssize_t count, double* out,
                          Py_ssize_t stride) noexcept nogil:
    return Pass(operation, matrix, selection, NULL, vectors, count, out, stride, NULL, NULL, NULL)


cdef class Matrix(Arena):
    cdef readonly Py_ssize_t n_rows, n_columns
    cdef readonly double pass_cost
    cdef bint by_column
    cdef double* error
    cdef double shadow_bytes, shadow_cost
    cdef Matrix cached_shadow
    cdef object lock

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil
    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil
    cdef int gather(self, Selection* selection, Columns target) except -1 nogil
    cdef Columns new_columns(self, Monitor monitor)
    cdef Matrix build_shadow(self, Monitor monitor)
    cdef Matrix shadow(self, Monitor monitor)


cdef class View(Arena):
    cdef readonly Matrix matrix
    cdef readonly bint fit_intercept
    cdef readonly double largest_offset
    cdef bint uniform, primed
    cdef const double* weight
    cdef double* mean
    cdef double* variance
    cdef double* centre
    cdef double* gain
    cdef double* norm
    cdef double* probe
    cdef double* product
