"""Losses that are quadratic in some rows, and linear or flat in the rest."""

from libc.math cimport INFINITY, fabs

from ..loss cimport Loss
from ..simd cimport kernels


cdef class PiecewiseLoss(Loss):
    cdef double* excess  # for each row, the argument of its loss

    def __init__(self, y, weight, offset):
        Loss.__init__(self, y, weight, offset)
        self.curvature_jumps, self.damping = True, 1
        self.reserve(&self.excess, self.n_rows)

    cdef double start(self, Py_ssize_t output) noexcept nogil:
        return kernels.dot(self.n_rows, self.y, self.weight)


cdef class Huber(PiecewiseLoss):
    """r**2 / 2 for r = y - eta within `delta` of zero, continued linearly."""

    cdef double delta

    def __init__(self, y, weight, offset, double delta):
        PiecewiseLoss.__init__(self, y, weight, offset)
        self.delta = delta

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t i
        cdef double slope, result = 0
        for i in range(self.n_rows):
            self.excess[i] = self.y[i] - eta[i]
            slope = min(max(self.excess[i], -self.delta), self.delta)
            residual[i] = self.weight[i] * slope
            result += residual[i] * (self.excess[i] - slope / 2)
        return result

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t i
        cdef double size
        for i in range(self.n_rows):
            size = fabs(self.excess[i])
            diagonal[i] = self.weight[i] * (
                1 if size <= self.delta else self.damping * self.delta / size)

    cdef double dual_limit(self, const double* dual) noexcept nogil:
        cdef Py_ssize_t i
        cdef double scale = 1
        for i in range(self.n_rows):
            if scale * fabs(dual[i]) > self.delta * self.weight[i]:
                scale = self.delta * self.weight[i] / fabs(dual[i])
        return scale

    cdef double divergence(self, const double* dual, double scale) noexcept nogil:
        # The conjugate is u**2 / 2 for |u| <= delta.
        cdef Py_ssize_t i
        cdef double slope, lag, result = 0
        for i in range(self.n_rows):
            if self.weight[i] > 0:
                slope = min(max(self.excess[i], -self.delta), self.delta)
                lag = slope - scale * dual[i] / self.weight[i]
                result += self.weight[i] * lag * (lag / 2 + self.excess[i] - slope)
        return result


cdef class SquaredHinge(PiecewiseLoss):
    """max(0, 1 - sign * eta)**2 / 2, where y holds the signs."""

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t i
        cdef double slope, result = 0
        for i in range(self.n_rows):
            self.excess[i] = 1 - self.y[i] * eta[i]
            slope = max(self.excess[i], 0.0)
            residual[i] = self.weight[i] * self.y[i] * slope
            result += self.weight[i] * slope * slope
        return result / 2

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            diagonal[i] = self.weight[i] * (1 if self.excess[i] > 0 else self.damping)

    cdef double divergence(self, const double* dual, double scale) noexcept nogil:
        # The conjugate is u**2 / 2 - u for u = sign * dual / weight >= 0.
        cdef Py_ssize_t i
        cdef double slope, u, result = 0
        for i in range(self.n_rows):
            if self.weight[i] > 0:
                slope, u = max(self.excess[i], 0.0), scale * self.y[i] * dual[i] / self.weight[i]
                if u < -1e-9:
                    return INFINITY
                # Damping leaves u just below 0 in flat rows. That is charged at its first order.
                result += self.weight[i] * ((slope - u) ** 2 / 2
                                            + fabs(u) * (slope - self.excess[i]))
        return result
