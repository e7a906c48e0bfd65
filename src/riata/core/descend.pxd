from .anderson cimport Anderson
from .certificate cimport Certificate
from .hessian cimport Hessian
from .memory cimport Arena
from .preconditioner cimport Plan
from .quadratic cimport CovarianceUpdates, Quadratic, ResidualUpdates
from .support cimport SupportNewton
from .sweep cimport Sweeper
from .working_set cimport WorkingSet


cdef enum Update:
    AUTO, RESIDUAL, COVARIANCE


cdef struct Goal:
    double tol
    bint exact  # go on to the tightest optimality residual
    bint rough  # stop once sweeps add little, whatever the gap
    double nonlinearity  # 0 if the quadratic model is the loss


cdef class Descent(Arena):
    cdef WorkingSet working_set
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Sweeper sweeper
    cdef Anderson anderson
    cdef SupportNewton support
    cdef ResidualUpdates residual_updates
    cdef CovarianceUpdates covariance_updates
    cdef Quadratic model

    cdef Update update
    cdef double memory_budget, horizon
    cdef Py_ssize_t iterations_left, n_current
    cdef double usual_sweeps, overrun, error_per_step, decrease
    cdef bint used_factor

    cdef int start(self, const double* residual) except -1 nogil
    cdef int read_at(self, const double* residual) except -1 nogil
    cdef int use(self, Quadratic model) except -1 nogil
    cdef bint prefers_covariance(self) noexcept nogil
    cdef double model_cost(self, bint covariance, Plan plan, double horizon) noexcept nogil
    cdef double newton_cost(self, double horizon) noexcept nogil
    cdef double error(self, double loss) noexcept nogil
    cdef int finish(self, bint factored) except -1 nogil
    cdef int run(self, double loss, Goal goal) except -1 nogil
