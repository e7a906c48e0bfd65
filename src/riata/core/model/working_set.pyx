"""The coefficients that are being fitted, and the columns they need."""

cimport cython
from libc.math cimport INFINITY, fabs

from ..matrix.base cimport Selection, scale_of
from ..penalty cimport Block, Penalty, clip, group_column, group_size
from ..runtime cimport clear
from ..simd cimport kernels

__all__ = []


cdef enum:
    WINDOW = 96  # variables whose columns stay in the cache while the outputs take turns


@cython.final
cdef class DeferredColumns(Columns):
    """Columns that stay in X while they are only used all at once, as by L-BFGS. It spares a copy.

    It serves one output. The first slots are `held` as usual, and the others are X's `column[slot]`
    until they are wanted one by one. Under the last weights, X has this `mean` and `variance`.
    """

    cdef Columns held
    cdef View view
    cdef Matrix source
    cdef Py_ssize_t* column
    cdef double* by_column
    cdef double* mean
    cdef double* variance
    cdef double* shares
    cdef double total_weight, column_cost, n_passes

    def __init__(self, View view, Monitor monitor):
        Columns.__init__(self, view.matrix.n_rows, monitor)
        self.view, self.source, self.held = view, view.matrix, view.matrix.new_columns(monitor)
        self.centred = self.held.centred
        self.reserve(&self.by_column, 3 * self.source.n_columns)
        self.mean = self.by_column + self.source.n_columns
        self.variance = self.mean + self.source.n_columns

    cdef int append_ones(self) except -1 nogil:
        self.count += 1
        return self.held.append_ones()

    cdef int defer(self, const Selection* selection) except -1 nogil:
        cdef Py_ssize_t i
        self.reserve(&self.column, self.count + selection.count)
        for i in range(selection.count):
            self.column[self.count + i] = selection.columns[i]
        self.count += selection.count
        self.column_cost = self.held.anticipate(self.count - self.held.count, self.source.pass_cost)
        self.cross_bytes = self.held.cross_bytes
        return 0

    cdef int gather_deferred(self) except -1 nogil:
        cdef Selection rest = Selection(self.column + self.held.count, self.count - self.held.count,
                                        self.view.centre, self.view.scale, self.view.weight, False)
        return self.source.gather(&rest, self.held) if rest.count else 0

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        """What gathering would subtract."""
        return self.view.centre[j] * self.centred

    cdef int prepare(self, bint refreshed, const double* weight) except -1 nogil:
        cdef Py_ssize_t i, j, n = self.n_rows, p = self.source.n_columns
        cdef bint as_viewed = self.view.fit_intercept  # so the weights are, at the null model
        if self.held.count == self.count:
            return 0
        self.total_weight = kernels.total(n, weight)
        self.reserve(&self.shares, n)
        kernels.rescale(n, weight, 0, 1 / max(self.total_weight, 1e-300), self.shares)
        for i in range(n):
            as_viewed &= fabs(self.shares[i] - self.view.weight[i]) <= 1e-14 * self.shares[i]
        if not as_viewed:
            clear(3 * p, self.by_column)
            return self.source.moments(self.shares, self.shares, self.mean, self.variance,
                                       self.by_column, self.monitor)
        for j in range(p):
            self.mean[j] = self.view.centre[j]
            self.variance[j] = (self.view.norm[j] / scale_of(self.view.scale, j)) ** 2
        return 0

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        if slot < self.held.count:
            return self.held.square(slot, weight, total)
        cdef Py_ssize_t j = self.column[slot]
        cdef double scale = scale_of(self.view.scale, j), mean = self.mean[j] - self.centre(j)
        total[0] = self.total_weight * mean * scale
        return self.total_weight * (max(self.variance[j], 0.0) + mean * mean) * scale * scale

    cdef int read_source(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vector,
                         double* out) except -1 nogil:
        cdef Py_ssize_t i, j
        if count == 0 or slots[count - 1] < self.held.count:
            return False
        self.n_passes += 2  # a step has a `combine` too
        if self.n_passes > self.source.passes_in_place:
            self.gather_deferred()
            return False
        cdef double total = kernels.total(self.n_rows, vector)
        cdef const double* product = self.view.product
        if self.n_passes > 2 or not self.view.is_null_residual(vector):
            self.view.correlate_all(vector, 1, self.by_column, self.monitor)
            product = self.by_column
        for i in range(count):
            if slots[i] < self.held.count:
                out[slots[i]] = self.held.dot(slots[i], vector, NULL)
            else:
                j = self.column[slots[i]]
                out[slots[i]] = scale_of(self.view.scale, j) * (
                    product[j] + (self.view.centre[j] - self.centre(j)) * total)
        return True

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Py_ssize_t i, j, n_held = 0
        cdef double shift = 0
        while n_held < count and slots[n_held] < self.held.count:
            n_held += 1
        if n_held < count:
            clear(self.source.n_columns, self.by_column)
            for i in range(n_held, count):
                j = self.column[slots[i]]
                self.by_column[j] = a[i] * scale_of(self.view.scale, j)
                shift += self.by_column[j] * self.centre(j)
            self.source.add_product(self.by_column, 1, vectors, self.monitor)
            if self.centred:
                kernels.rescale(self.n_rows, vectors, shift, 1, vectors)
        return self.held.combine(slots, n_held, a, width, vectors)

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        return self.held.dot(slot, vector, weight)

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        self.held.axpy(slot, a, vector, weight)

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        self.held.dots(slots, count, vectors, width, out)

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        self.gather_deferred()
        return self.held.cross(a, n_a, b, n_b, weight, out)

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return self.held.pass_cost(slot) if slot < self.held.count else self.column_cost

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return self.held.cross_cost(n_a, n_b)


cdef class WorkingSet(Variables):
    """Variables in the order of their admission, which never changes.

    Variable v is the coefficient of X's `column[v]` (-1 for an intercept), gathered at `slot[v]`,
    for `output[v]`, in the view's units. Intercepts come first, then the other unpenalised
    blocks. They are `aligned` while each column has one for every output, in order.
    If it `defers`, columns are gathered only when they are needed.
    `ridge`, if given, adds ridge[j] * w_j**2 / 2 to the loss.
    """

    def __init__(self, View view, Penalty penalty, Py_ssize_t n_outputs, ridge, Monitor monitor,
                 bint defers):
        cdef Py_ssize_t k, p = view.matrix.n_columns
        self.view, self.source, self.penalty, self.monitor = view, view.matrix, penalty, monitor
        self.defers = defers
        self.columns = (DeferredColumns(view, monitor) if defers
                        else view.matrix.new_columns(monitor))
        self.n_rows, self.n_outputs = view.matrix.n_rows, n_outputs
        self.blocks_per_group = 1 if penalty.joint else n_outputs
        self.column_ridge = self.borrow(ridge, p)
        self.widest, self.aligned = 1, True
        self.reserve(&self.admitted, penalty.n_groups * self.blocks_per_group, 1)
        self.reserve(&self.slot_after, p, sizeof(int))  # 1 + each column's slot, or 0
        self.reserve(&self.blocks, n_outputs, sizeof(Block))
        self.reserve_more(n_outputs)
        if view.fit_intercept:
            self.columns.append_ones()
            for k in range(n_outputs):
                self.blocks[k] = Block(k, 1, -1, 0, 0, -INFINITY, INFINITY)
                self.add_variable(-1, 0, k, 0)
            self.n_blocks = self.n_unpenalised = n_outputs

    cdef int reserve_more(self, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t capacity = max(self.size + count, 32)
        self.reserve(&self.coef, capacity)
        self.reserve(&self.slot, capacity)
        self.reserve(&self.output, capacity)
        self.reserve(&self.column, capacity)
        self.reserve(&self.every, capacity)
        return self.reserve(&self.ridge, capacity) if self.column_ridge else 0

    cdef void add_variable(self, Py_ssize_t column, Py_ssize_t slot, Py_ssize_t output,
                           double start) noexcept nogil:
        cdef Py_ssize_t v = self.size
        self.every[v] = v
        self.aligned &= v == slot * self.n_outputs + output
        self.coef[v], self.slot[v], self.output[v], self.column[v] = start, slot, output, column
        if self.column_ridge:
            self.ridge[v] = 0
            if column >= 0:
                self.ridge[v] = self.column_ridge[column] * scale_of(self.view.scale, column) ** 2
        self.size += 1

    cdef int admit(self, const Candidate* candidates, Py_ssize_t count) except -1 nogil:
        """Add blocks, at zero or the nearest bound, and gather their new columns."""
        cdef Py_ssize_t c, i, j, k, group, first_output, size, n_pending = 0, n_columns = 0
        cdef Block* block
        self.reserve(&self.blocks, self.n_blocks + count, sizeof(Block))
        for c in range(count):
            n_columns += group_size(self.penalty, candidates[c].group)
        self.reserve(&self.pending, n_columns)
        self.reserve_more(n_columns * (self.n_outputs // self.blocks_per_group))
        for c in range(count):
            group, first_output = candidates[c].group, candidates[c].output
            size = group_size(self.penalty, group)
            self.admitted[group * self.blocks_per_group + first_output] = True
            block = &self.blocks[self.n_blocks]
            self.penalty.describe(group, block)
            block.start = self.size
            if self.penalty.lower:
                block.lower /= scale_of(self.view.scale, group)
            if self.penalty.upper:
                block.upper /= scale_of(self.view.scale, group)
            for i in range(size):
                j = group_column(self.penalty, group, i)
                if self.view.norm[j] == 0 and clip(block, 0) == 0 and not self.keeps_constants:
                    continue  # a constant column explains nothing
                if not self.slot_after[j]:
                    self.pending[n_pending] = j
                    n_pending += 1
                    self.slot_after[j] = self.columns.count + n_pending
                for k in range(self.n_outputs // self.blocks_per_group):
                    self.add_variable(j, self.slot_after[j] - 1, first_output + k, clip(block, 0))
            block.size = self.size - block.start
            self.widest = max(self.widest, block.size)
            self.n_blocks += block.size > 0
        self.aligned &= self.size == (self.columns.count + n_pending) * self.n_outputs
        cdef Selection selection = Selection(self.pending, n_pending, self.view.centre,
                                             self.view.scale, self.view.weight, False)
        if self.defers:
            return (<DeferredColumns>self.columns).defer(&selection) if n_pending else 0
        return self.source.gather(&selection, self.columns) if n_pending else 0

    cdef int centre_classes(self) except -1 nogil:
        """A shift of all classes changes no probability: take it out where that costs nothing."""
        cdef Py_ssize_t _, b, v
        cdef Block* block
        cdef bint subtract = False
        cdef bint has_l1 = self.penalty.alpha > 0 and (self.penalty.has_l1
                                                       or not self.penalty.steepness)
        self.reserve(&self.class_mean, self.columns.count)
        clear(self.columns.count, self.class_mean)
        for _ in range(2):
            for b in range(self.n_unpenalised if has_l1 or self.frozen else self.n_blocks):
                block = &self.blocks[b]
                if block.lower > -INFINITY or block.upper < INFINITY:
                    continue
                for v in range(block.start, block.start + block.size):
                    if subtract:
                        self.coef[v] -= self.class_mean[self.slot[v]]
                    else:
                        self.class_mean[self.slot[v]] += self.coef[v] / self.n_outputs
            subtract = True
        return 0

    cdef double ridge_value(self) noexcept nogil:
        cdef Py_ssize_t v
        cdef double result = 0
        if not self.ridge:
            return 0
        for v in range(self.size):
            result += self.ridge[v] * self.coef[v] ** 2
        return result / 2

    cdef int add_prediction(self, const double* coef, double* eta) except -1 nogil:
        """eta += X @ coef. Unless they are aligned, outputs take turns at a window of columns."""
        cdef Py_ssize_t k, v, count, first = 0
        cdef Py_ssize_t window = 16 * self.n_outputs
        if self.aligned:
            return self.add_aligned_prediction(coef, eta)
        self.reserve(&self.chosen, window)
        self.reserve(&self.chosen_coef, window)
        while first < self.size:
            for k in range(self.n_outputs):
                count = 0
                for v in range(first, min(first + window, self.size)):
                    self.chosen[count], self.chosen_coef[count] = self.slot[v], coef[v]
                    count += (coef[v] != 0) & (self.output[v] == k)
                self.columns.combine(self.chosen, count, self.chosen_coef, 1, eta + k * self.n_rows)
            first += window
        return 0

    cdef int add_aligned_prediction(self, const double* coef, double* eta) except -1 nogil:
        cdef Py_ssize_t K = self.n_outputs, k, slot, count = 0
        cdef bint used
        self.reserve(&self.chosen, self.columns.count)
        self.reserve(&self.chosen_coef, self.size)
        for slot in range(self.columns.count):
            self.chosen[count], used = slot, False
            for k in range(K):
                self.chosen_coef[count * K + k] = coef[slot * K + k]
                used |= coef[slot * K + k] != 0
            count += used
        return self.columns.combine(self.chosen, count, self.chosen_coef, K, eta)

    cdef void correlate(self, const Py_ssize_t* variables, Py_ssize_t count, const double* residual,
                        const double* interleaved, double* out) noexcept nogil:
        """out[v] = x_v @ residual, for some rising variables. Threads may call it at once."""
        cdef Py_ssize_t chosen[WINDOW]
        cdef Py_ssize_t slots[WINDOW]
        cdef double products[WINDOW]
        cdef Py_ssize_t i, k, n_chosen, first = 0
        cdef bint is_run = count and variables[count - 1] - variables[0] == count - 1
        cdef bint has_whole_columns = is_run and (
            self.output[variables[0]] == 0 == count % self.n_outputs)
        if self.aligned and has_whole_columns:
            self.columns.dots(self.every + self.slot[variables[0]], count // self.n_outputs,
                              interleaved if interleaved else residual, self.n_outputs,
                              out + variables[0])
            return
        while first < count:
            for k in range(self.n_outputs):
                n_chosen = 0
                for i in range(first, min(first + WINDOW, count)):
                    chosen[n_chosen], slots[n_chosen] = variables[i], self.slot[variables[i]]
                    n_chosen += self.output[variables[i]] == k
                self.columns.dots(slots, n_chosen, residual + k * self.n_rows, 1, products)
                for i in range(n_chosen):
                    out[chosen[i]] = products[i]
            first += WINDOW
