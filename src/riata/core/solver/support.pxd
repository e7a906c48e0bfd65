from ..linalg.cholesky cimport Cholesky
from ..model.hessian cimport Hessian
from ..model.quadratic cimport Quadratic
from ..model.working_set cimport WorkingSet
from ..penalty cimport Block, Penalty
from ..proof.certificate cimport Certificate
from ..runtime cimport Arena


cdef struct FactorUpdate:
    double size  # smooth variables
    double kept  # those that are factorised already
    double cost  # of updating the factor, given the Hessian's entries


cdef inline double factorising_cost(double kept, double size) noexcept nogil:
    return 0.012 * (size * size * size - kept * kept * kept) + (size * size if size > kept else 0)


cdef class Preconditioner(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Hessian hessian
    cdef Cholesky factor
    cdef Py_ssize_t version, n_blocks, n_tasks
    cdef double jitter, waste, alpha
    cdef signed char* holds
    cdef double* unit_vector

    cdef inline bint is_smooth(self, Py_ssize_t b) noexcept nogil
    cdef FactorUpdate plan(self) noexcept nogil
    cdef FactorUpdate price(self, double size, double kept) noexcept nogil
    cdef double forecast(self, FactorUpdate plan, double horizon) noexcept nogil
    cdef double lifetime(self, double horizon) noexcept nogil
    cdef void reset(self) noexcept nogil
    cdef int update(self, Quadratic model) except -1 nogil
    cdef int append(self, Quadratic model) except -1 nogil
    cdef int extend(self, Quadratic model, Py_ssize_t count) except -1 nogil
    cdef int solve(self, const double* right, double* out) except -1 nogil
    cdef int solve_again(self, double share, double* out) except -1 nogil
    cdef int drop(self, Py_ssize_t b) except -1 nogil
    cdef void add_curvature(self, const Block* block, Py_ssize_t i, double* out) noexcept nogil


cdef class SupportNewton(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Preconditioner preconditioner
    cdef bint factored, flat, restarts
    cdef double decrease, last_slope
    cdef Py_ssize_t n_active, n_variables
    cdef Py_ssize_t* variables
    cdef Py_ssize_t* active
    cdef double* correlation
    cdef double* negative_gradient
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
    cdef double find_gradient(self) noexcept nogil
    cdef int precondition(self, const double* right, double* out) except -1 nogil
    cdef int find_direction(self) except -1 nogil
    cdef double take_step(self, Quadratic model) except? -2 nogil
    cdef int stop_at_kink(self, Py_ssize_t place, const double* direction) except -1 nogil
    cdef int walk(self) except -1 nogil
    cdef double multiply(self, Quadratic model) except? -1 nogil
    cdef double penalty_curvature(self) noexcept nogil
    cdef double extent(self) noexcept nogil
    cdef double backtrack(self, double length, double curvature) noexcept nogil
