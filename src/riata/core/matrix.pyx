"""The interface to the storage of X, and one fit's view of it."""

import threading

import numpy as np

from libc.math cimport fabs, isfinite, sqrt

from . cimport kernels, screen_kernels
from .memory cimport clear

LARGE_OFFSET = 10  # standard deviations of centring, past which subtracting it later would cancel


cdef class Matrix(Arena):
    """X, through bulk operations only. Threads may share one.

    `by_column` says that reading some columns costs only their share of `pass_cost`.
    If it `scans`, even gathering one column costs a pass.
    Only after `passes_in_place` over all of X is it worth gathering all the columns.
    If X is dense, BLAS is quicker with more than `most_vectors`.
    If X is stored as CSC, `column_start` is its index pointer.
    A shadow is a copy that is quicker to search, of `shadow_bytes` (0 if there is none to make).
    If it is inexact, its product with v is within error[j] * |v| of the true one.
    """

    def __cinit__(self):
        self.lock, self.order = threading.Lock(), "C"

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        """In one pass, for weights that sum to 1: product = (X - mean).T @ vector.

        The three arrays arrive zeroed.
        """
        raise NotImplementedError

    cdef bint selects(self, Py_ssize_t count) noexcept nogil:
        """Whether multiplying so many columns is quicker than multiplying all."""
        return self.by_column

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        """out = vectors @ (X - centre), without the gain.

        Its columns are the selected ones if it `selects` so many, and all of them otherwise.
        A selection without a list has all.
        """
        raise NotImplementedError

    cdef int add_product(self, const double* right, Py_ssize_t width, double* out,
                         Monitor monitor) except -1 nogil:
        """out += X @ right, both in the memory `order` that suits X."""
        raise NotImplementedError

    def multiply(self, right, Monitor monitor):
        cdef Arena arrays = Arena()
        cdef Py_ssize_t width = right.shape[1]
        right = np.asarray(right, np.float64, self.order)
        product = np.zeros((self.n_rows, width), order=self.order)
        cdef const double* source = <double*>arrays.address(right, 8 * self.n_columns * width)
        cdef double* out = <double*>arrays.address(product, 0)
        with nogil:
            self.add_product(source, width, out, monitor)
        return product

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
    by which any column is centred, and the view is `mild` unless that is large.

    `statistics` has the rows centre, norm, product with the probe and, if standardising, gain.
    """

    def __init__(self, Matrix matrix, weight, bint uniform, probe, bint fit_intercept,
                 bint standardize, Monitor monitor):
        cdef Py_ssize_t j, n = matrix.n_rows, p = matrix.n_columns
        cdef double mean, variance, probe_total
        self.matrix, self.uniform, self.fit_intercept = matrix, uniform, fit_intercept
        self.weight = self.borrow(weight, n)
        self.primed = probe is not None
        self.probe = self.borrow(probe if self.primed else np.zeros(n), n)
        self.statistics = np.zeros((3 + standardize, p))
        self.centre = self.borrow(self.statistics, 0)
        self.norm, self.product = self.centre + p, self.centre + 2 * p
        self.gain = self.centre + 3 * p if standardize else NULL
        with nogil:
            probe_total = kernels.total(n, self.probe)
            self.probe_size = screen_kernels.absolute_total(n, self.probe)
            matrix.moments(self.weight, self.probe, self.centre, self.norm, self.product, monitor)
            for j in range(p):
                mean, variance = self.centre[j], self.norm[j]
                if not isfinite(variance + mean * mean):
                    raise ValueError("X has NaN, a missing value, infinity or a value too large "
                                     f"to square, in column {j}")
                variance = max(variance, 0.0)
                if not fit_intercept:
                    variance += mean * mean
                    self.product[j] += mean * probe_total
                elif mean * mean > self.largest_offset ** 2 * variance:
                    self.largest_offset = fabs(mean) / sqrt(variance)
                self.norm[j] = sqrt(variance)
                if standardize:
                    self.gain[j] = 1 / self.norm[j] if variance > 0 else 1
                    self.norm[j] *= self.gain[j]
            clear(0 if fit_intercept else p, self.centre)
        self.can_centre_implicitly = self.largest_offset <= LARGE_OFFSET

    cdef bint is_probe(self, const double* vector) noexcept nogil:
        """To rounding, as the null model's residual mostly is."""
        cdef Py_ssize_t i
        cdef double apart = 0
        for i in range(self.matrix.n_rows):
            apart += fabs(vector[i] - self.probe[i])
        return apart <= 1e-14 * self.probe_size

    cdef int correlate_all(self, const double* vectors, Py_ssize_t count, double* out,
                           Monitor monitor) except -1 nogil:
        cdef Selection every = Selection(NULL, self.matrix.n_columns, self.centre, NULL, NULL,
                                         self.can_centre_implicitly)
        return self.matrix.correlate(&every, vectors, count, out, monitor)

    def correlate(self, vectors):
        """The bytes of vectors @ (X - centre)."""
        cdef Py_ssize_t count = len(vectors)
        cdef Arena owner = Arena()
        cdef Monitor monitor = Monitor()
        result = bytearray(count * self.matrix.n_columns * sizeof(double))
        cdef const double* source = owner.borrow(vectors, count * self.matrix.n_rows)
        cdef double* out = owner.borrow(result, 0)
        with nogil:
            self.correlate_all(source, count, out, monitor)
        return result
