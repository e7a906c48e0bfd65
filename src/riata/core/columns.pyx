"""The working set's columns, copied out of X as float64 and numbered by slot."""

from libc.math cimport sqrt
from libc.string cimport memcpy

from . cimport blas, kernels
from .memory cimport clear, prefetch


cdef class Columns(Arena):
    """What the solver does with gathered columns. A NULL `weight` stands for ones.

    `centred` tells whether gathering subtracts the columns' centres. `rowless` columns come from
    a Gram matrix, and allow covariance updates only.
    """

    def __init__(self, Py_ssize_t n_rows, Monitor monitor):
        self.n_rows = n_rows
        self.monitor = monitor

    cdef int prepare(self, bint refreshed) except -1 nogil:
        """Called before `square` and `cross` meet new columns, or a `refreshed` curvature."""
        return 0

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


cdef enum:
    PANEL = 192  # the fewest columns that BLAS multiplies at nearly full speed


cdef struct Product:
    Py_ssize_t rows
    double* left
    Py_ssize_t left_stride
    double* right
    Py_ssize_t n_right
    double* out


cdef void multiply_panel(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """out[first:stop] += left[:, first:stop].T @ right; a triangle of it, if left is right."""
    cdef Product* p = <Product*>job
    cdef double* left = p.left + first * p.left_stride
    cdef double* out = p.out + first * p.n_right
    cdef Py_ssize_t done = stop if p.left == p.right else 0
    if done:
        blas.add_gram(True, stop - first, p.rows, 1, left, p.rows, out + first, p.n_right)
    if done < p.n_right:
        blas.add_cross(p.rows, p.n_right - done, p.right + done * p.rows, p.rows, stop - first,
                       left, p.left_stride, out + done, p.n_right)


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
        cdef Product product
        while first < self.n_rows:
            rows = min(chunk, self.n_rows - first)
            product = Product(rows, right, rows, right, n_b, out)
            if a == b:
                for i in range(rows if weight else 0):
                    root[i] = sqrt(weight[first + i])
                self.pack(b, n_b, first, rows, root if weight else NULL, right)
            else:
                self.pack(b, n_b, first, rows, weight + first if weight else NULL, right)
                if in_place:
                    product.left = self.values + a[0] * self.stride + first
                    product.left_stride = self.stride
                else:
                    product.left = right + chunk * n_b
                    self.pack(a, n_a, first, rows, NULL, product.left)
            self.monitor.share(multiply_panel, &product, n_a, PANEL,
                               self.cross_cost(n_a, n_b) * rows / self.n_rows / (1 + (a == b)))
            first += rows
        return 0

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 15 + 0.22 * self.n_rows

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return 500 + self.n_rows * (0.055 * n_a * n_b + 0.4 * (n_a + n_b))


cdef class SparseColumns(Columns):
    """Stored by columns and, once a Gram block is wanted, by rows too."""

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

    cdef int index_rows(self) except -1 nogil:
        """Add the new columns to the row-wise copy. A row that is full moves to the end."""
        cdef Py_ssize_t slot, e, r
        cdef Row* row
        self.reserve(&self.row_index, self.n_rows, sizeof(Row))
        for e in range(self.start[self.n_indexed], self.start[self.count]):
            self.row_index[self.rows[e]].wanted += 1
        for r in range(self.n_rows):
            row = &self.row_index[r]
            if row.wanted > row.capacity:
                row.capacity = min(2 * <Py_ssize_t>row.wanted, 1 << 30)
                self.reserve(&self.row_entries, self.n_row_entries + row.capacity, sizeof(Entry))
                memcpy(self.row_entries + self.n_row_entries, self.row_entries + row.start,
                       row.size * sizeof(Entry))
                row.start = self.n_row_entries
                self.n_row_entries += row.capacity
        for slot in range(self.n_indexed, self.count):
            for e in range(self.start[slot], self.start[slot + 1]):
                row = &self.row_index[self.rows[e]]
                self.row_entries[row.start + row.size] = Entry(self.values[e], slot)
                row.size += 1
            self.monitor.spend(10 * (self.start[slot + 1] - self.start[slot]))
        self.n_indexed = self.count
        return 0

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        """Each column of b is multiplied with all columns at once, through the rows it is in."""
        cdef Py_ssize_t i, j, edge = self.count if a == b else 0
        if self.n_indexed < self.count:
            self.index_rows()
        cdef double cost = self.cross_cost(n_a, n_b) / n_b / (1 + (a == b))
        self.reserve(&self.sums, self.count)
        for i in range(0 if a == b else n_a):
            edge = max(edge, a[i])
        for j in range(n_b - 1, -1, -1):
            if a == b:
                edge = min(edge, b[j])
                self.multiply_all(b[j], weight, edge, self.count - 1)
                for i in range(j, n_b):
                    out[j * n_b + i] += self.sums[b[i]]
            else:
                self.multiply_all(b[j], weight, 0, edge)
                for i in range(n_a):
                    out[i * n_b + j] += self.sums[a[i]]
            self.monitor.spend(cost)
        return 0

    cdef void multiply_all(self, Py_ssize_t slot, const double* weight, Py_ssize_t low,
                           Py_ssize_t high) noexcept nogil:
        """sums[s] = x[s] @ (weight * x[slot]), for the slots up to `high` or from `low` on."""
        cdef Py_ssize_t i, e, stop = self.start[slot + 1]
        cdef double* sums = self.sums
        cdef const Row* row
        cdef const Entry* entries
        cdef double x
        clear(high + 1 - low, sums + low)
        for e in range(self.start[slot], stop):
            prefetch(self.row_index + self.rows[min(e + 12, stop - 1)])
            row = self.row_index + self.rows[min(e + 4, stop - 1)]
            entries = self.row_entries + row.start + (row.size - 20 if low else 0)
            for i in range(5):
                prefetch(entries + 5 * i)
            row = self.row_index + self.rows[e]
            entries = self.row_entries + row.start
            x = self.values[e] * weight[self.rows[e]] if weight else self.values[e]
            if low:
                i = row.size - 1
                while i >= 0 and entries[i].slot >= low:
                    sums[entries[i].slot] += x * entries[i].value
                    i -= 1
            else:
                i = 0
                while i < row.size and entries[i].slot <= high:
                    sums[entries[i].slot] += x * entries[i].value
                    i += 1

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return 12 + 0.7 * (self.start[slot + 1] - self.start[slot])

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        cdef double entries = self.start[self.count] / max(<double>self.count, 1.0)
        cdef double unindexed = self.start[self.count] - self.start[self.n_indexed]
        return (200 + 12 * unindexed + 1.5 * n_a * n_b
                + n_b * entries * (20 + 1.0 * n_a * entries / self.n_rows))
