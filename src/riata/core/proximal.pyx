"""A penalty applied to whole coefficient arrays, for gradient methods."""

from libc.math cimport INFINITY

from .memory cimport Arena
from .penalty cimport Block, Penalty, group_column, group_size


cdef enum Operation:
    VALUE, PROX, LEVEL, SCALE, GAP


cdef class Proximal(Arena):
    """Arrays are (n_outputs, n_features), in units of `gain`. `g` holds correlations."""

    cdef Penalty penalty
    cdef Py_ssize_t n_outputs, n_features
    cdef const double* gain
    cdef Py_ssize_t* places
    cdef double* w
    cdef double* g

    def __init__(self, Penalty penalty, Py_ssize_t n_outputs, gain):
        self.penalty, self.n_outputs, self.n_features = penalty, n_outputs, len(gain)
        self.gain = self.borrow(gain, self.n_features)

    def value(self, double alpha, w):
        return self.visit(VALUE, alpha, w, w, 0)

    def prox(self, double alpha, w, double step):
        """In place."""
        self.visit(PROX, alpha, w, w, step)

    def alpha_max(self, g):
        return self.visit(LEVEL, 0, g, g, 0)

    def dual_scale(self, double alpha, w, g):
        """Unpenalised blocks are left to the caller, here and in `gap`."""
        return self.visit(SCALE, alpha, w, g, 0)

    def gap(self, double alpha, w, g, double scale):
        return self.visit(GAP, alpha, w, g, scale)

    cdef double visit(self, Operation operation, double alpha, object coef, object correlation,
                      double parameter) except? -1:
        cdef Arena arrays = Arena()
        cdef Py_ssize_t size = self.n_outputs * self.n_features, group, first
        cdef Py_ssize_t n_blocks = 1 if self.penalty.joint else self.n_outputs
        cdef double* w = arrays.borrow(coef, size)
        cdef const double* g = arrays.borrow(correlation, size)
        cdef double result = operation == SCALE
        cdef Block block
        self.penalty.alpha = alpha
        with nogil:
            for group in range(self.penalty.n_groups):
                self.penalty.describe(group, &block)
                if not self.penalty.group_start:
                    block.lower /= self.gain[group]
                    block.upper /= self.gain[group]
                for first in range(n_blocks):
                    self.gather(&block, first, self.n_outputs // n_blocks, w, g)
                    result = self.apply(operation, &block, w, parameter, result)
        return result

    cdef int gather(self, Block* block, Py_ssize_t first, Py_ssize_t width, const double* w,
                    const double* g) except -1 nogil:
        cdef Py_ssize_t i, place
        block.size = width * group_size(self.penalty, block.group)
        self.reserve(&self.places, block.size)
        self.reserve(&self.w, block.size)
        self.reserve(&self.g, block.size)
        for i in range(block.size):
            place = ((first + i % width) * self.n_features
                     + group_column(self.penalty, block.group, i // width))
            self.places[i], self.w[i], self.g[i] = place, w[place], g[place]
        return 0

    cdef double apply(self, Operation operation, Block* block, double* w, double parameter,
                      double result) noexcept nogil:
        cdef Py_ssize_t i
        if operation == PROX:
            for i in range(block.size):
                self.g[i] = 1 / parameter
            self.penalty.prox(block, self.w, self.g)
            for i in range(block.size):
                w[self.places[i]] = self.w[i] if block.l1 < INFINITY else 0
            return 0
        if block.l1 == INFINITY or block.l1 == 0 == block.l2:
            return result
        if operation == VALUE:
            return result + self.penalty.value(block, self.w)
        if operation == LEVEL:
            return max(result, self.penalty.entry_level(block, self.g)) if block.l1 else result
        if operation == SCALE:
            return min(result, self.penalty.dual_scale(block, self.w, self.g))
        return result + self.penalty.gap(block, self.w, self.g, parameter)
