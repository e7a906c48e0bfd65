cimport cython

from ..matrix.base cimport Matrix, View
from ..penalty cimport Penalty
from ..runtime cimport Arena
from .working_set cimport Candidate, WorkingSet


cdef struct Move:
    # dual = shrink * last + e, where e has this `distance` in the 2-norm, and `peak` in the other
    double shrink, distance, peak


cdef struct Reading:
    const double* correlation  # (n_outputs, width)
    Py_ssize_t width
    bint selected  # the columns are the selected ones, and not all
    double error_scale  # multiplies the error of an inexact matrix


@cython.final
cdef class Screen(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef View view
    cdef Matrix matrix
    cdef double screening_copy_budget, checked_down_to, spent, highest
    cdef double unit, last_size, most_sensitive
    cdef bint has_null_product, uses_copy, measuring
    cdef Py_ssize_t n_groups, n_candidates
    cdef double* entry_alpha
    cdef double* sensitivity
    cdef float* coverage
    cdef const double* known
    cdef double* correlation
    cdef double* last_dual
    cdef double* inverse_weight
    cdef double* block_correlation
    cdef Py_ssize_t* groups
    cdef Py_ssize_t* selected
    cdef Candidate* candidates

    cdef int start(self) except -1 nogil
    cdef int measure_coverage(self) except -1 nogil
    cdef int check(self, const double* dual, double threshold, double n_to_come) except -1 nogil
    cdef int scan(self, Move move, const double* dual, double threshold,
                  double n_to_come) except -1 nogil
    cdef Move follow(self, const double* dual) noexcept nogil
    cdef Move follow_output(self, const double* dual, double shrink, double* last) noexcept nogil
    cdef int examine(self, Py_ssize_t count, const double* dual, double threshold,
                     double n_to_come) except -1 nogil
    cdef int read(self, Py_ssize_t count, const double* dual, Reading* out) except -1 nogil
    cdef int consider_copy(self, double n_to_come) except -1 nogil
    cdef inline double bound(self, Py_ssize_t j, Py_ssize_t place,
                             const Reading* reading) noexcept nogil
    cdef int rank(self, Py_ssize_t group, Py_ssize_t place, const Reading* reading,
                  double threshold) except -1 nogil
    cdef int propose(self, Py_ssize_t group, Py_ssize_t output, double entry_alpha) except -1 nogil
    cdef double violation(self, double alpha) noexcept nogil
    cdef double shrinkage(self, double error, double slack) noexcept nogil
    cdef double admit(self, double threshold, Py_ssize_t most) except -1 nogil
