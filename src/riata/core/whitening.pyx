"""A preconditioner that undoes the columns' correlations, at one price for any number of classes.

It takes output k's Hessian to be D R D, with D the root of its own diagonal, and R the correlation
matrix of the columns under the outputs' mean curvature.
"""

from libc.math cimport INFINITY, sqrt

from . cimport blas, kernels
from .memory cimport clear
from .preconditioner cimport factorising_cost

cdef double JITTER = 1e-9


cdef class Whitener(Arena):
    """R is the identity until an `update` gives it a `factor`, from the Hessian's `version`."""

    def __init__(self, Hessian hessian):
        self.hessian, self.factor = hessian, Cholesky(hessian.columns.monitor)

    cdef double price(self) noexcept nogil:
        """Nanoseconds for an `update`; infinite if it would be of no use."""
        cdef double m = self.hessian.columns.count, solving = 0.1 * m * m * self.hessian.n_outputs
        if (self.version == self.hessian.version or solving > self.hessian.pass_total
                or self.hessian.loss.entangled or not self.hessian.working_set.aligned):
            return INFINITY
        return (self.hessian.columns.cross_cost(m / 2, m) + factorising_cost(0, m)
                + 2 * self.hessian.pass_total)

    cdef int update(self, const double* mean, const double* ridge) except -1 nogil:
        """Each variable's column is taken less its `mean`, and its square plus its `ridge`."""
        cdef Py_ssize_t n = self.hessian.n_rows, K = self.hessian.n_outputs, i, j, k
        cdef Py_ssize_t m = self.hessian.columns.count
        cdef const Py_ssize_t* every = self.hessian.working_set.every
        self.version = self.hessian.version
        self.reserve(&self.weight, n)
        self.reserve(&self.gram, m * m)
        self.reserve(&self.packed, m * K)
        clear(n, self.weight)
        clear(m * m, self.gram)
        for k in range(K):
            kernels.axpy(n, 1.0 / K, self.hessian.own_weights + k * n, self.weight)
        self.hessian.columns.cross(every, m, every, m, self.weight, self.gram)
        cdef const double* total = self.gram  # if any mean is not 0, slot 0 is the intercept's
        cdef double* gain = self.packed
        cdef double* column
        self.factor.reset()
        self.factor.make_room(m)
        for j in range(m):
            column = self.factor.lower + j * self.factor.stride
            for i in range(j, m):
                column[i] = (self.gram[j * m + i] - mean[i * K] * total[j]
                             - mean[j * K] * (total[i] - mean[i * K] * total[0]))
            column[j] += ridge[j * K]
            gain[j] = 1 / sqrt(column[j]) if column[j] > 0 else 0
        for j in range(m):
            column = self.factor.lower + j * self.factor.stride
            for i in range(j, m):
                column[i] *= gain[i] * gain[j]
            column[j] = 1 + JITTER
        if not self.factor.absorb(m):
            self.factor.reset()
        return 0

    cdef int divide(self, const double* compliance, double* vector) except -1 nogil:
        """vector = inv(D R D) @ vector, where `compliance` is one over the diagonal."""
        cdef Py_ssize_t K = self.hessian.n_outputs, m = self.factor.size, j, k
        if m * K != self.hessian.size:
            kernels.multiply(self.hessian.size, vector, compliance, vector)
            return 0
        for j in range(m):
            for k in range(K):
                self.packed[k * m + j] = vector[j * K + k] * sqrt(compliance[j * K + k])
        if K > 3:
            blas.solve_factorised(m, K, self.factor.lower, self.factor.stride, self.packed, m)
        for k in range(0 if K > 3 else K):
            kernels.substitute(m, self.factor.lower, self.factor.stride, self.packed + k * m)
            kernels.substitute_back(m, self.factor.lower, self.factor.stride, self.packed + k * m)
        for j in range(m):
            for k in range(K):
                vector[j * K + k] = self.packed[k * m + j] * sqrt(compliance[j * K + k])
        return self.factor.monitor.spend(m * m * (0.2 + 0.05 * K))
