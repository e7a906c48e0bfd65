from ..loss cimport Loss
from ..model.hessian cimport Hessian
from ..model.working_set cimport WorkingSet
from ..proof.certificate cimport Certificate
from ..runtime cimport Arena
from .descend cimport Descent


cdef struct Progress:
    Py_ssize_t n_steps, n_idle
    double gap, kkt_residual
    bint met  # the tolerance
    bint slow  # the last step cut the error by less than four times
    bint settled  # at rounding level


cdef class Newton(Arena):
    cdef WorkingSet working_set
    cdef Loss loss
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Descent descent
    cdef bint remembers_eta
    cdef Py_ssize_t size, n_earlier
    cdef double loss_value, objective, mismatch, waste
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
    cdef int extrapolate(self, double ratio) except -1 nogil
    cdef int minimise(self, double tol, bint exact, bint rough) except -1 nogil
    cdef int review(self, Progress* progress, double tol, double before,
                    bint fresh) except -1 nogil
    cdef double expand(self, bint fresh) except? -1 nogil
    cdef double take_step(self) except -1 nogil
    cdef void move_intercepts(self) noexcept nogil
    cdef double search_line(self, double slope) except -1 nogil
    cdef bint recedes(self) except -1 nogil
    cdef int certify(self) except -1 nogil
    cdef int bound_error(self, double outside_scale) except -1 nogil
    cdef double refresh_cost(self) noexcept nogil
