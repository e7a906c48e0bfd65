"""A problem whose rows are elsewhere, behind a Python oracle.

As with a Gram matrix, the loops see the identity: eta is the coefficient vector followed by the
intercept, and the residual is the loss's negative gradient in those. An oracle has

    evaluate(eta) -> (loss, residual)
    hessian(columns, first, refreshed) -> the block [columns, columns[first:]]

where the Hessian is that at the point last evaluated when it was `refreshed`. Up to
`free_width` columns, a refreshed Hessian comes with each evaluation and takes no round of its own.
"""

import numpy as np

from .columns cimport Columns
from .gram cimport GramColumns
from .loss cimport Loss
from .matrix cimport Matrix, Selection
from .memory cimport Arena, copy, export
from .monitor cimport Monitor


cdef int read(object array, Py_ssize_t count, double* out) except -1:
    cdef Arena owner = Arena()
    copy(count, owner.borrow(np.ascontiguousarray(array, np.float64), count), out)
    return 0


cdef class RemoteMatrix(Matrix):
    """`round_cost` is the nanoseconds of a round, and `entry_cost` those of each Hessian entry."""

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

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        copy(self.n_columns, vectors, out)
        return 0

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        return (<GramColumns>target).append(selection)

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
        self.reserve(&self.gain, 1)
        self.column[0], self.gain[0], self.count = self.n_rows - 1, 1, 1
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
