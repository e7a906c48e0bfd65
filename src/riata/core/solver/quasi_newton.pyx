"""L-BFGS (Liu and Nocedal, 1989), for ridge on more columns than can be cheaply factorised.

The penalty's share of the gap is the sum of gradient**2 / (2 alpha l2).
An iteration is two products with X. Whatever it leaves undone, Newton's method finishes.
"""

from libc.math cimport INFINITY, fabs, log, sqrt

from ..linalg cimport blas
from ..matrix.base cimport scale_of
from ..model.hessian cimport row_weights
from ..model.working_set cimport has_free_columns
from ..penalty cimport Block
from ..runtime cimport clear, copy
from ..simd cimport kernels
from .descend cimport AUTO
from .support cimport factorising_cost

__all__ = []
cdef double JITTER = 1e-9  # keeps R definite where columns are dependent


cdef enum:
    RESCALING = 16  # iterations between two looks at the Hessian's diagonal
    FREE_STEPS = 4  # iterations for an alpha that Newton's method would spend too
    MOST_TRIALS = 12  # in a line search, which usually takes one or two


cdef inline void centre_runs(Py_ssize_t size, Py_ssize_t run, double* x) noexcept nogil:
    """Subtract from each run of x its mean."""
    cdef Py_ssize_t i, k
    cdef double mean
    for i in range(size // run):
        mean = 0
        for k in range(run):
            mean += x[i * run + k] / run
        for k in range(run):
            x[i * run + k] -= mean


cdef class QuasiNewton(Arena):
    """Remembers the last DEPTH `moves`, the `changes` in the gradient, and their `overlap`.

    `mean` would centre a column, and `inverse_diagonal` is one over its curvature.
    It stops for good once what it has `spent` on iterations would have paid for a few factors.
    """

    def __init__(self, Newton newton):
        self.newton, self.hessian, self.working_set = newton, newton.hessian, newton.working_set
        self.whitener = Whitener(self.hessian)

    cdef bint applies(self) noexcept nogil:
        return (self.newton.descent.is_smooth() and self.newton.descent.planner.update == AUTO
                and self.newton.certificate.is_available() and not self.newton.loss.quadratic
                and not has_free_columns(self.working_set)
                and self.spent < 3 * self.newton.descent.planner.newton_cost(1))

    cdef int minimise(self, double tol) except -1 nogil:
        """Return whether the certificate meets the tolerance."""
        cdef Py_ssize_t n_steps = 0
        cdef double work, gap, goal, first_gap = 0, least_gap = INFINITY, step_cost = 0
        cdef bint costs_too_much
        if not self.applies():
            return False
        self.begin()
        while True:
            work = self.working_set.monitor.work
            if self.age >= RESCALING // (1 if n_steps else 2):
                self.hessian.refresh()
                self.age = 0
            gap, goal = self.read_gradient(), self.goal(tol)
            if n_steps:
                self.remember_change()
            if gap <= goal:
                self.certify()
                return self.newton.certificate.error() <= tol
            costs_too_much = n_steps % RESCALING == RESCALING - 1 and not self.applies()
            if costs_too_much or self.newton.descent.iterations_left <= 1:
                return False
            first_gap, least_gap = first_gap or gap, min(least_gap, gap)
            if n_steps >= FREE_STEPS:  # the steps to come are forecast from the pace so far
                self.consider_whitening(step_cost * n_steps * log(least_gap / max(goal, 1e-300))
                                        / max(log(first_gap / least_gap), 1.0))
            self.find_direction()
            if not self.take_step():
                return False
            n_steps += 1
            work = self.working_set.monitor.work - work
            step_cost = min(step_cost or work, work)
            if n_steps > FREE_STEPS:
                self.spent += work
                self.spent_since_whitening += step_cost

    cdef int begin(self) except -1 nogil:
        if self.newton.loss.outputs_interact:
            self.working_set.centre_classes()
        self.prepare()
        self.newton.waste = INFINITY  # any Gram matrix is left behind
        return self.newton.evaluate()

    cdef double goal(self, double tol) noexcept nogil:
        """For the penalty's share of the gap. The rest is left for the intercepts' share."""
        cdef double explained = fabs(self.newton.certificate.null_loss - self.newton.objective)
        cdef double share = 0.6 if self.newton.loss.outputs_interact else 0.9
        return share * tol * min(self.newton.objective, explained)

    cdef int take_step(self) except -1 nogil:
        """Search along `direction`, and remember the move. Return whether there was one."""
        cdef Py_ssize_t m = self.size, at = self.count % DEPTH
        clear(self.newton.size, self.newton.step)
        self.working_set.add_prediction(self.direction, self.newton.step)
        if self.search_line() == 0:
            return False
        copy(m, self.direction, self.moves + at * m)
        copy(m, self.negative_gradient, self.changes + at * m)
        self.newton.descent.iterations_left -= 1
        self.age += 1
        return True

    cdef void remember_change(self) noexcept nogil:
        """Complete the last pair. Unless it shows a positive curvature, forget them all."""
        cdef Py_ssize_t m = self.size, at = self.count % DEPTH
        kernels.axpy(m, -1, self.negative_gradient, self.changes + at * m)
        self.overlap[at] = kernels.dot(m, self.changes + at * m, self.moves + at * m)
        self.count = self.count + 1 if self.overlap[at] > 0 else 0

    cdef int follow_path(self) except -1 nogil:
        """Lengthen the extrapolation: ridge paths are seldom linear in alpha. It reads no X."""
        cdef Py_ssize_t m = self.working_set.size
        if m != self.size or m != self.newton.n_earlier or not self.applies():
            return 0
        self.prepare()
        copy(m, self.working_set.coef, self.direction)
        kernels.axpy(m, -1, self.newton.earlier_coef, self.direction)
        copy(self.newton.size, self.newton.eta, self.newton.step)
        kernels.axpy(self.newton.size, -1, self.newton.earlier_eta, self.newton.step)
        self.newton.evaluate()
        if self.slope() > 1e-5 * self.newton.objective:  # or the search would magnify rounding
            self.search_line()
        return 0

    cdef int consider_whitening(self, double work_ahead) except -1 nogil:
        """Update it when that is cheap beside the steps since. The first counts those ahead too."""
        cdef double at_stake = self.spent_since_whitening
        if self.whitener.version == 0:
            at_stake += min(work_ahead, 2 * at_stake)
        if at_stake >= 2 * self.whitener.price() and self.newton.descent.planner.fits_in_memory(
                self.hessian.columns.count):
            self.whitener.update(self.mean, self.ridge)
            self.spent_since_whitening = 0
        return 0

    cdef int certify(self) except -1 nogil:
        """The dual point is the residual, moved along the curvature until its sum is 0."""
        cdef Py_ssize_t k, n = self.hessian.n_rows
        copy(self.newton.size, self.newton.residual, self.newton.dual)
        if self.hessian.centred and self.newton.loss.has_conjugate:
            for k in range(self.hessian.n_outputs):
                kernels.axpy(n, -self.totals[k] / self.hessian.weight_total[k],
                             row_weights(self.hessian, k), self.newton.dual + k * n)
        self.newton.objective = (self.newton.loss_value
                                 + self.working_set.penalty_value(self.working_set.coef))
        if self.working_set.view.fit_intercept and not self.hessian.centred:
            self.newton.expand(True)  # intercepts that interact take a Newton step of their own
            self.newton.certificate.calibrate(self.newton.loss_value)
            self.newton.descent.settle_unpenalised()
            self.newton.descent.read(self.newton.descent.model)
            self.newton.take_step()
        self.newton.certify()
        return 0

    cdef int prepare(self) except -1 nogil:
        """Bring the penalty's curvature, and the memory, to the present alpha."""
        cdef Py_ssize_t b, i, j, v, m = self.working_set.size
        cdef double alpha = self.working_set.penalty.alpha
        cdef Block* block
        if m != self.size:
            self.size, self.count, self.age = m, 0, RESCALING
            self.ridge = <double*>self.allot((5 + 2 * DEPTH) * m * sizeof(double))
        self.reserve(&self.totals, self.hessian.n_outputs)
        self.mean = self.ridge + (3 + 2 * DEPTH) * m
        self.inverse_diagonal = self.mean + m
        self.negative_gradient, self.direction = self.ridge + m, self.ridge + 2 * m
        self.moves, self.changes = self.ridge + 3 * m, self.ridge + (3 + DEPTH) * m
        for b in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[b]
            for v in range(block.start, block.start + block.size):
                self.ridge[v], self.mean[v], j = alpha * block.l2, 0, self.working_set.column[v]
                if j >= 0 and not self.working_set.columns.centred:
                    self.mean[v] = (self.working_set.view.centre[j]
                                    * scale_of(self.working_set.view.scale, j))
        for i in range(min(self.count, <Py_ssize_t>DEPTH)):
            kernels.weighted_axpy(m, 1 - self.alpha / alpha, self.moves + i * m,
                                  self.changes + i * m, self.ridge)
            self.overlap[i] = kernels.dot(m, self.moves + i * m, self.changes + i * m)
            if not self.overlap[i] > 0:
                self.count = 0
        self.alpha = alpha
        return 0

    cdef double read_gradient(self) except? -1 nogil:
        """Set `negative_gradient` and the correlations. Return the penalty's share of the gap."""
        cdef Py_ssize_t k, v, n = self.hessian.n_rows, m = self.size
        cdef const double* coef = self.working_set.coef
        cdef double gap = 0, slope, total, curvature
        self.hessian.extend()
        self.newton.certificate.extend(self.hessian.length)
        cdef double* correlation = self.newton.certificate.correlation
        self.newton.descent.n_current, self.newton.certificate.snapped = 0, 0
        self.newton.descent.residual_updates.correlate(self.newton.residual, self.working_set.every,
                                                       m, correlation)
        for k in range(self.hessian.n_outputs):
            self.totals[k] = kernels.total(n, self.newton.residual + k * n)
        if self.hessian.centred:
            copy(m, self.hessian.mean, self.mean)
        for v in range(m):
            total = self.totals[self.working_set.output[v]]
            self.negative_gradient[v] = correlation[v] - self.ridge[v] * coef[v]
            correlation[v] -= self.hessian.mean[v] * total
            correlation[v] *= self.hessian.metric[v] != 0
            slope = self.negative_gradient[v] - self.mean[v] * total
            gap += slope * slope / (2 * self.ridge[v]) if self.ridge[v] > 0 else 0
            curvature = self.hessian.diagonal[v] + self.ridge[v]
            self.inverse_diagonal[v] = 1 / curvature if curvature else 0
        if self.hessian.centred:
            for k in range(self.hessian.n_outputs):
                self.mean[k] = 0
                self.inverse_diagonal[k] = (0 if self.hessian.loss.rows_interact
                                            else 1 / self.hessian.weight_total[k])
        return gap

    cdef int find_direction(self) except -1 nogil:
        """The two-loop recursion (Nocedal and Wright, 2006, algorithm 7.4)."""
        cdef Py_ssize_t m = self.size, oldest = max(self.count - DEPTH, 0), i, at
        cdef double share[DEPTH]
        cdef double scale = 1
        cdef double* d = self.direction
        if self.count:
            at = (self.count - 1) % DEPTH
            copy(m, self.changes + at * m, d)
            self.precondition(d)
            scale = self.overlap[at] / kernels.dot(m, d, self.changes + at * m)
        copy(m, self.negative_gradient, d)
        for i in range(self.count - 1, oldest - 1, -1):
            at = i % DEPTH
            share[at] = kernels.dot(m, self.moves + at * m, d) / self.overlap[at]
            kernels.axpy(m, -share[at], self.changes + at * m, d)
        self.precondition(d)
        kernels.rescale(m, d, 0, scale, d)
        for i in range(oldest, self.count):
            at = i % DEPTH
            kernels.axpy(m, share[at] - kernels.dot(m, self.changes + at * m, d) / self.overlap[at],
                         self.moves + at * m, d)
        return 0

    cdef int precondition(self, double* vector) except -1 nogil:
        """Divide by the whitener's Hessian, in coordinates where the columns are centred."""
        cdef Py_ssize_t v, m = self.size, n_centres = self.working_set.n_unpenalised
        cdef const Py_ssize_t* output = self.working_set.output
        if n_centres == 1:
            kernels.axpy(m, -vector[0], self.mean, vector)
        elif n_centres > 1:
            for v in range(n_centres, m):
                vector[v] -= self.mean[v] * vector[output[v]]
        if self.newton.loss.outputs_interact and self.working_set.aligned:
            # A shift of all of a column's classes can only raise the penalty.
            centre_runs(m, self.hessian.n_outputs, vector)
            self.whitener.divide(self.inverse_diagonal, vector)
            centre_runs(m, self.hessian.n_outputs, vector)
        else:
            self.whitener.divide(self.inverse_diagonal, vector)
        if n_centres == 1:
            vector[0] -= kernels.dot(m, self.mean, vector)
        elif n_centres > 1:
            for v in range(n_centres, m):
                vector[output[v]] -= self.mean[v] * vector[v]
        return 0

    cdef double search_line(self) except -1 nogil:
        """Move to near the least objective along `direction`, which becomes the move made."""
        cdef Py_ssize_t _, m = self.size
        cdef double before = self.newton.objective, length = 0, wanted = 1, slope
        cdef double start = self.slope()
        cdef double low = 0, low_slope = start, high = INFINITY, high_slope = 0, share
        for _ in range(MOST_TRIALS):
            if not start > 0:
                break
            self.move(wanted - length)
            length, slope = wanted, self.slope()
            if fabs(slope) <= 0.25 * start and self.newton.objective <= before:
                break
            if slope > 0 and self.newton.objective <= before:
                low, low_slope = length, slope
            else:
                high, high_slope = length, slope
            if high == INFINITY:  # the secant
                wanted = length * min(start / max(start - slope, 1e-300), 8.0)
            else:  # near separation it misleads, so keep well inside the bracket
                share = low_slope / (low_slope - high_slope) if high_slope < 0 else 0
                wanted = low + (high - low) * min(max(share, 0.4 if low else 0.05), 0.8)
        if not self.newton.objective < before:
            self.move(-length)
            length = 0
        if length < 1e-3:  # taking back so much of a long step leaves only its rounding in eta
            self.newton.restart()
        kernels.rescale(m, self.direction, 0, length, self.direction)
        return length

    cdef double slope(self) noexcept nogil:
        """How fast the objective falls along `direction`, which moves eta by Newton's `step`."""
        cdef const double* coef = self.working_set.coef
        return (kernels.dot(self.newton.size, self.newton.residual, self.newton.step)
                - kernels.weighted_dot(self.size, coef, self.direction, self.ridge))

    cdef int move(self, double length) except -1 nogil:
        kernels.axpy(self.size, length, self.direction, self.working_set.coef)
        kernels.axpy(self.newton.size, length, self.newton.step, self.newton.eta)
        self.working_set.monitor.spend(self.newton.loss.cost)
        self.newton.loss_value = self.newton.loss.evaluate(self.newton.eta, self.newton.residual)
        self.newton.objective = self.newton.loss_value + kernels.weighted_dot(
            self.size, self.working_set.coef, self.working_set.coef, self.ridge) / 2
        return 0


cdef class Whitener(Arena):
    """A preconditioner that undoes the columns' correlations, at one price for all classes.

    It takes output k's Hessian to be D R D, with D**2 its own diagonal, and R the correlation
    matrix of the columns under the outputs' mean curvature. R is the identity until an `update`
    gives it a `factor`, from the Hessian's `version`.
    """

    def __init__(self, Hessian hessian):
        self.hessian, self.factor = hessian, Cholesky(hessian.columns.monitor)

    cdef double price(self) noexcept nogil:
        """Nanoseconds for an `update`; infinite if it would be of no use."""
        cdef double m = self.hessian.columns.count, solving = 0.1 * m * m * self.hessian.n_outputs
        cdef bint applies = self.hessian.working_set.aligned and not self.hessian.loss.rows_interact
        if not applies or self.version == self.hessian.version or solving > self.hessian.pass_total:
            return INFINITY
        return (self.hessian.columns.cross_cost(m / 2, m) + factorising_cost(0, m)
                + 2 * self.hessian.pass_total)

    cdef int update(self, const double* mean, const double* ridge) except -1 nogil:
        """Each variable's column is taken less its `mean`, and its square plus its `ridge`."""
        cdef Py_ssize_t n = self.hessian.n_rows, K = self.hessian.n_outputs, i, j, k
        cdef Py_ssize_t m = self.hessian.columns.count
        cdef const Py_ssize_t* every = self.hessian.working_set.every
        self.version = self.hessian.version
        self.reserve(&self.weight, n)
        self.reserve(&self.gram, m * m)
        self.reserve(&self.packed, m * K)
        clear(n, self.weight)
        clear(m * m, self.gram)
        for k in range(K):
            kernels.axpy(n, 1.0 / K, self.hessian.own_weights + k * n, self.weight)
        self.hessian.columns.cross(every, m, every, m, self.weight, self.gram)
        cdef const double* total = self.gram  # if any mean is not 0, slot 0 is the intercept's
        cdef double* scale = self.packed
        cdef double* column
        self.factor.reset()
        self.factor.reserve_more(m)
        for j in range(m):
            column = self.factor.lower + j * self.factor.stride
            for i in range(j, m):
                column[i] = (self.gram[j * m + i] - mean[i * K] * total[j]
                             - mean[j * K] * (total[i] - mean[i * K] * total[0]))
            column[j] += ridge[j * K]
            scale[j] = 1 / sqrt(column[j]) if column[j] > 0 else 0
        for j in range(m):
            column = self.factor.lower + j * self.factor.stride
            for i in range(j, m):
                column[i] *= scale[i] * scale[j]
            column[j] = 1 + JITTER
        if not self.factor.absorb(m):
            self.factor.reset()
        return 0

    cdef int divide(self, const double* inverse_diagonal, double* vector) except -1 nogil:
        """vector = inv(D R D) @ vector, where `inverse_diagonal` is one over the diagonal."""
        cdef Py_ssize_t K = self.hessian.n_outputs, m = self.factor.size, j, k
        if m * K != self.hessian.size:
            kernels.multiply(self.hessian.size, vector, inverse_diagonal, vector)
            return 0
        for j in range(m):
            for k in range(K):
                self.packed[k * m + j] = vector[j * K + k] * sqrt(inverse_diagonal[j * K + k])
        if K > 3:
            blas.solve_factorised(m, K, self.factor.lower, self.factor.stride, self.packed, m)
        else:
            for k in range(K):
                kernels.substitute(m, self.factor.lower, self.factor.stride, self.packed + k * m)
                kernels.substitute_back(m, self.factor.lower, self.factor.stride,
                                        self.packed + k * m)
        for j in range(m):
            for k in range(K):
                vector[j * K + k] = self.packed[k * m + j] * sqrt(inverse_diagonal[j * K + k])
        return self.factor.monitor.spend(m * m * (0.2 + 0.05 * K))
