"""The proof of how far a fit is from the optimum. Every route to a fit ends here.

For a dual point theta with correlations g = X'theta, the duality gap is a sum of terms >= 0:

    [L(eta) + L*(-theta) + theta'eta] + sum over blocks of [P(w) + P*(g) - g'w],

where * is the convex conjugate (Ndiaye, Fercoq, Gramfort and Salmon, 2017). The dual point is a
residual, times a `scale` that makes every P*(g) finite.

Each g has a rounding error e, for which the gap is widened. A block's L1 term absorbs e if theta
shrinks by e / l1, and its L2 term at a cost of e**2 / (2 l2). Where both are too weak, theta must
move until those columns' errors vanish, by |e| in the inverse of their Gram matrix. That is the
Newton decrement, and at alpha = 0 it is the whole bound.
"""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, NAN, copysign, fabs, sqrt

from ..penalty cimport group_column, group_size, n_movable
from ..runtime cimport clear, copy
from ..simd cimport elementwise

cdef double ROUNDING = 16 * DBL_EPSILON  # of a long sum, relative to its terms
cdef double LEAST_TOL = 1e-8  # below it, `tol` applies to the gap before it is widened
cdef double SETTLED = 3e-12  # of `reference`: a gradient that only dependent columns could hide in
cdef double SERIES_ERROR = 1e-8  # of the losses' divergences, which are summed as series
cdef double PERFECT_FIT = 1e-20, PERFECT_GRAM_FIT = 1e-11  # of the null model's loss


cdef double LEAST_L2 = 1e-12  # over a column's square and the `limit`, where an L2 term is weak


def exact_residual(double tol):
    return tightest(tol)


cdef omission(extension, bytes method):
    return NotImplementedError(f"{type(extension).__name__} must define `{method.decode()}`")


cdef class Certificate(Arena):
    """`distance` is the furthest that a correlation is from the penalty's subgradients, per unit of
    its column's `length`. `violation` is that over `reference`, the length of the null residual.

    `noise` is the rounding error of a correlation, in the same units. It grows with `magnitude`,
    the sum of the terms that make up the residual. Within it, a correlation is put on the nearest
    subgradient. `snapped` is the furthest that any has moved since they were read.
    """

    def __init__(self, Variables variables, Loss loss, Source source):
        self.variables, self.penalty, self.loss = variables, variables.penalty, loss
        self.source = source

    cdef int extend(self, const double* length) except -1 nogil:
        """Catch up with the variables. A correlation is infinite until it has been read."""
        cdef Py_ssize_t v
        self.reserve(&self.correlation, self.variables.size)
        self.reserve(&self.nearest, 2 * self.variables.widest)
        for v in range(self.size, self.variables.size):
            self.correlation[v] = INFINITY
        self.size, self.length = self.variables.size, length
        return 0

    cdef void calibrate(self, double loss) noexcept nogil:
        cdef Py_ssize_t v
        cdef double magnitude = sqrt(2 * fabs(loss))
        for v in range(self.size):
            magnitude += self.length[v] * fabs(self.variables.coef[v])
        self.magnitude, self.noise = magnitude, ROUNDING * magnitude
        self.reference = sqrt(2 * max(self.null_loss, fabs(loss)))
        if self.null_loss > 0:  # huge coefficients must not excuse any error
            self.noise = min(self.noise, 1e-3 * self.reference)
        self.reference = max(self.reference, self.noise, 1e-300)
        self.violation = self.distance / self.reference

    cdef void assess(self) noexcept nogil:
        """Set `scale` and `violation`, for the present coefficients."""
        cdef Py_ssize_t b, i
        cdef Block* block
        cdef double* g
        cdef const double* w
        cdef double distance, worst = 0
        self.scale = 1
        for b in range(n_movable(self.variables)):
            block = &self.variables.blocks[b]
            w, g = self.variables.coef + block.start, self.correlation + block.start
            self.penalty.subgradient(block, w, g, self.nearest)
            for i in range(block.size):
                distance = fabs(g[i] - self.nearest[i])
                if distance <= self.noise * self.length[block.start + i]:
                    g[i] = self.nearest[i]
                    if distance > self.snapped * self.length[block.start + i]:
                        self.snapped = distance / self.length[block.start + i]
                elif not distance <= worst * self.length[block.start + i]:
                    worst = distance / self.length[block.start + i]
            self.scale = min(self.scale, self.penalty.dual_scale(block, w, g))
        self.distance, self.violation, self.share_scale = worst, worst / self.reference, NAN

    cdef double penalty_gap(self, double scale) noexcept nogil:
        """The blocks' share of the gap, at the point that was last assessed."""
        cdef Py_ssize_t b
        cdef Block* block
        cdef double gap = 0
        if scale != self.share_scale:
            for b in range(self.variables.n_blocks):
                block = &self.variables.blocks[b]
                gap += self.penalty.gap(block, self.variables.coef + block.start,
                                        self.correlation + block.start, scale)
            self.penalty_share, self.share_scale = gap, scale
        return self.penalty_share

    cdef int bound(self, const double* eta, const double* dual, double loss_value,
                   double objective, double outside_scale) except -1 nogil:
        """Set the gap before rounding. The loss was last evaluated at `eta`.

        `outside_scale` makes the dual point feasible for the columns that are not variables.
        """
        cdef double scale = min(self.scale, outside_scale), gap = NAN
        self.loss_value, self.objective = max(loss_value, 0.0), objective
        if self.is_available():
            if self.loss.quadratic:
                gap = (1 - scale) ** 2 * self.loss_value
            elif self.loss.has_conjugate:
                self.loss.largest_eta = elementwise.largest(
                    self.loss.n_outputs * self.loss.n_rows, eta, NULL)
                scale = min(scale, self.loss.dual_limit(dual))
                gap = self.loss.divergence(dual, scale)
            else:  # L* is convex and L*(0) <= 0, and at the residual itself the share is 0
                gap = (1 - scale) * self.loss_value
            gap += self.penalty_gap(scale)
            # No objective is negative, so the objective itself is a bound where the terms fail.
            if not -LEAST_TOL * fabs(objective) - self.noise * self.magnitude <= gap < objective:
                gap = objective
            gap = max(gap, 0.0)
        self.gap = gap
        if self.loss.missing:
            with gil:
                raise omission(self.loss, self.loss.missing)
        if self.penalty.missing:
            with gil:
                raise omission(self.penalty, self.penalty.missing)
        return 0

    cdef bint is_available(self) noexcept nogil:
        """Whether there is a useful dual point. Without one, `kkt_residual` decides."""
        return self.source.has_dual and self.penalty.alpha > 0 and not self.variables.frozen

    cdef double relative(self, double gap, double objective) noexcept nogil:
        """What to compare with tol: gap / objective, or 0 at rounding level.

        With an L2 term, predictions are off by the root of the gap. Where the fit explains less
        than it leaves, that must be small beside what it explains.
        """
        cdef double floor = ROUNDING * (fabs(objective) + (self.loss.saturated > 0))
        if gap <= floor + self.noise * self.noise:
            return 0
        if self.penalty.has_l2:
            objective = min(objective, fabs(self.null_loss - objective))
        return gap / objective if objective > 0 else INFINITY

    cdef double error(self) noexcept nogil:
        """`relative`, for the last `bound`."""
        if self.is_available():
            return self.relative(self.gap, self.objective)
        return self.kkt_residual if self.kkt_residual > tightest(0) else 0

    # The rest widens the gap for rounding. `inflation` is the trace of the inverse of the weak
    # columns' correlation matrix: the sum of their variance inflation factors.

    cdef double error_of(self, double inflation) noexcept nogil:
        """The error in a correlation, per unit of column, once theta has made its move."""
        cdef double error = self.snapped + self.noise / 16 * self.source.amplification
        if not self.is_available():  # the gap has not counted the gradient either
            error += self.kkt_residual * self.reference
        return error * sqrt(max(inflation, 1.0))

    cdef Py_ssize_t classify(self, double limit, double inflation) except -1 nogil:
        """Set `rounding`, and list the `weak` blocks: those that would shrink theta by `limit`."""
        cdef Py_ssize_t b, v
        cdef Block* block
        cdef double square, l1, l2, value, error = self.error_of(inflation), largest = 0
        self.reserve(&self.weak, self.variables.n_blocks)
        self.n_weak, self.rounding = 0, Rounding(0, 0, 0, 0, 0)
        for b in range(n_movable(self.variables)):
            block, square = &self.variables.blocks[b], 0
            l1, l2 = self.penalty.alpha * block.l1, self.penalty.alpha * block.l2
            for v in range(block.start, block.start + block.size):
                square += self.length[v] * self.length[v]
            if l2 * limit > LEAST_L2 * square:
                self.rounding.square += square / (2 * l2)
            elif error * error * square < (limit * l1) ** 2:
                largest = square / (l1 * l1) if square > largest * l1 * l1 else largest
            elif not self.has_slack(block, error):
                self.weak[self.n_weak] = b
                self.n_weak += 1
                value = self.penalty.value(block, self.variables.coef + block.start)
                if l1 > 0:
                    self.rounding.weak_l1 += value
                elif l2 > 0:
                    self.rounding.weak_l2 += value
                    self.rounding.weak_square += square / (2 * l2)
        self.rounding.shrinkage = sqrt(largest)
        return self.n_weak

    cdef bint has_slack(self, const Block* block, double error) noexcept nogil:
        """Whether the block rests on a kink or a bound, whichever way its correlations err."""
        cdef const double* g = self.correlation + block.start
        cdef double* moved = self.nearest + block.size
        cdef Py_ssize_t i, sign
        for sign in range(-1, 2, 2):
            for i in range(block.size):
                moved[i] = g[i] + sign * copysign(error * self.length[block.start + i], g[i])
            self.penalty.subgradient(block, self.variables.coef + block.start, moved, self.nearest)
            for i in range(block.size):
                if self.nearest[i] != moved[i]:
                    return False
        return error > 0

    cdef double allowance(self, double inflation, bint may_be_flat) noexcept nogil:
        """What rounding adds to the gap, by the last `classify`.

        If the loss `may_be_flat` along weak columns, all of their penalty might yet be saved.
        """
        cdef double error = self.error_of(inflation), shrinkage = error * self.rounding.shrinkage
        cdef double gap = self.gap if self.is_available() else 0
        cdef double penalty = self.variables.penalty_value(self.variables.coef)
        cdef double weak_penalty = self.rounding.weak_l1 + min(
            self.rounding.weak_l2, self.error_of(1) ** 2 * self.rounding.weak_square)
        # The root of each smooth share of the gap is Lipschitz in theta.
        cdef double sqrt_error = error * sqrt(self.rounding.square + self.loss.n_outputs)
        sqrt_error += DBL_EPSILON * self.magnitude
        if self.loss.has_conjugate:
            sqrt_error += shrinkage * sqrt(self.loss_value)
        else:
            penalty += self.loss_value / 2
        return (sqrt_error * (sqrt_error + 2 * sqrt(gap)) + 2 * shrinkage * penalty
                + may_be_flat * weak_penalty + SERIES_ERROR * gap
                + self.source.relative_error * fabs(self.objective)
                + self.source.squared * self.source.has_dual * self.source.amplification
                * DBL_EPSILON * self.magnitude ** 2)

    cdef double budget(self, double tol) noexcept nogil:
        """The gap that counts as converged: tol * objective, with a floor at rounding level."""
        cdef double objective = self.objective if self.source.has_dual else self.null_loss
        cdef bint has_lost_digits = self.source.squared and not self.source.has_rows
        return (tol * max(objective, 0.0) + 4 * (DBL_EPSILON * self.magnitude) ** 2
                + ROUNDING * (self.loss.saturated > 0)
                + (PERFECT_GRAM_FIT if has_lost_digits else PERFECT_FIT) * self.null_loss)

    cdef bint is_settled(self) noexcept nogil:
        """Whether the gradient is too small for any but dependent columns to hide a descent."""
        return self.error_of(1) <= SETTLED * self.reference

    cdef int conclude(self, double tol, double allowance, int failure) noexcept nogil:
        """Widen the gap. Return CONVERGED, IMPRECISE if only rounding is in the way, or failure."""
        cdef double gap = self.gap if self.is_available() else 0
        cdef bint met = self.error() <= tol or self.is_available() and gap <= tol * self.objective
        gap += allowance
        if self.source.has_dual and not self.source.squared:
            gap = min(gap, max(self.objective, 0.0))
        gap += self.source.relative_error ** 2 * self.null_loss  # that of the predictions
        if self.is_available():
            self.gap = gap if gap >= 0 else INFINITY
        if not met:
            return failure
        return CONVERGED if gap <= self.budget(max(tol, LEAST_TOL)) else IMPRECISE


cdef class Point(Variables):
    """The penalty and the certificate at arrays of coefficients, for solvers written in Python.

    It has the coefficients of some groups. Vectors list the variables block by block.
    Variable v is that of X's `column[v]` for `output[v]`, in units of `scale`. Groups that the
    penalty leaves out have none. Any intercepts come first, as column -1.
    """

    cdef readonly object column, output
    cdef Py_ssize_t* every

    def __init__(self, Penalty penalty, groups, Py_ssize_t n_outputs, scale, bint intercept=False):
        cdef Py_ssize_t group, first, i, width = n_outputs if penalty.joint else 1
        cdef const double* scales = self.borrow(scale, 0)
        cdef Block block
        cdef list places = [(-1, first) for first in range(n_outputs)] if intercept else []
        self.penalty, self.widest, self.n_blocks = penalty, 1, len(places)
        self.reserve(&self.blocks, (1 + len(groups)) * n_outputs // width + width, sizeof(Block))
        for first in range(self.n_blocks):
            self.blocks[first] = Block(first, 1, -1, 0, 0, -INFINITY, INFINITY)
        for group in groups:
            penalty.describe(group, &block)
            block.size = width * group_size(penalty, group)
            block.lower /= scales[group_column(penalty, group, 0)]
            block.upper /= scales[group_column(penalty, group, 0)]
            if block.l1 < INFINITY:
                for first in range(0, n_outputs, max(width, 1)):
                    block.start, self.widest = len(places), max(self.widest, block.size)
                    self.blocks[self.n_blocks], self.n_blocks = block, self.n_blocks + 1
                    for i in range(block.size):
                        places.append((group_column(penalty, group, i // width), first + i % width))
        self.size = len(places)
        self.column, self.output = np.array(places, np.intp).reshape(-1, 2).T.copy()
        self.reserve(&self.every, self.n_blocks)
        self.reserve(&self.coef, self.size)

    cdef void set(self, double alpha, const double[::1] w):
        self.penalty.alpha = alpha
        copy(self.size, &w[0], self.coef)

    def value(self, double alpha, w):
        self.set(alpha, w)
        return self.penalty_value(self.coef)

    def prox(self, double alpha, const double[::1] z, const double[::1] curvature):
        """Within a block, the curvature must be even."""
        cdef double[::1] w = np.array(z)
        self.penalty.alpha = alpha
        for block in self.blocks[:self.n_blocks]:
            self.penalty.prox(&block, &w[block.start], &curvature[block.start])
        return w.base

    def block_totals(self, values):
        """For each variable, the sum of the values in its block."""
        starts = np.array([block.start for block in self.blocks[:self.n_blocks]], np.intp)
        return np.repeat(np.add.reduceat(values, starts), np.diff(starts, append=self.size))

    def subgradient(self, double alpha, w, const double[::1] near):
        cdef double[::1] out = np.empty(self.size)
        self.set(alpha, w)
        for block in self.blocks[:self.n_blocks]:
            self.penalty.subgradient(&block, self.coef + block.start, &near[block.start],
                                     &out[block.start])
        return out.base

    def is_smooth(self, double alpha, w):
        cdef unsigned char[::1] out = np.empty(self.size, np.uint8)
        self.set(alpha, w)
        for block in self.blocks[:self.n_blocks]:
            out[block.start:block.start + block.size] = self.penalty.is_smooth(
                &block, self.coef + block.start)
        return out.base.view(bool)

    def hessian(self, double alpha, w):
        """The penalty's, where it is smooth."""
        cdef double[:, ::1] out = np.zeros((self.size, self.size))
        cdef double[::1] unit = np.empty(self.widest)
        cdef Py_ssize_t i
        self.set(alpha, w)
        for block in self.blocks[:self.n_blocks]:
            for i in range(block.size):
                clear(block.size, &unit[0])
                unit[i] = 1
                self.penalty.add_curvature(&block, self.coef + block.start, &unit[0],
                                           &out[block.start + i, block.start])
        return out.base

    def step(self, double alpha, w, const double[::1] direction, double length):
        """Go so far along the direction, or to the first kink. Return the end and the length."""
        cdef Py_ssize_t b, limiting = 0
        self.set(alpha, w)
        for b in range(self.n_blocks):
            self.every[b] = b
        cdef double limit = self.max_step(self.every, self.n_blocks, self.coef, &direction[0],
                                          &limiting)
        if min(length, limit) == INFINITY:
            return w, 0.0
        cdef double[::1] end = w + min(length, limit) * np.asarray(direction)
        cdef Block* block = &self.blocks[limiting]
        if limit <= length:
            self.penalty.snap_to_breakpoint(block, &end[block.start], &direction[block.start])
        return end.base, min(length, limit)

    def alpha_max(self, const double[::1] g):
        """The least alpha at which these correlations leave every block with an L1 term at zero."""
        cdef double highest = 0
        for block in self.blocks[:self.n_blocks]:
            if block.l1 > 0:
                highest = max(highest, self.penalty.entry_level(&block, &g[block.start]))
        return highest

    def certify(self, double alpha, w, Loss loss, eta, dual, const double[::1] g, length, *,
                double null_loss, double tol, double inflation, double excess=0,
                double decrement=-1):
        """The objective, loss, gap, optimality residual and Status at w, which predicts eta.

        `g` are the correlations of the dual point, and `length` the columns' norms. `inflation` is
        that of the unpenalised columns. A dual point from an orthogonal factor of all the columns
        owes nothing to the rounding of eta: it comes with their inflation, and its `decrement`.
        The loss of the fit that is being judged may be higher than at eta, by `excess`.
        """
        cdef Arena arrays = Arena()
        cdef Certificate proof = Certificate(self, loss, Source(16, 0, False, True, True))
        cdef double loss_value = loss.value(eta), objective = loss_value + self.value(alpha, w)
        cdef bint is_factored = decrement >= 0
        proof.null_loss = null_loss
        proof.extend(arrays.borrow(length, self.size))
        copy(self.size, &g[0], proof.correlation)
        proof.calibrate(loss_value)
        if is_factored:
            proof.noise = 64 * DBL_EPSILON * (sqrt(2 * fabs(loss_value)) + decrement)
        proof.assess()
        if is_factored:  # g's rounding is not theta's, which has only the factor's own error
            proof.snapped, proof.source.amplification = 0, 1 / 8.0
        proof.kkt_residual = proof.violation
        proof.bound(arrays.borrow(eta, 0), arrays.borrow(dual, 0), loss_value, objective, 1)
        proof.gap, proof.objective = proof.gap + excess, objective + excess
        cdef Py_ssize_t b, n_weak = proof.classify(0 if is_factored else 1e-4, inflation)
        cdef double allowance = proof.allowance(inflation, not (loss.quadratic or is_factored))
        if is_factored:
            allowance += decrement * (decrement + 2 * sqrt(proof.gap if alpha else 0))
        cdef int status = proof.conclude(tol, allowance, STALLED)
        if status != STALLED and not is_factored:
            for b in range(n_weak):
                if alpha == 0 or self.blocks[proof.weak[b]].l1 or self.blocks[proof.weak[b]].l2:
                    status = DEPENDENT if proof.is_settled() else IMPRECISE
        return objective + excess, loss_value + excess, proof.gap, proof.kkt_residual, status
