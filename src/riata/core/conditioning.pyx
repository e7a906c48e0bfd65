"""How nearly dependent some of the working set's columns are, under the row weights."""

import numpy as np

from libc.math cimport sqrt
from libc.string cimport memset

from . cimport blas, kernels
from .inverse cimport invert_lower
from .matrix cimport gain_of
from .memory cimport clear, export
from .penalty cimport Block

cdef double LEAST_PIVOT = 1e-12  # a smaller one in a correlation matrix has under four good digits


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
        cdef Py_ssize_t i, j, m = self.count, n = self.working_set.n_rows
        cdef const double* ridge = self.working_set.ridge
        self.reserve(&self.factor, m * m)
        self.reserve(&self.norm, 3 * m)
        self.reserve(&self.pivots, m)
        cdef double* L = self.factor
        clear(m * m, L)
        self.working_set.columns.cross(self.slots, m, self.slots, m, self.working_set.view.weight, L)
        for j in range(m):
            L[j * m + j] += ridge[self.variables[self.slots[j]]] if ridge else 0
            self.norm[j] = sqrt(max(L[j * m + j], 1e-300))
        for j in range(m):
            for i in range(j, m):
                L[j * m + i] /= self.norm[i] * self.norm[j]
        self.rank = blas.factorise_pivoted(m, L, self.pivots, LEAST_PIVOT, self.norm + m)
        self.working_set.monitor.spend(0.02 * m * m * m + n)
        invert_lower(self.rank, L, m, self.working_set.monitor)
        self.inflation = 0
        for j in range(self.rank):
            self.inflation += kernels.dot(self.rank - j, L + j * m + j, L + j * m + j)
        return 0

    def null_space(self):
        """The columns' numbers in X, with -1 for the intercept, their norms, and a null basis.

        The basis has a row for each dependent column, and combines the normalised columns.
        """
        cdef Py_ssize_t i, m = self.count * self.known * (self.rank < self.count), rank = self.rank
        columns, norms = np.empty(m, np.intp), np.empty(m)
        for i in range(m):
            j = columns[i] = self.working_set.column[self.variables[self.slots[self.pivots[i]]]]
            norms[i] = self.norm[self.pivots[i]] / (gain_of(self.working_set.view.gain, j)
                                                    if j >= 0 else 1)
        L = np.frombuffer(export(self.factor, 8 * m * m)).reshape(m, m).T
        mixtures = L[rank:, :rank] @ np.tril(L[:rank, :rank])  # L21 @ inv(L11)
        return columns, norms, np.hstack([-mixtures, np.eye(len(mixtures))])
