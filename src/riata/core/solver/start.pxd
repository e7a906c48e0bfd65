from ..model.screen cimport Screen
from ..model.working_set cimport WorkingSet
from ..penalty cimport Penalty
from ..proof.certificate cimport Certificate
from ..runtime cimport Arena
from .descend cimport Descent, Planner
from .newton cimport Newton


cdef enum Rule:
    UNPENALISED, NEVER_ZERO, EVERY, NONZERO


cdef class FitState(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Screen screen
    cdef Certificate certificate
    cdef Descent descent
    cdef Planner planner
    cdef Newton newton
    cdef public Py_ssize_t max_iter
    cdef bint started, warm
    cdef readonly double null_loss
    cdef double loss_at_zero
    cdef double* null_intercept

    cdef int start(self) except -1 nogil
    cdef int fit_unpenalised(self) except -1 nogil
    cdef int admit_where(self, int rule, const double* coef) except -1 nogil
    cdef int load(self, const double* coef, const double* intercept) except -1 nogil
    cdef int forget_bad_start(self) except -1 nogil
    cdef double penalty_at_zero(self) noexcept nogil
    cdef int reset_to_null(self, Py_ssize_t n_blocks) except -1 nogil
