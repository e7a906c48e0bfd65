"""Least squares from Q = X'X/n and q = X'y/n alone.

The loops run unchanged on a problem whose matrix is the identity: the linear predictor is the
coefficient vector w itself, the loss is w'Qw/2 - q'w + yy/2, and the residual is q - Qw.
"""

from . cimport kernels
from .columns cimport Columns
from .loss cimport Loss
from .matrix cimport Matrix, Selection, gain_of
from .memory cimport copy
from .monitor cimport Monitor
from .several cimport Vectors, mix_lines


cdef class GramMatrix(Matrix):
    cdef const double* values

    def __init__(self, Q):
        self.n_rows = self.n_columns = len(Q)
        self.values = self.borrow(Q, self.n_rows * self.n_rows)
        self.pass_cost = self.n_rows

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t j
        for j in range(self.n_rows):
            variance[j], product[j] = self.values[j * self.n_rows + j], vector[j]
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


cdef class GramLoss(Loss):
    """`q` is (n_outputs, n_features); `yy` is summed over the outputs."""

    cdef const double* gram
    cdef double* steps
    cdef Py_ssize_t* used
    cdef public double yy

    def __init__(self, GramMatrix Q, q, double yy):
        Loss.__init__(self, q, None, None)
        self.borrowed.append(Q)
        self.gram = Q.values
        self.yy = yy
        self.reserve(&self.used, self.n_rows)
        self.reserve(&self.steps, self.n_rows * self.n_outputs)
        self.quadratic = self.outputs_alike = True
        self.constant_curvature = 1

    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil:
        cdef Py_ssize_t p = self.n_rows, K = self.n_outputs, size = p * K, j, k, count = 0
        cdef bint used
        for j in range(p):
            self.used[count], used = j, False
            for k in range(K):
                self.steps[count * K + k] = -eta[k * p + j]
                used |= eta[k * p + j] != 0
            count += used
        copy(size, self.y, residual)
        mix_lines(p, self.gram, p, self.used, count, Vectors(self.steps, 1, K), residual, p, K)
        return (self.yy - kernels.dot(size, eta, self.y) - kernels.dot(size, eta, residual)) / 2
