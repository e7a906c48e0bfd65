"""Checks the columns outside the working set, reading as few of them as it can."""

cimport cython
from libc.math cimport INFINITY, NAN, fabs, hypot, isnan, sqrt
from libc.stdlib cimport qsort

from ..matrix.base cimport Selection, scale_of
from ..penalty cimport Block, group_column, group_size
from ..runtime cimport copy
from ..simd cimport elementwise, kernels

__all__ = []
cdef double UNKNOWN = 1e300  # a bound that says nothing, and can still be multiplied by 0
cdef double EARLY_ADMISSION = 0.3  # of the threshold, where any gathering costs a pass over X


cdef enum:
    RUN = 256  # bounds that are updated together
    BATCH = 1 << 16  # groups that are read together


@cython.final
cdef class Screen(Arena):
    """`entry_alpha[g]` bounds the alpha at which group g would enter, at the last dual point.

    If the dual point becomes c * last + e, the bound becomes c * bound + sensitivity * |e|, by
    Cauchy-Schwarz. For a sparse column, max|e| times its `coverage` of the rows can take the place
    of |e|. Only groups whose bound passes the threshold are read again; it is NaN for those that
    need no watching. Sensitivities are in multiples of `unit`.

    `known`, if set, has every column's product with the last dual point. While `measuring`, only
    the highest entry alpha is wanted, and exactly.
    """

    def __init__(self, WorkingSet working_set, double screening_copy_budget):
        self.working_set, self.penalty = working_set, working_set.penalty
        self.view, self.matrix = working_set.view, working_set.view.matrix
        self.screening_copy_budget = screening_copy_budget
        self.checked_down_to = INFINITY

    cdef int start(self) except -1 nogil:
        cdef Py_ssize_t n = self.matrix.n_rows, g, i, K = self.working_set.n_outputs, widest = 1
        cdef Py_ssize_t n_groups = self.penalty.n_groups if self.penalty.has_l1 else 0
        cdef Block block
        cdef double square
        self.n_groups = n_groups
        self.reserve(&self.entry_alpha, n_groups)
        self.reserve(&self.last_dual, n * K if n_groups else 0)
        self.unit = (self.penalty.steepness or 1) / (self.penalty.common_l1 or 1)
        if self.penalty.common_l1:
            self.sensitivity = self.view.norm
        else:
            self.reserve(&self.sensitivity, n_groups)
            for g in range(n_groups):
                self.penalty.describe(g, &block)
                square = 0
                for i in range(group_size(self.penalty, g)):
                    square += self.view.norm[group_column(self.penalty, g, i)] ** 2
                widest = max(widest, group_size(self.penalty, g))
                self.sensitivity[g] = sqrt(square) / block.l1 if block.l1 > 0 else 0
        if not self.view.uniform:
            self.reserve(&self.inverse_weight, n)
            for i in range(n):
                self.inverse_weight[i] = 1 / self.view.weight[i] if self.view.weight[i] else 0
        self.most_sensitive = elementwise.largest(n_groups, self.sensitivity, NULL)
        self.has_null_product = self.view.has_null_product and K == 1
        cdef double first_bound = UNKNOWN if self.has_null_product else 0  # exact at theta = 0
        for g in range(n_groups):
            self.entry_alpha[g] = first_bound if self.sensitivity[g] else NAN
        self.reserve(&self.block_correlation, widest * K)
        self.reserve(&self.groups, min(n_groups, <Py_ssize_t>BATCH + RUN))
        if self.has_null_product and n_groups:
            self.follow(self.view.null_residual)
            self.known = self.view.product
        return 0

    cdef int measure_coverage(self) except -1 nogil:
        """On a share W of the weight, |x|_1 and |centre| are at most norm * sqrt(W / (1 - W))."""
        cdef const Py_ssize_t* start = self.matrix.column_start
        cdef Py_ssize_t g, i, j
        cdef double share
        cdef double heaviest = elementwise.largest(self.matrix.n_rows, self.view.weight, NULL)
        self.reserve(&self.coverage, self.n_groups, sizeof(float))
        for g in range(self.n_groups):
            share = 0
            for i in range(group_size(self.penalty, g)):
                j = group_column(self.penalty, g, i)
                share = min(max(share, heaviest * (start[j + 1] - start[j])), 0.5)
            self.coverage[g] = sqrt(share / (1 - share)) * (1 + 1e-6)
        return 0

    cdef int check(self, const double* dual, double threshold, double n_to_come) except -1 nogil:
        """List as `candidates` the blocks whose entry alpha may exceed `checked_down_to`.

        That is the threshold given, or lower. `highest` is the largest of their entry alphas.
        """
        self.n_candidates, self.highest = 0, 0
        self.checked_down_to = threshold
        if self.n_groups == 0:
            return 0
        if self.matrix.column_start and not self.coverage:
            self.measure_coverage()
        cdef Move move = self.follow(dual)
        if self.working_set.columns.rowless:  # the dual point is the correlations: look at all
            move, self.known = Move(0, UNKNOWN, UNKNOWN), dual
        if not self.penalty.steepness:  # no bound holds
            move = Move(0, UNKNOWN, UNKNOWN)
        self.scan(move, dual, threshold, n_to_come)
        cdef bint gathering_is_slow = self.matrix.scans and (
            self.matrix.copy_bytes > self.screening_copy_budget)
        if gathering_is_slow and self.n_candidates and n_to_come > 2:
            self.checked_down_to *= EARLY_ADMISSION
            self.scan(Move(1, 0, 0), dual, self.checked_down_to, n_to_come)
        return 0

    cdef int scan(self, Move move, const double* dual, double threshold,
                  double n_to_come) except -1 nogil:
        cdef Py_ssize_t first = 0, count = 0
        self.n_candidates = 0
        while first < self.n_groups:
            count += elementwise.widen_bounds(
                min(self.n_groups - first, <Py_ssize_t>RUN), self.entry_alpha, move.shrink,
                self.sensitivity, self.unit * move.distance, self.coverage, self.unit * move.peak,
                threshold, first, self.groups + count)
            first += RUN
            if count >= BATCH or count and first >= self.n_groups:
                self.examine(count, dual, threshold, n_to_come)
                count = 0
        return self.working_set.monitor.spend(self.n_groups)

    cdef Move follow(self, const double* dual) noexcept nogil:
        """Write dual = shrink * last + e, for the shortest e; measure e, and remember dual."""
        cdef Py_ssize_t k, n = self.matrix.n_rows, K = self.working_set.n_outputs
        cdef double overlap = 0, size = self.last_size, square = 0, peak = 0
        cdef Move part
        for k in range(K):
            overlap += kernels.weighted_dot(n, dual + k * n, self.last_dual + k * n,
                                            self.inverse_weight)
        overlap *= 1 if self.inverse_weight else n
        cdef double shrink = overlap / size if overlap > 0 and size > 0 else 0
        self.last_size = 0
        for k in range(K):
            part = self.follow_output(dual + k * n, shrink, self.last_dual + k * n)
            if self.penalty.joint:
                square, peak = square + part.distance ** 2, hypot(peak, part.peak)
            else:
                square, peak = max(square, part.distance ** 2), max(peak, part.peak)
        if square + (1 - shrink) ** 2 * size > 1e-28 * size:
            self.known = NULL
        return Move(shrink, sqrt(square), peak)

    cdef Move follow_output(self, const double* dual, double shrink, double* last) noexcept nogil:
        """One output's share of `follow`, in runs that stay in the cache."""
        cdef Py_ssize_t n = self.matrix.n_rows, first, count
        cdef double square = 0, largest = 0, total = 0, spread = 1 if self.inverse_weight else n
        cdef const double* weight
        cdef double e[1024]
        for first in range(0, n, 1024):
            count = min(n - first, 1024)
            weight = self.inverse_weight + first if self.inverse_weight else NULL
            kernels.rescale(count, last + first, 0, -shrink, e)
            kernels.axpy(count, 1, dual + first, e)
            square += kernels.weighted_dot(count, e, e, weight)
            if self.coverage:
                largest = max(largest, elementwise.largest(count, e, weight))
                total += kernels.total(count, e)
            copy(count, dual + first, last + first)
            self.last_size += spread * kernels.weighted_dot(count, dual + first, dual + first,
                                                            weight)
        return Move(shrink, sqrt(spread * square), spread * largest + fabs(total))

    cdef int examine(self, Py_ssize_t count, const double* dual, double threshold,
                     double n_to_come) except -1 nogil:
        """Set the entry alphas of the first `count` of `groups` from fresh correlations."""
        cdef Py_ssize_t g, i, place = 0, K = self.working_set.n_outputs
        cdef Reading reading = Reading(self.known, self.matrix.n_columns, False, 0)
        cdef bint has_bound = self.penalty.steepness and not self.penalty.group_start
        if not self.known:
            self.consider_copy(n_to_come)
            self.read(count, dual, &reading)
        for i in range(count):
            g = self.groups[i]
            self.entry_alpha[g] = self.bound(g, i, &reading) if has_bound else UNKNOWN
            if self.entry_alpha[g] > (self.highest if self.measuring else threshold):
                self.rank(g, place, &reading, threshold)
            place += group_size(self.penalty, g)
        return self.working_set.monitor.spend(3 * count * K)

    cdef int read(self, Py_ssize_t count, const double* dual, Reading* out) except -1 nogil:
        cdef Py_ssize_t g, i, K = self.working_set.n_outputs
        cdef Selection selection = Selection(self.groups, count, self.view.centre, NULL, NULL,
                                             self.view.can_centre_implicitly)
        cdef double work = self.working_set.monitor.work
        if self.penalty.group_start:
            self.reserve(&self.selected, self.matrix.n_columns)
            selection.columns, selection.count = self.selected, 0
            for g in range(count):
                for i in range(group_size(self.penalty, self.groups[g])):
                    self.selected[selection.count] = group_column(self.penalty, self.groups[g], i)
                    selection.count += 1
        cdef bint selected = self.matrix.selects(selection.count)
        cdef Py_ssize_t width = selection.count if selected else self.matrix.n_columns
        self.reserve(&self.correlation, K * width)
        self.matrix.correlate(&selection, dual, K, self.correlation, self.working_set.monitor)
        self.spent += self.working_set.monitor.work - work
        if not selected:
            self.known = self.correlation
        out[0] = Reading(self.correlation, width, selected, 0)
        if self.matrix.error:
            out.error_scale = sqrt(kernels.dot(K * self.matrix.n_rows, dual, dual))
        return 0

    cdef int consider_copy(self, double n_to_come) except -1 nogil:
        """Switch to the screening copy, once the passes made or expected would pay for it."""
        cdef bint is_allowed = 0 < self.matrix.copy_bytes <= self.screening_copy_budget
        cdef bint is_usable = self.penalty.steepness and not (self.uses_copy or self.measuring)
        cdef bint pays = (
            self.spent + n_to_come * self.matrix.pass_cost >= 1.5 * self.matrix.copy_cost
            and self.working_set.columns.count * 4 <= self.matrix.n_columns)
        if not (is_allowed and is_usable and pays):
            return 0
        with gil:
            self.matrix = self.matrix.screening_copy(self.working_set.monitor)
            self.uses_copy = True
            if self.matrix.error == NULL:
                self.working_set.source = self.matrix
        return 0

    cdef inline double bound(self, Py_ssize_t j, Py_ssize_t place,
                             const Reading* reading) noexcept nogil:
        """A lone column's |correlation| / l1, times the steepness: a bound on its entry alpha."""
        cdef const double* g = reading.correlation + (place if reading.selected else j)
        cdef double size = fabs(g[0]), other
        cdef Py_ssize_t k
        for k in range(1, self.working_set.n_outputs):
            other = fabs(g[k * reading.width])
            size = sqrt(size * size + other * other) if self.penalty.joint else max(size, other)
        if reading.error_scale:
            size += self.matrix.error[j] * reading.error_scale
        if self.penalty.factor:
            size *= self.sensitivity[j] / self.view.norm[j]
        return size * self.unit * scale_of(self.view.scale, j)

    cdef int rank(self, Py_ssize_t group, Py_ssize_t place, const Reading* reading,
                  double threshold) except -1 nogil:
        """Set the group's entry alpha by the penalty's own rule, and propose its blocks."""
        cdef Py_ssize_t n_blocks = self.working_set.blocks_per_group
        cdef Py_ssize_t width = self.working_set.n_outputs // n_blocks, b, i, j, k
        cdef const double* g
        cdef double entry_alpha, error, scale, highest = -1
        cdef Block block
        self.penalty.describe(group, &block)
        for b in range(n_blocks):
            if block.l1 == INFINITY or self.working_set.admitted[group * n_blocks + b]:
                continue
            block.size, error = 0, 0
            for i in range(group_size(self.penalty, group)):
                j = group_column(self.penalty, group, i)
                g = reading.correlation + (place + i if reading.selected else j)
                scale = scale_of(self.view.scale, j)
                if self.view.norm[j]:
                    for k in range(b, b + width):
                        self.block_correlation[block.size] = g[k * reading.width] * scale
                        block.size += 1
                if reading.error_scale:
                    error += self.matrix.error[j] * scale * reading.error_scale
            entry_alpha = self.penalty.entry_level(&block, self.block_correlation)
            entry_alpha += error * self.penalty.steepness / block.l1
            highest = max(highest, entry_alpha)
            if self.measuring:
                self.highest = max(self.highest, entry_alpha)
            elif entry_alpha > threshold:
                self.propose(group, b, entry_alpha)
        self.entry_alpha[group] = highest if highest >= 0 else NAN
        return 0

    cdef int propose(self, Py_ssize_t group, Py_ssize_t output, double entry_alpha) except -1 nogil:
        self.reserve(&self.candidates, self.n_candidates + 1, sizeof(Candidate))
        self.candidates[self.n_candidates] = Candidate(group, output, entry_alpha)
        self.n_candidates += 1
        self.highest = max(self.highest, entry_alpha)
        return 0

    cdef double violation(self, double alpha) noexcept nogil:
        """The candidates' largest excess of correlation, per unit of column."""
        cdef Py_ssize_t c
        cdef double result = 0
        for c in range(self.n_candidates):
            result = max(result, (self.candidates[c].entry_alpha - alpha)
                         / (self.unit * self.sensitivity[self.candidates[c].group]))
        return result

    cdef double shrinkage(self, double error, double slack) noexcept nogil:
        """How far past `slack` an error per unit of column could raise an entry alpha outside."""
        cdef Py_ssize_t g
        cdef double largest = 0
        if self.n_groups == 0 or error * self.unit * self.most_sensitive <= slack:
            return 0
        for g in range(self.n_groups):
            if not isnan(self.entry_alpha[g]):
                largest = max(largest, self.sensitivity[g])
        return max(error * self.unit * largest - slack, 0.0)

    cdef double admit(self, double threshold, Py_ssize_t most) except -1 nogil:
        """Admit the `most` highest candidates above the threshold. Return a bound on the rest."""
        cdef Py_ssize_t c, count = 0
        cdef Candidate* candidates = self.candidates
        for c in range(self.n_candidates):
            if candidates[c].entry_alpha > threshold:
                candidates[count], candidates[c] = candidates[c], candidates[count]
                count += 1
        if count > most:
            if self.matrix.scans:
                self.consider_copy(INFINITY)  # several rounds lie ahead, at three passes of CSR
            select_highest(candidates, count, most)
            threshold, count = candidates[most].entry_alpha, most
        # Duplicate columns become neighbours: a sweep then gives all the weight to the first.
        if count > 1 and candidates[0].entry_alpha < INFINITY:
            qsort(candidates, count, sizeof(Candidate), by_falling_entry)
        self.working_set.admit(candidates, count)
        if self.n_groups and self.working_set.blocks_per_group == 1:
            for c in range(count):
                self.entry_alpha[candidates[c].group] = NAN
        self.n_candidates = 0
        return threshold


cdef int by_falling_entry(const void* a, const void* b) noexcept nogil:
    cdef const Candidate* first = <const Candidate*>a
    cdef const Candidate* second = <const Candidate*>b
    if first.entry_alpha != second.entry_alpha:
        return 1 if first.entry_alpha < second.entry_alpha else -1
    return 1 if first.group - second.group + 1e-9 * (first.output - second.output) > 0 else -1


cdef void select_highest(Candidate* items, Py_ssize_t count, Py_ssize_t rank) noexcept nogil:
    """Quickselect: no item before `rank` is lower than the one there, and none after is higher."""
    cdef Py_ssize_t low = 0, high = count - 1, i, j
    cdef double pivot
    while low < high:
        pivot, i, j = items[rank].entry_alpha, low, high
        while i <= j:
            while items[i].entry_alpha > pivot:
                i += 1
            while items[j].entry_alpha < pivot:
                j -= 1
            if i <= j:
                items[i], items[j] = items[j], items[i]
                i += 1
                j -= 1
        if j < rank:
            low = i
        if rank < i:
            high = j
