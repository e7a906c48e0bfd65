"""Losses: weighted means of half the unit deviance. They see the linear predictor, never X."""

import numpy as np

from libc.math cimport NAN, copysign, fabs, log, sqrt

from . cimport elementary, kernels
from .elementary cimport LEAST_EXPONENT
from .memory cimport clear, copy

cdef double LEAST_DAMPING = 1e-12
cdef double UNDERFLOW = 1e-260  # above exp(LEAST_EXPONENT)


cdef enum:
    RUN = 256  # rows whose intermediate values stay on the stack


cdef class Loss(Arena):
    """A convex function of eta, which like y and the offset is (n_outputs, n_rows).

    A perfect fit's `saturated` loss has been subtracted, if it is not 0.
    The weights sum to 1. A Newton step spends `cost` nanoseconds in the loss.
    `curvature` and `divergence` describe the point last evaluated.
    A `quadratic` loss needs no `divergence`, nor `curvature` if it sets `constant_curvature`.
    Nor does one that clears `has_conjugate`, if a constant added to eta leaves it unchanged.
    A quadratic loss may set `outputs_alike`, if they all have the same curvature.
    The curvature of a `kinked` loss jumps. Where it is 0, the loss reports `damping` times a value
    that would make its expansion an upper bound. A smooth loss may flatten in a row that is far
    off, so it reports at least `damping` times the residual, which keeps a step within reach.
    """

    def __init__(self, y, weight, offset):
        self.n_outputs, self.n_rows = y.shape
        self.y = self.borrow(y, y.size)
        self.offset = self.borrow(offset, y.size)
        self.weight = self.borrow(weight, self.n_rows)
        self.has_conjugate, self.damping, self.cost = True, LEAST_DAMPING, 10 * y.size

    @property
    def is_quadratic(self):
        return self.quadratic

    def adapt_damping(self, double length):
        self.damp(length)

    def first_guess(self):
        return self.start(0)

    def value(self, eta, residual=None, curvature=None):
        """The loss at eta. Fills the arrays given with the residual and `curvature`'s diagonal."""
        cdef Py_ssize_t size = self.n_rows * self.n_outputs
        cdef Arena arrays = Arena()
        cdef const double* point = arrays.borrow(eta, size)
        cdef double* slope = arrays.borrow(residual, size)
        cdef double* diagonal = arrays.borrow(curvature, size)
        cdef double result
        self.reserve(&self.unwanted, size)
        with nogil:
            result = self.evaluate(point, slope if slope else self.unwanted)
            if diagonal:
                self.curvature(diagonal, self.unwanted)
        return result

    def times_hessian(self, const double[:, ::1] steps):
        """Each row of flattened steps in eta, times the Hessian at the point last evaluated."""
        cdef Py_ssize_t i, size = self.n_rows * self.n_outputs
        cdef double[:, ::1] out = np.zeros_like(steps)
        self.reserve(&self.unwanted, 2 * size + self.n_rows)
        cdef double* coupling = self.unwanted + size if self.coupled else NULL
        self.curvature(self.unwanted, coupling)
        for i in range(len(steps)):
            kernels.multiply(size, &steps[i, 0], self.unwanted, &out[i, 0])
            self.subtract_rest(1, &steps[i, 0], &out[i, 0])
            if coupling:
                self.add_coupled(-1, coupling, &steps[i, 0], coupling + size, &out[i, 0])
        return out.base

    cdef void add_coupled(self, double a, const double* coupling, const double* step,
                          double* scratch, double* out) noexcept nogil:
        """out[:, i] += a * outer(coupling[:, i], coupling[:, i]) @ step[:, i], for each row i."""
        cdef Py_ssize_t k, n = self.n_rows
        clear(n, scratch)
        for k in range(self.n_outputs):
            kernels.weighted_axpy(n, a, step + k * n, scratch, coupling + k * n)
        for k in range(self.n_outputs):
            kernels.weighted_axpy(n, 1, scratch, out + k * n, coupling + k * n)

    cdef double start(self, Py_ssize_t output) noexcept nogil:
        """A first guess at eta."""
        return 0

    cdef double mean_offset(self, Py_ssize_t output) noexcept nogil:
        if self.offset == NULL:
            return 0
        return kernels.dot(self.n_rows, self.offset + output * self.n_rows, self.weight)

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        """Return the loss, and set residual = -gradient."""
        with gil:
            raise NotImplementedError(f"{type(self).__name__} must define `evaluate`")

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        """Row i has the Hessian diag(diagonal[:, i]), less outer(coupling[:, i]) if `coupled`."""
        cdef Py_ssize_t i
        for i in range(self.n_outputs * self.n_rows):
            diagonal[i] = 1
        self.missing = "curvature"

    cdef void subtract_rest(self, double a, const double* vector, double* out) noexcept nogil:
        """If rows are `entangled`, the Hessian at the last `curvature` is diag(diagonal) - rest.

        out -= a * rest @ vector
        """

    cdef double divergence(self, const double* dual, double scale) noexcept nogil:
        """The loss's share of the duality gap at theta = scale * dual; infinite if infeasible.

        It is L(eta) + L*(-theta) + theta @ eta, where L* is the convex conjugate.
        """
        self.missing = "divergence"
        return NAN

    cdef double dual_limit(self, const double* dual) noexcept nogil:
        """The largest scale, up to 1, at which the conjugate is finite."""
        return 1

    cdef void damp(self, double length) noexcept nogil:
        """Levenberg and Marquardt's rule, after a line search took this share of a step."""
        if self.kinked:
            self.damping = min(max(self.damping * (10 if length < 1 else 0.01), LEAST_DAMPING), 1.0)
        elif length < 0.1:
            self.damping = min(max(self.damping * 10, 0.01), 0.2)
        elif length == 1:
            self.damping = max(self.damping / 10, LEAST_DAMPING)


cdef class Gaussian(Loss):
    def __init__(self, y, weight, bint uniform):
        Loss.__init__(self, y, weight, None)
        self.quadratic = self.outputs_alike = True
        self.constant_curvature = self.weight[0] if uniform else 0

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t n = self.n_rows, k
        cdef double result = 0
        for k in range(self.n_outputs):
            result += kernels.weighted_difference(n, self.y + k * n, eta + k * n, self.weight,
                                                  residual + k * n)
        return result / 2

    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil:
        cdef Py_ssize_t k
        for k in range(self.n_outputs):
            copy(self.n_rows, self.weight, diagonal + k * self.n_rows)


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
            elementary.small_entropies(count, a, b, terms)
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
        elementary.logistic(n, eta, mean, complement, terms)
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
        elementary.logs_of_one_plus(n, self.scratch, self.log_y)
        for i in range(n):
            self.log_y[i] = copysign(self.log_y[i], self.y[i] - 1) if self.y[i] > 0 else -1000

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t n = self.n_rows, i
        cdef const double* y = self.y
        cdef const double* log_y = self.log_y
        cdef double* mean = self.mean
        cdef double* terms = self.scratch
        cdef double d, series, plain
        elementary.exponentials(n, eta, mean)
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
        self.coupled = True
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
            elementary.exponentials(count, row, row)
            kernels.axpy(count, 1, row, others)
        elementary.logs_of_one_plus(count, others, largest)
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
