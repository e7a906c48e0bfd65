"""Proximal Newton on the working set: expand the loss, descend, search along the step.

At w, with residual r and curvature H, the descent minimises over the step d

    -r @ X d + (X d) @ H @ (X d) / 2 + penalty(w + d)

(Lee, Sun and Saunders, 2014). This is glmnet's reweighted least squares, with a line search.
Least squares is its own expansion, and takes one step.
"""

from libc.math cimport INFINITY, fabs, sqrt

from ..model.working_set cimport has_free_columns
from ..penalty cimport Block, clip
from ..proof.certificate cimport CONVERGED, OUT_OF_ITERATIONS, STALLED, UNBOUNDED, tightest
from ..runtime cimport clear, copy
from ..simd cimport kernels
from .descend cimport Goal

from .support import NotSemiDefinite

__all__ = []
cdef double ARMIJO = 0.01  # of the decrease that the model promises, which a step must deliver
cdef double SHORT_STEP = 1e-3  # a share of a step that is mostly rounding, if got by subtraction
cdef Py_ssize_t MOST_IDLE_STEPS = 3  # in a row, that lower neither the objective nor the gradient


cdef class Newton(Arena):
    """Holds the linear predictor `eta`, its `residual`, and the `dual` point.

    The dual point is the model's residual after the step. It meets the optimality conditions as
    well as the model was solved, however stale the Hessian, so the gap is of second order in the
    `mismatch` between the two residuals.
    """

    def __init__(self, Descent descent):
        self.descent, self.certificate, self.hessian = descent, descent.certificate, descent.hessian
        self.working_set, self.loss = descent.working_set, descent.hessian.loss
        self.size = self.loss.n_rows * self.loss.n_outputs
        self.reserve(&self.eta, (3 if self.loss.quadratic else 4) * self.size)
        self.residual, self.step = self.eta + self.size, self.eta + 2 * self.size
        self.dual = self.residual if self.loss.quadratic else self.eta + 3 * self.size

    cdef int minimise(self, double tol, bint exact, bint rough) except -1 nogil:
        """Take steps until the working set's certificate meets `tol`. Return a Status."""
        cdef bint nonlinear = not self.loss.quadratic, refresh = self.hessian.version == 0
        cdef bint may_recede = nonlinear and (self.working_set.penalty.alpha == 0
                                              or has_free_columns(self.working_set))
        cdef bint must_settle = may_recede or nonlinear and exact
        # The model's share of tol. The rest is for its difference from the loss.
        cdef double share = 0.2 if self.loss.curvature_jumps else 0.7 if nonlinear else 1
        cdef Progress progress = Progress(0, 0, INFINITY, INFINITY, False, False, False)
        cdef double before, length, work
        cdef bint fresh, has_levelled_off
        while True:
            work = self.working_set.monitor.work
            # A stale Hessian serves until the extra steps it causes would have paid for a new one.
            fresh = refresh or may_recede or self.loss.curvature_jumps or (
                nonlinear and self.waste >= self.refresh_cost())
            before = self.expand(fresh)
            self.descent.run(Goal(self.loss_value, share * tol, exact, rough))
            length = self.take_step()
            self.review(&progress, tol, before, fresh)

            if may_recede and before - self.objective <= 1e-9 * self.certificate.null_loss:
                if self.recedes():
                    return UNBOUNDED
            has_levelled_off = not nonlinear or length == 1 and self.objective > 0.8 * before
            if rough and has_levelled_off:
                return CONVERGED
            if progress.met and (progress.settled or not must_settle):
                return CONVERGED
            if progress.n_idle > MOST_IDLE_STEPS:
                return CONVERGED if progress.met else STALLED
            if self.descent.iterations_left <= 0:
                return CONVERGED if progress.met else OUT_OF_ITERATIONS

            if progress.n_steps > 1 and not fresh:
                self.waste += self.working_set.monitor.work - work
            refresh = nonlinear and (length < 1 or progress.slow)
            if progress.slow and not progress.met:
                share = max(share / 10, 1e-4)  # the model's gap understates the true one

    cdef int review(self, Progress* progress, double tol, double before,
                    bint fresh) except -1 nogil:
        """Certify the point after a step from the objective `before`, and compare with the last."""
        if self.loss.quadratic:  # the descent has assessed this very point
            self.certificate.calibrate(self.loss_value)
            self.bound_error(1)
        else:
            self.certify()
        cdef double gap = self.certificate.gap, kkt_residual = self.certificate.kkt_residual
        cdef bint met = self.certificate.error() <= tol
        cdef bint slow = not (gap < progress.gap / 4 if self.loss.has_conjugate and not met
                              else kkt_residual < progress.kkt_residual / 4)
        cdef bint idle = self.objective >= before and kkt_residual >= progress.kkt_residual
        cdef bint at_rounding = slow and fresh and before - self.objective <= 1e-14 * before
        progress[0] = Progress(progress.n_steps + 1, (progress.n_idle + 1) * idle, gap,
                               kkt_residual, met, slow and progress.n_steps > 0,
                               at_rounding or kkt_residual <= tightest(tol))
        return 0

    cdef double expand(self, bint fresh) except? -1 nogil:
        """Set the descent up at the present point, the `origin`. Return its objective."""
        if fresh:
            self.hessian.refresh()
            self.waste = 0
        if not self.loss.quadratic and (fresh or self.loss.has_conjugate):
            self.descent.n_current = 0  # otherwise the true correlations were read after the step
        self.descent.start(self.residual)
        self.reserve(&self.origin, self.working_set.size)
        copy(self.working_set.size, self.working_set.coef, self.origin)
        return self.loss_value + self.working_set.penalty_value(self.origin)

    cdef double refresh_cost(self) noexcept nogil:
        """What would have to be rebuilt: nothing, if the descent is by sweeps alone."""
        if not self.descent.planner.used_factor and (
                self.descent.model is self.descent.residual_updates):
            return 0
        return self.hessian.fill_cost(0, self.working_set.size) * 0.7

    cdef double take_step(self) except -1 nogil:
        """Bring eta to the descent's coefficients, or part of the way; return the share taken."""
        cdef double length
        cdef double* step = self.step
        if self.loss.outputs_interact:
            self.working_set.centre_classes()
        if self.hessian.centred:
            self.move_intercepts()
        self.working_set.monitor.spend(self.loss.cost)
        if self.loss.quadratic:
            self.predict(self.eta)
            self.evaluate()
            if self.loss_value < 0 and (
                    self.certificate.noise ** 2 > 1e-12 * self.certificate.null_loss):
                raise NotSemiDefinite  # a step was as long as rounding allows
            return 1
        self.predict(step)
        kernels.axpy(self.size, -1, self.eta, step)
        copy(self.size, self.residual, self.dual)
        self.hessian.subtract_product(step, self.dual)
        length = self.search_line(kernels.dot(self.size, self.residual, step))
        if not self.loss.has_conjugate:  # the dual point must be the residual itself
            copy(self.size, self.residual, self.dual)
            self.descent.read_at(self.residual)
        if length < SHORT_STEP:
            self.descent.anderson.pause()
        self.loss.damp(length)
        return length

    cdef void move_intercepts(self) noexcept nogil:
        """The descent left out their share of the step, which zeroes the sum of the residual."""
        cdef Py_ssize_t k, v, n = self.loss.n_rows
        cdef double* coef = self.working_set.coef
        for v in range(self.loss.n_outputs, self.working_set.size):
            coef[self.working_set.output[v]] -= self.hessian.mean[v] * (coef[v] - self.origin[v])
        for k in range(self.loss.n_outputs):
            coef[k] += kernels.total(n, self.residual + k * n) / self.hessian.weight_total[k]

    cdef double search_line(self, double slope) except -1 nogil:
        """Backtrack until the objective falls by a share of what the model promises."""
        cdef Py_ssize_t v, m = self.working_set.size
        cdef double* coef = self.working_set.coef
        cdef double penalty = self.working_set.penalty_value(self.origin), length = 1
        cdef double before = self.loss_value + penalty
        cdef double promised = max(slope + penalty - self.working_set.penalty_value(coef), 0.0)
        cdef double rounding = 1e-14 * fabs(before) + 3e-16 * self.certificate.null_loss
        kernels.axpy(self.size, 1, self.step, self.eta)
        self.evaluate()
        while length and not self.objective <= before - ARMIJO * length * promised + rounding:
            length = length / 2 if length > 1e-30 else 0
            for v in range(m):
                coef[v] = (coef[v] + self.origin[v]) / 2 if length else self.origin[v]
            if length < SHORT_STEP:
                self.predict(self.eta)
            else:
                kernels.axpy(self.size, -length, self.step, self.eta)
            self.evaluate()
        return length

    cdef bint recedes(self) except -1 nogil:
        """Whether the last step was long, and the objective is no higher very far along it."""
        cdef Py_ssize_t b, i, v, m = self.working_set.size, n = self.loss.n_rows
        cdef double* coef = self.working_set.coef
        cdef double longest = 0, far
        cdef Block* block
        for i in range(self.size):  # between classes, only differences count
            if self.loss.weight == NULL or self.loss.weight[i % n] > 0:
                longest = max(longest,
                              fabs(self.step[i] - self.loss.outputs_interact * self.step[i % n]))
        if longest < 0.3:
            return False
        for b in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[b]
            for v in range(block.start, block.start + block.size):
                self.origin[v] = clip(block, coef[v] + (coef[v] - self.origin[v]) * 100 / longest)
        far = self.working_set.penalty_value(self.origin)
        kernels.axpy(m, -1, coef, self.origin)
        copy(self.size, self.eta, self.step)
        self.working_set.add_prediction(self.origin, self.step)
        longest = 0
        for i in range(self.size):  # bounds may have cut the move short
            longest = max(longest, fabs(self.step[i] - self.eta[i]))
        far += self.loss.evaluate(self.step, self.residual)
        self.evaluate()
        return longest > 50 and far <= self.objective

    cdef int certify(self) except -1 nogil:
        """Assess the working set at the present point."""
        self.certificate.calibrate(self.loss_value)
        self.certificate.assess()
        if self.loss.has_conjugate and not self.loss.quadratic:
            self.mismatch = sqrt(kernels.squared_distance(
                self.size, self.residual, self.dual, self.hessian.weights))
            self.mismatch /= self.certificate.reference
        return self.bound_error(1)

    cdef int bound_error(self, double outside_scale) except -1 nogil:
        self.certificate.kkt_residual = self.certificate.violation + self.mismatch
        return self.certificate.bound(self.eta, self.dual, self.loss_value, self.objective,
                                      outside_scale)

    cdef int extrapolate(self, double ratio) except -1 nogil:
        """Continue the move since the last call by `ratio` of it, if that lowers the objective."""
        cdef Py_ssize_t b, v, m = self.working_set.size
        cdef double* coef = self.working_set.coef
        cdef Block* block
        cdef double max_step
        self.reserve(&self.earlier_eta, self.size)
        self.reserve(&self.earlier_coef, m)
        self.reserve(&self.origin, 2 * m)
        clear(m - self.n_earlier, self.earlier_coef + self.n_earlier)
        self.n_earlier = m
        cdef double* move = self.origin
        for v in range(m):
            move[v], self.earlier_coef[v] = ratio * (coef[v] - self.earlier_coef[v]), coef[v]
        # A Newton step from the cached Gram matrix is better and no slower, if it is exact.
        cdef bint stepping = (self.loss.quadratic and self.descent.n_current
                              and self.descent.planner.used_factor)
        cdef bint remembered = self.remembers_eta
        # Under a norm it is not, and an exact fit on few rows gains more than it pays to read them.
        cdef bint few_rows = self.descent.goal.exact and self.size <= 4 * m
        self.remembers_eta = not stepping or (self.working_set.penalty.curvature_varies
                                              and (self.working_set.columns.rowless or few_rows))
        if self.remembers_eta:
            for v in range(self.size):
                self.step[v] = ratio * remembered * (self.eta[v] - self.earlier_eta[v])
                self.earlier_eta[v] = self.eta[v]
        if ratio == 0 or not self.remembers_eta:
            return 0
        self.descent.n_current = 0
        cdef double before = self.loss_value + self.working_set.penalty_value(coef)
        cdef double* followed = move + m  # by eta
        kernels.rescale(m, move, 0, remembered, followed)
        for b in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[b]
            max_step = 0
            if self.working_set.penalty.is_smooth(block, coef + block.start):
                max_step = self.working_set.penalty.max_step(block, coef + block.start,
                                                             move + block.start)
            for v in range(block.start, block.start + block.size):
                coef[v] += min(max_step, 1.0) * move[v]
            if 0 < max_step <= 1:
                self.working_set.penalty.snap_to_breakpoint(block, coef + block.start,
                                                            move + block.start)
            for v in range(block.start, block.start + block.size):
                move[v] = min(max_step, 1.0) * move[v] - followed[v]
        kernels.axpy(self.size, 1, self.step, self.eta)
        self.working_set.add_prediction(move, self.eta)
        self.evaluate()
        if not self.objective <= before:
            copy(m, self.earlier_coef, coef)
            copy(self.size, self.earlier_eta, self.eta)
            self.evaluate()
        return 0

    cdef int restart(self) except -1 nogil:
        """Follow coefficients that were set from outside."""
        self.predict(self.eta)
        self.evaluate()
        self.descent.n_current = 0
        self.waste = INFINITY
        copy(self.size, self.residual, self.dual)
        return 0

    cdef int predict(self, double* eta) except -1 nogil:
        if self.loss.offset:
            copy(self.size, self.loss.offset, eta)
        else:
            clear(self.size, eta)
        return self.working_set.add_prediction(self.working_set.coef, eta)

    cdef int evaluate(self) except -1 nogil:
        self.loss_value = (self.loss.evaluate(self.eta, self.residual)
                           + self.working_set.ridge_value())
        self.objective = self.loss_value + self.working_set.penalty_value(self.working_set.coef)
        return 0
