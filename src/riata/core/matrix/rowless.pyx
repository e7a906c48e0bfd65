"""Problems with no rows at hand: a Gram matrix, or rows that are elsewhere.

The loops run unchanged on a problem whose matrix is the identity, so the linear predictor is the
coefficient vector w itself. From Q = X'X/n and q = X'y/n, the loss is w'Qw/2 - q'w + yy/2, and the
residual is q - Qw.
"""

import numpy as np

from ..loss cimport Loss
from ..runtime cimport Arena, Monitor, copy, export
from ..simd cimport kernels
from ..simd.lines cimport Vectors, mix_lines, sparse_axpy
from .base cimport Columns, Matrix, Selection, scale_of


cdef class Identity(Matrix):
    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        copy(n_vectors * self.n_columns, vectors, out)
        return 0

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        return (<GramColumns>target).append(selection)


cdef class GramMatrix(Identity):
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

    cdef Columns new_columns(self, Monitor monitor):
        cdef GramColumns columns = GramColumns(self.n_rows, monitor)
        columns.gram = self.values
        columns.rowless = True
        return columns


cdef class GramColumns(Columns):
    """Unit vectors, whose weighted products are the entries of Q."""

    cdef const double* gram
    cdef Py_ssize_t* column
    cdef double* scale

    cdef int append(self, Selection* selection) except -1 nogil:
        cdef Py_ssize_t i
        self.reserve(&self.column, self.count + selection.count)
        self.reserve(&self.scale, self.count + selection.count)
        for i in range(selection.count):
            self.column[self.count] = selection.columns[i]
            self.scale[self.count] = scale_of(selection.scale, selection.columns[i])
            self.count += 1
        return 0

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        return self.scale[slot] * vector[self.column[slot]]

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        vector[self.column[slot]] += a * self.scale[slot]

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Py_ssize_t i, k
        for k in range(width):
            for i in range(count):
                GramColumns.axpy(self, slots[i], a[i * width + k], vectors + k * self.n_rows, NULL)
        return 0

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        total[0] = 0
        return self.entry(slot, slot) * self.scale[slot] * self.scale[slot]

    cdef double entry(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        return self.gram[self.column[b] * self.n_rows + self.column[a]]

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        cdef Py_ssize_t i, j
        for j in range(n_b):
            for i in range(n_a):
                out[i * n_b + j] += self.entry(a[i], b[j]) * self.scale[a[i]] * self.scale[b[j]]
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
        a *= self.scale[slot]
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


cdef int read(object array, Py_ssize_t count, double* out) except -1:
    cdef Arena owner = Arena()
    copy(count, owner.borrow(np.ascontiguousarray(array, np.float64), count), out)
    return 0


cdef class RemoteMatrix(Identity):
    """Rows that are elsewhere, behind a Python oracle. eta ends with the intercept. An oracle has

        evaluate(eta) -> (loss, residual)
        hessian(columns, first, refreshed) -> the block [columns, columns[first:]]

    where the Hessian is that at the point last evaluated when it was `refreshed`. Up to
    `free_width` columns, a refreshed Hessian comes with each evaluation, in the same round.
    `round_cost` is the nanoseconds of a round, and `entry_cost` those of each Hessian entry.
    """

    cdef object oracle, mean, variance
    cdef double round_cost, entry_cost, free_width

    def __init__(self, oracle, mean, variance, double round_cost, double entry_cost):
        self.oracle, self.mean, self.variance = oracle, mean, variance
        self.n_columns, self.n_rows = len(mean), len(mean) + 1
        self.round_cost, self.entry_cost = round_cost, entry_cost
        self.free_width = oracle.free_width

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        with gil:
            read(self.mean, self.n_columns, mean)
            return read(self.variance, self.n_columns, variance)

    cdef Columns new_columns(self, Monitor monitor):
        cdef RemoteColumns columns = RemoteColumns(self.n_rows, monitor)
        columns.matrix = self
        columns.rowless = columns.centred = columns.remote = True
        return columns


cdef class RemoteColumns(GramColumns):
    cdef RemoteMatrix matrix
    cdef double* block
    cdef Py_ssize_t stride, n_fetched

    cdef int append_ones(self) except -1 nogil:
        self.reserve(&self.column, 1)
        self.reserve(&self.scale, 1)
        self.column[0], self.scale[0], self.count = self.n_rows - 1, 1, 1
        return 0

    cdef int prepare(self, bint refreshed, const double* weight) except -1 nogil:
        cdef Py_ssize_t i, j, first = 0 if refreshed else self.n_fetched, width = self.count - first
        cdef double* fetched
        self.reserve_square(&self.block, &self.stride, first, self.count)
        with gil:
            columns = np.frombuffer(export(self.column, self.count * sizeof(Py_ssize_t)), np.intp)
            values = np.ascontiguousarray(self.matrix.oracle.hessian(columns, first, refreshed))
            owner = Arena()
            fetched = (<Arena>owner).borrow(values, self.count * width)
            for i in range(self.count):
                for j in range(first, self.count):
                    self.block[i * self.stride + j] = fetched[i * width + j - first]
                    self.block[j * self.stride + i] = fetched[i * width + j - first]
        self.n_fetched = self.count
        return 0

    cdef double entry(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil:
        return self.block[b * self.stride + a]

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        if self.count <= self.matrix.free_width:
            return 0
        return self.matrix.round_cost + self.matrix.entry_cost * n_a * n_b


cdef class RemoteLoss(Loss):
    """The unknown conjugate leaves the residual as the only dual point."""

    cdef RemoteMatrix matrix
    cdef double intercept

    def __init__(self, RemoteMatrix matrix, bint quadratic, double intercept):
        self.matrix, self.intercept = matrix, intercept
        self.cost = matrix.round_cost
        self.n_rows, self.n_outputs, self.constant_curvature = matrix.n_rows, 1, 1
        self.quadratic = self.has_conjugate = quadratic

    cdef double start(self, Py_ssize_t output) noexcept nogil:
        return self.intercept

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        with gil:
            value, slope = self.matrix.oracle.evaluate(np.frombuffer(export(eta, 8 * self.n_rows)))
            read(slope, self.n_rows, residual)
            return value
