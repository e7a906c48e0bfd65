from .memory cimport Arena


cdef enum:
    TERMS = 7


cdef class Series(Arena):
    cdef double* differences[TERMS]
    cdef double alphas[TERMS]
    cdef Py_ssize_t size, count

    cdef int record(self, double alpha, const double* coef, Py_ssize_t size) except -1 nogil
    cdef void add_bend(self, double alpha, double* out) noexcept nogil
