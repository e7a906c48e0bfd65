"""Widens a fit's gap for rounding, by how nearly dependent its weakly penalised columns are."""

import numpy as np

from libc.math cimport INFINITY, sqrt
from libc.string cimport memset

from ..linalg cimport blas
from ..linalg.cholesky cimport invert_lower
from ..matrix.base cimport scale_of
from ..penalty cimport Block
from ..runtime cimport clear, export
from ..simd cimport kernels
from .certificate cimport CONVERGED, DEPENDENT, IMPRECISE, OUT_OF_ITERATIONS, STOPPED, UNBOUNDED

__all__ = []
cdef double LEAST_PIVOT = 1e-12  # a smaller one in a correlation matrix has under four good digits
cdef double LEAST_SINGULAR_VALUE = 3e-9  # that a Gram matrix's null space is taken to hide
cdef double WEAK = 1e-4  # the most that rounding may shrink the dual point for one block's sake
cdef double CHEAP_PROOF = 1e6, LONGEST_PROOF = 3e9  # nanoseconds for a factor of the weak columns


cdef class Conditioning(Arena):
    """A pivoted Cholesky factor of the correlation matrix of `count` columns, if that is `known`.

    The first `rank` pivots are independent, and `inflation` is the trace of their inverse.
    """

    def __init__(self, WorkingSet working_set):
        self.working_set = working_set

    cdef int measure(self, const Py_ssize_t* blocks, Py_ssize_t n_blocks, double most_work,
                     double memory_budget) except -1 nogil:
        """For the columns of these blocks. Return whether they are new."""
        cdef Py_ssize_t b, v, slot, count = 0, n_slots = self.working_set.columns.count
        cdef bint changed = False
        cdef Block* block
        self.reserve(&self.slots, n_slots)
        self.reserve(&self.variables, n_slots)
        self.reserve(&self.listed, n_slots, 1)
        memset(self.listed, 0, n_slots)
        for b in range(n_blocks):
            block = &self.working_set.blocks[blocks[b]]
            for v in range(block.start, block.start + block.size):
                self.listed[self.working_set.slot[v]] = True
        for slot in range(n_slots):
            if self.listed[slot]:
                changed |= count >= self.count or self.slots[count] != slot
                self.slots[count], count = slot, count + 1
        if self.known and not changed and count == self.count:
            return False
        for v in range(self.working_set.size):
            self.variables[self.working_set.slot[v]] = v
        self.count, self.rank, self.inflation = count, count, 1
        cdef double work = self.working_set.columns.cross_cost(count / 2.0, count)
        self.known = count <= 1 or (work + 0.03 * count * count * count <= most_work
                                    and 16 * count * count <= memory_budget)
        if self.known and count > 1:
            self.factorise()
        return True

    cdef int factorise(self) except -1 nogil:
        cdef Py_ssize_t i, j, m = self.count
        cdef const double* ridge = self.working_set.ridge
        self.reserve(&self.factor, m * m)
        self.reserve(&self.norm, 3 * m)
        self.reserve(&self.pivots, m)
        cdef double* L = self.factor
        clear(m * m, L)
        self.working_set.columns.cross(self.slots, m, self.slots, m, self.working_set.view.weight,
                                       L)
        for j in range(m):
            L[j * m + j] += ridge[self.variables[self.slots[j]]] if ridge else 0
            self.norm[j] = sqrt(max(L[j * m + j], 1e-300))
        for j in range(m):
            for i in range(j, m):
                L[j * m + i] /= self.norm[i] * self.norm[j]
        self.rank = blas.factorise_pivoted(m, L, self.pivots, LEAST_PIVOT, self.norm + m)
        self.working_set.monitor.spend(0.02 * m * m * m + self.working_set.n_rows)
        invert_lower(self.rank, L, m, self.working_set.monitor)
        self.inflation = 0
        for j in range(self.rank):
            self.inflation += kernels.dot(self.rank - j, L + j * m + j, L + j * m + j)
        return 0

    cdef bint may_be_dependent(self) noexcept nogil:
        return self.rank < self.count or not self.known

    def null_space(self):
        """The columns' numbers in X, with -1 for the intercept, their norms, and a null basis.

        The basis has a row for each dependent column, and combines the normalised columns.
        """
        cdef Py_ssize_t i, m = self.count * self.known * (self.rank < self.count), rank = self.rank
        columns, norms = np.empty(m, np.intp), np.empty(m)
        for i in range(m):
            j = columns[i] = self.working_set.column[self.variables[self.slots[self.pivots[i]]]]
            norms[i] = self.norm[self.pivots[i]] / (scale_of(self.working_set.view.scale, j)
                                                    if j >= 0 else 1)
        L = np.frombuffer(export(self.factor, 8 * m * m)).reshape(m, m).T
        mixtures = L[rank:, :rank] @ np.tril(L[:rank, :rank])  # L21 @ inv(L11)
        return columns, norms, np.hstack([-mixtures, np.eye(len(mixtures))])


cdef class Proof:
    """Finds the weak columns, measures their conditioning, and widens the gap to match."""

    def __init__(self, Certificate certificate, Screen screen, double memory_budget):
        self.certificate, self.screen, self.memory_budget = certificate, screen, memory_budget
        self.conditioning = Conditioning(screen.working_set)

    cdef int conclude(self, int status, double tol, bint may_sharpen) except -1 nogil:
        """Widen the gap for rounding, and return the final Status.

        It is DEPENDENT if the proof takes weak columns that look dependent to be so, or has no
        factor of them. The caller may then ask the rows.
        """
        cdef double most_work = LONGEST_PROOF + 4 * self.screen.working_set.monitor.work
        cdef double sharper, allowance = self.allowance(WEAK, most_work)
        cdef bint assumes = self.conditioning.may_be_dependent()
        if may_sharpen and not allowance <= self.certificate.budget(tol) / 4:
            # Factorise more columns, and shrink the dual point less.
            sharper = self.allowance(max(tol, 1e-14) / 20, CHEAP_PROOF if allowance
                                     <= self.certificate.budget(1e-10) else LONGEST_PROOF)
            if sharper < allowance and not self.conditioning.may_be_dependent():
                allowance, assumes = sharper, False
            elif assumes:
                self.allowance(WEAK, LONGEST_PROOF)
        if assumes and not (self.certificate.source.has_rows and status == CONVERGED):
            allowance += (self.certificate.error_of(1) / LEAST_SINGULAR_VALUE) ** 2
        cdef int verdict = self.certificate.conclude(tol, allowance, status)
        cdef bint was_cut_short = status in (STOPPED, OUT_OF_ITERATIONS)
        if status == UNBOUNDED or verdict == IMPRECISE and was_cut_short:
            return status
        return DEPENDENT if verdict == CONVERGED and assumes else verdict

    cdef double allowance(self, double limit, double most_work) except -1 nogil:
        """What rounding adds to the gap, if blocks that would shrink theta by `limit` are weak."""
        cdef double measured, inflation = 1, alpha = self.screen.penalty.alpha, outside = 0
        cdef Py_ssize_t n_weak = -1
        while n_weak < self.certificate.classify(limit, inflation):  # more as the error grows
            n_weak = self.certificate.n_weak
            self.conditioning.measure(self.certificate.weak, n_weak, most_work, self.memory_budget)
            measured = self.conditioning.inflation
            if self.conditioning.may_be_dependent() and not self.certificate.source.has_rows:
                measured = max(measured, 1 / LEAST_PIVOT)
            if measured <= inflation:
                break
            inflation = measured
        cdef bint dependent = self.conditioning.may_be_dependent()
        if dependent and not self.certificate.is_settled():
            return INFINITY
        cdef double error = self.certificate.error_of(inflation)
        cdef double highest = max(self.screen.highest, self.screen.checked_down_to)
        if alpha:
            outside = self.screen.shrinkage(error, alpha - min(highest, alpha)) / alpha
        self.certificate.rounding.shrinkage += outside / (error or 1)
        # A curved loss may be flat along independent columns too: where their rows have no
        # curvature, or where all the classes shift.
        return self.certificate.allowance(inflation,
                                          dependent or not self.certificate.loss.quadratic)

    cdef double quick_allowance(self) except -1 nogil:
        """For a report on a fit that is still under way."""
        return self.allowance(WEAK, CHEAP_PROOF)

    cdef double unpenalised_inflation(self) except? -1 nogil:
        """Infinite if they may be dependent, and the gradient is too large to tell."""
        self.conditioning.measure(self.screen.working_set.every,
                                  self.screen.working_set.n_unpenalised, INFINITY, INFINITY)
        if self.conditioning.may_be_dependent() and not self.certificate.is_settled():
            return INFINITY
        return self.conditioning.inflation
