"""Anderson acceleration of cyclic sweeps."""

from libc.math cimport fabs, sin

from . cimport kernels
from .memory cimport clear, copy

cdef double MOST_DRIFT = 1e3  # in units of rounding error


cdef class Anderson(Arena):
    """Replaces an iterate by the affine mixture of recent ones whose mixed steps are shortest.

    Mixing mixtures compounds the rounding error between coefficients and state. `drift` follows
    a made-up error through the same mixtures, and the history is dropped once it has grown large.
    Set `count` to 0 whenever the map from one iterate to the next changes.
    """

    cdef int audit(self, WorkingSet working_set, const double* correlation, double penalty,
                   bint first) except -1 nogil:
        """Short steps need not mean a low objective. If it rose since the last audit, rest."""
        cdef Py_ssize_t v, m = working_set.size
        cdef double rise = penalty - self.audited_penalty * (1 + 1e-13)
        self.reserve(&self.audited, 2 * m)
        for v in range(0 if first else m):
            rise -= ((working_set.coef[v] - self.audited[v])
                     * (correlation[v] + self.audited[m + v]) / 2)
        if rise > 0 and not first:
            self.give_way()
        copy(m, working_set.coef, self.audited)
        copy(m, correlation, self.audited + m)
        self.audited_penalty = penalty
        return 0

    cdef void give_way(self) noexcept nogil:
        """Leave the next sweeps alone, and longer each time: by themselves they always descend."""
        self.n_failures += 1
        self.rest, self.count = 20 * self.n_failures, 0

    cdef int extrapolate(self, Quadratic model, const double* step) except -1 nogil:
        """Call after each sweep, with its step scaled by the columns' norms."""
        cdef Py_ssize_t m = model.working_set.size, n = model.state_size, i
        cdef Py_ssize_t slot = self.count % DEPTH, previous = (self.count + DEPTH - 1) % DEPTH
        cdef double* coef = model.working_set.coef
        cdef double length = kernels.dot(m, step, step)
        cdef double mixture[DEPTH]
        if self.rest:
            self.rest -= 1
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
