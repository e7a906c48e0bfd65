from .hessian cimport Hessian
from .memory cimport Arena
from .penalty cimport Penalty
from .quadratic cimport Quadratic
from .working_set cimport WorkingSet


cdef class Certificate(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Hessian hessian
    cdef bint has_dual
    cdef double null_loss, reference, noise, scale, distance, violation, gap, gap_scale
    cdef Py_ssize_t size
    cdef double* correlation
    cdef double* nearest

    cdef int extend(self) except -1 nogil
    cdef void calibrate(self, double loss) noexcept nogil
    cdef int read(self, Quadratic model) except -1 nogil
    cdef void assess(self) noexcept nogil
    cdef double penalty_gap(self, double scale) noexcept nogil
    cdef bint is_available(self) noexcept nogil
    cdef double relative(self, double gap, double objective) noexcept nogil


cdef inline double tightest(double tol) noexcept nogil:
    """The optimality residual that counts as exact: rounding level, at the default tol."""
    return max(tol * tol, 1e-13)
