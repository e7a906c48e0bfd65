"""The interface to a loss, and least squares. A loss sees the linear predictor, never X.

Each is a weighted mean of half the unit deviance.
"""

import numpy as np

from libc.math cimport NAN

from .runtime cimport clear, copy
from .simd cimport kernels

cdef double LEAST_DAMPING = 1e-12  # keeps every curvature positive, and changes no step


cdef class Loss(Arena):
    """A convex function of eta, which like y and the offset is (n_outputs, n_rows).

    A perfect fit's `saturated` loss has been subtracted, if it is not 0.
    The weights sum to 1. A Newton step spends `cost` nanoseconds in the loss.
    `curvature` and `divergence` describe the point last evaluated.

    Solvers ask for these traits:
    - `quadratic`: it needs no `divergence`, nor `curvature` if it sets `constant_curvature`.
      It may set `outputs_alike`, if they all have the same curvature.
    - `has_conjugate`: if not, it needs no `divergence`, and must ignore a constant added to eta.
    - `outputs_interact`: it is not a sum over outputs, as with the multinomial.
    - `rows_interact`: it is not a sum over rows, as with Cox's.
    - `curvature_jumps`: it has no second derivative in places, as with Huber's. Where the curvature
      is 0, it reports `damping` times a value that would make its expansion an upper bound.

    A smooth loss may flatten in a row that is far off, so it reports at least `damping` times the
    residual, which keeps a step within reach.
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
        """`damp`, and tell whether that lessened the damping."""
        cdef double before = self.damping
        self.damp(length)
        return self.damping < before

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
        cdef double* coupling = self.unwanted + size if self.outputs_interact else NULL
        self.curvature(self.unwanted, coupling)
        for i in range(len(steps)):
            kernels.multiply(size, &steps[i, 0], self.unwanted, &out[i, 0])
            self.subtract_rest(1, &steps[i, 0], &out[i, 0])
            if coupling:
                self.add_interaction(-1, coupling, &steps[i, 0], coupling + size, &out[i, 0])
        return out.base

    cdef void add_interaction(self, double a, const double* coupling, const double* step,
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
        """Row i's Hessian is diag(diagonal[:, i]), less outer(coupling[:, i]) if that is given."""
        cdef Py_ssize_t i
        for i in range(self.n_outputs * self.n_rows):
            diagonal[i] = 1
        self.missing = "curvature"

    cdef void subtract_rest(self, double a, const double* vector, double* out) noexcept nogil:
        """If `rows_interact`, the Hessian at the last `curvature` is diag(diagonal) - rest.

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
        if self.curvature_jumps:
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
