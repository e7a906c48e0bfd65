# cython: cdivision=True
"""Builds on riata from Cython: calls its solver without the GIL, and adds a loss and a penalty."""

import numpy as np

from libc.math cimport INFINITY, fabs, sqrt
from riata.core.api cimport Report, lasso_request, solve_least_squares
from riata.core.loss cimport Loss
from riata.core.penalty cimport Block, Penalty

import riata


def lasso(const double[:, ::1] X, const double[::1] y, double alpha):
    """Return the coefficients, the intercept and the gap."""
    cdef double[::1] coef = np.zeros(X.shape[1])
    cdef Report report
    if len(y) != len(X):
        raise ValueError("X and y differ in length")
    with nogil:
        solve_least_squares(X.shape[0], X.shape[1], &X[0, 0], True, &y[0], lasso_request(alpha),
                            &coef[0], &report)
    return np.asarray(coef), report.intercept, report.gap


cdef class SoftAbsoluteLoss(Loss):
    """sqrt(1 + r**2) - 1 for r = y - eta. Its conjugate is 1 - sqrt(1 - u**2), for |u| <= 1."""

    cdef double* r

    def __init__(self, y, weight, offset):
        Loss.__init__(self, y, weight, offset)
        self.reserve(&self.r, self.n_rows)

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t i
        cdef double root, result = 0
        for i in range(self.n_rows):
            self.r[i] = self.y[i] - eta[i]
            root = sqrt(1 + self.r[i] ** 2)
            residual[i] = self.weight[i] * self.r[i] / root
            result += self.weight[i] * (root - 1)
        return result

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            diagonal[i] = self.weight[i] / sqrt(1 + self.r[i] ** 2) ** 3

    cdef double divergence(self, const double* dual, double scale) noexcept nogil:
        cdef Py_ssize_t i
        cdef double u, result = 0
        for i in range(self.n_rows):
            u = scale * dual[i] / self.weight[i] if self.weight[i] else 0
            if fabs(u) > 1:
                return INFINITY
            result += self.weight[i] * (sqrt(1 + self.r[i] ** 2) - sqrt(1 - u * u) - u * self.r[i])
        return result


class SoftAbsolute(riata.Family):
    """Use as `family=SoftAbsolute()`."""

    name = "soft_absolute"

    def loss(self, y, weight, offset):
        return SoftAbsoluteLoss(y, weight, offset)


cdef class Lopsided(Penalty):
    """The lasso with negative coefficients penalised twice as much. Use as `penalty=Lopsided`."""

    cdef double value(self, const Block* block, const double* w) noexcept nogil:
        return self.alpha * block.l1 * max(w[0], -2 * w[0])

    cdef void prox(self, const Block* block, double* z, const double* curvature) noexcept nogil:
        cdef double step = self.alpha * block.l1 / curvature[0]
        z[0] -= min(max(z[0], -2 * step), step)

    cdef void subgradient(self, const Block* block, const double* w, const double* near,
                          double* out) noexcept nogil:
        cdef double high = self.alpha * block.l1, low = -2 * high
        out[0] = min(max(near[0], high if w[0] > 0 else low), low if w[0] < 0 else high)

    cdef double entry_level(self, const Block* block, const double* g) noexcept nogil:
        return max(g[0], -g[0] / 2) / block.l1

    cdef double dual_scale(self, const Block* block, const double* w,
                           const double* g) noexcept nogil:
        return min(self.alpha / self.entry_level(block, g), 1.0) if g[0] else 1

    cdef double gap(self, const Block* block, const double* w, const double* g,
                    double scale) noexcept nogil:
        return self.value(block, w) - scale * g[0] * w[0]
