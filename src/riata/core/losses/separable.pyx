"""Losses that are sums over the rows: the GLMs' deviances, Huber's, and the squared hinge."""

from libc.math cimport INFINITY, copysign, fabs, log, pow, sqrt

from ..loss cimport Loss
from ..simd cimport elementwise, kernels
from ..simd.elementwise cimport LEAST_EXPONENT

cdef double UNDERFLOW = 1e-260  # above exp(LEAST_EXPONENT)


cdef enum:
    RUN = 256  # rows whose intermediate values stay on the stack


cdef inline double entropy(double a, double b) noexcept nogil:
    """a log(a / b) - a + b, for b > 0."""
    cdef double d = (a - b) / b
    if fabs(d) < 0.03:  # the series does not cancel, and is quicker
        return b * d * d * (1 / 2. - d * (1 / 6. - d * (1 / 12. - d * (1 / 20. - d / 30))))
    if a > 0:
        return a * log(a / b) - a + b
    return b if a > -1e-18 else INFINITY


cdef class MeanLoss(Loss):
    """A loss with its canonical link, so that the residual is weight * (y - mean)."""

    cdef double* mean
    cdef double* scratch

    def __init__(self, y, weight, offset):
        Loss.__init__(self, y, weight, offset)
        self.reserve(&self.mean, y.size)
        self.reserve(&self.scratch, self.n_rows)

    cdef double start(self, Py_ssize_t output) noexcept nogil:
        return log(max(kernels.dot(self.n_rows, self.y + output * self.n_rows, self.weight), 1e-99))

    cdef double divergence(self, const double* dual, double scale) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, k
        cdef double result = 0
        for k in range(self.n_outputs):
            result += self.total_entropy(self.y + k * n, False, -scale, dual + k * n,
                                         self.mean + k * n)
        return result

    cdef double total_entropy(self, const double* y, bint flip, double scale, const double* dual,
                              const double* mean) noexcept nogil:
        """The sum of `entropy` for a = weight * y + scale * dual, and b = weight * mean.

        `flip` puts 1 - y in the place of y.
        """
        cdef double a[RUN]
        cdef double b[RUN]
        cdef double terms[RUN]
        cdef double result = 0, sign = 1 - 2 * flip
        cdef const double* weight = self.weight
        cdef Py_ssize_t i, count, first = 0
        while first < self.n_rows:
            count = min(self.n_rows - first, <Py_ssize_t>RUN)
            for i in range(count):
                a[i] = weight[first + i] * (flip + sign * y[first + i]) + scale * dual[first + i]
                b[i] = weight[first + i] * mean[first + i]
            elementwise.small_entropies(count, a, b, terms)
            for i in range(count):
                if terms[i] < 0:
                    terms[i] = entropy(a[i], b[i]) if weight[first + i] > 0 else 0
                    if mean[first + i] < UNDERFLOW:  # its log is at least -2 * largest_eta
                        terms[i] += fabs(a[i]) * max(2 * self.largest_eta + LEAST_EXPONENT, 0.0)
            result += kernels.total(count, terms)
            first += count
        return result


cdef inline double x_log_x(double x) noexcept nogil:
    return x * log(x) if 0 < x != 1 else 0


cdef class Binomial(MeanLoss):
    cdef double* complement  # 1 - mean, to full precision

    def __init__(self, y, weight, offset):
        MeanLoss.__init__(self, y, weight, offset)
        self.reserve(&self.complement, self.n_rows)
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            self.saturated -= self.weight[i] * (x_log_x(self.y[i]) + x_log_x(1 - self.y[i]))

    cdef double start(self, Py_ssize_t output) noexcept nogil:
        cdef double share = kernels.dot(self.n_rows, self.y, self.weight)
        return log(max(share, 1e-99) / max(1 - share, 1e-16))

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t n = self.n_rows, i
        cdef const double* y = self.y
        cdef double* mean = self.mean
        cdef double* complement = self.complement
        cdef double* terms = self.scratch
        elementwise.logistic(n, eta, mean, complement, terms)
        for i in range(n):
            terms[i] -= y[i] * eta[i]
        for i in range(n):
            residual[i] = self.weight[i] * (y[i] * complement[i] - (1 - y[i]) * mean[i])
        return kernels.dot(n, terms, self.weight) - self.saturated

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t i
        cdef double p, q, damping = self.damping
        for i in range(self.n_rows):
            p, q = self.mean[i], self.complement[i]
            diagonal[i] = self.weight[i] * max(p * q, damping * fabs(self.y[i] - p))

    cdef double divergence(self, const double* dual, double scale) noexcept nogil:
        return (MeanLoss.divergence(self, dual, scale)
                + self.total_entropy(self.y, True, scale, dual, self.complement))


cdef class Poisson(MeanLoss):
    cdef double* log_y

    def __init__(self, y, weight, offset):
        MeanLoss.__init__(self, y, weight, offset)
        self.reserve(&self.log_y, self.n_rows)
        cdef Py_ssize_t n = self.n_rows, i
        for i in range(n):  # log(y) = -log(1 / y), so only logs of 1 or more are needed
            self.scratch[i] = max(self.y[i], 1 / max(self.y[i], 1e-300)) - 1
        elementwise.logs_of_one_plus(n, self.scratch, self.log_y)
        for i in range(n):
            self.log_y[i] = copysign(self.log_y[i], self.y[i] - 1) if self.y[i] > 0 else -1000

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t n = self.n_rows, i
        cdef const double* y = self.y
        cdef const double* log_y = self.log_y
        cdef double* mean = self.mean
        cdef double* terms = self.scratch
        cdef double d, series, plain
        elementwise.exponentials(n, eta, mean)
        for i in range(n):
            mean[i] = mean[i] if self.weight[i] > 0 else 1  # which may have overflowed
            d = eta[i] - log_y[i]
            plain = mean[i] - y[i] - y[i] * d  # y (exp(d) - 1 - d), which cancels for large counts
            series = y[i] * d * d * (1 / 2. + d * (1 / 6. + d * (1 / 24. + d * (1 / 120.))))
            terms[i] = series if fabs(d) < 1e-3 else plain
        for i in range(n):
            residual[i] = self.weight[i] * (y[i] - mean[i])
        return kernels.dot(n, terms, self.weight)

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t i
        cdef double damping = self.damping
        for i in range(self.n_rows):
            diagonal[i] = self.weight[i] * max(self.mean[i], damping * self.y[i])


cdef class Multinomial(MeanLoss):
    """y holds one row of indicators, or shares, for each class."""

    def __init__(self, y, weight, offset):
        MeanLoss.__init__(self, y, weight, offset)
        self.outputs_interact = True
        cdef Py_ssize_t i
        for i in range(self.n_outputs * self.n_rows):
            if 0 < self.y[i] < 1:
                self.saturated -= self.weight[i % self.n_rows] * x_log_x(self.y[i])

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t first = 0
        cdef double result = 0
        while first < self.n_rows:
            result += self.evaluate_run(first, min(self.n_rows - first, <Py_ssize_t>RUN),
                                        eta + first, residual + first)
            first += RUN
        return result - self.saturated

    cdef double evaluate_run(self, Py_ssize_t first, Py_ssize_t count, const double* eta,
                             double* residual) noexcept nogil:
        cdef Py_ssize_t n = self.n_rows, i, k
        cdef double largest[RUN]
        cdef double others[RUN]  # sum of exp(eta - largest), less the largest term
        cdef const double* y = self.y + first
        cdef const double* weight = self.weight + first
        cdef double* row
        cdef double result = 0
        for i in range(count):
            largest[i], others[i] = eta[i], -1
        for k in range(1, self.n_outputs):
            for i in range(count):
                largest[i] = max(largest[i], eta[k * n + i])
        for k in range(self.n_outputs):
            row = self.mean + k * n + first
            for i in range(count):
                row[i] = eta[k * n + i] - largest[i]
            result -= kernels.weighted_dot(count, row, y + k * n, weight)
            elementwise.exponentials(count, row, row)
            kernels.axpy(count, 1, row, others)
        elementwise.logs_of_one_plus(count, others, largest)
        result += kernels.dot(count, largest, weight)
        for i in range(count):
            others[i] = 1 / (1 + others[i])
        for k in range(self.n_outputs):
            row = self.mean + k * n + first
            for i in range(count):
                row[i] *= others[i]
                residual[k * n + i] = weight[i] * (y[k * n + i] - row[i])
        return result

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        """At probabilities that are mixed with y, so that a shift of all classes stays flat."""
        cdef Py_ssize_t n = self.n_rows, i, k
        cdef double p, damping = self.damping
        for i in range(n):
            self.scratch[i] = sqrt(self.weight[i])
        for k in range(self.n_outputs):
            for i in range(n):
                p = self.mean[k * n + i] + damping * (self.y[k * n + i] - self.mean[k * n + i])
                diagonal[k * n + i], coupling[k * n + i] = p * self.weight[i], p * self.scratch[i]


cdef class Tweedie(Loss):
    """The Tweedie deviance with a log link, for powers above 1 and up to 2.

    With u = power - 1 and v = 2 - power, the loss is falling / u + rising / v plus a constant,
    where falling = y exp(-u eta) and rising = exp(v eta). At v = 0 the second term is eta.
    """

    cdef double u, v
    cdef double* falling
    cdef double* rising
    cdef double* perfect  # y**v, the value of both where the fit is perfect
    cdef double* log_y

    def __init__(self, y, weight, offset, double power):
        Loss.__init__(self, y, weight, offset)
        cdef Py_ssize_t i, n = self.n_rows
        self.u, self.v = power - 1, 2 - power
        self.reserve(&self.falling, 4 * n)
        self.rising, self.perfect = self.falling + n, self.falling + 2 * n
        self.log_y = self.falling + 3 * n
        for i in range(n):
            if self.y[i] > 0:
                self.perfect[i], self.log_y[i] = pow(self.y[i], self.v), log(self.y[i])

    cdef double start(self, Py_ssize_t output) noexcept nogil:
        return log(kernels.dot(self.n_rows, self.y, self.weight))

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t i, n = self.n_rows
        cdef double d, row, result = 0
        kernels.rescale(n, eta, 0, -self.u, self.falling)
        kernels.rescale(n, eta, 0, self.v, self.rising)
        elementwise.exponentials(2 * n if self.v else n, self.falling, self.falling)
        for i in range(n):
            if self.weight[i] == 0:  # its exponentials may have overflowed
                self.falling[i] = self.rising[i] = 1
            self.falling[i] = self.falling[i] * self.y[i] if self.y[i] else 0
            if self.v:
                row = (self.rising[i] - self.perfect[i]) / self.v
            else:
                self.rising[i], row = 1, eta[i] - self.log_y[i]
            row += (self.falling[i] - self.perfect[i]) / self.u
            d = eta[i] - self.log_y[i]
            if self.perfect[i] and d * d < 1e-8:  # the terms above cancel
                row = self.perfect[i] * d * d * (1 / 2. + d * (self.v - self.u) / 6)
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


cdef class PiecewiseLoss(Loss):
    """Quadratic in some rows, and linear or flat in the rest."""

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
