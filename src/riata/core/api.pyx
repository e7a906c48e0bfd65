"""The entry point for other Cython code."""

import numpy as np

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport INFINITY, isfinite

from . cimport kernels
from .descend cimport AUTO
from .matrix cimport View
from .monitor cimport Monitor
from .newton cimport CONVERGED
from .path cimport Path, Summary
from .solve cimport Solver

from .dense import DenseMatrix
from .loss import Gaussian
from .penalty import ElasticNet


cdef object as_array(const double* values, Py_ssize_t size):
    return np.frombuffer(PyMemoryView_FromMemory(<char*>values, size * sizeof(double), PyBUF_READ))


cdef int solve_least_squares(Py_ssize_t n_rows, Py_ssize_t n_columns, const double* X,
                             bint row_major, const double* y, Request request, double* coef,
                             Report* report) except -1 nogil:
    """Fit an elastic net to contiguous X and y. `coef` holds the start, and gets the solution.

    It takes the GIL for a few microseconds to set up, and solves without it.
    """
    cdef Summary summary
    cdef double mean = 0
    if not (0 < n_rows < 1 << 30 and 0 < n_columns < 1 << 30):
        raise ValueError("X must have between 1 and 2**30 rows and columns")
    if not (0 <= request.alpha < INFINITY and 0 <= request.l1_ratio <= 1 and request.tol >= 0):
        raise ValueError("alpha and tol must be non-negative, and l1_ratio between 0 and 1")
    if not isfinite(kernels.dot(n_rows, y, y) + kernels.dot(n_columns, coef, coef)):
        raise ValueError("y or coef contains NaN or infinity")
    if request.fit_intercept:
        mean = kernels.total(n_rows, y) / n_rows
    with gil:
        matrix = DenseMatrix(as_array(X, n_rows * n_columns).reshape(
            (n_rows, n_columns), order="C" if row_major else "F"))
        weight, monitor = np.full(n_rows, 1.0 / n_rows), Monitor()
        path = Path(Solver(
            View(matrix, weight, True, None, request.fit_intercept, False, monitor),
            Gaussian(as_array(y, n_rows).reshape(1, n_rows) - mean, weight, True),
            ElasticNet(n_columns, request.l1_ratio), monitor, request.tol, request.max_iter, AUTO,
            None, 2.0**31))
        with nogil:
            path.fit_one(request.alpha, True, coef, &report.intercept, &summary)
    report[0] = Report(report.intercept + mean, summary.objective, summary.gap,
                       <Py_ssize_t>summary.n_iter, summary.status == CONVERGED)
    return 0
