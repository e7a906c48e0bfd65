cimport cython
from libc.stdint cimport uint64_t

from .certificate cimport Certificate
from .hessian cimport Hessian
from .memory cimport Arena
from .penalty cimport Block, Penalty
from .quadratic cimport Quadratic
from .working_set cimport WorkingSet


@cython.final
cdef class Sweeper(Arena):
    cdef WorkingSet working_set
    cdef Penalty penalty
    cdef Hessian hessian
    cdef Certificate certificate
    cdef Quadratic by_covariance
    cdef bint shuffles, is_net
    cdef uint64_t random_state
    cdef Py_ssize_t n_awake, n_asleep, n_zeroed
    cdef Py_ssize_t* awake
    cdef Py_ssize_t priced_size
    cdef double costs[2]
    cdef double travelled
    cdef double* step
    cdef double* target

    cdef inline bint accepts(self, const Block* block, double* z, Py_ssize_t size) noexcept nogil
    cdef int wake(self) except -1 nogil
    cdef double cost(self, Quadratic model) noexcept nogil
    cdef void shuffle(self) noexcept nogil
    cdef double sweep(self, Quadratic model) except? -1 nogil
    cdef inline void update_coordinate(self, Quadratic model, const Block* block) noexcept nogil
    cdef void update_block(self, Quadratic model, Py_ssize_t b) noexcept nogil
    cdef inline bint is_speck(self, Py_ssize_t v, double value) noexcept nogil
    cdef inline bint is_a_move(self, const Block* block, Py_ssize_t v, double value,
                               double bend) noexcept nogil
    cdef inline double assign(self, Py_ssize_t v, double value) noexcept nogil
