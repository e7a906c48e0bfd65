"""What CSC and CSR share, and the working set's columns when X is either.

Their values and indices have 32 or 64 bits. A line is a column of CSC or a row of CSR.
"""

import numpy as np

cimport cython
from libc.math cimport INFINITY
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from ..runtime cimport Arena, Monitor, clear, copy, prefetch, round_up
from ..simd cimport kernels
from ..simd.lines cimport count_falls, gather_rows, index, scatter_rows, sparse_axpy, sparse_dot

cdef Py_ssize_t FEW = 64  # columns
cdef double COLUMN_COST = 12, ENTRY_COST = 0.7  # nanoseconds in a pass


cdef enum:
    MOST_LANES = 1024  # outputs whose sums fit on the stack
    IN_CACHE = 100_000  # entries
    FAR = 1 << 17  # entries of a vector that is too long for the nearer caches


cdef inline Py_ssize_t lanes_for(Py_ssize_t width) noexcept nogil:
    """The length of a row of interleaved vectors: whole registers."""
    return width if width <= 2 else round_up(width, 4)


cdef inline void expect(SparseColumns columns, Py_ssize_t slot) noexcept nogil:
    """Start on the entries that the kernels' own look-ahead would miss."""
    cdef Column* x = columns.column + slot
    cdef Py_ssize_t e
    if columns.n_entries > IN_CACHE:
        for e in range(0, min(x.size + 7, 128), 16):
            prefetch(x.values + e)
            prefetch(x.values + e + 8)
            prefetch(x.rows + e)


@cython.final
cdef class SparseColumns(Columns):
    """Stored by columns and, once a large Gram block is wanted, by rows too.

    If it `has_ones`, they are in slot 0, and whole passes do not read them.
    """

    cdef Column* plan(self, Py_ssize_t count) except NULL nogil:
        """The next `count` columns, for the caller to give their sizes."""
        self.reserve(&self.column, self.count + count, sizeof(Column))
        return self.column + self.count

    cdef int append(self, Py_ssize_t count, bint in_place) except -1 nogil:
        """Add the planned columns. Unless they point into X, they get room, one after another."""
        cdef Py_ssize_t slot, total = 0
        for slot in range(self.count, self.count + count):
            total += self.column[slot].size
        cdef double* values = NULL if in_place else <double*>self.allot(12 * total)
        cdef int* rows = NULL if in_place else <int*>(values + total)
        if not in_place:
            for slot in range(self.count, self.count + count):
                self.column[slot].values, self.column[slot].rows = values, rows
                values += self.column[slot].size
                rows += self.column[slot].size
        self.count += count
        self.n_entries += total
        self.anticipate(0, 0)
        return 0

    cdef double anticipate(self, Py_ssize_t count, double n_entries) noexcept nogil:
        self.n_anticipated = n_entries
        self.mean_size = (self.n_entries + n_entries) / max(self.count + count, 1)
        self.cross_bytes = 36 * (self.n_entries + n_entries)  # rows have room to grow, and holes
        return COLUMN_COST + ENTRY_COST * self.mean_size

    cdef int append_ones(self) except -1 nogil:
        cdef Column* ones = self.plan(1)
        cdef Py_ssize_t i
        ones.size, self.has_ones = self.n_rows, True
        self.append(1, False)
        for i in range(self.n_rows):
            ones.rows[i], ones.values[i] = i, 1
        return 0

    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil:
        cdef Column x = self.column[slot]
        cdef Py_ssize_t e
        cdef double result = 0
        expect(self, min(slot + 1, self.count - 1))  # sweeps go in this order
        if weight == NULL:
            return sparse_dot(x.size, x.values, x.rows, vector)
        for e in range(x.size):
            result += x.values[e] * weight[x.rows[e]] * vector[x.rows[e]]
        return result

    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil:
        cdef Column* x = self.column + slot
        sparse_axpy(x.size, a, x.values, x.rows, vector, weight)

    cdef const double* interleave(self, const double* vectors, Py_ssize_t width,
                                  Py_ssize_t count) except? NULL nogil:
        cdef Py_ssize_t i, k, n = self.n_rows, lanes = lanes_for(width)
        if not 1 < width <= MOST_LANES or count * self.mean_size < 3 * n:
            return NULL
        self.reserve(&self.interleaved, lanes * n)
        for i in range(n):
            for k in range(lanes):
                self.interleaved[i * lanes + k] = vectors[k * n + i] if k < width else 0
        return self.interleaved

    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil:
        cdef Py_ssize_t i, k, lanes = lanes_for(width)
        cdef double sums[MOST_LANES]
        cdef Column* x
        if vectors == self.interleaved:
            clear(lanes, sums)
        for i in range(count):
            expect(self, slots[min(i + 1, count - 1)])
            x = self.column + slots[i]
            if vectors == self.interleaved:
                gather_rows(x.size, x.values, x.rows, self.n_rows, vectors, lanes, sums)
                for k in range(width):
                    out[i * width + k], sums[k] = sums[k], 0
                continue
            for k in range(width):
                out[i * width + k] = (
                    kernels.total(x.size, vectors + k * x.size) if slots[i] < self.has_ones
                    else sparse_dot(x.size, x.values, x.rows, vectors + k * self.n_rows))

    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Py_ssize_t i, k, n_entries = 0
        cdef double* out
        cdef Column* x
        if self.interleave(vectors, width, count):
            return self.combine_interleaved(slots, count, a, width, vectors)
        for i in range(count):
            expect(self, slots[min(i + 1, count - 1)])
            x = self.column + slots[i]
            for k in range(width):
                out = vectors + k * self.n_rows
                if slots[i] < self.has_ones:
                    kernels.rescale(x.size, out, -a[i * width + k], 1, out)
                else:
                    sparse_axpy(x.size, a[i * width + k], x.values, x.rows, out, NULL)
            n_entries += x.size
        return self.monitor.spend(width * (COLUMN_COST * count + ENTRY_COST * n_entries))

    cdef int combine_interleaved(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                                 Py_ssize_t width, double* vectors) except -1 nogil:
        cdef Py_ssize_t i, k, n = self.n_rows, lanes = lanes_for(width)
        cdef double padded[MOST_LANES]
        cdef Column* x
        clear(lanes, padded)
        for i in range(count):
            expect(self, slots[min(i + 1, count - 1)])
            x = self.column + slots[i]
            copy(width, a + i * width, padded)
            scatter_rows(x.size, x.values, x.rows, n, self.interleaved, lanes, padded)
        for i in range(n):
            for k in range(width):
                vectors[k * n + i] = self.interleaved[i * lanes + k]
        return self.monitor.spend((1 + lanes / 8.0) * count
                                  * (COLUMN_COST + ENTRY_COST * self.mean_size))

    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil:
        cdef Column x = self.column[slot]
        cdef Py_ssize_t e
        cdef double term, first = 0, second = 0
        if weight == NULL:
            total[0] = kernels.total(x.size, x.values)
            return kernels.dot(x.size, x.values, x.values)
        for e in range(x.size):
            term = x.values[e] * weight[x.rows[e]]
            first += term
            second += term * x.values[e]
        total[0] = first
        return second

    cdef void squares(self, Py_ssize_t slot, const double* interleaved, Py_ssize_t width,
                      double* out) noexcept nogil:
        cdef Py_ssize_t e, first, lanes = lanes_for(width)
        cdef Column x = self.column[slot]
        cdef double squared[256]
        clear(lanes, out)
        for first in range(0, x.size, 256):
            for e in range(first, min(first + 256, x.size)):
                squared[e - first] = x.values[e] * x.values[e]
            gather_rows(min(x.size - first, 256), &squared[0], x.rows + first, self.n_rows,
                        interleaved, lanes, out)

    cdef int cross_by_columns(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b,
                              Py_ssize_t n_b, const double* weight, double* out) except -1 nogil:
        """Each column of b is spread out over a vector of zeros, which those of a then read."""
        cdef Py_ssize_t i, j, e
        cdef double product
        self.reserve(&self.spread, self.n_rows)
        for j in range(n_b):
            self.axpy(b[j], 1, self.spread, weight)
            for i in range(j + 1 if a == b else n_a):
                if a[i] < self.has_ones:
                    self.square(b[j], weight, &product)
                else:
                    product = self.dot(a[i], self.spread, NULL)
                out[i * n_b + j] += product
            for e in range(self.column[b[j]].size):
                self.spread[self.column[b[j]].rows[e]] = 0
            self.monitor.spend(self.cost_by_columns(n_a, 1) / (1 + (a == b)))
        return 0

    cdef int index_rows(self) except -1 nogil:
        """Add the new columns to the row-wise copy. A row that is full moves to the end."""
        cdef Py_ssize_t slot, e, r, end
        cdef Column x
        cdef Row* row
        self.reserve(&self.row_index, self.n_rows, sizeof(Row))
        for slot in range(self.n_indexed, self.count):
            x = self.column[slot]
            for e in range(x.size):
                self.row_index[x.rows[e]].counted += 1
        for r in range(self.n_rows):
            row, end = &self.row_index[r], self.n_row_entries
            if row.size + row.counted > row.capacity:
                row.capacity = min(2 * <Py_ssize_t>(row.size + row.counted), 1 << 30)
                self.reserve(&self.row_values, end + row.capacity)
                self.reserve(&self.row_slots, end + row.capacity, sizeof(int))
                copy(row.size, self.row_values + row.start, self.row_values + end)
                memcpy(self.row_slots + end, self.row_slots + row.start, row.size * sizeof(int))
                row.start, self.n_row_entries = end, end + row.capacity
            row.counted = 0
        for slot in range(self.n_indexed, self.count):
            x = self.column[slot]
            for e in range(x.size):
                row = &self.row_index[x.rows[min(e + 8, x.size - 1)]]
                prefetch(self.row_values + row.start + row.size)
                prefetch(self.row_slots + row.start + row.size)
                row = &self.row_index[x.rows[e]]
                self.row_values[row.start + row.size] = x.values[e]
                self.row_slots[row.start + row.size] = slot
                row.size += 1
            self.monitor.spend(10 * x.size)
        self.n_indexed, self.n_indexed_entries = self.count, self.n_entries
        return 0

    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil:
        """Each column of b is multiplied with all columns at once, through the rows it is in."""
        cdef Py_ssize_t i, j, low = self.count if a == b else 0
        if self.cost_by_columns(n_a, n_b) < self.cost_by_rows(n_a, n_b):
            return self.cross_by_columns(a, n_a, b, n_b, weight, out)
        if self.n_indexed < self.count:
            self.index_rows()
        cdef double cost = self.cost_by_rows(n_a, n_b) / n_b / (1 + (a == b))
        self.reserve(&self.sums, self.count)
        for j in range(n_b - 1, -1, -1):
            low = min(low, b[j])
            self.multiply_all(b[j], weight, low)
            if a == b:
                for i in range(j, n_b):
                    out[j * n_b + i] += self.sums[b[i]]
            else:
                for i in range(n_a):
                    out[i * n_b + j] += self.sums[a[i]]
            self.monitor.spend(cost)
        if a == b:
            for j in range(n_b):
                for i in range(self.column[b[j]].size):
                    self.row_index[self.column[b[j]].rows[i]].counted = 0
        return 0

    cdef void multiply_all(self, Py_ssize_t slot, const double* weight,
                           Py_ssize_t low) noexcept nogil:
        """sums[s] = x[s] @ (weight * x[slot]), for the slots from `low` on.

        From call to call `low` falls, and each row has `counted` its entries from there on.
        """
        cdef Column x = self.column[slot]
        cdef Py_ssize_t i, e, end, count
        cdef Row* row
        clear(self.count - low, self.sums + low)
        for e in range(x.size):
            prefetch(self.row_index + x.rows[min(e + 12, x.size - 1)])
            row = self.row_index + x.rows[min(e + 3, x.size - 1)]
            end = row.start + row.size
            for i in range(end - min(row.counted + 4 if low else row.size, 128), end + 15, 16):
                prefetch(self.row_values + i)
                prefetch(self.row_values + i + 8)
                prefetch(self.row_slots + i)
            row = self.row_index + x.rows[e]
            end, count = row.start + row.size, row.counted if low else row.size
            if low:
                while count < row.size and self.row_slots[end - count - 1] >= low:
                    count += 1
                row.counted = count
            sparse_axpy(count, x.values[e] * weight[x.rows[e]] if weight else x.values[e],
                        self.row_values + end - count, self.row_slots + end - count, self.sums,
                        NULL)

    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil:
        return COLUMN_COST + ENTRY_COST * self.column[slot].size

    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil:
        return min(self.cost_by_columns(n_a, n_b), self.cost_by_rows(n_a, n_b))

    cdef double cost_by_columns(self, double n_a, double n_b) noexcept nogil:
        """For more than a few columns, the rows' index soon pays for itself."""
        if max(self.count, n_a) > FEW:
            return INFINITY
        return n_b * (3 + n_a) * (COLUMN_COST + ENTRY_COST * self.mean_size)

    cdef double cost_by_rows(self, double n_a, double n_b) noexcept nogil:
        cdef double unindexed = self.n_entries + self.n_anticipated - self.n_indexed_entries
        return (200 + 12 * unindexed + 1.5 * n_a * n_b
                + n_b * self.mean_size * (20 + n_a * self.mean_size / self.n_rows))


cdef class Scratch(Arena):
    cdef Py_ssize_t* last_line


cdef class SparseMatrix(Matrix):
    """Wraps a scipy matrix whose `indptr` is sound.

    Until `has_duplicates` has checked the indices and made them `trusted`, only `multiply` is safe:
    an index out of range leaves a NaN in its product.
    Lines are `far` if a vector as long as one does not stay in the cache.
    """

    def __init__(self, X):
        self.source = X
        self.n_rows, self.n_columns = X.shape
        self.by_column = X.format == "csc"
        self.n_lines, self.line_length = X.shape[::-1] if self.by_column else X.shape
        self.start = <const Py_ssize_t*>self.address(
            np.ascontiguousarray(X.indptr, np.intp), (self.n_lines + 1) * sizeof(Py_ssize_t))
        self.n_entries = self.start[self.n_lines]
        self.values = self.address(X.data, self.n_entries * X.data.itemsize)
        self.indices = self.address(X.indices, self.n_entries * X.indices.itemsize)
        self.single, self.wide_indices = X.data.itemsize == 4, X.indices.itemsize == 8
        self.far = self.line_length >= FAR
        self.pass_cost = 1.0 * self.n_entries + 8.0 * self.n_lines

    def has_duplicates(self):
        """Whether a line holds an index twice. It refuses one that is out of range."""
        cdef Scratch scratch = Scratch()
        cdef bint repeated
        with nogil:
            if self.wide_indices:
                repeated = check_indices(self, <const int64_t*>self.indices, scratch)
            else:
                repeated = check_indices(self, <const int*>self.indices, scratch)
        self.trusted = not repeated
        return repeated

    cdef Columns new_columns(self, Monitor monitor):
        return SparseColumns(self.n_rows, monitor)


cdef bint all_rise(const index* indices, const Py_ssize_t* start, Py_ssize_t n_lines,
                   Py_ssize_t limit) noexcept nogil:
    """Whether these lines' indices rise within range: they then fall only where a line starts."""
    cdef Py_ssize_t line, e
    cdef Py_ssize_t n_falls = count_falls(start[n_lines] - start[0], indices + start[0])
    for line in range(n_lines):
        e = start[line]
        if e < start[line + 1]:
            if indices[e] < 0 or indices[start[line + 1] - 1] >= limit:
                return False
            if e > start[0]:
                n_falls -= indices[e] <= indices[e - 1]
    return n_falls == 0 and start[n_lines] - start[0] < 1LL << 32


cdef bint check_indices(SparseMatrix X, const index* indices, Scratch scratch) except -1 nogil:
    """Refuse an index out of range; return whether a line holds one twice."""
    cdef Py_ssize_t line, e, limit = X.line_length
    cdef bint repeated = False, sound = False
    for line in range(X.n_lines):
        if line % 128 == 0:
            sound = all_rise(indices, X.start + line, min(X.n_lines - line, 128), limit)
        if sound:
            continue
        scratch.reserve(&scratch.last_line, limit)
        for e in range(X.start[line], X.start[line + 1]):
            if not 0 <= indices[e] < limit:
                raise ValueError(f"X has the sparse index {indices[e]}, out of range for "
                                 f"its shape ({X.n_rows}, {X.n_columns})")
            repeated |= scratch.last_line[indices[e]] == line + 1
            scratch.last_line[indices[e]] = line + 1
    return repeated
