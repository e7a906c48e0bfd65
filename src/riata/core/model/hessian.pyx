"""The loss's second derivatives in the working set's variables."""

from libc.math cimport sqrt

from ..linalg cimport blas
from ..penalty cimport Block
from ..runtime cimport clear
from ..simd cimport kernels

__all__ = []
cdef Py_ssize_t WIDEST_BASIS = 128  # variables; the eigenvectors' cost is cubic, and 20 ms here


cdef class Hessian(Arena):
    """X'HX, with H the loss's curvature at the last `refresh`, which raises `version`.

    H is `unit` times the `weights` (ones if NULL), less each row's outer product of `coupling`,
    or the loss's `subtract_rest` where rows interact.
    When `centred`, the intercept is minimised out: each column is taken less its H-weighted
    `mean`, which leaves the intercept's own column empty. `length` is a column's norm before that,
    and `spread` after it.
    If `n_tasks` outputs have the same columns and curvature, they share one Gram matrix.

    A sweep minimises a block under the diagonal `metric`, whose inverse is `inverse_diagonal`.
    For a block of several columns these are eigenvalues, and the eigenvectors are
    `bases[basis_end[b]:basis_end[b + 1]]`.
    """

    def __init__(self, WorkingSet working_set, Loss loss):
        cdef Py_ssize_t size = loss.n_outputs * loss.n_rows
        self.working_set, self.columns, self.loss = working_set, working_set.columns, loss
        self.n_rows, self.n_outputs = loss.n_rows, loss.n_outputs
        self.centred = working_set.view.fit_intercept and not (loss.outputs_interact
                                                               or self.columns.rowless)
        self.n_tasks = loss.n_outputs if loss.outputs_alike and working_set.penalty.joint else 1
        self.unit = loss.constant_curvature or 1
        self.reserve(&self.weight_total, self.n_outputs)
        if not loss.constant_curvature:
            self.reserve(&self.weights, size)
        self.own_weights = self.weights
        if loss.outputs_interact:
            self.own_weights = NULL
            self.reserve(&self.own_weights, size)
            self.reserve(&self.coupling, size)
        if loss.outputs_interact or loss.rows_interact:
            self.reserve(&self.row_scratch, 2 * self.n_rows)

    cdef int refresh(self) except -1 nogil:
        cdef Py_ssize_t i, k, n = self.n_rows
        if self.weights:
            self.loss.curvature(self.weights, self.coupling)
        if self.coupling:
            for i in range(n * self.n_outputs):
                self.own_weights[i] = max(self.weights[i] - self.coupling[i] ** 2,
                                          1e-15 * self.weights[i])
        for k in range(self.n_outputs):
            self.weight_total[k] = (kernels.total(n, self.weights + k * n) if self.weights
                                    else n * self.unit)
        self.size, self.n_blocks, self.pass_total = 0, 0, 0
        self.version += 1
        return 0

    cdef int extend(self) except -1 nogil:
        """Catch up with the working set."""
        cdef Py_ssize_t b, v, j, k, slot, size = self.working_set.size, K = self.n_outputs
        cdef double own_square = 0, total = 0, square, cost
        cdef const double* weight
        cdef const double* interleaved = NULL
        if self.size < size:
            self.columns.prepare(self.size == 0, self.weights)
            if self.coupling and self.working_set.aligned and self.size % K == 0:
                interleaved = self.columns.interleave(self.own_weights, K, (size - self.size) // K)
                self.reserve(&self.products, K + 3)
        self.reserve(&self.mean, size)
        self.reserve(&self.diagonal, size)
        self.reserve(&self.spread, size)
        self.reserve(&self.length, size)
        self.reserve(&self.metric, size)
        self.reserve(&self.inverse_diagonal, size)
        self.reserve(&self.basis_end, self.working_set.n_blocks + 1)
        for v in range(self.size, size):
            k = self.working_set.output[v]
            weight = self.own_weights + k * self.n_rows if self.weights else NULL
            if interleaved:
                if k == 0:
                    self.columns.squares(self.working_set.slot[v], interleaved, K, self.products)
                own_square = self.products[k]
            elif k == 0 or self.n_tasks == 1:
                own_square = self.columns.square(self.working_set.slot[v], weight, &total)
            square = self.unit * own_square
            self.mean[v] = self.unit * total / self.weight_total[k] if self.centred else 0
            if self.working_set.ridge:
                square += self.working_set.ridge[v]
            self.length[v] = sqrt(square)
            if self.coupling:  # its two terms cancel, but their rounding errors do not
                j = self.working_set.column[v]
                self.length[v] = max(self.length[v], self.working_set.view.norm[j] if j >= 0 else 1)
            self.diagonal[v] = max(square - self.mean[v] * self.unit * total, 1e-14 * square)
            if self.loss.rows_interact:  # it ignores shifts, and needs no centring
                self.mean[v], slot = 0, self.working_set.slot[v]
                self.diagonal[v] = max(square + self.columns.dot(slot, self.rest_of(slot), NULL),
                                       1e-14 * square)
            if self.centred and self.working_set.column[v] < 0:
                self.diagonal[v] = 0
            self.metric[v], self.spread[v] = self.diagonal[v], sqrt(self.diagonal[v])
            cost = self.columns.pass_cost(self.working_set.slot[v])
            self.pass_total += cost
            self.columns.monitor.spend(cost)
        for b in range(self.n_blocks, self.working_set.n_blocks):
            self.diagonalise_block(b)
        for v in range(self.size, size):
            self.inverse_diagonal[v] = 1 / self.metric[v]
        self.size, self.n_blocks = size, self.working_set.n_blocks
        return 0

    cdef int diagonalise_block(self, Py_ssize_t b) except -1 nogil:
        cdef Block* block = &self.working_set.blocks[b]
        cdef Py_ssize_t i, size = block.size
        cdef Py_ssize_t* slots = self.working_set.slot + block.start
        cdef double* metric = self.metric + block.start
        self.basis_end[b + 1] = self.basis_end[b]
        if slots[0] == slots[size - 1]:
            if self.coupling and size > 1:
                for i in range(size):
                    metric[i] *= 2  # diag(p) - pp' is at most twice its diagonal
            return 0
        if size > WIDEST_BASIS:  # the trace bounds every eigenvalue; Newton steps do the rest
            self.has_wide_blocks = True
            metric[0] = kernels.total(size, metric)
            for i in range(size):
                metric[i] = metric[0]
            return 0
        self.basis_end[b + 1] += size * size
        self.reserve(&self.bases, self.basis_end[b + 1] + 3 * size)
        self.reserve(&self.members, size)
        for i in range(size):
            self.members[i] = block.start + i
        cdef double* basis = self.bases + self.basis_end[b]
        self.fill(self.members, 0, size, basis, size)
        if not blas.diagonalise(size, basis, metric, basis + size * size):
            raise ArithmeticError("the eigenvalues of a group's Gram matrix did not converge")
        for i in range(size):
            metric[i] = max(metric[i], 0.0) + 1e-13 * metric[size - 1]
        return self.columns.monitor.spend(2.0 * size * size * size)

    cdef int fill(self, const Py_ssize_t* variables, Py_ssize_t first, Py_ssize_t count,
                  double* out, Py_ssize_t stride) except -1 nogil:
        """out[i * stride + j] = X'HX[variables[i], variables[j]] for first <= j < count, i <= j."""
        cdef Py_ssize_t K = self.n_outputs, i, a, b
        self.reserve(&self.indices, 3 * count + 2 * K + 2)
        # Sort the places by output, the old before the new: each bucket has one set of weights.
        cdef Py_ssize_t* places = self.indices + 2 * count
        cdef Py_ssize_t* end = places + count
        for a in range(2 * K + 2):
            end[a] = 0
        for i in range(count):
            end[2 + self.working_set.output[variables[i]] + K * (i >= first)] += 1
        for a in range(2 * K):
            end[a + 2] += end[a + 1]
        for i in range(count):
            a = 1 + self.working_set.output[variables[i]] + K * (i >= first)
            places[end[a]] = i
            end[a] += 1
        if K == 1 and first > count - first:  # all at once, since little is then done twice
            self.fill_pair(variables, places, count, places + first, count - first, out, stride)
        else:
            for b in range(K, 2 * K):
                for a in range(b + 1):
                    if end[a + 1] > end[a] and end[b + 1] > end[b]:
                        self.fill_pair(variables, places + end[a], end[a + 1] - end[a],
                                       places + end[b], end[b + 1] - end[b], out, stride)
        for i in range(first, count):
            out[i * stride + i] = self.diagonal[variables[i]]
        return 0

    cdef int fill_pair(self, const Py_ssize_t* variables, Py_ssize_t* a, Py_ssize_t n_a,
                       Py_ssize_t* b, Py_ssize_t n_b, double* out,
                       Py_ssize_t stride) except -1 nogil:
        """The entries between two lists of places, each within one output."""
        cdef Py_ssize_t i, j, n = self.n_rows
        cdef Py_ssize_t output_a = self.working_set.output[variables[a[0]]]
        cdef Py_ssize_t output_b = self.working_set.output[variables[b[0]]]
        cdef Py_ssize_t* slots_a = self.indices
        cdef Py_ssize_t* slots_b = slots_a if a == b else slots_a + n_a
        cdef double scale = self.unit, centring = 0, shift
        cdef const double* rest
        for i in range(n_a):
            slots_a[i] = self.working_set.slot[variables[a[i]]]
        for j in range(n_b):
            slots_b[j] = self.working_set.slot[variables[b[j]]]
        self.reserve(&self.products, n_a * n_b)
        clear(n_a * n_b, self.products)
        if output_a == output_b:
            centring = self.weight_total[output_a]
            self.columns.cross(slots_a, n_a, slots_b, n_b,
                               self.own_weights + output_a * n if self.weights else NULL,
                               self.products)
        elif self.coupling:
            scale = -1
            kernels.multiply(n, self.coupling + output_a * n, self.coupling + output_b * n,
                             self.row_scratch)
            self.columns.cross(slots_a, n_a, slots_b, n_b, self.row_scratch, self.products)
        if self.loss.rows_interact:
            for j in range(n_b):
                rest = self.rest_of(slots_b[j])
                for i in range(j + 1 if a == b else n_a):
                    self.products[i * n_b + j] += self.columns.dot(slots_a[i], rest, NULL)
                self.columns.monitor.spend(5 * n + n_a * self.columns.pass_cost(slots_b[j]))
        for i in range(n_a):
            shift = centring * self.mean[variables[a[i]]]
            for j in range(i if a == b else 0, n_b):
                out[min(a[i], b[j]) * stride + max(a[i], b[j])] = (
                    scale * self.products[i * n_b + j] - shift * self.mean[variables[b[j]]])
        return 0

    cdef void subtract_rest(self, Py_ssize_t slot, double a, double* out) noexcept nogil:
        """Where rows interact: out -= a * rest @ x."""
        clear(self.n_rows, self.row_scratch)
        self.columns.axpy(slot, 1, self.row_scratch, NULL)
        self.loss.subtract_rest(a, self.row_scratch, out)

    cdef const double* rest_of(self, Py_ssize_t slot) noexcept nogil:
        """-rest @ x, valid until the next call."""
        clear(self.n_rows, self.row_scratch + self.n_rows)
        self.subtract_rest(slot, 1, self.row_scratch + self.n_rows)
        return self.row_scratch + self.n_rows

    cdef double fill_cost(self, double first, double count) noexcept nogil:
        cdef double K = self.n_outputs, n_pairs = K * K if self.coupling else K / self.n_tasks
        if first >= count:
            return 0
        if self.loss.rows_interact:
            return (count - first) * (10 * self.n_rows + self.columns.cross_cost(count, 32) / 10)
        cdef double revisits = 0
        if self.coupling:  # each pair of classes has its own weights
            revisits = n_pairs * self.n_rows / 2
            if not self.columns.centred:  # and walks along a sparse column's rows again
                revisits += 10 * K * (count - first) * self.pass_total / max(self.size, 1)
        return (n_pairs * self.columns.cross_cost((first + count) / 2 / K, (count - first) / K)
                + (count - first) * (count + first) / (self.n_tasks * self.n_tasks) + revisits)

    cdef void subtract_product(self, const double* step, double* residual) noexcept nogil:
        """residual -= H @ step"""
        if self.columns.applies_gram:
            self.loss.subtract_rest(1, step, residual)
            return
        kernels.weighted_axpy(self.n_rows * self.n_outputs, -self.unit, step, residual,
                              self.weights)
        if self.coupling:
            self.loss.add_interaction(1, self.coupling, step, self.row_scratch, residual)
