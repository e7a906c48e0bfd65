from .memory cimport Arena
from .monitor cimport Monitor


cdef class Cholesky(Arena):
    cdef Monitor monitor
    cdef double* lower
    cdef double* scratch
    cdef double* halfway
    cdef Py_ssize_t stride, size, n_vacant
    cdef Py_ssize_t* variables

    cdef void reset(self) noexcept nogil
    cdef int make_room(self, Py_ssize_t count) except -1 nogil
    cdef int absorb(self, Py_ssize_t count) except -1 nogil
    cdef int remove(self, Py_ssize_t place) except -1 nogil
    cdef int add_outer(self, double* x, Py_ssize_t first, double share) except -1 nogil
    cdef int solve(self, const double* right, double* out) except -1 nogil
    cdef int solve_again(self, double share, double* out) except -1 nogil
