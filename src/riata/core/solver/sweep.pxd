cimport cython
from libc.stdint cimport uint64_t

from ..model.hessian cimport Hessian
from ..model.quadratic cimport Quadratic
from ..model.working_set cimport WorkingSet
from ..penalty cimport Block, Penalty
from ..proof.certificate cimport Certificate
from ..runtime cimport Arena


cdef enum:
    DEPTH = 6  # iterates in a mixture; each costs a copy of the state


@cython.final
cdef class Sweeper(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Quadratic by_covariance
    cdef bint shuffles
    cdef uint64_t random_state
    cdef Py_ssize_t n_active, n_inactive, n_zeroed
    cdef Py_ssize_t* active
    cdef Py_ssize_t priced_size
    cdef double costs[2]
    cdef double travelled
    cdef double* step
    cdef double* target

    cdef inline bint accepts(self, const Block* block, double* z, Py_ssize_t size) noexcept nogil
    cdef int list_active(self) except -1 nogil
    cdef double cost(self, Quadratic model) noexcept nogil
    cdef void shuffle(self) noexcept nogil
    cdef double sweep(self, Quadratic model) except? -1 nogil
    cdef inline void update_coordinate(self, Quadratic model, const Block* block) noexcept nogil
    cdef void update_block(self, Quadratic model, Py_ssize_t b) noexcept nogil
    cdef inline bint is_rounding_noise(self, Py_ssize_t v, double value) noexcept nogil
    cdef inline bint is_a_move(self, const Block* block, Py_ssize_t v, double value,
                               double curvature) noexcept nogil
    cdef inline double assign(self, Py_ssize_t v, double value) noexcept nogil


cdef class Anderson(Arena):
    cdef Py_ssize_t count
    cdef double last_length
    cdef double* steps
    cdef double* points
    cdef double* states
    cdef Py_ssize_t n_paused, n_failures
    cdef double drift, checked_penalty
    cdef double* checked
    cdef double drifts[DEPTH]
    cdef double products[DEPTH][DEPTH]

    cdef int check_descent(self, WorkingSet working_set, const double* correlation, double penalty,
                           bint first) except -1 nogil
    cdef void pause(self) noexcept nogil
    cdef int extrapolate(self, Quadratic model, const double* step) except -1 nogil
    cdef bint find_mixture(self, Py_ssize_t depth, double* mixture) noexcept nogil
