"""Newton's method on the blocks where the penalty is smooth, by conjugate gradients.

Sweeps find the support; this finishes. With an exact factor, one step is the solution.
"""

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from ..model.working_set cimport has_free_columns
from ..penalty cimport n_movable
from ..runtime cimport clear, copy
from ..simd cimport kernels

__all__ = ["NotSemiDefinite"]
cdef double LEAST_JITTER = 1e-12, MOST_JITTER = 1e-5  # rounding explains no more than that
cdef double LEAST_CURVATURE = 1e-14  # less is rounding, and sends a step far along a null space


class NotSemiDefinite(ValueError):
    """A Gram matrix lets the objective fall without end."""

    def __str__(self):
        return ("the problem is unbounded: Q is not positive semi-definite, "
                "or q lies outside its range")


cdef class Preconditioner(Arena):
    """A Cholesky factor of the objective's Hessian on the support.

    It is exact for the lasso. Otherwise the penalty's curvature in it goes stale, and
    it is rebuilt once the `waste` in extra iterations would have paid for that. It was begun
    at this `alpha`.

    The diagonal is raised by a relative `jitter`. Along dependent columns a Newton step is then
    very long, and ends where one of them reaches zero, as a simplex pivot would.
    """

    def __init__(self, Hessian hessian):
        self.hessian, self.working_set = hessian, hessian.working_set
        self.penalty = self.working_set.penalty
        self.factor = Cholesky(self.working_set.monitor)
        self.jitter, self.n_tasks = LEAST_JITTER, 1

    cdef inline bint is_smooth(self, Py_ssize_t b) noexcept nogil:
        cdef Block* block = &self.working_set.blocks[b]
        if b >= n_movable(self.working_set) or self.hessian.metric[block.start] == 0:
            return False
        return self.penalty.is_smooth(block, self.working_set.coef + block.start)

    cdef FactorUpdate plan(self) noexcept nogil:
        """What `update` would do now, if all the blocks just admitted were to enter."""
        cdef Py_ssize_t b, size = 0, kept = 0
        for b in range(self.working_set.n_blocks):
            if b >= self.hessian.n_blocks or self.is_smooth(b):
                size += self.working_set.blocks[b].size
                if b < self.n_blocks and self.holds[b]:
                    kept += self.working_set.blocks[b].size
        return self.price(size, kept)

    cdef FactorUpdate price(self, double size, double kept) noexcept nogil:
        cdef double afresh = factorising_cost(0, size)
        cdef double held = self.factor.size - self.factor.n_vacant
        cdef double cost = factorising_cost(kept, size) + 0.08 * (held - kept) * held * held
        cdef double waste = self.waste
        if self.alpha != self.penalty.alpha and self.penalty.has_l2:
            waste += 3 * self.hessian.loss.quadratic * size * (30 + 0.4 * size)  # steps, at least
        if self.version != self.hessian.version or cost + waste > afresh:
            return FactorUpdate(size, 0, afresh)
        return FactorUpdate(size, kept, cost)

    cdef double forecast(self, FactorUpdate plan, double horizon) noexcept nogil:
        """Nanoseconds for each of the next `horizon` alphas, in factorising and solving."""
        # Two solves, and one more for each variable that leaves: about one in a hundred.
        return plan.cost / self.lifetime(horizon) + 0.3 * plan.size ** 2 * (2 + plan.size / 100)

    cdef double lifetime(self, double horizon) noexcept nogil:
        """How many of those alphas a factor serves. A norm's curvature turns with every step."""
        return min(horizon, 3.0) if self.penalty.curvature_varies else horizon

    cdef void reset(self) noexcept nogil:
        self.factor.reset()
        self.n_blocks, self.waste, self.version = 0, 0, self.hessian.version
        self.alpha = self.penalty.alpha

    cdef int update(self, Quadratic model) except -1 nogil:
        """Make the factor hold exactly the blocks where the penalty is smooth."""
        cdef Py_ssize_t b
        cdef FactorUpdate plan = self.plan()
        cdef Py_ssize_t n_places = self.n_tasks * self.factor.size
        if 0 < plan.kept == plan.size == n_places and self.n_blocks == self.working_set.n_blocks:
            return 0
        if plan.kept == 0:
            self.reset()
            self.jitter = max(self.jitter / 100, LEAST_JITTER)
        if plan.kept < n_places:
            for b in range(self.n_blocks - 1, -1, -1):
                if self.holds[b] and not self.is_smooth(b):
                    self.drop(b)
        while not self.append(model):
            self.reset()
            self.jitter *= 100
            if self.jitter > 10 * MOST_JITTER and self.hessian.columns.rowless:
                raise NotSemiDefinite
            if self.jitter > 1e30:  # from rows, only rounding or overflow can be at fault
                raise OverflowError("the Hessian is not finite: rescale X or y")
        return 0

    cdef int append(self, Quadratic model) except -1 nogil:
        """Add the missing blocks; return whether the Hessian was positive definite."""
        cdef Py_ssize_t b, count = 0
        self.reserve(&self.holds, self.working_set.n_blocks, 1)
        for b in range(self.working_set.n_blocks):
            if b >= self.n_blocks or not self.holds[b]:
                self.holds[b] = -self.is_smooth(b)  # -1 marks a newcomer
                count += self.working_set.blocks[b].size * (self.holds[b] != 0)
        self.n_blocks = self.working_set.n_blocks
        return count == 0 or self.extend(model, count)

    cdef int extend(self, Quadratic model, Py_ssize_t count) except -1 nogil:
        """Factorise the `count` variables of the newcomers too."""
        cdef Py_ssize_t b, i, first, place
        cdef Block* block
        cdef double* corner
        self.reserve(&self.unit_vector, self.working_set.widest)
        self.factor.reserve_more(count)
        first = place = self.factor.size
        for b in range(self.n_blocks):
            if self.holds[b] == -1:
                for i in range(self.working_set.blocks[b].size):
                    self.factor.variables[place] = self.working_set.blocks[b].start + i
                    place += 1
        model.fill(self.factor.variables, first, place, self.factor.lower, self.factor.stride)
        place = first
        for b in range(self.n_blocks):
            if self.holds[b] == -1:
                self.holds[b], block = True, &self.working_set.blocks[b]
                for i in range(block.size):
                    corner = self.factor.lower + (place + i) * self.factor.stride + place
                    self.add_curvature(block, i, corner)
                    corner[i] += self.jitter * (corner[i] + self.hessian.length[block.start + i]**2)
                place += block.size
        return self.factor.absorb(count)

    cdef void add_curvature(self, const Block* block, Py_ssize_t i, double* out) noexcept nogil:
        """out += column i of the penalty's Hessian in this block."""
        clear(block.size, self.unit_vector)
        self.unit_vector[i] = 1
        self.penalty.add_curvature(block, self.working_set.coef + block.start, self.unit_vector,
                                   out)

    cdef int solve(self, const double* right, double* out) except -1 nogil:
        return self.factor.solve(right, out)

    cdef int solve_again(self, double share, double* out) except -1 nogil:
        return self.factor.solve_again(share, out)

    cdef int drop(self, Py_ssize_t b) except -1 nogil:
        cdef Py_ssize_t i, place = self.factor.size - 1
        while self.factor.variables[place] != self.working_set.blocks[b].start:
            place -= 1
        for i in range(self.working_set.blocks[b].size - 1, -1, -1):
            self.factor.remove(place + i)
        self.holds[b] = False
        return 0


cdef class SupportNewton(Arena):
    """Its vectors cover the whole working set, and steps are zero outside the `active` blocks."""

    def __init__(self, Certificate certificate, Preconditioner preconditioner):
        self.certificate, self.hessian = certificate, preconditioner.hessian
        self.working_set, self.penalty = preconditioner.working_set, certificate.penalty
        self.preconditioner = preconditioner

    cdef Py_ssize_t run(self, Quadratic model, Py_ssize_t n_blocks, bint factored,
                        double reduction, Py_ssize_t max_steps) except -1 nogil:
        """Shrink the gradient in the first `n_blocks` by `reduction`. Return the steps taken."""
        cdef Py_ssize_t n_steps = 0
        cdef double work, length, error
        self.factored, self.flat, self.restarts = factored, factored and self.may_be_flat(), True
        self.prepare(model, n_blocks)
        error = self.find_gradient()
        cdef double goal = max(reduction * error, self.certificate.noise / 2)
        while error > goal and n_steps < max_steps:
            work = self.working_set.monitor.work
            self.find_direction()
            length = self.take_step(model)
            if length < 0:
                break
            if factored and n_steps and not self.restarts:
                self.preconditioner.waste += self.working_set.monitor.work - work
            n_steps += 1
            error = self.find_gradient() if length > 0 else 0
        return n_steps

    cdef int find_direction(self) except -1 nogil:
        """d = z + beta * d, for the negative gradient r and z = inv(preconditioner) @ r.

        beta = max(r @ (z - last z) / (last r @ last z), 0) is Polak and Ribiere's, which allows for
        a curvature that changes (Nocedal and Wright, 2006, section 5.2).
        """
        cdef Py_ssize_t v, m = self.working_set.size
        cdef double overlap = 0 if self.restarts else kernels.dot(m, self.negative_gradient,
                                                                  self.newton_step)
        self.precondition(self.negative_gradient, self.newton_step)
        cdef double slope = kernels.dot(m, self.negative_gradient, self.newton_step)
        cdef double beta = 0 if self.restarts else max((slope - overlap) / self.last_slope, 0.0)
        for v in range(m):
            self.direction[v] = self.newton_step[v] + beta * self.direction[v]
        self.last_slope = slope
        return 0

    cdef double take_step(self, Quadratic model) except? -2 nogil:
        """Go to the minimum along `direction`, or to a kink. Return the length; -1 if it rises."""
        cdef Py_ssize_t m = self.working_set.size, limiting, v
        cdef double* coef = self.working_set.coef
        cdef double limit = INFINITY
        if self.penalty.has_l1 or self.penalty.has_bounds:
            limit = self.working_set.max_step(self.active, self.n_active, coef, self.direction,
                                              &limiting)
        cdef bint walked = self.factored and limit < 1
        if walked:
            self.walk()
            limit = 1

        cdef double slope = kernels.dot(m, self.negative_gradient, self.direction)
        cdef double loss_curvature = self.multiply(model), extent = self.extent()
        cdef double curvature = max(loss_curvature + self.penalty_curvature(),
                                    LEAST_CURVATURE * extent * extent)
        if not slope > 0:
            return -1
        cdef double length = min(slope / curvature, limit)
        cdef bint may_be_noise = self.flat and slope <= self.certificate.noise * extent
        if may_be_noise:
            length = min(length, 1.0)
        if walked and slope > curvature / 2:
            length = 1  # not the best length, but it keeps the zeros
        if self.penalty.curvature_varies:
            length = self.backtrack(length, loss_curvature)

        if not (walked and length == 1):
            for v in range(m):
                self.trial[v] = coef[v] + length * self.direction[v]
            if length == limit:
                self.stop_at_kink(limiting, self.direction)
        copy(m, self.trial, coef)
        kernels.axpy(model.state_size, length, self.moved_state, model.state)
        kernels.axpy(m, length, self.product, self.correlation)
        self.decrease += length * (slope - length * curvature / 2)
        self.restarts = may_be_noise or walked or length == limit
        return length

    cdef bint may_be_flat(self) noexcept nogil:
        """Whether some columns feel no penalty. If they are dependent, nothing ends a step."""
        cdef double noise = self.certificate.noise
        return has_free_columns(self.working_set) or (
            self.working_set.penalty_value(self.working_set.coef) <= noise * noise / DBL_EPSILON)

    cdef int prepare(self, Quadratic model, Py_ssize_t n_blocks) except -1 nogil:
        cdef Py_ssize_t b, v, m = self.working_set.size
        cdef Block* block
        if self.factored:
            self.preconditioner.update(model)
        self.reserve(&self.active, n_blocks)
        self.reserve(&self.variables, m)
        self.reserve(&self.moved_state, model.state_size)
        self.reserve(&self.correlation, 7 * m)
        self.negative_gradient, self.newton_step = self.correlation + m, self.correlation + 2 * m
        self.direction, self.product = self.correlation + 3 * m, self.correlation + 4 * m
        self.trial, self.scratch = self.correlation + 5 * m, self.correlation + 6 * m
        clear(5 * m, self.correlation)
        self.n_active = self.n_variables = 0
        for b in range(n_blocks):
            if (self.preconditioner.holds[b] != 0 if self.factored
                    else self.preconditioner.is_smooth(b)):
                self.active[self.n_active], block = b, &self.working_set.blocks[b]
                self.n_active += 1
                for v in range(block.start, block.start + block.size):
                    self.variables[self.n_variables] = v
                    self.n_variables += 1
        return model.read(model.state, self.variables, self.n_variables, self.correlation)

    cdef double find_gradient(self) noexcept nogil:
        """Set the objective's negative gradient; return its largest entry, per unit of column."""
        cdef Py_ssize_t i, v
        cdef Block* block
        cdef double largest = 0
        clear(self.working_set.size, self.negative_gradient)
        for i in range(self.n_active):
            block = &self.working_set.blocks[self.active[i]]
            v = block.start
            self.penalty.subgradient(block, self.working_set.coef + v, self.correlation + v,
                                     self.negative_gradient + v)
            for v in range(block.start, block.start + block.size):
                self.negative_gradient[v] = self.correlation[v] - self.negative_gradient[v]
                largest = max(largest, fabs(self.negative_gradient[v]) / self.hessian.length[v])
        return largest

    cdef int precondition(self, const double* right, double* out) except -1 nogil:
        cdef Py_ssize_t i, v
        cdef Block* block
        cdef const double* w
        cdef double curvature
        clear(self.working_set.size, out)
        if self.factored:
            return self.preconditioner.solve(right, out)
        for i in range(self.n_active):
            block = &self.working_set.blocks[self.active[i]]
            w, curvature = self.working_set.coef + block.start, self.penalty.alpha * block.l2
            if block.size > 1 and block.l1 > 0:  # a norm curves by l1 / |w|
                curvature += (self.penalty.alpha * block.l1
                              / sqrt(kernels.dot(block.size, w, w) + 1e-300))
            for v in range(block.start, block.start + block.size):
                out[v] = right[v] / (self.hessian.diagonal[v] + curvature)
        return 0

    cdef int stop_at_kink(self, Py_ssize_t place, const double* direction) except -1 nogil:
        cdef Py_ssize_t b = self.active[place]
        cdef Block* block = &self.working_set.blocks[b]
        self.penalty.snap_to_breakpoint(block, self.trial + block.start, direction + block.start)
        self.n_active -= 1
        self.active[place], self.active[self.n_active] = self.active[self.n_active], b
        return self.preconditioner.drop(b) if self.factored else 0

    cdef int walk(self) except -1 nogil:
        """Follow Newton steps, leaving each block behind at its kink; `direction` is their sum.

        A share t of a step leaves 1 - t of the gradient, so this needs the factor alone.
        """
        cdef Py_ssize_t m = self.working_set.size, limiting, v
        cdef double length = 0
        copy(m, self.working_set.coef, self.trial)
        while length < 1:
            length = min(self.working_set.max_step(self.active, self.n_active, self.trial,
                                                   self.newton_step, &limiting), 1.0)
            kernels.axpy(m, length, self.newton_step, self.trial)
            if length < 1:
                self.stop_at_kink(limiting, self.newton_step)
                clear(m, self.newton_step)
                self.preconditioner.solve_again(1 - length, self.newton_step)
        for v in range(m):
            self.direction[v] = self.trial[v] - self.working_set.coef[v]
        return 0

    cdef double multiply(self, Quadratic model) except? -1 nogil:
        """product = -X'HX @ direction; return the curvature along the direction."""
        model.multiply(self.direction, self.moved_state)
        model.read(self.moved_state, self.variables, self.n_variables, self.product)
        return -kernels.dot(self.working_set.size, self.direction, self.product)

    cdef double penalty_curvature(self) noexcept nogil:
        cdef Py_ssize_t i, m = self.working_set.size
        cdef Block* block
        clear(m, self.scratch)
        for i in range(self.working_set.n_blocks):
            block = &self.working_set.blocks[i]
            self.penalty.add_curvature(block, self.working_set.coef + block.start,
                                       self.direction + block.start, self.scratch + block.start)
        return kernels.dot(m, self.direction, self.scratch)

    cdef double extent(self) noexcept nogil:
        """The length of `direction`, in columns' norms."""
        kernels.multiply(self.working_set.size, self.direction, self.hessian.length, self.scratch)
        return sqrt(kernels.dot(self.working_set.size, self.scratch, self.scratch))

    cdef double backtrack(self, double length, double curvature) noexcept nogil:
        """Halve the step until it lowers the objective with the true penalty."""
        cdef Py_ssize_t _, m = self.working_set.size
        cdef double before = self.working_set.penalty_value(self.working_set.coef)
        cdef double slope = kernels.dot(m, self.correlation, self.direction)
        for _ in range(20):
            copy(m, self.working_set.coef, self.scratch)
            kernels.axpy(m, length, self.direction, self.scratch)
            if (self.working_set.penalty_value(self.scratch) - before * (1 + 1e-14)
                    <= length * (slope - length * curvature / 2)):
                return length
            length /= 2
        return 0
