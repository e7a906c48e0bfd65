from .certificate cimport Certificate
from .descend cimport Descent
from .hessian cimport Hessian
from .loss cimport Loss
from .memory cimport Arena
from .series cimport Series
from .working_set cimport WorkingSet


cpdef enum Status:
    CONVERGED, OUT_OF_ITERATIONS, STALLED, UNBOUNDED, STOPPED


cdef class Newton(Arena):
    cdef WorkingSet working_set
    cdef Loss loss
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Descent descent
    cdef Series series
    cdef bint remembers_eta
    cdef Py_ssize_t size, n_earlier
    cdef double loss_value, objective, gap, kkt_residual, mismatch, waste
    cdef double* eta
    cdef double* residual
    cdef double* dual
    cdef double* step
    cdef double* origin
    cdef double* earlier_coef
    cdef double* earlier_eta

    cdef int evaluate(self) except -1 nogil
    cdef int predict(self, double* eta) except -1 nogil
    cdef int restart(self) except -1 nogil
    cdef int extrapolate(self, double last_alpha, double ratio) except -1 nogil
    cdef int minimise(self, double tol, bint exact, bint rough) except -1 nogil
    cdef double expand(self, bint fresh) except? -1 nogil
    cdef double take_step(self) except -1 nogil
    cdef void move_intercepts(self) noexcept nogil
    cdef double search_line(self, double slope) except -1 nogil
    cdef bint recedes(self) except -1 nogil
    cdef void certify(self) noexcept nogil
    cdef void bound_error(self, double outside_scale) noexcept nogil
    cdef double loss_gap(self, double scale) noexcept nogil
    cdef double error(self) noexcept nogil
    cdef double refresh_cost(self) noexcept nogil
