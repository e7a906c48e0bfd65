from ..proof.rounding cimport Proof
from .quasi_newton cimport QuasiNewton
from .start cimport FitState


cdef struct Round:
    # One alpha, and the present round of work on it.
    double alpha
    Py_ssize_t n_left, n_alphas
    bint cold  # there was no earlier fit to start from
    double goal  # the tolerance to end at
    double stage, tol  # the alpha and the tolerance of this round
    bint rough  # violators were turned away
    bint exact  # go on to rounding level
    bint crowded  # admit every candidate next time


cdef class Solver(FitState):
    cdef QuasiNewton quasi_newton
    cdef Proof proof
    cdef object callback
    cdef double tol, last_alpha, earlier_alpha, strong_rule_margin
    cdef Py_ssize_t n_iter
    cdef bint stopped

    cdef int certify(self) except -1 nogil
    cdef int approach(self, double alpha, double start, double factor) except -1 nogil
    cdef double mean_curvature(self) noexcept nogil
    cdef double screening_threshold(self, double alpha, double next_alpha) noexcept nogil
    cdef void adapt_margin(self, double overrun) noexcept nogil
    cdef int predict(self, Round* current) except -1 nogil
    cdef int grow(self, Round* current) except -1 nogil
    cdef int minimise(self, Round* current) except -1 nogil
    cdef int check_the_rest(self, Round* current, double next_alpha) except -1 nogil
    cdef int decide(self, Round* current, int status) noexcept nogil
    cdef int report(self, bint is_proved) except -1 nogil
    cdef int solve(self, double alpha, double next_alpha, Py_ssize_t n_left,
                   Py_ssize_t n_alphas) except -1 nogil
