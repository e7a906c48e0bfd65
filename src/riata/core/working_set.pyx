"""The coefficients that are being fitted, and the columns they need."""

from libc.math cimport INFINITY

from .deferred cimport DeferredColumns
from .matrix cimport Selection, gain_of
from .memory cimport clear
from .penalty cimport Block, Penalty, clip, group_column, group_size


cdef enum:
    WINDOW = 96


cdef class WorkingSet(Variables):
    """Variables in the order of their admission, which never changes.

    Variable v is the coefficient of X's `column[v]` (-1 for an intercept), gathered at `slot[v]`,
    for `output[v]`, in the view's units. Intercepts come first, then the other unpenalised
    blocks.
    They are `aligned` while each column has one for every output, in order.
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
        self.make_room(n_outputs)
        if view.fit_intercept:
            self.columns.append_ones()
            for k in range(n_outputs):
                self.blocks[k] = Block(k, 1, -1, 0, 0, -INFINITY, INFINITY)
                self.add_variable(-1, 0, k, 0)
            self.n_blocks = self.n_unpenalised = n_outputs

    cdef int make_room(self, Py_ssize_t count) except -1 nogil:
        cdef Py_ssize_t room = max(self.size + count, 32)
        self.reserve(&self.coef, room)
        self.reserve(&self.slot, room)
        self.reserve(&self.output, room)
        self.reserve(&self.column, room)
        self.reserve(&self.every, room)
        return self.reserve(&self.ridge, room) if self.column_ridge else 0

    cdef void add_variable(self, Py_ssize_t column, Py_ssize_t slot, Py_ssize_t output,
                           double start) noexcept nogil:
        cdef Py_ssize_t v = self.size
        self.every[v] = v
        self.aligned &= v == slot * self.n_outputs + output
        self.coef[v], self.slot[v], self.output[v], self.column[v] = start, slot, output, column
        if self.column_ridge:
            self.ridge[v] = 0
            if column >= 0:
                self.ridge[v] = self.column_ridge[column] * gain_of(self.view.gain, column) ** 2
        self.size += 1

    cdef int admit(self, const Candidate* candidates, Py_ssize_t count) except -1 nogil:
        """Add blocks, at rest, and gather their new columns."""
        cdef Py_ssize_t c, i, j, k, group, first_output, size, n_pending = 0, n_columns = 0
        cdef Block* block
        self.reserve(&self.blocks, self.n_blocks + count, sizeof(Block))
        for c in range(count):
            n_columns += group_size(self.penalty, candidates[c].group)
        self.reserve(&self.pending, n_columns)
        self.make_room(n_columns * (self.n_outputs // self.blocks_per_group))
        for c in range(count):
            group, first_output = candidates[c].group, candidates[c].output
            size = group_size(self.penalty, group)
            self.admitted[group * self.blocks_per_group + first_output] = True
            block = &self.blocks[self.n_blocks]
            self.penalty.describe(group, block)
            block.start = self.size
            if self.penalty.lower:
                block.lower /= gain_of(self.view.gain, group)
            if self.penalty.upper:
                block.upper /= gain_of(self.view.gain, group)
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
                                             self.view.gain, self.view.weight, False)
        if self.defers:
            return (<DeferredColumns>self.columns).defer(&selection) if n_pending else 0
        return self.source.gather(&selection, self.columns) if n_pending else 0

    cdef int centre_classes(self) except -1 nogil:
        """A shift of all classes changes no probability: take it out where that costs nothing."""
        cdef Py_ssize_t _, b, v
        cdef Block* block
        cdef bint subtract = False
        cdef bint has_l1 = self.penalty.alpha > 0 and (self.penalty.l1_ratio > 0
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
        for v in range(self.size if self.ridge else 0):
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
        if self.aligned and count and variables[count - 1] - variables[0] == count - 1 and (
                self.output[variables[0]] == 0 == count % self.n_outputs):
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
