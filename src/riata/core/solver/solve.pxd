from ..model.screen cimport Screen
from ..model.working_set cimport WorkingSet
from ..penalty cimport Penalty
from ..proof.certificate cimport Certificate
from ..proof.rounding cimport Proof
from ..runtime cimport Arena
from .descend cimport Descent, Planner
from .newton cimport Newton
from .quasi_newton cimport QuasiNewton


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


cdef class Solver(Arena):
    cdef Certificate certificate
    cdef Proof proof
    cdef double* null_intercept
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Descent descent
    cdef Planner planner
    cdef Newton newton
    cdef QuasiNewton quasi_newton
    cdef Screen screen
    cdef object callback
    cdef double tol, last_alpha, earlier_alpha, strong_rule_margin, loss_at_zero
    cdef public Py_ssize_t max_iter
    cdef Py_ssize_t n_iter
    cdef bint started, warm, stopped
    cdef readonly double null_loss

    cdef int start(self) except -1 nogil
    cdef int fit_unpenalised(self) except -1 nogil
    cdef int admit_where(self, int rule, const double* coef) except -1 nogil
    cdef int load(self, const double* coef, const double* intercept) except -1 nogil
    cdef int forget_bad_start(self) except -1 nogil
    cdef double penalty_at_zero(self) noexcept nogil
    cdef int reset_to_null(self, Py_ssize_t n_blocks) except -1 nogil
    cdef int check(self, double threshold, double n_to_come) except -1 nogil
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
