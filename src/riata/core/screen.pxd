from .matrix cimport Matrix, View
from .memory cimport Arena
from .penalty cimport Penalty
from .working_set cimport Candidate, WorkingSet


cdef class Screen(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef View view
    cdef Matrix matrix
    cdef double shadow_budget, spent, highest
    cdef bint current, shadowed, measuring
    cdef double* level
    cdef double* sensitivity
    cdef double* reach
    cdef double* correlation
    cdef double* last_dual
    cdef double* inverse_weight
    cdef double* scratch
    cdef double* block_correlation
    cdef Py_ssize_t* groups
    cdef Py_ssize_t* selected
    cdef Candidate* candidates
    cdef Py_ssize_t n_candidates

    cdef int start(self) except -1 nogil
    cdef int check(self, const double* dual, double threshold, double n_to_come) except -1 nogil
    cdef double follow(self, const double* dual, double* shrink) noexcept nogil
    cdef int consider_shadow(self, double n_to_come) except -1 nogil
    cdef Py_ssize_t bound_columns(self, Py_ssize_t count, double threshold,
                                  double dual_norm) noexcept nogil
    cdef int rank(self, Py_ssize_t group, double threshold, double dual_norm) except -1 nogil
    cdef int propose(self, Py_ssize_t group, Py_ssize_t output, double level) except -1 nogil
    cdef double violation(self, double alpha) noexcept nogil
    cdef double admit(self, double threshold, Py_ssize_t most) except -1 nogil
