"""The interface to the storage of X, and one fit's view of it."""

import threading

from libc.math cimport fabs, isfinite, sqrt

from . cimport kernels
from .memory cimport copy, export


cdef class Matrix(Arena):
    """X, through bulk operations only. Threads may share one.

    `by_column` says that reading some columns costs only their share of `pass_cost`.
    A shadow is a copy that is quicker to search, of `shadow_bytes` (0 if there is none to make).
    If it is inexact, its product with v is within error[j] * |v| of the true one.
    """

    def __cinit__(self):
        self.lock = threading.Lock()

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        """In one pass, for weights that sum to 1: product = (X - mean).T @ vector.

        The three arrays arrive zeroed.
        """
        raise NotImplementedError

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        """out[k * n_columns + j] = (x_j - centre[j]) @ vectors[k], without the gain.

        It is set for the selected columns if `by_column`, and for all otherwise.
        """
        raise NotImplementedError

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        """Append the selected columns to what `new_columns` made."""
        raise NotImplementedError

    cdef Columns new_columns(self, Monitor monitor):
        raise NotImplementedError

    cdef Matrix build_shadow(self, Monitor monitor):
        raise NotImplementedError

    cdef Matrix shadow(self, Monitor monitor):
        with self.lock:
            if self.cached_shadow is None:
                self.cached_shadow = self.build_shadow(monitor)
        return self.cached_shadow


cdef class View(Arena):
    """X under one fit's row weights. The solver sees column j as (x - centre[j]) * gain[j].

    `weight` sums to 1, and is `uniform` if all its entries are equal. `norm` is the weighted norm
    of a column so seen. The pass that finds these also multiplies X by `probe`, which spares the
    solver a pass if that is its first residual. `largest_offset` is the most standard deviations
    by which any column is centred.
    """

    def __init__(self, Matrix matrix, weight, bint uniform, probe, bint fit_intercept,
                 bint standardize, Monitor monitor):
        cdef Py_ssize_t j, n = matrix.n_rows, p = matrix.n_columns
        cdef double spread, probe_total
        cdef const double* given = self.borrow(probe, n)
        self.matrix = matrix
        self.weight = self.borrow(weight, n)
        self.uniform = uniform
        self.fit_intercept = fit_intercept
        self.primed = probe is not None
        self.reserve(&self.probe, n)
        self.reserve(&self.mean, 6 * p)
        self.variance, self.centre, self.gain = self.mean + p, self.mean + 2 * p, self.mean + 3 * p
        self.norm, self.product = self.mean + 4 * p, self.mean + 5 * p
        with nogil:
            copy(n * self.primed, given, self.probe)
            probe_total = kernels.total(n, self.probe)
            matrix.moments(self.weight, self.probe, self.mean, self.variance, self.product, monitor)
            for j in range(p):
                if not isfinite(self.variance[j] + self.mean[j] * self.mean[j]):
                    raise ValueError("X has NaN, a missing value, infinity or a value too large "
                                     f"to square, in column {j}")
                spread = max(self.variance[j], 0.0)
                if fit_intercept:
                    self.centre[j] = self.mean[j]
                    if self.mean[j] ** 2 > self.largest_offset ** 2 * spread:
                        self.largest_offset = fabs(self.mean[j]) / sqrt(spread)
                else:
                    spread += self.mean[j] * self.mean[j]
                    self.product[j] += self.mean[j] * probe_total
                spread = sqrt(spread)
                self.gain[j] = 1 / spread if standardize and spread > 0 else 1
                self.norm[j] = spread * self.gain[j]

    def correlate(self, vectors):
        """The bytes of vectors @ (X - centre)."""
        cdef Py_ssize_t p = self.matrix.n_columns, count = len(vectors), j
        cdef Arena owner = Arena()
        cdef Monitor monitor = Monitor()
        result, every = bytearray(count * p * sizeof(double)), bytearray(p * sizeof(Py_ssize_t))
        cdef Py_ssize_t* columns = <Py_ssize_t*>owner.address(every, 0)
        cdef const double* source = owner.borrow(vectors, count * self.matrix.n_rows)
        cdef double* out = owner.borrow(result, 0)
        cdef Selection selection = Selection(columns, p, self.centre, NULL)
        with nogil:
            for j in range(p):
                columns[j] = j
            self.matrix.correlate(&selection, source, count, out, monitor)
        return result

    def statistics(self):
        """Rows of float64: mean, variance, centre, gain, norm, product with the probe."""
        return export(self.mean, 6 * self.matrix.n_columns * sizeof(double))
