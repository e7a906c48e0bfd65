"""Coordinate descent: one pass over the active blocks, and its acceleration."""

cimport cython
from libc.math cimport fabs, sin, sqrt

from ..penalty cimport is_zero, n_movable, net_prox
from ..runtime cimport clear, copy
from ..simd cimport kernels

__all__ = []
cdef double SHRINKING_THRESHOLD = 0.9  # of alpha: a zero block with a lower entry alpha is inactive
cdef double MOST_DRIFT = 1e3  # in units of rounding error


@cython.final
cdef class Sweeper(Arena):
    """Coordinate descent (Friedman, Hastie and Tibshirani, 2010), a block at a time.

    A sweep visits the `active` blocks: those that are non-zero or near their entry.
    """

    def __init__(self, Hessian hessian, Certificate certificate, Quadratic by_covariance, seed):
        self.certificate, self.hessian = certificate, hessian
        self.working_set, self.penalty = hessian.working_set, certificate.penalty
        self.by_covariance, self.shuffles = by_covariance, seed is not None
        self.random_state = seed or 0

    cdef double sweep(self, Quadratic model) except? -1 nogil:
        """Minimise over each block in turn. Return the length of `step`, in columns' norms."""
        cdef Py_ssize_t i, first, stop = 0
        if self.shuffles:
            self.shuffle()
        clear(self.working_set.size, self.step)
        self.n_zeroed, self.travelled = 0, 0
        while stop < self.n_active:
            first, stop = stop, stop + model.open(self.active + stop, self.n_active - stop)
            for i in range(first, stop):
                if self.working_set.blocks[self.active[i]].size == 1:
                    self.update_coordinate(model, &self.working_set.blocks[self.active[i]])
                else:
                    self.update_block(model, self.active[i])
            model.close()
        return sqrt(kernels.dot(self.working_set.size, self.step, self.step))

    cdef inline void update_coordinate(self, Quadratic model, const Block* block) noexcept nogil:
        """w = prox(w + x @ residual / (x @ x)): for the elastic net, soft-thresholding."""
        cdef Py_ssize_t v = block.start
        cdef double z, w = self.working_set.coef[v], curvature = self.hessian.diagonal[v]
        model.correlations(v, 1, &z)
        if self.penalty.soft_thresholds:  # a call would cost as much as a short column
            z = net_prox(block, self.penalty.alpha, w * curvature + z, curvature)
        else:
            z = w + z * self.hessian.inverse_diagonal[v]
            self.penalty.prox(block, &z, &curvature)
        if self.is_a_move(block, v, z, 0) and not (w == 0 and self.is_rounding_noise(v, z)):
            z = self.assign(v, z)
            model.move(v, 1, &z)

    cdef inline bint is_rounding_noise(self, Py_ssize_t v, double value) noexcept nogil:
        """Whether a value may be rounding, such as a duplicate column picks up from its twin."""
        cdef double noise = self.certificate.noise
        noise = noise / 4 + 1e-12 * self.travelled + min(1e-3 * self.travelled, 64 * noise)
        return fabs(value) * self.hessian.diagonal[v] <= noise * self.hessian.length[v]

    cdef inline bint is_a_move(self, const Block* block, Py_ssize_t v, double value,
                               double curvature) noexcept nogil:
        """Whether the change is more than rounding, or ends on zero or a bound.

        The penalty's curvature counts too: a small block turns its subgradient by a tiny change.
        """
        cdef double change = fabs(value - self.working_set.coef[v])
        cdef double noise = self.certificate.noise * self.hessian.length[v]
        if not change * (self.hessian.diagonal[v] + curvature) <= noise / 4:
            return True
        return change != 0 and (value == 0 or value == block.lower or value == block.upper)

    cdef inline double assign(self, Py_ssize_t v, double value) noexcept nogil:
        """Return the change."""
        cdef double change = value - self.working_set.coef[v]
        self.working_set.coef[v] = value
        self.step[v] = change * self.hessian.spread[v]
        self.travelled += fabs(self.step[v])
        self.n_zeroed += value == 0
        return change

    cdef void update_block(self, Quadratic model, Py_ssize_t b) noexcept nogil:
        """The same update in the block's eigenbasis, where its Hessian is diagonal."""
        cdef Block* block = &self.working_set.blocks[b]
        cdef Py_ssize_t i, j, size = block.size, first = block.start
        cdef const double* coef = self.working_set.coef + first
        cdef const double* metric = self.hessian.metric + first
        cdef const double* inverse_diagonal = self.hessian.inverse_diagonal + first
        cdef const double* basis = self.hessian.bases + self.hessian.basis_end[b]
        cdef bint rotated = self.hessian.basis_end[b + 1] > self.hessian.basis_end[b]
        cdef double* g = self.target + size
        cdef double* z = self.target
        model.correlations(first, size, g)
        for i in range(size):
            z[i] = 0 if rotated else coef[i] + g[i] * inverse_diagonal[i]
        if rotated:
            for i in range(size):
                for j in range(size):
                    z[i] += basis[i * size + j] * (coef[j] + g[j] * inverse_diagonal[i])
        self.penalty.prox(block, z, metric)
        if rotated:
            clear(size, g)
            kernels.add_multiples(size, z, basis, size, NULL, size, g)
            z = g
        if self.accepts(block, z, size):
            for j in range(size):
                z[j] = self.assign(first + j, z[j])
            model.move(first, size, z)

    cdef inline bint accepts(self, const Block* block, double* z, Py_ssize_t size) noexcept nogil:
        """Whether a block should move to z, which is cleared if it is all rounding noise.

        All of it moves or none, or a small block would lose its direction.
        """
        cdef Py_ssize_t i = 0
        cdef double square, curvature
        while i < size and self.is_rounding_noise(block.start + i, z[i]):
            i += 1
        if i == size and block.l1 > 0:
            clear(size, z)
        if self.is_a_move(block, block.start, z[0], 0):  # as is usual
            return True
        square = kernels.dot(size, z, z)
        curvature = self.penalty.alpha * block.l1 / sqrt(square) if square else 0
        for i in range(size):
            if self.is_a_move(block, block.start + i, z[i], curvature):
                return True
        return False

    cdef int list_active(self) except -1 nogil:
        """List the blocks worth sweeping, by the last correlations read; say if they changed."""
        cdef Py_ssize_t b, n_before = self.n_active
        cdef bint changed = False, can_be_skipped, is_unread
        cdef double threshold = SHRINKING_THRESHOLD * self.penalty.alpha
        cdef Block* block
        cdef const double* g
        self.reserve(&self.active, self.working_set.n_blocks)
        self.reserve(&self.step, self.working_set.size)
        self.reserve(&self.target, 2 * self.working_set.widest)
        self.n_active = self.n_inactive = self.priced_size = 0
        for b in range(n_movable(self.working_set)):
            block = &self.working_set.blocks[b]
            g = self.certificate.correlation + block.start
            if not self.hessian.metric[block.start] > 0:
                continue
            can_be_skipped = block.l1 != 0 and is_zero(block, self.working_set.coef)
            is_unread = g[0] > 1e300
            if not can_be_skipped or is_unread or self.penalty.entry_level(block, g) >= threshold:
                changed |= self.n_active >= n_before or self.active[self.n_active] != b
                self.active[self.n_active] = b
                self.n_active += 1
            else:
                self.n_inactive += 1
        return changed or self.n_active != n_before

    cdef double cost(self, Quadratic model) noexcept nogil:
        """Nanoseconds for one sweep, from a sample of the blocks. The planner asks often."""
        cdef Py_ssize_t i = 0, step
        cdef Block* block
        cdef double* result = &self.costs[model is self.by_covariance]
        if self.priced_size != self.working_set.size:
            self.priced_size, self.costs[0], self.costs[1] = self.working_set.size, 0, 0
        if result[0]:
            return result[0]
        step = 1 + self.n_active // (8 if model.columns.centred or model.columns.rowless else 256)
        while i < self.n_active:
            block = &self.working_set.blocks[self.active[i]]
            result[0] += (min(step, self.n_active - i) * block.size
                          * (model.update_cost(block.start) + 20))
            i += step
        return result[0]

    cdef void shuffle(self) noexcept nogil:
        """Fisher-Yates, drawing from the high bits of a 64-bit linear congruential generator."""
        cdef Py_ssize_t i, j
        for i in range(self.n_active - 1, 0, -1):
            self.random_state = self.random_state * 6364136223846793005ULL + 1442695040888963407ULL
            j = (self.random_state >> 32) * (i + 1) >> 32
            self.active[i], self.active[j] = self.active[j], self.active[i]


cdef class Anderson(Arena):
    """Anderson (1965) acceleration, as Bertrand and Massias (2021) apply it to cyclic sweeps.

    It replaces an iterate by the affine mixture of recent ones whose mixed steps are shortest.

    Mixing mixtures compounds the rounding error between coefficients and state. `drift` follows
    a made-up error through the same mixtures, and the history is dropped once it has grown large.
    Set `count` to 0 whenever the map from one iterate to the next changes.
    """

    cdef int check_descent(self, WorkingSet working_set, const double* correlation, double penalty,
                           bint first) except -1 nogil:
        """Short steps need not mean a low objective. If it rose since the last call, pause."""
        cdef Py_ssize_t v, m = working_set.size
        cdef double rise = penalty - self.checked_penalty * (1 + 1e-13)
        self.reserve(&self.checked, 2 * m)
        if not first:
            for v in range(m):
                rise -= ((working_set.coef[v] - self.checked[v])
                         * (correlation[v] + self.checked[m + v]) / 2)
            if rise > 0:
                self.pause()
        copy(m, working_set.coef, self.checked)
        copy(m, correlation, self.checked + m)
        self.checked_penalty = penalty
        return 0

    cdef void pause(self) noexcept nogil:
        """Leave the next sweeps alone, and longer each time: by themselves they always descend."""
        self.n_failures += 1
        self.n_paused, self.count = 20 * self.n_failures, 0

    cdef int extrapolate(self, Quadratic model, const double* step) except -1 nogil:
        """Call after each sweep, with its step scaled by the columns' norms."""
        cdef Py_ssize_t m = model.working_set.size, n = model.state_size, i
        cdef Py_ssize_t slot = self.count % DEPTH, previous = (self.count + DEPTH - 1) % DEPTH
        cdef double* coef = model.working_set.coef
        cdef double length = kernels.dot(m, step, step)
        cdef double mixture[DEPTH]
        if self.n_paused:
            self.n_paused -= 1
            return 0
        if self.count > 1 and length > self.last_length:
            if length > 4 * self.last_length:  # the last mixture did harm: undo it
                copy(m, self.points + previous * m, coef)
                copy(n, self.states + previous * n, model.state)
            self.count = 0
            return 0
        self.reserve(&self.steps, DEPTH * m)
        self.reserve(&self.points, DEPTH * m)
        self.reserve(&self.states, DEPTH * n)
        copy(m, step, self.steps + slot * m)
        copy(m, coef, self.points + slot * m)
        copy(n, model.state, self.states + slot * n)
        self.drifts[slot] = (self.drift if self.count else 0) + sin(<double>self.count ** 2 + 1)
        self.last_length, self.drift = length, self.drifts[slot]
        self.count += 1
        cdef Py_ssize_t depth = min(self.count, <Py_ssize_t>DEPTH)
        for i in range(depth):
            self.products[i][slot] = kernels.dot(m, step, self.steps + i * m)
            self.products[slot][i] = self.products[i][slot]
        if depth > 1 and self.find_mixture(depth, mixture):
            self.drift = kernels.dot(depth, mixture, self.drifts)
            if not fabs(self.drift) < MOST_DRIFT:
                self.count = 0
                return 0
            clear(m, coef)
            clear(n, model.state)
            kernels.add_multiples(m, mixture, self.points, m, NULL, depth, coef)
            kernels.add_multiples(n, mixture, self.states, n, NULL, depth, model.state)
        return model.working_set.monitor.spend(0.3 * depth * (n + 2 * m))

    cdef bint find_mixture(self, Py_ssize_t depth, double* mixture) noexcept nogil:
        """Minimise |mixture @ steps| subject to sum(mixture) = 1."""
        cdef double rows[DEPTH][DEPTH]
        cdef double share
        cdef Py_ssize_t i, j, k
        copy(DEPTH * DEPTH, &self.products[0][0], &rows[0][0])
        for i in range(depth):
            rows[i][i] *= 1 + 1e-7  # also bounds the mixture, which multiplies rounding errors
            mixture[i] = self.last_length
        for i in range(depth):  # Gauss-Jordan: LAPACK would take longer than a short sweep
            if not rows[i][i] > 0:
                return False
            for j in range(depth):
                share = rows[j][i] / rows[i][i] if j != i else 0
                mixture[j] -= share * mixture[i]
                for k in range(i + 1, depth):
                    rows[j][k] -= share * rows[i][k]
        for i in range(depth):
            mixture[i] /= rows[i][i]
        kernels.rescale(depth, mixture, 0, 1 / kernels.total(depth, mixture), mixture)
        return True
