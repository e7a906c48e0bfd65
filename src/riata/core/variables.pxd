from .memory cimport Arena
from .penalty cimport Block, Penalty


cdef class Variables(Arena):
    cdef Penalty penalty
    cdef Block* blocks
    cdef Py_ssize_t n_blocks, n_unpenalised, size, widest
    cdef bint frozen
    cdef double* coef

    cdef double penalty_value(self, const double* coef) noexcept nogil
    cdef double room(self, const Py_ssize_t* blocks, Py_ssize_t count, const double* coef,
                     const double* direction, Py_ssize_t* limiting) noexcept nogil


cdef inline Py_ssize_t n_movable(Variables variables) noexcept nogil:
    return variables.n_unpenalised if variables.frozen else variables.n_blocks


cdef inline bint is_zero(const Block* block, const double* coef) noexcept nogil:
    cdef Py_ssize_t v
    for v in range(block.start, block.start + block.size):
        if coef[v] != 0:
            return False
    return True
