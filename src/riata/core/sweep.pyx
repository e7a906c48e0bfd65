"""Coordinate descent: one pass over the blocks that are awake."""

cimport cython
from libc.math cimport fabs, sqrt

from . cimport kernels
from .memory cimport clear
from .penalty cimport net_prox
from .variables cimport is_zero, n_movable

from .penalty import ElasticNet

cdef double DROWSY = 0.9  # a zero block sleeps while its entry level is below this share of alpha


@cython.final
cdef class Sweeper(Arena):
    """Coordinate descent (Friedman, Hastie and Tibshirani, 2010), a block at a time.

    A sweep visits the `awake` blocks: those that are non-zero or near their entry.
    """

    def __init__(self, Hessian hessian, Certificate certificate, Quadratic by_covariance, seed):
        self.certificate, self.hessian = certificate, hessian
        self.working_set, self.penalty = hessian.working_set, certificate.penalty
        self.by_covariance, self.shuffles = by_covariance, seed is not None
        self.random_state = seed or 0
        self.is_net = type(self.penalty) is ElasticNet

    cdef double sweep(self, Quadratic model) except? -1 nogil:
        """Minimise over each block in turn. Return the length of `step`, in columns' norms."""
        cdef Py_ssize_t i, first, stop = 0
        if self.shuffles:
            self.shuffle()
        clear(self.working_set.size, self.step)
        self.n_zeroed, self.travelled = 0, 0
        while stop < self.n_awake:
            first, stop = stop, stop + model.open(self.awake + stop, self.n_awake - stop)
            for i in range(first, stop):
                if self.working_set.blocks[self.awake[i]].size == 1:
                    self.update_coordinate(model, &self.working_set.blocks[self.awake[i]])
                else:
                    self.update_block(model, self.awake[i])
            model.close()
        return sqrt(kernels.dot(self.working_set.size, self.step, self.step))

    cdef inline void update_coordinate(self, Quadratic model, const Block* block) noexcept nogil:
        """w = prox(w + x @ residual / (x @ x)): for the elastic net, soft-thresholding."""
        cdef Py_ssize_t v = block.start
        cdef double z, w = self.working_set.coef[v], curvature = self.hessian.diagonal[v]
        model.correlations(v, 1, &z)
        if self.is_net:  # without a call, which would cost as much as a short column
            z = net_prox(block, self.penalty.alpha, w * curvature + z, curvature)
        else:
            z = w + z * self.hessian.compliance[v]
            self.penalty.prox(block, &z, &curvature)
        if self.is_a_move(block, v, z, 0) and not (w == 0 and self.is_speck(v, z)):
            z = self.assign(v, z)
            model.move(v, 1, &z)

    cdef inline bint is_speck(self, Py_ssize_t v, double value) noexcept nogil:
        """Whether a value may be rounding, such as a duplicate column picks up from its twin."""
        cdef double noise = self.certificate.noise
        noise = noise / 4 + 1e-12 * self.travelled + min(1e-3 * self.travelled, 64 * noise)
        return fabs(value) * self.hessian.diagonal[v] <= noise * self.hessian.length[v]

    cdef inline bint is_a_move(self, const Block* block, Py_ssize_t v, double value,
                               double bend) noexcept nogil:
        """Whether the change is more than rounding, or ends on zero or a bound.

        The penalty's `bend` counts too: a small block turns its subgradient by a tiny change.
        """
        cdef double change = fabs(value - self.working_set.coef[v])
        cdef double noise = self.certificate.noise * self.hessian.length[v]
        if not change * (self.hessian.diagonal[v] + bend) <= noise / 4:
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
        cdef const double* compliance = self.hessian.compliance + first
        cdef const double* basis = self.hessian.bases + self.hessian.basis_end[b]
        cdef bint rotated = self.hessian.basis_end[b + 1] > self.hessian.basis_end[b]
        cdef double* g = self.target + size
        cdef double* z = self.target
        model.correlations(first, size, g)
        for i in range(size):
            z[i] = 0 if rotated else coef[i] + g[i] * compliance[i]
        for i in range(size * rotated):
            for j in range(size):
                z[i] += basis[i * size + j] * (coef[j] + g[j] * compliance[i])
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
        """Whether a block should move to z, which is cleared if it is all specks.

        All of it moves or none, or a small block would lose its direction.
        """
        cdef Py_ssize_t i = 0
        cdef double square, bend
        while i < size and self.is_speck(block.start + i, z[i]):
            i += 1
        if i == size and block.l1 > 0:
            clear(size, z)
        if self.is_a_move(block, block.start, z[0], 0):  # as is usual
            return True
        square = kernels.dot(size, z, z)
        bend = self.penalty.alpha * block.l1 / sqrt(square) if square else 0
        for i in range(size):
            if self.is_a_move(block, block.start + i, z[i], bend):
                return True
        return False

    cdef int wake(self) except -1 nogil:
        """List the blocks worth sweeping, by the last correlations read; say if they changed."""
        cdef Py_ssize_t b, n_before = self.n_awake
        cdef bint changed = False
        cdef Block* block
        cdef const double* g
        self.reserve(&self.awake, self.working_set.n_blocks)
        self.reserve(&self.step, self.working_set.size)
        self.reserve(&self.target, 2 * self.working_set.widest)
        self.n_awake = self.n_asleep = self.priced_size = 0
        for b in range(n_movable(self.working_set)):
            block = &self.working_set.blocks[b]
            g = self.certificate.correlation + block.start
            if not self.hessian.metric[block.start] > 0:
                continue
            if (block.l1 == 0 or not is_zero(block, self.working_set.coef) or g[0] > 1e300
                    or self.penalty.entry_level(block, g) >= DROWSY * self.penalty.alpha):
                changed |= self.n_awake >= n_before or self.awake[self.n_awake] != b
                self.awake[self.n_awake] = b
                self.n_awake += 1
            else:
                self.n_asleep += 1
        return changed or self.n_awake != n_before

    cdef double cost(self, Quadratic model) noexcept nogil:
        """Nanoseconds for one sweep, from a sample of the blocks. The planner asks often."""
        cdef Py_ssize_t i = 0, step
        cdef Block* block
        cdef double* result = &self.costs[model is self.by_covariance]
        if self.priced_size != self.working_set.size:
            self.priced_size, self.costs[0], self.costs[1] = self.working_set.size, 0, 0
        if result[0]:
            return result[0]
        step = 1 + self.n_awake // (8 if model.columns.centred or model.columns.rowless else 256)
        while i < self.n_awake:
            block = &self.working_set.blocks[self.awake[i]]
            result[0] += (min(step, self.n_awake - i) * block.size
                          * (model.update_cost(block.start) + 20))
            i += step
        return result[0]

    cdef void shuffle(self) noexcept nogil:
        """Fisher-Yates, drawing from the high bits of a 64-bit linear congruential generator."""
        cdef Py_ssize_t i, j
        for i in range(self.n_awake - 1, 0, -1):
            self.random_state = self.random_state * 6364136223846793005ULL + 1442695040888963407ULL
            j = (self.random_state >> 32) * (i + 1) >> 32
            self.awake[i], self.awake[j] = self.awake[j], self.awake[i]
