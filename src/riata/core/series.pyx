"""The path so far as a polynomial in alpha, which foretells its next fit."""

from . cimport kernels
from .memory cimport clear, copy

cdef Py_ssize_t LARGEST = 4096  # coefficients; more are seldom fitted closely enough to foretell


cdef class Series(Arena):
    """Newton's divided `differences` of the coefficients at the last `count` alphas, last first."""

    cdef int record(self, double alpha, const double* coef, Py_ssize_t size) except -1 nogil:
        """Variables that are new have been 0 until now."""
        cdef Py_ssize_t k, v
        cdef double gain
        cdef double* older
        if size > LARGEST or self.count and alpha == self.alphas[0]:
            self.count = 0
            return 0
        self.count = min(self.count + 1, <Py_ssize_t>TERMS)
        for k in range(self.count):
            self.reserve(&self.differences[k], size)
            clear(size - self.size, self.differences[k] + self.size)
        for k in range(self.count - 1, 0, -1):
            self.alphas[k] = self.alphas[k - 1]
            copy(size, self.differences[k - 1], self.differences[k])
        self.alphas[0], self.size = alpha, size
        copy(size, coef, self.differences[0])
        for k in range(1, self.count):
            older, gain = self.differences[k], 1 / (alpha - self.alphas[k])
            for v in range(size):
                older[v] = (self.differences[k - 1][v] - older[v]) * gain
        return 0

    cdef void add_bend(self, double alpha, double* out) noexcept nogil:
        """Add the terms beyond the linear one, as far as they would have helped last time.

        Each term is about the error that those before it made then. A kink stops them shrinking.
        """
        cdef double weight[TERMS]
        cdef double square, before = 0
        cdef Py_ssize_t k
        weight[0] = 1
        for k in range(1, self.count):
            weight[k] = weight[k - 1] * (alpha - self.alphas[k - 1])
            square = weight[k] ** 2 * kernels.dot(self.size, self.differences[k],
                                                  self.differences[k])
            if k > 1 and not square < before / 4:
                break
            if k > 2:
                kernels.axpy(self.size, weight[k - 1], self.differences[k - 1], out)
            before = square
