from .descend cimport Descent
from .memory cimport Arena
from .newton cimport Newton
from .penalty cimport Penalty
from .planner cimport Planner
from .quasi_newton cimport QuasiNewton
from .screen cimport Screen
from .working_set cimport WorkingSet


cdef class Solver(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Descent descent
    cdef Planner planner
    cdef Newton newton
    cdef QuasiNewton quasi_newton
    cdef Screen screen
    cdef object callback
    cdef double tol, checked_down_to, last_alpha, earlier_alpha, foresight
    cdef public Py_ssize_t max_iter
    cdef Py_ssize_t n_iter
    cdef bint started, warm, stopped
    cdef readonly double null_loss

    cdef int start(self) except -1 nogil
    cdef int fit_unpenalised(self) except -1 nogil
    cdef int admit_where(self, int rule, const double* coef) except -1 nogil
    cdef int load(self, const double* coef, const double* intercept) except -1 nogil
    cdef int forget_start(self) except -1
    cdef int check(self, double threshold, double n_to_come) except -1 nogil
    cdef double certify(self) noexcept nogil
    cdef int approach(self, double alpha, double start, double factor) except -1 nogil
    cdef double mean_curvature(self) noexcept nogil
    cdef double screening_threshold(self, double alpha, double next_alpha) noexcept nogil
    cdef void adapt_foresight(self, double overrun) noexcept nogil
    cdef int move_to(self, double alpha, Py_ssize_t n_left) except -1 nogil
    cdef int solve(self, double alpha, double next_alpha, Py_ssize_t n_left,
                   Py_ssize_t n_alphas) except -1 nogil
