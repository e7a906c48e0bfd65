from .cholesky cimport Cholesky
from .hessian cimport Hessian
from .memory cimport Arena


cdef class Whitener(Arena):
    cdef Hessian hessian
    cdef Cholesky factor
    cdef Py_ssize_t version
    cdef double* weight
    cdef double* gram
    cdef double* packed

    cdef double price(self) noexcept nogil
    cdef int update(self, const double* mean, const double* ridge) except -1 nogil
    cdef int divide(self, const double* compliance, double* vector) except -1 nogil
