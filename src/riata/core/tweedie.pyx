"""The Tweedie deviance with a log link, for powers above 1 and up to 2."""

from libc.math cimport log, pow

from . cimport elementary, kernels
from .loss cimport Loss, entropy


cdef class Tweedie(Loss):
    """With u = power - 1 and v = 2 - power, the loss is falling / u + rising / v plus a constant,
    where falling = y exp(-u eta) and rising = exp(v eta). At v = 0 the second term is eta.
    """

    cdef double u, v
    cdef double* falling
    cdef double* rising
    cdef double* level  # y**v, the value of both where the fit is perfect
    cdef double* log_y

    def __init__(self, y, weight, offset, double power):
        Loss.__init__(self, y, weight, offset)
        cdef Py_ssize_t i, n = self.n_rows
        self.u, self.v = power - 1, 2 - power
        self.reserve(&self.falling, 4 * n)
        self.rising, self.level = self.falling + n, self.falling + 2 * n
        self.log_y = self.falling + 3 * n
        for i in range(n):
            if self.y[i] > 0:
                self.level[i], self.log_y[i] = pow(self.y[i], self.v), log(self.y[i])

    cdef double start(self, Py_ssize_t output) noexcept nogil:
        return log(kernels.dot(self.n_rows, self.y, self.weight))

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t i, n = self.n_rows
        cdef double d, row, result = 0
        kernels.rescale(n, eta, 0, -self.u, self.falling)
        kernels.rescale(n, eta, 0, self.v, self.rising)
        elementary.exponentials(2 * n if self.v else n, self.falling, self.falling)
        for i in range(n):
            if self.weight[i] == 0:  # its exponentials may have overflowed
                self.falling[i] = self.rising[i] = 1
            self.falling[i] = self.falling[i] * self.y[i] if self.y[i] else 0
            if self.v:
                row = (self.rising[i] - self.level[i]) / self.v
            else:
                self.rising[i], row = 1, eta[i] - self.log_y[i]
            row += (self.falling[i] - self.level[i]) / self.u
            d = eta[i] - self.log_y[i]
            if self.level[i] and d * d < 1e-8:  # the terms above cancel
                row = self.level[i] * d * d * (1 / 2. + d * (self.v - self.u) / 6)
            result += self.weight[i] * row
            residual[i] = self.weight[i] * (self.falling[i] - self.rising[i])
        return result

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            diagonal[i] = self.weight[i] * max(self.u * self.falling[i] + self.v * self.rising[i],
                                               self.damping * self.rising[i])

    cdef double divergence(self, const double* dual, double scale) noexcept nogil:
        """An upper bound. The two terms share the change of residual by their curvatures, and
        each has an exponential's conjugate.
        """
        cdef Py_ssize_t i
        cdef double a, b, change, result = 0
        for i in range(self.n_rows):
            if self.weight[i] > 0:
                a, b = self.weight[i] * self.falling[i], self.weight[i] * self.rising[i]
                change = (scale * dual[i] - (a - b)) / (self.u * a + self.v * b)
                if a > 0:
                    result += entropy(a * (1 + self.u * change), a) / self.u
                if self.v:
                    result += entropy(b * (1 - self.v * change), b) / self.v
        return result
