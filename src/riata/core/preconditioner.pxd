from .cholesky cimport Cholesky
from .hessian cimport Hessian
from .memory cimport Arena
from .penalty cimport Block, Penalty
from .quadratic cimport Quadratic
from .working_set cimport WorkingSet


cdef struct Plan:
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
    cdef Plan plan(self) noexcept nogil
    cdef Plan price(self, double size, double kept) noexcept nogil
    cdef double forecast(self, Plan plan, double horizon) noexcept nogil
    cdef double lifetime(self, double horizon) noexcept nogil
    cdef void reset(self) noexcept nogil
    cdef int update(self, Quadratic model) except -1 nogil
    cdef int append(self, Quadratic model) except -1 nogil
    cdef int extend(self, Quadratic model, Py_ssize_t count) except -1 nogil
    cdef int solve(self, const double* right, double* out) except -1 nogil
    cdef int solve_again(self, double share, double* out) except -1 nogil
    cdef int drop(self, Py_ssize_t b) except -1 nogil
    cdef void add_curvature(self, const Block* block, Py_ssize_t i, double* out) noexcept nogil
