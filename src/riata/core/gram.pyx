"""Least squares from Q = X'X/n and q = X'y/n alone.

The loops run unchanged on a problem whose matrix is the identity: the linear predictor is the
coefficient vector w itself, the loss is w'Qw/2 - q'w + yy/2, and the residual is q - Qw.
"""

import numpy as np

from . cimport kernels
from .columns cimport Columns
from .loss cimport Loss
from .matrix cimport Matrix, Selection, gain_of
from .memory cimport copy
from .monitor cimport Monitor
from .several cimport Vectors, mix_lines
from .sparse_kernels cimport sparse_axpy


cdef class GramMatrix(Matrix):
    cdef const double* values

    cdef double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        return self.values[j * self.n_rows + i]

    cdef void add_columns(self, const Py_ssize_t* columns, Py_ssize_t count, Vectors mixtures,
                          double* out) noexcept nogil:
        """out += (Q[:, columns] @ mixtures).T, where `mixtures` is (count, n_outputs)."""
        cdef Py_ssize_t p = self.n_rows
        mix_lines(p, self.values, p, columns, count, mixtures, out, p, mixtures.count)

    def __init__(self, Q):
        self.n_rows = self.n_columns = len(Q)
        self.values = self.borrow(Q, self.n_rows * self.n_rows)
        self.pass_cost = self.n_rows

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.n_rows):
            variance[j], product[j] = self.entry(j, j), vector[j]
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        copy(n_vectors * self.n_rows, vectors, out)
        return 0

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        return (<GramColumns>target).append(selection)

    cdef Columns new_columns(self, Monitor monitor):
        cdef GramColumns columns = GramColumns(self.n_rows, monitor)
        columns.gram = self.values
        columns.rowless = True
        return columns


cdef class GramColumns(Columns):
    """Unit vectors, whose weighted products are the entries of Q."""

    cdef int append(self, Selection* selection) except -1 nogil:
        cdef Py_ssize_t i
        self.reserve(&self.column, self.count + selection.count)
        self.reserve(&self.gain, self.count + selection.count)
        for i in range(selection.count):
            self.column[self.count] = selection.columns[i]
            self.gain[self.count] = gain_of(selection.gain, selection.columns[i])
            self.count += 1
        return 0

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        return self.gain[slot] * vector[self.column[slot]]

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        vector[self.column[slot]] += a * self.gain[slot]

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t i, k
        for k in range(width):
            for i in range(count):
                out[i * width + k] = GramColumns.dot(self, slots[i], vectors + k * self.n_rows,
                                                     NULL)

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Py_ssize_t i, k
        for k in range(width):
            for i in range(count):
                GramColumns.axpy(self, slots[i], a[i * width + k], vectors + k * self.n_rows, NULL)
        return 0

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        total[0] = 0
        return self.entry(slot, slot) * self.gain[slot] * self.gain[slot]

    cdef double entry(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        return self.gram[self.column[b] * self.n_rows + self.column[a]]

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        cdef Py_ssize_t i, j
        for j in range(n_b):
            for i in range(n_a):
                out[i * n_b + j] += self.entry(a[i], b[j]) * self.gain[a[i]] * self.gain[b[j]]
        return self.monitor.spend(2.0 * n_a * n_b)

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 0.1 * self.n_rows

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return 2 * n_a * n_b


cdef class SparseGramMatrix(GramMatrix):
    """Q as CSC. Sweeps subtract its columns from the whole gradient, so no block is made dense."""

    cdef const Py_ssize_t* start
    cdef const int* rows

    def __init__(self, Q):
        self.n_rows = self.n_columns = self.pass_cost = Q.shape[0]
        self.start = <Py_ssize_t*>self.address(Q.indptr.astype(np.intp), 0)
        self.rows = <int*>self.address(Q.indices.astype(np.int32), 0)
        self.values = self.borrow(Q.data, Q.nnz)

    cdef double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil:
        cdef Py_ssize_t e
        for e in range(self.start[j], self.start[j + 1]):
            if self.rows[e] == i:
                return self.values[e]
        return 0

    cdef void add_columns(self, const Py_ssize_t* columns, Py_ssize_t count, Vectors mixtures,
                          double* out) noexcept nogil:
        cdef Py_ssize_t i, k, first
        for i in range(count):
            first = self.start[columns[i]]
            for k in range(mixtures.count):
                sparse_axpy(self.start[columns[i] + 1] - first,
                            mixtures.values[i * mixtures.count + k], self.values + first,
                            self.rows + first, out + k * self.n_rows, NULL)

    cdef Columns new_columns(self, Monitor monitor):
        cdef SparseGramColumns columns = SparseGramColumns(self.n_rows, monitor)
        columns.matrix, columns.mean_size = self, self.start[self.n_rows] / <double>self.n_rows
        columns.rowless = columns.applies_gram = True
        return columns


cdef class SparseGramColumns(GramColumns):
    cdef SparseGramMatrix matrix
    cdef double mean_size

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        a *= self.gain[slot]
        self.matrix.add_columns(self.column + slot, 1, Vectors(&a, 1, 1), vector)

    cdef double entry(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        return self.matrix.entry(self.column[a], self.column[b])

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 10 + self.mean_size / 2

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return (2 + self.mean_size) * n_a * n_b


cdef class GramLoss(Loss):
    """`q` is (n_outputs, n_features); `yy` is summed over the outputs."""

    cdef GramMatrix gram
    cdef double* steps
    cdef Py_ssize_t* used
    cdef public double yy

    def __init__(self, GramMatrix Q, q, double yy):
        Loss.__init__(self, q, None, None)
        self.gram, self.yy = Q, yy
        self.reserve(&self.used, self.n_rows)
        self.reserve(&self.steps, self.n_rows * self.n_outputs)
        self.quadratic = self.outputs_alike = True
        self.constant_curvature = 1

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t size = self.n_rows * self.n_outputs
        copy(size, self.y, residual)
        self.subtract_rest(1, eta, residual)
        return (self.yy - kernels.dot(size, eta, self.y) - kernels.dot(size, eta, residual)) / 2

    cdef void subtract_rest(self, double a, const double* vector, double* out) noexcept nogil:
        """out -= a * vector @ Q"""
        cdef Py_ssize_t p = self.n_rows, K = self.n_outputs, j, k, count = 0
        cdef bint used
        for j in range(p):
            self.used[count], used = j, False
            for k in range(K):
                self.steps[count * K + k] = -a * vector[k * p + j]
                used |= vector[k * p + j] != 0
            count += used
        self.gram.add_columns(self.used, count, Vectors(self.steps, 1, K), out)
