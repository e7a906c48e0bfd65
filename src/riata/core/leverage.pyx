"""The quadratic form x @ M @ x of each row x, where M = R @ R.T for an upper triangular R."""

import numpy as np

from . cimport blas, kernels
from .memory cimport Arena, copy
from .monitor cimport Monitor
from .sparse_line cimport line_dot


def dense_forms(rows, root, out):
    """From R, and C-ordered float64 rows."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t i, n = len(rows), p = len(root)
    cdef const double* x = arrays.borrow(rows, n * p)
    cdef double* R = arrays.borrow(root, p * p)
    cdef double* forms = arrays.borrow(out, n)
    cdef double* z = <double*>arrays.allot(n * p * sizeof(double))
    with nogil:
        copy(n * p, x, z)
        blas.multiply_by_lower(c"L", c"N", p, n, 1, R, z, p)
        for i in range(n):
            forms[i] = kernels.dot(p, z + i * p, z + i * p)


def sparse_forms(rows, matrix, out, Monitor monitor):
    """From M, and CSR rows that are known to be sound. The cost is a row's entries, squared."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t i, e, n = rows.shape[0], p = len(matrix)
    cdef const Py_ssize_t* end = <Py_ssize_t*>arrays.address(np.asarray(rows.indptr, np.intp), 0)
    cdef const int* column = <int*>arrays.address(np.asarray(rows.indices, np.int32), 0)
    cdef const double* x = arrays.borrow(np.asarray(rows.data, float), end[n])
    cdef const double* M = arrays.borrow(matrix, p * p)
    cdef double* forms = arrays.borrow(out, n)
    cdef const double* line
    with nogil:
        for i in range(n):
            forms[i] = 0
            for e in range(end[i], end[i + 1]):
                line = M + column[e] * p
                forms[i] += x[e] * (x[e] * line[column[e]]
                                    + 2 * line_dot(e - end[i], x + end[i], column + end[i], line))
            monitor.spend((end[i + 1] - end[i] + 5.0) ** 2)
