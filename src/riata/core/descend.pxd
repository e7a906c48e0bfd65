from .anderson cimport Anderson
from .certificate cimport Certificate
from .hessian cimport Hessian
from .memory cimport Arena
from .planner cimport Planner
from .quadratic cimport CovarianceUpdates, Quadratic, ResidualUpdates
from .support cimport SupportNewton
from .sweep cimport Sweeper
from .working_set cimport WorkingSet


cdef struct Goal:
    double loss  # at the start
    double tol
    bint exact  # go on to the tightest optimality residual
    bint rough  # stop once sweeps add little, whatever the gap


cdef class Descent(Arena):
    cdef WorkingSet working_set
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Sweeper sweeper
    cdef Anderson anderson
    cdef SupportNewton support
    cdef Planner planner
    cdef ResidualUpdates residual_updates
    cdef CovarianceUpdates covariance_updates
    cdef Quadratic model
    cdef Py_ssize_t iterations_left, n_current
    cdef double error_per_step

    cdef Goal goal
    cdef Py_ssize_t n_sweeps, n_plain
    cdef double progress, decrease
    cdef bint factored

    cdef int run(self, Goal goal) except -1 nogil
    cdef bint may_sweep(self) noexcept nogil
    cdef bint has_stale_factor(self) noexcept nogil
    cdef int sweep_awhile(self) except -1 nogil
    cdef int step_on_support(self, double error) except -1 nogil
    cdef int settle_unpenalised(self) except -1 nogil
    cdef bint is_smooth(self) noexcept nogil
    cdef bint is_enough(self) noexcept nogil
    cdef double error(self, double penalty) noexcept nogil
    cdef int start(self, const double* residual) except -1 nogil
    cdef int read(self, Quadratic model) except -1 nogil
    cdef int read_at(self, const double* residual) except -1 nogil
    cdef int use(self, Quadratic model) except -1 nogil
