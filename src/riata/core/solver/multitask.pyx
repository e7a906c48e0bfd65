"""Least-squares tasks that share their columns, so that the Hessian is kron(G, I).

G is the Gram matrix of the m columns. Nothing here is larger than m x m, however many the tasks.
"""

from libc.math cimport sqrt

from ..linalg.cholesky cimport Cholesky, invert_lower, square_symmetric
from ..model.hessian cimport Hessian
from ..model.quadratic cimport CovarianceUpdates, Quadratic
from ..penalty cimport Block
from ..runtime cimport clear, copy, round_up
from ..simd cimport kernels
from .support cimport FactorUpdate, Preconditioner, factorising_cost

__all__ = []
cdef double STIFFEST = 1e8  # times a column's own curvature; beyond it, I - Q' inv(A) Q is rounding


cdef inline double product_cost(double m, double K) noexcept nogil:
    return m * (6 * K + (0.1 + 0.05 * K) * m)


cdef class TaskCovarianceUpdates(CovarianceUpdates):
    """`gram` is G, from the first task's variables, the `leaders`.

    The state goes task by task. Each has `n_lanes` entries: like a row of G, it ends in zeros.
    """

    cdef Py_ssize_t n_tasks, n_slots, n_lanes
    cdef Py_ssize_t* leaders
    cdef double* by_variable

    def __init__(self, Hessian hessian):
        CovarianceUpdates.__init__(self, hessian)
        self.n_tasks = hessian.n_tasks

    cdef int start(self, Quadratic source, Py_ssize_t n_current) except -1 nogil:
        cdef Py_ssize_t s, size = self.working_set.size, K = self.n_tasks
        cdef const Py_ssize_t* every = self.working_set.every
        self.reserve(&self.by_variable, size)
        self.reserve(&self.leaders, size // K)
        self.read(self.state, every, n_current, self.by_variable)
        source.read(source.state, every + n_current, size - n_current, self.by_variable)
        self.n_slots, self.n_lanes = size // K, round_up(size // K, 8)
        if self.n_cached() < size:
            for s in range(self.n_slots):
                self.leaders[s] = s * K
            self.extend(self.leaders, self.n_cached() // K, self.n_slots)
            for s in range(self.n_slots):
                clear(self.n_lanes - self.n_slots, self.gram + s * self.stride + self.n_slots)
        self.state_size = K * self.n_lanes
        self.reserve(&self.state, self.state_size)
        self.arrange(1, self.by_variable, self.state)
        return 0

    cdef void arrange(self, double scale, const double* values, double* state) noexcept nogil:
        """Lay out a multiple of a value for each variable as a state."""
        cdef Py_ssize_t s, k
        for k in range(self.n_tasks):
            for s in range(self.n_lanes):
                state[k * self.n_lanes + s] = (scale * values[s * self.n_tasks + k]
                                               if s < self.n_slots else 0)

    cdef inline Py_ssize_t place_of(self, Py_ssize_t v) noexcept nogil:
        return self.working_set.output[v] * self.n_lanes + self.working_set.slot[v]

    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[i] = self.state[self.place_of(first + i)]

    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil:
        cdef const double* row
        cdef Py_ssize_t v
        for v in range(first, first + count):
            row = self.gram + self.working_set.slot[v] * self.stride
            kernels.axpy(self.n_lanes, -steps[v - first], row,
                         self.state + self.working_set.output[v] * self.n_lanes)

    cdef int fill(self, const Py_ssize_t* variables, Py_ssize_t first, Py_ssize_t count,
                  double* out, Py_ssize_t stride) except -1 nogil:
        cdef const Py_ssize_t* slot = self.working_set.slot
        cdef const Py_ssize_t* task = self.working_set.output
        cdef Py_ssize_t i, j, u, v
        for i in range(count):
            for j in range(max(i, first), count):
                u, v = variables[i], variables[j]
                out[i * stride + j] = self.gram[slot[u] * self.stride + slot[v]] * (
                    task[u] == task[v])
        return 0

    cdef int read(self, const double* state, const Py_ssize_t* variables, Py_ssize_t count,
                  double* out) except -1 nogil:
        cdef Py_ssize_t i
        for i in range(count):
            out[variables[i]] = state[self.place_of(variables[i])]
        return 0

    cdef int multiply(self, const double* direction, double* state) except -1 nogil:
        cdef Py_ssize_t m = self.n_slots, K = self.n_tasks
        self.arrange(1, direction, state)
        clear(m * K, self.by_variable)
        kernels.add_dots(m, self.gram, self.stride, self.working_set.every, m, state, self.n_lanes,
                         K, self.by_variable)
        self.arrange(-1, self.by_variable, state)
        return self.columns.monitor.spend(product_cost(m, K))

    cdef double update_cost(self, Py_ssize_t v) noexcept nogil:
        return (15 + 0.05 * self.working_set.size) / self.n_tasks


cdef class TaskPreconditioner(Preconditioner):
    """For blocks of one column each, by Woodbury's identity.

    A block's penalty curves by (c + l2) I - q q', with c = l1 / |w| and the `pull`
    q = sqrt(c) w / |w|. So the Hessian is kron(A, I) - Q Q', with A = G + diag(c + l2).
    `factor` and `inverse` are those of A, and `radial` is the factor of I - Q' inv(A) Q.
    Blocks can leave, and all is rebuilt when one joins.
    """

    cdef Cholesky radial
    cdef Py_ssize_t n_held
    cdef double* inverse
    cdef double* pull
    cdef double* right
    cdef double* packed

    def __init__(self, Hessian hessian):
        Preconditioner.__init__(self, hessian)
        self.n_tasks, self.radial = hessian.n_tasks, Cholesky(self.working_set.monitor)

    cdef FactorUpdate price(self, double size, double kept) noexcept nogil:
        cdef double afresh = 2000 + 5 * factorising_cost(0, size / self.n_tasks)
        cdef double cost = 0.3 * (self.n_tasks * self.n_held - kept) * self.factor.size ** 2
        if self.version != self.hessian.version or kept < size or cost + self.waste > afresh:
            return FactorUpdate(size, 0, afresh)
        return FactorUpdate(size, kept, cost)

    cdef double forecast(self, FactorUpdate plan, double horizon) noexcept nogil:
        """Blocks join at nearly every alpha, and several times in a lone fit."""
        cdef double solving = product_cost(plan.size / self.n_tasks, self.n_tasks)
        if not self.penalty.curvature_varies:
            return plan.cost / horizon + 6 * solving
        return (1.5 + 3.5 / horizon) * self.price(plan.size, 0).cost + 14 * (260 + solving)

    cdef void reset(self) noexcept nogil:
        Preconditioner.reset(self)
        self.radial.reset()
        self.n_held = 0

    cdef int extend(self, Quadratic model, Py_ssize_t count) except -1 nogil:
        """The newcomers are the whole support, since `price` keeps nothing when there are any."""
        cdef Py_ssize_t b, k, v, place = 0, K = self.n_tasks, m = count // K
        cdef const double* coef = self.working_set.coef
        cdef double length, curvature, square
        cdef double* diagonal
        cdef Block* block
        self.factor.reserve_more(m)
        self.n_held = m
        self.reserve(&self.packed, 2 * m * K)
        self.reserve(&self.pull, self.working_set.size)
        for b in range(self.n_blocks):
            if self.holds[b]:
                self.factor.variables[place] = self.working_set.blocks[b].start
                place += 1
        model.fill(self.factor.variables, 0, m, self.factor.lower, self.factor.stride)
        diagonal = self.factor.lower
        for b in range(self.n_blocks):
            if self.holds[b]:
                self.holds[b], block = True, &self.working_set.blocks[b]
                v, square = block.start, self.hessian.length[block.start] ** 2
                length = max(sqrt(kernels.dot(K, coef + v, coef + v)), 1e-150)
                curvature = min(self.penalty.alpha * block.l1 / length, STIFFEST * square)
                for k in range(v, v + K):
                    self.pull[k] = coef[k] / length * sqrt(curvature)
                diagonal[0] += curvature + self.penalty.alpha * block.l2
                diagonal[0] += self.jitter * (diagonal[0] + square)
                diagonal += self.factor.stride + 1
        if not self.factor.absorb(m):
            return False
        self.invert()
        return not self.penalty.has_l1 or self.factorise_radial()

    cdef int invert(self) except -1 nogil:
        cdef Py_ssize_t m = self.factor.size, j
        self.reserve(&self.inverse, m * m)
        for j in range(m):
            copy(m, self.factor.lower + j * self.factor.stride, self.inverse + j * m)
        invert_lower(m, self.inverse, m, self.working_set.monitor)
        return square_symmetric(m, self.inverse, self.working_set.monitor)

    cdef int factorise_radial(self) except -1 nogil:
        cdef Py_ssize_t m = self.factor.size, K = self.n_tasks, i, j, k
        cdef const Py_ssize_t* variables = self.factor.variables
        cdef double* column
        self.radial.reserve_more(m)
        for j in range(m):
            self.radial.variables[j] = variables[j]
            for k in range(K):
                self.packed[k * m + j] = self.pull[variables[j] + k]
        for j in range(m):
            column = self.radial.lower + j * self.radial.stride
            clear(m - j, column + j)
            kernels.add_multiples(m - j, self.pull + variables[j], self.packed + j, m, NULL, K,
                                  column + j)
            for i in range(j, m):
                column[i] *= -self.inverse[j * m + i]
            column[j] += 1 + self.jitter
        return self.radial.absorb(m)

    cdef int drop(self, Py_ssize_t b) except -1 nogil:
        """inv(A) loses outer(a, a), which empties the block's row; `radial` gains it by task."""
        cdef Py_ssize_t m = self.factor.size, place = 0, j, k
        while self.factor.variables[place] != self.working_set.blocks[b].start:
            place += 1
        cdef double* a = self.packed
        cdef double* row = self.inverse + place * m
        kernels.rescale(m, row, 0, 1 / sqrt(row[place]) if row[place] > 0 else 0, a)
        for j in range(m):
            kernels.axpy(m, -a[j], a, self.inverse + j * m)
            self.inverse[j * m + place] = 0
        clear(m, row)
        if self.radial.size:
            for k in range(self.n_tasks):
                for j in range(m):
                    a[m + j] = a[j] * self.pull[self.factor.variables[j] + k]
                self.radial.add_outer(a + m, 0, 0)
        self.holds[b] = False
        self.n_held -= 1
        return self.working_set.monitor.spend(0.2 * m * m)

    cdef int solve(self, const double* right, double* out) except -1 nogil:
        self.reserve(&self.right, 2 * self.working_set.size)
        copy(self.working_set.size, right, self.right)
        return self.solve_again(1, out)

    cdef int solve_again(self, double share, double* out) except -1 nogil:
        cdef Py_ssize_t i, k, v, K = self.n_tasks, size = self.working_set.size
        cdef double* pulled = self.right + size
        cdef double along
        kernels.rescale(size, self.right, 0, share, self.right)
        self.apply_inverse(self.right, out)
        if self.radial.size:
            for i in range(self.factor.size):
                v = self.factor.variables[i]
                pulled[v] = 0
                for k in range(v, v + K):
                    pulled[v] += self.pull[k] * out[k]
            self.radial.solve(pulled, pulled)
            for i in range(self.factor.size):
                v = self.factor.variables[i]
                along = pulled[v]
                for k in range(v, v + K):
                    pulled[k] = self.right[k] + along * self.pull[k]
            self.apply_inverse(pulled, out)
        return 0

    cdef int apply_inverse(self, const double* right, double* out) except -1 nogil:
        """out = kron(inv(A), I) @ right, on the factorised blocks."""
        cdef Py_ssize_t m = self.factor.size, K = self.n_tasks, j, k
        cdef double* product = self.packed + m * K
        for j in range(m):
            for k in range(K):
                self.packed[k * m + j] = right[self.factor.variables[j] + k]
        clear(m * K, product)
        kernels.add_dots(m, self.inverse, m, self.working_set.every, m, self.packed, m, K, product)
        for j in range(m):
            for k in range(K):
                out[self.factor.variables[j] + k] = product[j * K + k]
        return self.working_set.monitor.spend(product_cost(m, K))
