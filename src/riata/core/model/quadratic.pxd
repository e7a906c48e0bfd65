from ..matrix.base cimport Columns
from ..runtime cimport Arena
from .hessian cimport Hessian
from .working_set cimport WorkingSet


cdef class Quadratic(Arena):
    cdef WorkingSet working_set
    cdef Hessian hessian
    cdef Columns columns
    cdef double* state
    cdef Py_ssize_t state_size

    cdef Py_ssize_t open(self, const Py_ssize_t* blocks, Py_ssize_t n_blocks) except -1 nogil
    cdef int close(self) except -1 nogil
    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil
    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil
    cdef int fill(self, const Py_ssize_t* variables, Py_ssize_t first, Py_ssize_t count,
                  double* out, Py_ssize_t stride) except -1 nogil
    cdef int read(self, const double* state, const Py_ssize_t* variables, Py_ssize_t count,
                  double* out) except -1 nogil
    cdef int multiply(self, const double* direction, double* state) except -1 nogil
    cdef double update_cost(self, Py_ssize_t v) noexcept nogil


cdef class ResidualUpdates(Quadratic):
    cdef Py_ssize_t totals_at, mixture_at, ridge_at
    cdef double* scratch

    cdef int start(self, const double* residual) except -1 nogil
    cdef int correlate(self, const double* residual, const Py_ssize_t* variables, Py_ssize_t count,
                       double* out) except -1 nogil


cdef class CovarianceUpdates(Quadratic):
    cdef double* gram
    cdef double* steps
    cdef Py_ssize_t* moving
    cdef Py_ssize_t stride, size, version

    cdef Py_ssize_t n_cached(self) noexcept nogil
    cdef int start(self, Quadratic source, Py_ssize_t n_current) except -1 nogil
    cdef int extend(self, const Py_ssize_t* variables, Py_ssize_t first,
                    Py_ssize_t count) except -1 nogil
