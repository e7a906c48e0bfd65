from .certificate cimport Certificate
from .hessian cimport Hessian
from .memory cimport Arena
from .penalty cimport Penalty
from .preconditioner cimport Preconditioner
from .quadratic cimport Quadratic
from .working_set cimport WorkingSet


cdef class SupportNewton(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Preconditioner preconditioner
    cdef bint factored
    cdef double decrease
    cdef Py_ssize_t n_active, n_variables
    cdef Py_ssize_t* variables
    cdef Py_ssize_t* active
    cdef double* correlation
    cdef double* downhill
    cdef double* newton_step
    cdef double* direction
    cdef double* product
    cdef double* trial
    cdef double* scratch
    cdef double* moved_state

    cdef Py_ssize_t run(self, Quadratic model, Py_ssize_t n_blocks, bint factored,
                        double reduction, Py_ssize_t max_steps) except -1 nogil
    cdef bint may_be_flat(self) noexcept nogil
    cdef int prepare(self, Quadratic model, Py_ssize_t n_blocks) except -1 nogil
    cdef double find_downhill(self) noexcept nogil
    cdef int precondition(self, const double* right, double* out) except -1 nogil
    cdef double room(self, const double* coef, const double* direction,
                     Py_ssize_t* limiting) noexcept nogil
    cdef int stop_at_kink(self, Py_ssize_t place, const double* direction) except -1 nogil
    cdef int walk(self) except -1 nogil
    cdef double multiply(self, Quadratic model) except? -1 nogil
    cdef double penalty_curvature(self) noexcept nogil
    cdef double extent(self) noexcept nogil
    cdef double backtrack(self, double length, double curvature) noexcept nogil
