"""The outermost loop: warm-started fits down a grid of alphas, or many independent fits."""

from libc.float cimport DBL_EPSILON
from libc.math cimport fabs
from libc.stdlib cimport qsort

from ..matrix.base cimport scale_of
from ..penalty cimport Block, clip
from ..proof.certificate cimport CONVERGED
from ..runtime cimport clear, copy, export


cdef enum:
    GROUP = 32  # solvers set up in one hold of the GIL


cdef int by_index(const void* a, const void* b) noexcept nogil:
    return 1 if (<Entry*>a).index > (<Entry*>b).index else -1


cdef class Path(Arena):
    """Can be paused between alphas, and resumed. The solver sees X less `x_shift`."""

    def __init__(self, Solver solver, x_shift=None):
        self.solver, self.x_shift = solver, self.borrow(x_shift, 0)
        self.reserve(&self.ends, 1)

    def advance(self, alphas, Py_ssize_t first, Py_ssize_t stop, Py_ssize_t max_nonzero):
        """Fit alphas[first:stop], but pause after any fit whose Status is not CONVERGED.

        Return buffers (CSR's three, intercepts and summaries), and whether the path can go on. A
        fit with more than `max_nonzero` non-zero coefficients ends it, and is left out.
        """
        cdef Py_ssize_t k, count = len(alphas), K = self.solver.working_set.n_outputs
        cdef Arena arrays = Arena()
        cdef const double* grid = arrays.borrow(alphas, count)
        cdef bint ended = False
        cdef int status
        self.size = 0
        with nogil:
            for k in range(first, min(stop, count)):
                status = self.solver.solve(grid[k], grid[min(k + 1, count - 1)], count - 1 - k,
                                           count)
                ended = self.record(status) > max_nonzero
                self.size -= ended
                if ended or self.solver.stopped or status != CONVERGED:
                    break
        return (export(self.values, self.ends[self.size] * sizeof(double)),
                export(self.indices, self.ends[self.size] * sizeof(Py_ssize_t)),
                export(self.ends, (self.size + 1) * sizeof(Py_ssize_t)),
                export(self.intercepts, self.size * K * sizeof(double)),
                export(self.summaries, self.size * sizeof(Summary))), not (
                    ended or self.solver.stopped)

    cdef Py_ssize_t record(self, int status) except -1 nogil:
        """Store the solver's fit in the caller's units; return its number of non-zeros."""
        cdef Py_ssize_t K = self.solver.working_set.n_outputs, i, j, v, end = self.ends[self.size]
        cdef const double* coef = self.solver.working_set.coef
        cdef Block* block
        cdef double value, shift, cancelled = 0
        self.sort_variables()
        self.reserve(&self.ends, self.size + 2)
        self.reserve(&self.indices, end + self.n_sorted)
        self.reserve(&self.values, end + self.n_sorted)
        self.reserve(&self.intercepts, (self.size + 1) * K)
        self.reserve(&self.summaries, self.size + 1, sizeof(Summary))
        cdef double* intercept = self.intercepts + self.size * K
        for i in range(K):
            intercept[i] = coef[i] if self.solver.working_set.view.fit_intercept else 0
        for i in range(self.n_sorted):
            v, block = self.order[i].variable, &self.solver.working_set.blocks[self.order[i].block]
            if coef[v] == 0:
                continue
            j = self.solver.working_set.column[v]
            value = coef[v] * scale_of(self.solver.working_set.view.scale, j)
            if not self.solver.penalty.steepness and clip(block, coef[v]) != coef[v]:
                raise ValueError("this penalty's prox does not keep to lower and upper")
            if coef[v] <= block.lower or coef[v] >= block.upper:  # free of the scale's rounding
                value = (self.solver.penalty.lower if coef[v] <= block.lower
                         else self.solver.penalty.upper)[j]
            shift = self.x_shift[j] if self.x_shift else 0
            if self.solver.working_set.columns.centred:
                shift += self.solver.working_set.view.centre[j]
            intercept[self.solver.working_set.output[v]] -= value * shift
            cancelled += fabs(value * shift)
            self.indices[end], self.values[end] = self.order[i].index, value
            end += 1
        # What the intercept's rounding adds to the loss.
        cdef double intercept_error = (DBL_EPSILON * cancelled) ** 2 * (
            self.solver.newton.hessian.weight_total[0] if self.solver.certificate.size and
            not self.solver.working_set.columns.rowless else 1)
        cdef double loss = self.solver.newton.loss_value, rise = 0
        cdef double rounding = self.solver.certificate.noise * self.solver.certificate.magnitude
        if self.solver.certificate.source.has_dual and -rounding <= loss < 0:
            rise = -loss  # a Gram matrix's rounding took it below 0
        self.summaries[self.size] = Summary(
            self.solver.newton.objective + rise,
            loss + rise - self.solver.working_set.ridge_value(),
            self.solver.certificate.gap + intercept_error, self.solver.certificate.kkt_residual,
            self.solver.n_iter, status)
        self.size += 1
        self.ends[self.size] = end
        return end - self.ends[self.size - 1]

    cdef int fit_one(self, double alpha, bint warm, double* coef, double* intercept,
                     Summary* summary) except -1 nogil:
        """A path of one, written out densely. If `warm`, it starts from `coef`."""
        cdef Py_ssize_t e, K = self.solver.working_set.n_outputs
        if warm:
            self.solver.load(coef, NULL)
        self.record(self.solver.solve(alpha, alpha, 0, 1))
        clear(K * self.solver.working_set.view.matrix.n_columns, coef)
        for e in range(self.ends[self.size - 1], self.ends[self.size]):
            coef[self.indices[e]] = self.values[e]
        copy(K, self.intercepts + (self.size - 1) * K, intercept)
        summary[0] = self.summaries[self.size - 1]
        return 0

    cdef int sort_variables(self) except -1 nogil:
        """Merge the working set's new variables into `order`."""
        cdef Py_ssize_t size = self.solver.working_set.size, b, k, v, old = self.n_sorted
        cdef Py_ssize_t p = self.solver.working_set.view.matrix.n_columns
        cdef Py_ssize_t K = self.solver.working_set.n_outputs
        cdef Py_ssize_t count = size - old - K * self.solver.working_set.view.fit_intercept
        cdef const Py_ssize_t* output = self.solver.working_set.output
        cdef Block* block
        self.reserve(&self.order, 2 * size, sizeof(Entry))
        cdef Entry* new = self.order + size
        # Output by output: columns that were admitted in order then need no sorting.
        self.reserve(&self.next_place, K + 1)
        for k in range(K + 1):
            self.next_place[k] = 0
        for v in range(size - count, size):
            self.next_place[1 + output[v]] += 1
        for k in range(K):
            self.next_place[k + 1] += self.next_place[k]
        for b in range(self.n_sorted_blocks, self.solver.working_set.n_blocks):
            block = &self.solver.working_set.blocks[b]
            if block.group >= 0:
                for v in range(block.start, block.start + block.size):
                    k = output[v]
                    new[self.next_place[k]] = Entry(k * p + self.solver.working_set.column[v], v, b)
                    self.next_place[k] += 1
        for v in range(1, count):
            if new[v].index < new[v - 1].index:
                qsort(new, count, sizeof(Entry), by_index)
                break
        self.n_sorted, self.n_sorted_blocks = old + count, self.solver.working_set.n_blocks
        while count:
            if old and self.order[old - 1].index > new[count - 1].index:
                old -= 1
                self.order[old + count] = self.order[old]
            else:
                count -= 1
                self.order[old + count] = new[count]
        return 0


def solve_range(make_solver, Py_ssize_t first, Py_ssize_t stop, alphas, left_out, bint warm, coef,
                intercept, summaries, Py_ssize_t group=GROUP):
    """Solve problems first:stop into the three arrays. If `warm`, `coef` holds the starts."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t k, count, i, p = coef.shape[1]
    cdef const double* alpha = arrays.borrow(alphas, stop)
    cdef const Py_ssize_t* column = <Py_ssize_t*>arrays.address(left_out, stop * sizeof(Py_ssize_t))
    cdef double* w = arrays.borrow(coef, stop * p)
    cdef double* b = arrays.borrow(intercept, stop)
    cdef Summary* summary = <Summary*>arrays.address(summaries, stop * sizeof(Summary))
    cdef void* paths[GROUP]
    cdef Path path
    while first < stop:
        count = min(stop - first, group, <Py_ssize_t>GROUP)
        owners = [Path(make_solver(first + i)) for i in range(count)]
        for i, path in enumerate(owners):
            path.solver.penalty.left_out = column[first + i] if column else -1
            paths[i] = <void*>path
        with nogil:
            for k in range(first, first + count):
                (<Path>paths[k - first]).fit_one(alpha[k], warm, w + k * p, b + k, summary + k)
        first += count
