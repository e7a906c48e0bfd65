"""The working set's columns, copied out of X as float64 and numbered by slot."""

from libc.math cimport sqrt
from libc.string cimport memset

from . cimport blas, kernels


cdef class Columns(Arena):
    """What the solver does with gathered columns. A NULL `weight` stands for ones.

    `centred` tells whether gathering subtracts the columns' centres. `rowless` columns come from
    a Gram matrix, and allow covariance updates only.
    """

    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        self.n_rows = n_rows
        self.monitor = monitor

    cdef int append_ones(self) except -1 nogil:
        """Append the intercept's column."""
        raise NotImplementedError

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        """x @ (weight * vector)"""

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        """vector += a * weight * x"""

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        """Return weight @ x**2, and set total = weight @ x."""

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        """out[i * n_b + j] += x[a[i]] @ (weight * x[b[j]]). If a is b, j >= i is enough."""
        raise NotImplementedError

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        """Nanoseconds for one `dot` or `axpy`."""

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        """Nanoseconds for a `cross` of typical columns."""


cdef inline bint consecutive(const Py_ssize_t* slots, Py_ssize_t count) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(count):
        if slots[i] != slots[0] + i:
            return False
    return True


cdef class DenseColumns(Columns):
    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        Columns.__init__(self, n_rows, monitor)
        self.centred = True
        self.stride = (n_rows + 3) // 4 * 4

    cdef double* extend(self, Py_ssize_t count) except NULL nogil:
        """Room for `count` more columns, `stride` apart."""
        self.reserve(&self.values, (self.count + count) * self.stride)
        self.count += count
        return self.values + (self.count - count) * self.stride

    cdef int append_ones(self) except -1 nogil:
        cdef double* x = self.extend(1)
        cdef Py_ssize_t i
        for i in range(self.n_rows):
            x[i] = 1
        return 0

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        return kernels.weighted_dot(self.n_rows, self.values + slot * self.stride, vector, weight)

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        kernels.weighted_axpy(self.n_rows, a, self.values + slot * self.stride, vector, weight)

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        cdef const double* x = self.values + slot * self.stride
        total[0] = kernels.dot(self.n_rows, x, weight) if weight else kernels.total(self.n_rows, x)
        return kernels.weighted_dot(self.n_rows, x, x, weight)

    cdef void pack(self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t first,
                   Py_ssize_t rows, const double* weight, double* out) noexcept nogil:
        cdef Py_ssize_t i
        for i in range(count):
            kernels.multiply(rows, self.values + slots[i] * self.stride + first, weight,
                             out + i * rows)

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        cdef Py_ssize_t chunk = min(self.n_rows, 512), first = 0, rows, i
        cdef bint in_place = consecutive(a, n_a)
        self.reserve(&self.packed, chunk * (1 + n_b + (0 if a == b or in_place else n_a)))
        cdef double* root = self.packed
        cdef double* right = root + chunk
        cdef double* left = right + chunk * n_b
        while first < self.n_rows:
            rows = min(chunk, self.n_rows - first)
            if a == b:
                for i in range(rows if weight else 0):
                    root[i] = sqrt(weight[first + i])
                self.pack(b, n_b, first, rows, root if weight else NULL, right)
                blas.add_gram(True, n_b, rows, 1, right, rows, out, n_b)
            else:
                self.pack(b, n_b, first, rows, weight + first if weight else NULL, right)
                if in_place:
                    blas.add_cross(rows, n_b, right, rows, n_a,
                                   self.values + a[0] * self.stride + first, self.stride, out, n_b)
                else:
                    self.pack(a, n_a, first, rows, NULL, left)
                    blas.add_cross(rows, n_b, right, rows, n_a, left, rows, out, n_b)
            self.monitor.spend(self.cross_cost(n_a, n_b) * rows / self.n_rows / (1 + (a == b)))
            first += rows
        return 0

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 15 + 0.22 * self.n_rows

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return 500 + self.n_rows * (0.055 * n_a * n_b + 0.4 * (n_a + n_b))


cdef class SparseColumns(Columns):
    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        Columns.__init__(self, n_rows, monitor)
        self.reserve(&self.start, 1)

    cdef int extend(self, Py_ssize_t count, Py_ssize_t n_entries) except -1 nogil:
        """Room for more columns. The caller fills them in, and advances `count`."""
        n_entries += self.start[self.count]
        self.reserve(&self.start, self.count + count + 1)
        self.reserve(&self.rows, n_entries, sizeof(int))
        return self.reserve(&self.values, n_entries)

    cdef int append_ones(self) except -1 nogil:
        cdef Py_ssize_t i, first = self.start[self.count]
        self.extend(1, self.n_rows)
        for i in range(self.n_rows):
            self.rows[first + i] = i
            self.values[first + i] = 1
        self.count += 1
        self.start[self.count] = first + self.n_rows
        return 0

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        cdef Py_ssize_t e, first = self.start[slot], stop = self.start[slot + 1]
        cdef double result = 0
        if weight == NULL:
            return kernels.sparse_dot(stop - first, self.values + first, self.rows + first, vector)
        for e in range(first, stop):
            result += self.values[e] * weight[self.rows[e]] * vector[self.rows[e]]
        return result

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        cdef Py_ssize_t first = self.start[slot]
        kernels.sparse_axpy(self.start[slot + 1] - first, a, self.values + first,
                            self.rows + first, vector, weight)

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        cdef Py_ssize_t e
        cdef double term, first = 0, second = 0
        for e in range(self.start[slot], self.start[slot + 1]):
            term = self.values[e] * weight[self.rows[e]] if weight else self.values[e]
            first += term
            second += term * self.values[e]
        total[0] = first
        return second

    cdef int transpose(self, const Py_ssize_t* slots, Py_ssize_t count,
                       const double* weight) except -1 nogil:
        """List the weighted columns by rows: row r is row_end[r]:row_end[r + 1]."""
        cdef Py_ssize_t i, e, place, row
        self.reserve(&self.row_end, self.n_rows + 2)
        cdef Py_ssize_t* end = self.row_end
        memset(end, 0, (self.n_rows + 2) * sizeof(Py_ssize_t))
        for i in range(count):
            for e in range(self.start[slots[i]], self.start[slots[i] + 1]):
                end[self.rows[e] + 2] += 1
        for row in range(self.n_rows):
            end[row + 2] += end[row + 1]
        self.reserve(&self.row_slots, end[self.n_rows + 1], sizeof(int))
        self.reserve(&self.row_values, end[self.n_rows + 1])
        for i in range(count):
            for e in range(self.start[slots[i]], self.start[slots[i] + 1]):
                row = self.rows[e]
                place = end[row + 1]
                end[row + 1] += 1
                self.row_slots[place] = i
                self.row_values[place] = self.values[e] * weight[row] if weight else self.values[e]
        return 0

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        cdef Py_ssize_t i, e, f, row
        cdef double x, cost = self.cross_cost(n_a, n_b) / n_a
        cdef double* line
        self.transpose(b, n_b, weight)
        for i in range(n_a):
            line = out + i * n_b
            for e in range(self.start[a[i]], self.start[a[i] + 1]):
                row, x = self.rows[e], self.values[e]
                for f in range(self.row_end[row], self.row_end[row + 1]):
                    line[self.row_slots[f]] += x * self.row_values[f]
            self.monitor.spend(cost)
        return 0

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 12 + 0.7 * (self.start[slot + 1] - self.start[slot])

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        cdef double entries = self.start[self.count] / max(<double>self.count, 1.0)
        return (2.0 * self.n_rows + 8 * entries * (n_a + n_b)
                + n_a * n_b * (1 + 1.5 * entries * entries / self.n_rows))
