"""L-BFGS, for a ridge penalty on more columns than Newton's method can cheaply factorise.

An iteration is two products with X. Whatever it leaves undone, Newton's method finishes.
"""

from libc.math cimport INFINITY, fabs, log

from . cimport kernels
from .hessian cimport row_weights
from .matrix cimport gain_of
from .memory cimport clear, copy
from .penalty cimport Block
from .planner cimport AUTO
from .working_set cimport has_free_columns


cdef enum:
    RESCALING = 16  # iterations between two looks at the Hessian's diagonal
    FREE_STEPS = 4  # iterations for an alpha that Newton's method would spend too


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

    `mean` would centre a column, and `compliance` is one over its curvature.
    It gives way for good once the `rent` for its iterations would have bought a few factors.
    """

    def __init__(self, Newton newton):
        self.newton, self.hessian, self.working_set = newton, newton.hessian, newton.working_set
        self.whitener = Whitener(self.hessian)

    cdef bint applies(self) noexcept nogil:
        return (self.newton.descent.is_smooth() and self.newton.descent.planner.update == AUTO
                and self.newton.certificate.is_available() and not self.newton.loss.quadratic
                and not has_free_columns(self.working_set)
                and self.rent < 3 * self.newton.descent.planner.newton_cost(1))

    cdef int minimise(self, double tol) except -1 nogil:
        """Return whether the certificate meets the tolerance."""
        cdef Py_ssize_t m = self.working_set.size, n_steps = 0
        cdef double work, gap, goal, first_gap = 0, least_gap = INFINITY, step_cost = 0
        cdef double* move = NULL
        cdef double* change = NULL
        if not self.applies():
            return False
        if self.newton.loss.coupled:
            self.working_set.centre_classes()
        self.prepare()
        self.newton.evaluate()
        self.newton.waste = INFINITY  # any Gram matrix is left behind
        while True:
            work = self.working_set.monitor.work
            if self.age >= RESCALING // (1 if n_steps else 2):
                self.hessian.refresh()
                self.age = 0
            gap = self.read_gradient()
            if change:
                kernels.axpy(m, -1, self.downhill, change)
                self.overlap[self.count % DEPTH] = kernels.dot(m, change, move)
                self.count = self.count + 1 if self.overlap[self.count % DEPTH] > 0 else 0
            goal = (0.6 if self.newton.loss.coupled else 0.9) * tol * min(
                self.newton.objective,
                fabs(self.newton.certificate.null_loss - self.newton.objective))
            if gap <= goal:
                self.certify()
                return self.newton.certificate.error() <= tol
            if self.newton.descent.iterations_left <= 1 or (
                    n_steps % RESCALING == RESCALING - 1 and not self.applies()):
                return False
            first_gap, least_gap = first_gap or gap, min(least_gap, gap)
            if n_steps >= FREE_STEPS:  # the steps to come are forecast from the pace so far
                self.consider_whitening(step_cost * n_steps * log(least_gap / max(goal, 1e-300))
                                        / max(log(first_gap / least_gap), 1.0))
            self.find_direction()
            clear(self.newton.size, self.newton.step)
            self.working_set.add_prediction(self.direction, self.newton.step)
            if self.search_line() == 0:
                return False
            move = self.moves + self.count % DEPTH * m
            change = self.changes + self.count % DEPTH * m
            copy(m, self.direction, move)
            copy(m, self.downhill, change)
            self.newton.descent.iterations_left -= 1
            n_steps, self.age = n_steps + 1, self.age + 1
            work = self.working_set.monitor.work - work
            step_cost = min(step_cost or work, work)
            self.rent += work * (n_steps > FREE_STEPS)
            self.whitening_rent += step_cost * (n_steps > FREE_STEPS)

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
        cdef double at_stake = self.whitening_rent
        if self.whitener.version == 0:
            at_stake += min(work_ahead, 2 * at_stake)
        if at_stake >= 2 * self.whitener.price() and self.newton.descent.planner.has_room(
                self.hessian.columns.count):
            self.whitener.update(self.mean, self.ridge)
            self.whitening_rent = 0
        return 0

    cdef int certify(self) except -1 nogil:
        """The dual point is the residual, moved along the curvature until its sum is 0."""
        cdef Py_ssize_t k, n = self.hessian.n_rows
        copy(self.newton.size, self.newton.residual, self.newton.dual)
        for k in range(self.hessian.n_outputs * self.hessian.centred):
            kernels.axpy(n * self.newton.loss.has_conjugate,
                         -self.totals[k] / self.hessian.weight_total[k],
                         row_weights(self.hessian, k), self.newton.dual + k * n)
        self.newton.objective = (self.newton.loss_value
                                 + self.working_set.penalty_value(self.working_set.coef))
        if self.working_set.view.fit_intercept and not self.hessian.centred:
            self.newton.expand(True)  # coupled intercepts take a Newton step of their own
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
        self.compliance = self.mean + m
        self.downhill, self.direction = self.ridge + m, self.ridge + 2 * m
        self.moves, self.changes = self.ridge + 3 * m, self.ridge + (3 + DEPTH) * m
        for b in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[b]
            for v in range(block.start, block.start + block.size):
                self.ridge[v], self.mean[v], j = alpha * block.l2, 0, self.working_set.column[v]
                if j >= 0 and not self.working_set.columns.centred:
                    self.mean[v] = (self.working_set.view.centre[j]
                                    * gain_of(self.working_set.view.gain, j))
        for i in range(min(self.count, <Py_ssize_t>DEPTH)):
            kernels.weighted_axpy(m, 1 - self.alpha / alpha, self.moves + i * m,
                                  self.changes + i * m, self.ridge)
            self.overlap[i] = kernels.dot(m, self.moves + i * m, self.changes + i * m)
            if not self.overlap[i] > 0:
                self.count = 0
        self.alpha = alpha
        return 0

    cdef double read_gradient(self) except? -1 nogil:
        """Set `downhill` and the correlations, and return the penalty's share of the gap."""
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
        copy(m * self.hessian.centred, self.hessian.mean, self.mean)
        for v in range(m):
            total = self.totals[self.working_set.output[v]]
            self.downhill[v] = correlation[v] - self.ridge[v] * coef[v]
            correlation[v] -= self.hessian.mean[v] * total
            correlation[v] *= self.hessian.metric[v] != 0
            slope = self.downhill[v] - self.mean[v] * total
            gap += slope * slope / (2 * self.ridge[v]) if self.ridge[v] > 0 else 0
            curvature = self.hessian.diagonal[v] + self.ridge[v]
            self.compliance[v] = 1 / curvature if curvature else 0
        for k in range(self.hessian.n_outputs * self.hessian.centred):
            self.mean[k] = 0
            self.compliance[k] = (not self.hessian.loss.entangled) / self.hessian.weight_total[k]
        return gap

    cdef int find_direction(self) except -1 nogil:
        """Nocedal's two loops."""
        cdef Py_ssize_t m = self.size, oldest = max(self.count - DEPTH, 0), i, at
        cdef double share[DEPTH]
        cdef double scale = 1
        cdef double* d = self.direction
        if self.count:
            at = (self.count - 1) % DEPTH
            copy(m, self.changes + at * m, d)
            self.precondition(d)
            scale = self.overlap[at] / kernels.dot(m, d, self.changes + at * m)
        copy(m, self.downhill, d)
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
        for v in range(n_centres, m if n_centres > 1 else 0):
            vector[v] -= self.mean[v] * vector[output[v]]
        if self.newton.loss.coupled and self.working_set.aligned:
            # A shift of all of a column's classes can only raise the penalty.
            centre_runs(m, self.hessian.n_outputs, vector)
            self.whitener.divide(self.compliance, vector)
            centre_runs(m, self.hessian.n_outputs, vector)
        else:
            self.whitener.divide(self.compliance, vector)
        if n_centres == 1:
            vector[0] -= kernels.dot(m, self.mean, vector)
        for v in range(n_centres, m if n_centres > 1 else 0):
            vector[output[v]] -= self.mean[v] * vector[v]
        return 0

    cdef double search_line(self) except -1 nogil:
        """Move to near the least objective along `direction`, which becomes the move made."""
        cdef Py_ssize_t _, m = self.size
        cdef double before = self.newton.objective, length = 0, wanted = 1, slope
        cdef double start = self.slope()
        cdef double low = 0, low_slope = start, high = INFINITY, high_slope = 0, share
        for _ in range(12 if start > 0 else 0):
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
