from ..model.hessian cimport Hessian
from ..model.quadratic cimport CovarianceUpdates, Quadratic, ResidualUpdates
from ..model.working_set cimport WorkingSet
from ..proof.certificate cimport Certificate
from ..runtime cimport Arena
from .support cimport FactorUpdate, Preconditioner, SupportNewton
from .sweep cimport Anderson, Sweeper


cdef enum Update:
    AUTO, RESIDUAL, COVARIANCE


cdef class Planner:
    cdef Hessian hessian
    cdef Sweeper sweeper
    cdef Preconditioner preconditioner
    cdef ResidualUpdates residual_updates
    cdef CovarianceUpdates covariance_updates
    cdef Update update
    cdef double memory_budget, horizon, usual_sweeps, overrun
    cdef bint used_factor

    cdef double expected_sweeps(self, double tol) noexcept nogil
    cdef double model_cost(self, bint covariance, FactorUpdate plan, double horizon) noexcept nogil
    cdef bint allows(self, bint covariance) noexcept nogil
    cdef bint goes_stale(self) noexcept nogil
    cdef bint fits_in_memory(self, double size) noexcept nogil
    cdef bint prefers_covariance(self) noexcept nogil
    cdef bint starts_with_covariance(self) noexcept nogil
    cdef double newton_cost(self, double horizon) noexcept nogil
    cdef bint can_be_exact(self, double tol, double n_alphas) noexcept nogil
    cdef void learn_from_newton(self, double tol, double n_plain, double overrun) noexcept nogil
    cdef void learn_from_sweeps(self, double n_sweeps) noexcept nogil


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
    cdef Py_ssize_t n_sweeps, n_plain, n_rounds, n_rounds_met
    cdef double progress, decrease, last_error
    cdef bint factored

    cdef int run(self, Goal goal) except -1 nogil
    cdef int begin(self, Goal goal) except -1 nogil
    cdef int review(self) except -1 nogil
    cdef bint is_finished(self) noexcept nogil
    cdef void teach_planner(self, double work, double forecast) noexcept nogil
    cdef bint wants_conjugate_gradients(self) noexcept nogil
    cdef bint may_sweep(self) noexcept nogil
    cdef bint has_stale_factor(self) noexcept nogil
    cdef int sweep_awhile(self) except -1 nogil
    cdef int step_on_support(self) except -1 nogil
    cdef int settle_unpenalised(self) except -1 nogil
    cdef bint is_smooth(self) noexcept nogil
    cdef bint is_enough(self) noexcept nogil
    cdef double error(self, double penalty) noexcept nogil
    cdef int start(self, const double* residual) except -1 nogil
    cdef int read(self, Quadratic model) except -1 nogil
    cdef int read_at(self, const double* residual) except -1 nogil
    cdef int use(self, Quadratic model) except -1 nogil
