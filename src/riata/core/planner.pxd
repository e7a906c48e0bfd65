from .hessian cimport Hessian
from .preconditioner cimport Plan, Preconditioner
from .quadratic cimport CovarianceUpdates, ResidualUpdates
from .sweep cimport Sweeper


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
    cdef double model_cost(self, bint covariance, Plan plan, double horizon) noexcept nogil
    cdef bint allows(self, bint covariance) noexcept nogil
    cdef bint goes_stale(self) noexcept nogil
    cdef bint has_room(self, double size) noexcept nogil
    cdef bint prefers_covariance(self) noexcept nogil
    cdef bint starts_with_covariance(self) noexcept nogil
    cdef double newton_cost(self, double horizon) noexcept nogil
    cdef bint can_be_exact(self, double tol, double n_alphas) noexcept nogil
    cdef void learn_from_newton(self, double tol, double n_plain, double overrun) noexcept nogil
    cdef void learn_from_sweeps(self, double n_sweeps) noexcept nogil
