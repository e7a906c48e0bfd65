"""The penalty and the certificate at whole arrays of coefficients, for solvers written in Python."""

import numpy as np

from libc.float cimport DBL_EPSILON
from libc.math cimport INFINITY, fabs, sqrt

from .certificate cimport DEPENDENT, IMPRECISE, STALLED, Certificate, Source
from .loss cimport Loss
from .memory cimport Arena, clear, copy
from .penalty cimport Block, Penalty, group_column, group_size
from .variables cimport Variables


cdef class Point(Variables):
    """The coefficients of some groups. Vectors list the variables block by block.

    Variable v is that of X's `column[v]` for `output[v]`, in units of `gain`. Groups that the
    penalty leaves out have none. Any intercepts come first, as column -1.
    """

    cdef readonly object column, output
    cdef Py_ssize_t* every

    def __init__(self, Penalty penalty, groups, Py_ssize_t n_outputs, gain, bint intercept=False):
        cdef Py_ssize_t group, first, i, width = n_outputs if penalty.joint else 1
        cdef const double* gains = self.borrow(gain, 0)
        cdef Block block
        cdef list places = [(-1, first) for first in range(n_outputs * intercept)]
        self.penalty, self.widest, self.n_blocks = penalty, 1, len(places)
        self.reserve(&self.blocks, (1 + len(groups)) * n_outputs // width + width, sizeof(Block))
        for first in range(self.n_blocks):
            self.blocks[first] = Block(first, 1, -1, 0, 0, -INFINITY, INFINITY)
        for group in groups:
            penalty.describe(group, &block)
            block.size = width * group_size(penalty, group)
            block.lower /= gains[group_column(penalty, group, 0)]
            block.upper /= gains[group_column(penalty, group, 0)]
            if block.l1 < INFINITY:
                for first in range(0, n_outputs, max(width, 1)):
                    block.start, self.widest = len(places), max(self.widest, block.size)
                    self.blocks[self.n_blocks], self.n_blocks = block, self.n_blocks + 1
                    for i in range(block.size):
                        places.append((group_column(penalty, group, i // width), first + i % width))
        self.size = len(places)
        self.column, self.output = np.array(places, np.intp).reshape(-1, 2).T.copy()
        self.reserve(&self.every, self.n_blocks)
        self.reserve(&self.coef, self.size)

    cdef void set(self, double alpha, const double[::1] w):
        self.penalty.alpha = alpha
        copy(self.size, &w[0], self.coef)

    def value(self, double alpha, w):
        self.set(alpha, w)
        return self.penalty_value(self.coef)

    def prox(self, double alpha, const double[::1] z, const double[::1] curvature):
        """Within a block, the curvature must be even."""
        cdef double[::1] w = np.array(z)
        self.penalty.alpha = alpha
        for block in self.blocks[:self.n_blocks]:
            self.penalty.prox(&block, &w[block.start], &curvature[block.start])
        return w.base

    def block_totals(self, values):
        """For each variable, the sum of the values in its block."""
        starts = np.array([block.start for block in self.blocks[:self.n_blocks]], np.intp)
        return np.repeat(np.add.reduceat(values, starts), np.diff(starts, append=self.size))

    def subgradient(self, double alpha, w, const double[::1] near):
        cdef double[::1] out = np.empty(self.size)
        self.set(alpha, w)
        for block in self.blocks[:self.n_blocks]:
            self.penalty.subgradient(&block, self.coef + block.start, &near[block.start],
                                     &out[block.start])
        return out.base

    def is_smooth(self, double alpha, w):
        cdef unsigned char[::1] out = np.empty(self.size, np.uint8)
        self.set(alpha, w)
        for block in self.blocks[:self.n_blocks]:
            out[block.start:block.start + block.size] = self.penalty.is_smooth(
                &block, self.coef + block.start)
        return out.base.view(bool)

    def hessian(self, double alpha, w):
        """The penalty's, where it is smooth."""
        cdef double[:, ::1] out = np.zeros((self.size, self.size))
        cdef double[::1] unit = np.empty(self.widest)
        cdef Py_ssize_t i
        self.set(alpha, w)
        for block in self.blocks[:self.n_blocks]:
            for i in range(block.size):
                clear(block.size, &unit[0])
                unit[i] = 1
                self.penalty.add_curvature(&block, self.coef + block.start, &unit[0],
                                           &out[block.start + i, block.start])
        return out.base

    def step(self, double alpha, w, const double[::1] direction, double length):
        """Go so far along the direction, or to the first kink. Return the end and the length."""
        cdef Py_ssize_t b, limiting = 0
        self.set(alpha, w)
        for b in range(self.n_blocks):
            self.every[b] = b
        cdef double limit = self.room(self.every, self.n_blocks, self.coef, &direction[0],
                                      &limiting)
        if min(length, limit) == INFINITY:
            return w, 0.0
        cdef double[::1] end = w + min(length, limit) * np.asarray(direction)
        cdef Block* block = &self.blocks[limiting]
        if limit <= length:
            self.penalty.land(block, &end[block.start], &direction[block.start])
        return end.base, min(length, limit)

    def alpha_max(self, const double[::1] g):
        """The least alpha at which these correlations leave every block with an L1 term at rest."""
        cdef double highest = 0
        for block in self.blocks[:self.n_blocks]:
            if block.l1 > 0:
                highest = max(highest, self.penalty.entry_level(&block, &g[block.start]))
        return highest

    def certify(self, double alpha, w, Loss loss, eta, dual, const double[::1] g, length, *,
                double null_loss, double tol, double inflation, double excess=0,
                double decrement=-1):
        """The objective, loss, gap, optimality residual and Status at w, which predicts eta.

        `g` are the correlations of the dual point, and `length` the columns' norms. `inflation` is
        that of the unpenalised columns. A dual point from an orthogonal factor of all the columns
        owes nothing to the rounding of eta: it comes with their inflation, and its `decrement`.
        The loss of the fit that is being judged may be higher than at eta, by `excess`.
        """
        cdef Arena arrays = Arena()
        cdef Certificate proof = Certificate(self, loss, Source(16, 0, False, True, True))
        cdef double loss_value = loss.value(eta), objective = loss_value + self.value(alpha, w)
        cdef bint is_factored = decrement >= 0
        proof.null_loss = null_loss
        proof.extend(arrays.borrow(length, self.size))
        copy(self.size, &g[0], proof.correlation)
        proof.calibrate(loss_value)
        if is_factored:
            proof.noise = 64 * DBL_EPSILON * (sqrt(2 * fabs(loss_value)) + decrement)
        proof.assess()
        if is_factored:  # g's rounding is not theta's, which has only the factor's own error
            proof.snapped, proof.source.amplification = 0, 1 / 8.0
        proof.kkt_residual = proof.violation
        proof.bound(arrays.borrow(eta, 0), arrays.borrow(dual, 0), loss_value, objective, 1)
        proof.gap, proof.objective = proof.gap + excess, objective + excess
        cdef Py_ssize_t b, n_weak = proof.classify(0 if is_factored else 1e-4, inflation)
        cdef double allowance = proof.allowance(inflation, loss.coupled and not is_factored)
        if is_factored:
            allowance += decrement * (decrement + 2 * sqrt(proof.gap if alpha else 0))
        cdef int status = proof.conclude(tol, allowance, STALLED)
        for b in range(n_weak * (status != STALLED and not is_factored)):
            if alpha == 0 or self.blocks[proof.weak[b]].l1 or self.blocks[proof.weak[b]].l2:
                status = DEPENDENT if proof.is_settled() else IMPRECISE
        return objective + excess, loss_value + excess, proof.gap, proof.kkt_residual, status
