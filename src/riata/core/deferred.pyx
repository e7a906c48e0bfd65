"""Columns that stay in X for as long as they are only used all at once."""

cimport cython
from libc.math cimport fabs

from . cimport kernels
from .matrix cimport gain_of
from .memory cimport clear
from .monitor cimport Monitor


@cython.final
cdef class DeferredColumns(Columns):
    """Spares a ridge fit by quasi-Newton steps the time and memory of a copy of X.

    It serves one output. The first slots are `held` as usual, and the others are X's `column[slot]`
    until they are wanted one by one. Under the last weights, X has this `mean` and `variance`.
    """

    def __init__(self, View view, Monitor monitor):
        Columns.__init__(self, view.matrix.n_rows, monitor)
        self.view, self.source, self.held = view, view.matrix, view.matrix.new_columns(monitor)
        self.centred = self.held.centred
        self.reserve(&self.by_column, 3 * self.source.n_columns)
        self.mean = self.by_column + self.source.n_columns
        self.variance = self.mean + self.source.n_columns

    cdef int append_ones(self) except -1 nogil:
        self.count += 1
        return self.held.append_ones()

    cdef int defer(self, const Selection* selection) except -1 nogil:
        cdef Py_ssize_t i
        self.reserve(&self.column, self.count + selection.count)
        for i in range(selection.count):
            self.column[self.count + i] = selection.columns[i]
        self.count += selection.count
        self.column_cost = self.held.foresee(self.count - self.held.count, self.source.pass_cost)
        self.cross_bytes = self.held.cross_bytes
        return 0

    cdef int settle(self) except -1 nogil:
        cdef Selection rest = Selection(self.column + self.held.count, self.count - self.held.count,
                                        self.view.centre, self.view.gain, self.view.weight, False)
        return self.source.gather(&rest, self.held) if rest.count else 0

    cdef double centre(self, Py_ssize_t j) noexcept nogil:
        """What gathering would subtract."""
        return self.view.centre[j] * self.centred

    cdef int prepare(self, bint refreshed, const double* weight) except -1 nogil:
        cdef Py_ssize_t i, j, n = self.n_rows, p = self.source.n_columns
        cdef bint as_viewed = self.view.fit_intercept  # so the weights are, at the null model
        if self.held.count == self.count:
            return 0
        self.total_weight = kernels.total(n, weight)
        self.reserve(&self.shares, n)
        kernels.rescale(n, weight, 0, 1 / max(self.total_weight, 1e-300), self.shares)
        for i in range(n):
            as_viewed &= fabs(self.shares[i] - self.view.weight[i]) <= 1e-14 * self.shares[i]
        if not as_viewed:
            clear(3 * p, self.by_column)
            return self.source.moments(self.shares, self.shares, self.mean, self.variance,
                                       self.by_column, self.monitor)
        for j in range(p):
            self.mean[j] = self.view.centre[j]
            self.variance[j] = (self.view.norm[j] / gain_of(self.view.gain, j)) ** 2
        return 0

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        if slot < self.held.count:
            return self.held.square(slot, weight, total)
        cdef Py_ssize_t j = self.column[slot]
        cdef double gain = gain_of(self.view.gain, j), mean = self.mean[j] - self.centre(j)
        total[0] = self.total_weight * mean * gain
        return self.total_weight * (max(self.variance[j], 0.0) + mean * mean) * gain * gain

    cdef int read_source(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vector,
                         double* out) except -1 nogil:
        cdef Py_ssize_t i, j
        if count == 0 or slots[count - 1] < self.held.count:
            return False
        self.n_passes += 2  # a step has a `combine` too
        if self.n_passes > self.source.passes_in_place:
            self.settle()
            return False
        cdef double total = kernels.total(self.n_rows, vector)
        cdef const double* product = self.view.product
        if self.n_passes > 2 or not self.view.is_probe(vector):
            self.view.correlate_all(vector, 1, self.by_column, self.monitor)
            product = self.by_column
        for i in range(count):
            if slots[i] < self.held.count:
                out[slots[i]] = self.held.dot(slots[i], vector, NULL)
            else:
                j = self.column[slots[i]]
                out[slots[i]] = gain_of(self.view.gain, j) * (
                    product[j] + (self.view.centre[j] - self.centre(j)) * total)
        return True

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Py_ssize_t i, j, n_held = 0
        cdef double shift = 0
        while n_held < count and slots[n_held] < self.held.count:
            n_held += 1
        if n_held < count:
            clear(self.source.n_columns, self.by_column)
            for i in range(n_held, count):
                j = self.column[slots[i]]
                self.by_column[j] = a[i] * gain_of(self.view.gain, j)
                shift += self.by_column[j] * self.centre(j)
            self.source.add_product(self.by_column, 1, vectors, self.monitor)
            kernels.rescale(self.n_rows * self.centred, vectors, shift, 1, vectors)
        return self.held.combine(slots, n_held, a, width, vectors)

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        return self.held.dot(slot, vector, weight)

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        self.held.axpy(slot, a, vector, weight)

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        self.held.dots(slots, count, vectors, width, out)

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        self.settle()
        return self.held.cross(a, n_a, b, n_b, weight, out)

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return self.held.pass_cost(slot) if slot < self.held.count else self.column_cost

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return self.held.cross_cost(n_a, n_b)
