"""The entry point for other Cython code."""

import numpy as np

from cpython.buffer cimport PyBUF_READ
from cpython.memoryview cimport PyMemoryView_FromMemory
from libc.math cimport INFINITY, isfinite

from .matrix.base cimport Matrix, View
from .proof.certificate cimport CONVERGED, DEPENDENT, IMPRECISE, STALLED, Source
from .runtime cimport Arena, Monitor, copy, export
from .simd cimport kernels
from .solver.descend cimport AUTO
from .solver.path cimport Path, Summary
from .solver.solve cimport Solver

from .loss import Gaussian
from .matrix.dense import DenseMatrix
from .penalty import ElasticNet
import riata


cdef Path build_path(matrix, const double* y, Request request, double* y_mean):
    cdef Arena arrays = Arena()
    cdef Py_ssize_t i, n = (<Matrix>matrix).n_rows
    if not (0 <= request.alpha < INFINITY and 0 <= request.l1_ratio <= 1 and request.tol >= 0):
        raise ValueError("alpha and tol must be non-negative, and l1_ratio between 0 and 1")
    if not isfinite(kernels.dot(n, y, y)):
        raise ValueError("y contains NaN, infinity or a value too large to square")
    centred, weight, monitor = np.empty((1, n)), bytearray(n * sizeof(double)), Monitor()
    cdef double* target = arrays.borrow(centred, n)
    cdef double* weights = arrays.borrow(weight, n)
    kernels.rescale(n, y, y[0] * request.fit_intercept, 1, target)  # a constant y gives 0 exactly
    y_mean[0] = kernels.total(n, target) / n * request.fit_intercept
    for i in range(n):
        target[i], weights[i] = target[i] - y_mean[0], 1.0 / n
    y_mean[0] += y[0] * request.fit_intercept
    return Path(Solver(
        View(matrix, weight, True, None, request.fit_intercept, False, monitor),
        Gaussian(centred, weight, True), ElasticNet((<Matrix>matrix).n_columns, request.l1_ratio),
        monitor, request.tol, request.max_iter, AUTO, None, 2.0**31,
        Source(1 + n**0.5 / 100, 0, False, True, True), screening_copy_budget=2.0**28))


cdef int solve_least_squares(Py_ssize_t n_rows, Py_ssize_t n_columns, const double* X,
                             bint row_major, const double* y, Request request, double* coef,
                             Report* report) except -1 nogil:
    """Fit an elastic net to contiguous X and y. `coef` holds the start, and gets the solution.

    It takes the GIL for a few microseconds to set up, and solves without it.
    """
    cdef Summary summary
    cdef double y_mean
    if not (0 < n_rows < 1 << 30 and 0 < n_columns < 1 << 30):
        raise ValueError("X must have between 1 and 2**30 rows and columns")
    if not isfinite(kernels.dot(n_columns, coef, coef)):
        raise ValueError("coef contains NaN or infinity")
    with gil:
        memory = PyMemoryView_FromMemory(<char*>X, n_rows * n_columns * sizeof(double), PyBUF_READ)
        array = np.ndarray((n_rows, n_columns), float, memory, order="C" if row_major else "F")
        path = build_path(DenseMatrix(array), y, request, &y_mean)
        with nogil:
            path.fit_one(request.alpha, True, coef, &report.intercept, &summary)
        if <int>summary.status in (STALLED, IMPRECISE, DEPENDENT):
            return solve_stably(array, np.frombuffer(export(y, 8 * n_rows)), request, coef, report)
    report[0] = Report(report.intercept + y_mean, summary.objective, summary.gap,
                       <Py_ssize_t>summary.n_iter, <int>summary.status == CONVERGED)
    return 0


cdef int solve_stably(X, y, Request request, double* coef, Report* report) except -1:
    """Nearly dependent columns need the slower backends, which are written in Python."""
    cdef Arena arrays = Arena()
    fit = riata.solve(X, y, request.alpha, l1_ratio=request.l1_ratio, tol=request.tol, warn=False,
                      fit_intercept=request.fit_intercept, max_iter=request.max_iter, n_threads=1)
    copy(X.shape[1], arrays.borrow(fit.coef, X.shape[1]), coef)
    report[0] = Report(fit.intercept, fit.objective, fit.gap, fit.n_iter, fit.converged)
    return 0


def solve_plain(X, y, double alpha, double l1_ratio, bint fit_intercept, double tol,
                Py_ssize_t max_iter):
    """The same from float64 arrays. Returns the fields of a `Fit`, or None if it falls short."""
    cdef Arena arrays = Arena()
    cdef Summary summary
    cdef double y_mean, intercept
    cdef Path path = build_path(DenseMatrix(X), arrays.borrow(y, len(X)),
                                Request(alpha, l1_ratio, fit_intercept, tol, max_iter), &y_mean)
    coef = np.empty(path.solver.penalty.n_groups)
    cdef double* out = arrays.borrow(coef, 0)
    with nogil:
        path.fit_one(alpha, False, out, &intercept, &summary)
    if <int>summary.status != CONVERGED:
        return None
    return (alpha, coef, intercept + y_mean, summary.objective, summary.gap, summary.kkt_residual,
            True, <Py_ssize_t>summary.n_iter,
            1 - summary.loss / path.solver.null_loss if path.solver.null_loss > 0 else 0.0)
