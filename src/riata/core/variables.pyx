"""Coefficients, laid out in the penalty's blocks."""

from libc.math cimport INFINITY


cdef class Variables(Arena):
    """There are `size` of them, and at most `widest` in a block.

    While `frozen`, only the first `n_unpenalised` blocks may move.
    """

    cdef double penalty_value(self, const double* coef) noexcept nogil:
        return self.penalty.total(self.blocks, n_movable(self), coef)

    cdef double room(self, const Py_ssize_t* blocks, Py_ssize_t count, const double* coef,
                     const double* direction, Py_ssize_t* limiting) noexcept nogil:
        """The longest smooth step of some blocks, and the place in the list of one that ends it."""
        cdef Py_ssize_t i
        cdef Block* block
        cdef double length, shortest = INFINITY
        for i in range(count):
            block = &self.blocks[blocks[i]]
            length = self.penalty.room(block, coef + block.start, direction + block.start)
            if length < shortest:
                shortest, limiting[0] = length, i
        return shortest
