from .memory cimport Arena
from .quadratic cimport Quadratic


cdef enum:
    DEPTH = 6


cdef class Anderson(Arena):
    cdef Py_ssize_t count
    cdef double last_length
    cdef double* steps
    cdef double* points
    cdef double* states
    cdef double drift
    cdef double drifts[DEPTH]
    cdef double products[DEPTH][DEPTH]

    cdef int extrapolate(self, Quadratic model, const double* step) except -1 nogil
    cdef bint find_mixture(self, Py_ssize_t depth, double* mixture) noexcept nogil
