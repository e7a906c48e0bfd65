"""Keeps a Cholesky factor of the objective's Hessian on the support."""

from .memory cimport clear
from .variables cimport n_movable

cdef double LEAST_JITTER = 1e-12, MOST_JITTER = 1e-5


class NotSemiDefinite(ValueError):
    """A Gram matrix lets the objective fall without end."""

    def __str__(self):
        return ("the problem is unbounded: Q is not positive semi-definite, "
                "or q lies outside its range")


cdef class Preconditioner(Arena):
    """The factor is exact for the lasso. Otherwise the penalty's curvature in it goes stale, and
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

    cdef Plan plan(self) noexcept nogil:
        """What `update` would do now, if all the blocks just admitted were to enter."""
        cdef Py_ssize_t b, size = 0, kept = 0
        for b in range(self.working_set.n_blocks):
            if b >= self.hessian.n_blocks or self.is_smooth(b):
                size += self.working_set.blocks[b].size
                if b < self.n_blocks and self.holds[b]:
                    kept += self.working_set.blocks[b].size
        return self.price(size, kept)

    cdef Plan price(self, double size, double kept) noexcept nogil:
        cdef double afresh = factorising_cost(0, size)
        cdef double held = self.factor.size - self.factor.n_vacant
        cdef double cost = factorising_cost(kept, size) + 0.08 * (held - kept) * held * held
        cdef double waste = self.waste
        if self.alpha != self.penalty.alpha and self.penalty.l1_ratio < 1:
            waste += 3 * self.hessian.loss.quadratic * size * (30 + 0.4 * size)  # steps, at least
        if self.version != self.hessian.version or cost + waste > afresh:
            return Plan(size, 0, afresh)
        return Plan(size, kept, cost)

    cdef double forecast(self, Plan plan, double horizon) noexcept nogil:
        """Nanoseconds for each of the next `horizon` alphas, in factorising and solving."""
        # Two solves, and one more for each variable that leaves: about one in a hundred.
        return plan.cost / self.lifetime(horizon) + 0.3 * plan.size ** 2 * (2 + plan.size / 100)

    cdef double lifetime(self, double horizon) noexcept nogil:
        """How many of those alphas a factor serves. A norm's curvature turns with every step."""
        return min(horizon, 3.0) if self.penalty.curved else horizon

    cdef void reset(self) noexcept nogil:
        self.factor.reset()
        self.n_blocks, self.waste, self.version = 0, 0, self.hessian.version
        self.alpha = self.penalty.alpha

    cdef int update(self, Quadratic model) except -1 nogil:
        """Make the factor hold exactly the blocks where the penalty is smooth."""
        cdef Py_ssize_t b
        cdef Plan plan = self.plan()
        cdef Py_ssize_t n_places = self.n_tasks * self.factor.size
        if 0 < plan.kept == plan.size == n_places and self.n_blocks == self.working_set.n_blocks:
            return 0
        if plan.kept == 0:
            self.reset()
            self.jitter = max(self.jitter / 100, LEAST_JITTER)
        for b in range(self.n_blocks - 1 if plan.kept < n_places else -1, -1, -1):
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
        self.factor.make_room(count)
        first = place = self.factor.size
        for b in range(self.n_blocks):
            for i in range(self.working_set.blocks[b].size if self.holds[b] == -1 else 0):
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
