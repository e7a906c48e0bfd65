"""Checks the columns outside the working set, reading as few of them as it can."""

from libc.math cimport INFINITY, fabs, sqrt
from libc.stdlib cimport qsort

from . cimport kernels
from .matrix cimport Selection
from .memory cimport copy
from .penalty cimport Block, group_column, group_size


cdef class Screen(Arena):
    """`level[g]` bounds the alpha at which group g would enter, at the last dual point.

    If the dual point becomes c * last + e, the bound becomes c * level + sensitivity * |e|, by
    Cauchy-Schwarz. Only groups whose bound passes the threshold are read again. `current` says that
    `correlation` holds every column's product with the last dual point. While `measuring`, only
    the highest level is wanted, and exactly.
    """

    def __init__(self, WorkingSet working_set, double shadow_budget):
        self.working_set, self.penalty = working_set, working_set.penalty
        self.view, self.matrix = working_set.view, working_set.view.matrix
        self.shadow_budget = shadow_budget

    cdef int start(self) except -1 nogil:
        cdef Py_ssize_t n = self.matrix.n_rows, p = self.matrix.n_columns, g, i
        cdef Py_ssize_t K = self.working_set.n_outputs, n_groups = self.penalty.n_groups, widest = 1
        cdef Block block
        cdef double square
        self.reserve(&self.level, 3 * n_groups + (p + n) * K + 2 * n)
        self.sensitivity, self.reach = self.level + n_groups, self.level + 2 * n_groups
        self.correlation = self.level + 3 * n_groups
        self.last_dual = self.correlation + p * K
        self.scratch = self.last_dual + n * K
        self.reserve(&self.groups, n_groups + p)
        self.selected = self.groups + n_groups
        if not self.view.uniform:
            self.inverse_weight = self.scratch + n
            for i in range(n):
                self.inverse_weight[i] = 1 / self.view.weight[i] if self.view.weight[i] else 0
        for g in range(n_groups):
            self.penalty.describe(g, &block)
            square = 0
            for i in range(group_size(self.penalty, g)):
                square += self.view.norm[group_column(self.penalty, g, i)] ** 2
            widest = max(widest, group_size(self.penalty, g))
            if square > 0 and 0 < block.l1 < INFINITY:
                self.sensitivity[g] = sqrt(square) / block.l1
                self.reach[g] = self.view.gain[group_column(self.penalty, g, 0)] / block.l1
                self.level[g] = 1e300 if self.view.primed else 0
        self.reserve(&self.block_correlation, widest * K)
        if self.view.primed:
            copy(n, self.view.probe, self.last_dual)
            copy(p, self.view.product, self.correlation)
            self.current = True
        return 0

    cdef int check(self, const double* dual, double threshold, double n_to_come) except -1 nogil:
        """List as `candidates` the blocks whose entry level may exceed the threshold.

        `highest` is the largest of their levels.
        """
        cdef Py_ssize_t g, i, n_groups = 0, n_columns = 0, K = self.working_set.n_outputs
        cdef double bound, found, work = self.working_set.monitor.work
        cdef double distance = self.follow(dual, &found), shrink = found
        if self.working_set.columns.rowless:  # the dual point is the correlations: look at all
            shrink, distance = 0, 1e300
        cdef double* level = self.level
        cdef const double* sensitivity = self.sensitivity
        cdef Py_ssize_t* groups = self.groups
        cdef Py_ssize_t count = self.penalty.n_groups  # a local, or each store would reload it
        for g in range(count):
            bound = level[g] = shrink * level[g] + distance * sensitivity[g]
            groups[n_groups] = g
            n_groups += bound > threshold
        cdef Selection selection = Selection(self.groups, n_groups, self.view.centre, NULL)
        if self.penalty.group_start:
            for g in range(n_groups):
                for i in range(group_size(self.penalty, self.groups[g])):
                    self.selected[n_columns] = group_column(self.penalty, self.groups[g], i)
                    n_columns += 1
            selection.columns, selection.count = self.selected, n_columns
        if n_groups and not self.current:
            self.consider_shadow(n_to_come)
            self.matrix.correlate(&selection, dual, K, self.correlation, self.working_set.monitor)
            self.current = not self.matrix.by_column
            self.spent += self.working_set.monitor.work - work
        cdef double dual_norm = 0
        if self.matrix.error:
            dual_norm = sqrt(kernels.dot(K * self.matrix.n_rows, dual, dual))
        self.n_candidates, self.highest = 0, 0
        self.working_set.monitor.spend(self.penalty.n_groups + 3 * n_groups * K)
        if not self.penalty.group_start:
            n_groups = self.bound_columns(n_groups, threshold, dual_norm)
        for g in range(n_groups):
            self.rank(self.groups[g], threshold, dual_norm)
        return 0

    cdef double follow(self, const double* dual, double* shrink) noexcept nogil:
        """Write dual = shrink * last + e, for the shortest e; return |e|, and remember dual."""
        cdef Py_ssize_t k, n = self.matrix.n_rows, K = self.working_set.n_outputs
        cdef const double* weight = self.inverse_weight
        cdef double* last = self.last_dual
        cdef double overlap = 0, size = 0, square = 0, part
        for k in range(K):
            overlap += kernels.weighted_dot(n, dual + k * n, last + k * n, weight)
            size += kernels.weighted_dot(n, last + k * n, last + k * n, weight)
        shrink[0] = overlap / size if overlap > 0 else 0
        for k in range(K):
            copy(n, dual + k * n, self.scratch)
            kernels.axpy(n, -shrink[0], last + k * n, self.scratch)
            part = kernels.weighted_dot(n, self.scratch, self.scratch, weight)
            square = square + part if self.penalty.joint else max(square, part)
        if square + (1 - shrink[0]) ** 2 * size > 1e-28 * size:
            self.current = False
        copy(n * K, dual, last)
        return sqrt(square if weight else square * n)

    cdef int consider_shadow(self, double n_to_come) except -1 nogil:
        """Switch to the matrix's shadow, once the passes made or expected would pay for it."""
        if (self.shadowed or self.measuring
                or not 0 < self.matrix.shadow_bytes <= self.shadow_budget
                or self.spent + n_to_come * self.matrix.pass_cost < 1.5 * self.matrix.shadow_cost
                or self.working_set.columns.count * 4 > self.matrix.n_columns):
            return 0
        with gil:
            self.matrix = self.matrix.shadow(self.working_set.monitor)
            self.shadowed = True
            if self.matrix.error == NULL:
                self.working_set.source = self.matrix
        return 0

    cdef Py_ssize_t bound_columns(self, Py_ssize_t count, double threshold,
                                  double dual_norm) noexcept nogil:
        """Bound lone columns' levels by |correlation| / l1; keep those that need a closer look."""
        cdef Py_ssize_t i, j, k, n_kept = 0, p = self.matrix.n_columns
        cdef Py_ssize_t K = self.working_set.n_outputs
        cdef const double* correlation = self.correlation
        cdef const double* error = self.matrix.error
        cdef bint joint = self.penalty.joint
        cdef double size, g
        for i in range(count):
            j = self.groups[i]
            size = fabs(correlation[j])
            for k in range(1, K):
                g = correlation[k * p + j]
                size = sqrt(size * size + g * g) if joint else max(size, fabs(g))
            size = self.level[j] = self.reach[j] * (size + error[j] * dual_norm if error else size)
            self.groups[n_kept] = j
            n_kept += size > threshold
        return n_kept

    cdef int rank(self, Py_ssize_t group, double threshold, double dual_norm) except -1 nogil:
        """Set the group's level from its fresh correlations."""
        cdef Py_ssize_t n_blocks = self.working_set.blocks_per_group, p = self.matrix.n_columns
        cdef Py_ssize_t width = self.working_set.n_outputs // n_blocks, b, i, j, k
        cdef double level, error, highest = -1
        cdef Block block
        self.penalty.describe(group, &block)
        for b in range(n_blocks):
            if self.working_set.admitted[group * n_blocks + b]:
                continue
            block.size, error = 0, 0
            for i in range(group_size(self.penalty, group)):
                j = group_column(self.penalty, group, i)
                for k in range(b, b + width if self.view.norm[j] else b):
                    self.block_correlation[block.size] = (self.correlation[k * p + j]
                                                          * self.view.gain[j])
                    block.size += 1
                if self.matrix.error:
                    error += self.matrix.error[j] * self.view.gain[j]
            error *= dual_norm / block.l1
            level = self.penalty.entry_level(&block, self.block_correlation) + error
            highest = max(highest, level)
            if self.measuring:
                self.highest = max(self.highest, level)
            elif level > threshold:
                self.propose(group, b, level)
        self.level[group] = max(highest, 0.0)
        if highest < 0:
            self.sensitivity[group] = 0  # all its blocks are in the working set
        return 0

    cdef int propose(self, Py_ssize_t group, Py_ssize_t output, double level) except -1 nogil:
        self.reserve(&self.candidates, self.n_candidates + 1, sizeof(Candidate))
        self.candidates[self.n_candidates] = Candidate(group, output, level)
        self.n_candidates += 1
        self.highest = max(self.highest, level)
        return 0

    cdef double violation(self, double alpha) noexcept nogil:
        """The candidates' largest excess of correlation, per unit of column."""
        cdef Py_ssize_t c
        cdef double result = 0
        for c in range(self.n_candidates):
            result = max(result, (self.candidates[c].level - alpha)
                         / self.sensitivity[self.candidates[c].group])
        return result

    cdef double admit(self, double threshold, Py_ssize_t most) except -1 nogil:
        """Admit the `most` highest candidates above the threshold. Return a bound on the rest."""
        cdef Py_ssize_t c, count = 0
        cdef Candidate* candidates = self.candidates
        for c in range(self.n_candidates):
            if candidates[c].level > threshold:
                candidates[count], candidates[c] = candidates[c], candidates[count]
                count += 1
        if count > most:
            if not self.working_set.columns.centred:
                self.consider_shadow(INFINITY)  # several rounds lie ahead, at three passes of CSR
            select_highest(candidates, count, most)
            threshold, count = candidates[most].level, most
        # Duplicate columns become neighbours: a sweep then gives all the weight to the first.
        if count > 1 and candidates[0].level < INFINITY:
            qsort(candidates, count, sizeof(Candidate), by_falling_level)
        self.working_set.admit(candidates, count)
        self.n_candidates = 0
        return threshold


cdef int by_falling_level(const void* a, const void* b) noexcept nogil:
    cdef const Candidate* first = <const Candidate*>a
    cdef const Candidate* second = <const Candidate*>b
    if first.level != second.level:
        return 1 if first.level < second.level else -1
    return 1 if first.group - second.group + 1e-9 * (first.output - second.output) > 0 else -1


cdef void select_highest(Candidate* items, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """Quickselect: no item before `rank` is lower than the one there, and none after is higher."""
    cdef Py_ssize_t low = 0, high = count - 1, i, j
    cdef double pivot
    while low < high:
        pivot, i, j = items[rank].level, low, high
        while i <= j:
            while items[i].level > pivot:
                i += 1
            while items[j].level < pivot:
                j -= 1
            if i <= j:
                items[i], items[j] = items[j], items[i]
                i += 1
                j -= 1
        if j < rank:
            low = i
        if rank < i:
            high = j
