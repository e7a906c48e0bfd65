from .memory cimport Arena
from .quadratic cimport Quadratic
from .working_set cimport WorkingSet


cdef enum:
    DEPTH = 6


cdef class Anderson(Arena):
    cdef Py_ssize_t count
    cdef double last_length
    cdef double* steps
    cdef double* points
    cdef double* states
    cdef Py_ssize_t rest, n_failures
    cdef double drift, audited_penalty
    cdef double* audited
    cdef double drifts[DEPTH]
    cdef double products[DEPTH][DEPTH]

    cdef int audit(self, WorkingSet working_set, const double* correlation, double penalty,
                   bint first) except -1 nogil
    cdef void give_way(self) noexcept nogil
    cdef int extrapolate(self, Quadratic model, const double* step) except -1 nogil
    cdef bint find_mixture(self, Py_ssize_t depth, double* mixture) noexcept nogil
