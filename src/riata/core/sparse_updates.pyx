"""Residual updates on sparse columns. They are inline functions, which a sweep takes in whole."""

cimport cython

from .hessian cimport Hessian


@cython.final
cdef class SparseUpdates(ResidualUpdates):
    def __init__(self, Hessian hessian):
        ResidualUpdates.__init__(self, hessian)
        self.sparse = hessian.columns

    cdef void correlations(self, Py_ssize_t first, Py_ssize_t count, double* out) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(first, first + count):
            out[v - first] = sparse_correlation(self, v, self.working_set.slot[v],
                                                self.working_set.output[v])

    cdef void move(self, Py_ssize_t first, Py_ssize_t count, const double* steps) noexcept nogil:
        cdef Py_ssize_t v
        for v in range(first, first + count):
            sparse_move(self, v, self.working_set.slot[v], self.working_set.output[v],
                        steps[v - first])
