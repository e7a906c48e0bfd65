"""How far the working set is from its optimum.

For a dual point theta with correlations g = X'theta, the duality gap is a sum of terms >= 0:

    [L(eta) + L*(-theta) + theta'eta] + sum over blocks of [P(w) + P*(g) - g'w].

The dual point is the quadratic model's residual, times a `scale` that makes every P*(g) finite.
This module has the second sum; the loss has the first term.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, fabs, sqrt

from .penalty cimport Block
from .working_set cimport n_movable


def exact_residual(double tol):
    return tightest(tol)


cdef class Certificate(Arena):
    """`violation` is the largest distance from a correlation to the penalty's subgradients, over
    the column's length and `reference`, the length of the null residual. `distance` is the same
    without `reference`. The last `gap` is remembered, with its `gap_scale`.

    A correlation carries a rounding error of `noise` times its column's length. Within that
    distance of a subgradient, it is taken to be one: this is the floor of every tolerance.
    """

    def __init__(self, Hessian hessian, bint has_dual):
        self.hessian, self.working_set = hessian, hessian.working_set
        self.penalty = self.working_set.penalty
        self.has_dual = has_dual

    cdef int extend(self) except -1 nogil:
        """Catch up with the working set. A correlation is infinite until it has been read."""
        cdef Py_ssize_t v
        self.reserve(&self.correlation, self.working_set.size)
        self.reserve(&self.nearest, self.working_set.widest)
        for v in range(self.size, self.working_set.size):
            self.correlation[v] = INFINITY
        self.size = self.working_set.size
        return 0

    cdef void calibrate(self, double loss) noexcept nogil:
        cdef Py_ssize_t v
        cdef double magnitude = sqrt(2 * fabs(loss))
        for v in range(self.size):
            magnitude += self.hessian.length[v] * fabs(self.working_set.coef[v])
        self.noise = 16 * DBL_EPSILON * magnitude
        self.reference = sqrt(2 * max(self.null_loss, fabs(loss)))
        if self.null_loss > 0:  # huge coefficients must not excuse any error
            self.noise = min(self.noise, 1e-3 * self.reference)
        self.reference = max(self.reference, self.noise, 1e-300)
        self.violation = self.distance / self.reference

    cdef int read(self, Quadratic model) except -1 nogil:
        cdef Py_ssize_t v
        model.read(model.state, self.working_set.every, self.size, self.correlation)
        for v in range(self.size):
            if self.hessian.metric[v] == 0:
                self.correlation[v] = 0
        return 0

    cdef void assess(self) noexcept nogil:
        """Set `scale` and `violation`, for the present coefficients."""
        cdef Py_ssize_t b, i
        cdef Block* block
        cdef double* g
        cdef const double* w
        cdef double distance, worst = 0
        self.scale = 1
        for b in range(n_movable(self.working_set)):
            block = &self.working_set.blocks[b]
            w, g = self.working_set.coef + block.start, self.correlation + block.start
            self.penalty.subgradient(block, w, g, self.nearest)
            for i in range(block.size):
                distance = fabs(g[i] - self.nearest[i])
                if distance <= self.noise * self.hessian.length[block.start + i]:
                    g[i] = self.nearest[i]
                elif not distance <= worst * self.hessian.length[block.start + i]:
                    worst = distance / self.hessian.length[block.start + i]
            self.scale = min(self.scale, self.penalty.dual_scale(block, w, g))
        self.distance, self.violation, self.gap_scale = worst, worst / self.reference, NAN

    cdef double penalty_gap(self, double scale) noexcept nogil:
        """At the point that was last assessed."""
        cdef Py_ssize_t b
        cdef Block* block
        cdef double gap = 0
        if scale != self.gap_scale:
            for b in range(self.working_set.n_blocks):
                block = &self.working_set.blocks[b]
                gap += self.penalty.gap(block, self.working_set.coef + block.start,
                                        self.correlation + block.start, scale)
            self.gap, self.gap_scale = gap, scale
        return self.gap

    cdef bint is_available(self) noexcept nogil:
        """Whether there is a useful dual point. Without one, the violation decides."""
        return self.has_dual and self.penalty.alpha > 0 and not self.working_set.frozen

    cdef double relative(self, double gap, double objective) noexcept nogil:
        """What to compare with tol: gap / objective, or 0 at rounding level."""
        if gap <= 16 * DBL_EPSILON * fabs(objective) + self.noise * self.noise:
            return 0
        return gap / objective if objective > 0 else INFINITY
