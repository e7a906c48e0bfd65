"""The interface to the storage of X, one fit's view of it, and its gathered columns.

The working set's columns are copied out of X as float64, and numbered by slot.
"""

import threading

import numpy as np

from libc.math cimport fabs, isfinite, sqrt

from ..runtime cimport clear
from ..simd cimport kernels

LARGE_OFFSET = 10  # standard deviations of centring, past which subtracting it later would cancel


cdef class Columns(Arena):
    """What the solver does with gathered columns. A NULL `weight` stands for ones.

    `centred` tells whether gathering subtracts the columns' centres. `rowless` columns come from
    a Gram matrix, and allow covariance updates only, unless `axpy` `applies_gram` itself.
    Asking for `remote` ones takes a round of communication.
    `cross` needs about `cross_bytes` of memory.
    """

    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        self.n_rows = n_rows
        self.monitor = monitor

    cdef int prepare(self, bint refreshed, const double* weight) except -1 nogil:
        """Called before `square` and `cross` meet new columns, or a `refreshed` curvature."""
        return 0

    cdef int gather_deferred(self) except -1 nogil:
        """Called before `dot` and `axpy` meet penalised columns."""
        return 0

    cdef int read_source(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vector,
                         double* out) except -1 nogil:
        """If some of these rising slots are still in X, set out[slots] = `dots`, and say so."""
        return False

    cdef int append_ones(self) except -1 nogil:
        """Append the intercept's column."""
        raise NotImplementedError

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        """x @ (weight * vector)"""

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        """vector += a * weight * x"""

    cdef const double* interleave(self, const double* vectors, Py_ssize_t width,
                                  Py_ssize_t count) except? NULL nogil:
        """A copy by rows for `dots` to take in their place, if that pays for so many columns.

        It lasts until the next call of this, or of `combine`.
        """
        return NULL

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        """out = X[:, slots].T @ vectors.T, for `width` vectors."""
        cdef Py_ssize_t i, k
        for i in range(count):
            for k in range(width):
                out[i * width + k] = self.dot(slots[i], vectors + k * self.n_rows, NULL)

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        """vectors += (X[:, slots] @ a).T, where a is (count, width)."""
        cdef Py_ssize_t i, k
        for i in range(count):
            for k in range(width):
                self.axpy(slots[i], a[i * width + k], vectors + k * self.n_rows, NULL)
        return 0

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        """Return weight @ x**2, and set total = weight @ x."""

    cdef void squares(self, Py_ssize_t slot, const double* interleaved, Py_ssize_t width,
                      double* out) noexcept nogil:
        """out = x**2 @ weights, which `interleave` gave. It may write three more entries."""

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        """out[i * n_b + j] += x[a[i]] @ (weight * x[b[j]]). If a is b, j >= i is enough."""
        raise NotImplementedError

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        """Nanoseconds for one `dot` or `axpy`."""

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        """Nanoseconds for a `cross` of typical columns."""

    cdef double anticipate(self, Py_ssize_t count, double n_entries) noexcept nogil:
        """Let costs reckon with columns that are yet to come. Return the `pass_cost` of one."""
        return self.pass_cost(0)


cdef class Matrix(Arena):
    """X, through bulk operations only. Threads may share one.

    `by_column` says that reading some columns costs only their share of `pass_cost`.
    If it `scans`, even gathering one column costs a pass.
    Only after `passes_in_place` over all of X is it worth gathering all the columns.
    If X is dense, BLAS is quicker with more than `most_vectors`.
    If X is stored as CSC, `column_start` is its index pointer.
    A screening copy is quicker to search, of `copy_bytes` (0 if there is none to make).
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
        """out = vectors @ (X - centre), without the scale.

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

    cdef Matrix build_screening_copy(self, Monitor monitor):
        raise NotImplementedError

    cdef Matrix screening_copy(self, Monitor monitor):
        with self.lock:
            if self.cached_copy is None:
                self.cached_copy = self.build_screening_copy(monitor)
        return self.cached_copy


cdef class View(Arena):
    """X under one fit's row weights. The solver sees column j as (x - centre[j]) * scale[j].

    `weight` sums to 1, and is `uniform` if all its entries are equal. `norm` is the weighted norm
    of a column so seen. The pass that finds these also multiplies X by the null residual, which
    spares the solver a pass if that is its first residual. `largest_offset` is the most standard
    deviations by which any column is centred. Unless that is large, it `can_centre_implicitly`.

    `statistics` has the rows centre, norm, product with that residual and, if standardising, scale.
    """

    def __init__(self, Matrix matrix, weight, bint uniform, null_residual,
                 bint fit_intercept, bint standardize, Monitor monitor):
        cdef Py_ssize_t j, n = matrix.n_rows, p = matrix.n_columns
        cdef double mean, variance, residual_total
        self.matrix, self.uniform, self.fit_intercept = matrix, uniform, fit_intercept
        self.weight = self.borrow(weight, n)
        self.has_null_product = null_residual is not None
        self.null_residual = self.borrow(np.zeros(n) if null_residual is None else null_residual, n)
        self.statistics = np.zeros((3 + standardize, p))
        self.centre = self.borrow(self.statistics, 0)
        self.norm, self.product = self.centre + p, self.centre + 2 * p
        self.scale = self.centre + 3 * p if standardize else NULL
        with nogil:
            residual_total = kernels.total(n, self.null_residual)
            matrix.moments(self.weight, self.null_residual, self.centre, self.norm, self.product,
                           monitor)
            for j in range(p):
                mean, variance = self.centre[j], self.norm[j]
                if not isfinite(variance + mean * mean):
                    raise ValueError("X has NaN, a missing value, infinity or a value too large "
                                     f"to square, in column {j}")
                variance = max(variance, 0.0)
                if not fit_intercept:
                    variance += mean * mean
                    self.product[j] += mean * residual_total
                elif mean * mean > self.largest_offset ** 2 * variance:
                    self.largest_offset = fabs(mean) / sqrt(variance)
                self.norm[j] = sqrt(variance)
                if standardize:
                    self.scale[j] = 1 / self.norm[j] if variance > 0 else 1
                    self.norm[j] *= self.scale[j]
            if not fit_intercept:
                clear(p, self.centre)
        self.can_centre_implicitly = self.largest_offset <= LARGE_OFFSET

    cdef bint is_null_residual(self, const double* vector) noexcept nogil:
        """To rounding, as the null model's residual mostly is."""
        cdef Py_ssize_t i
        cdef double apart = 0, size = 0
        for i in range(self.matrix.n_rows):
            apart += fabs(vector[i] - self.null_residual[i])
            size += fabs(self.null_residual[i])
        return apart <= 1e-14 * size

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
