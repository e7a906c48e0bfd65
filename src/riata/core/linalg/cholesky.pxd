from ..runtime cimport Arena, Monitor


cdef class Cholesky(Arena):
    cdef Monitor monitor
    cdef double* lower
    cdef double* scratch
    cdef double* halfway
    cdef Py_ssize_t stride, size, n_vacant
    cdef Py_ssize_t* variables

    cdef void reset(self) noexcept nogil
    cdef int reserve_more(self, Py_ssize_t count) except -1 nogil
    cdef int absorb(self, Py_ssize_t count) except -1 nogil
    cdef int remove(self, Py_ssize_t place) except -1 nogil
    cdef int add_outer(self, double* x, Py_ssize_t first, double share) except -1 nogil
    cdef int solve(self, const double* right, double* out) except -1 nogil
    cdef int solve_again(self, double share, double* out) except -1 nogil


cdef int invert_lower(Py_ssize_t n, double* L, Py_ssize_t stride, Monitor monitor) except -1 nogil
cdef int square_symmetric(Py_ssize_t n, double* L, Monitor monitor) except -1 nogil
