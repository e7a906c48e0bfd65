"""Sparse X as CSC or CSR, with 32- or 64-bit values and indices.

A line is a column of CSC or a row of CSR.
"""

import numpy as np

from libc.stdint cimport int64_t, uint64_t
from libc.stdlib cimport free

from . cimport kernels
from .columns cimport Columns
from .kernels cimport index, real
from .matrix cimport Matrix, Selection, gain_of
from .memory cimport Arena, prefetch, zeroed
from .monitor cimport Monitor
from .sparse_columns cimport Column, SparseColumns


cdef enum:
    MOST_PARTS = 4  # of the rows of CSR; each needs sums of its own
    BAND = 1 << 22  # entries of CSR that are read together
    SHORT = 64  # entries of a column
    FAR = 1 << 17  # entries of a vector that is too long for the nearer caches


cdef enum Operation:
    SUM_COLUMNS, DOT_COLUMNS, COPY_COLUMNS
    ADD_ROWS, ADD_SQUARED_ROWS, COUNT_IN_ROWS, COPY_FROM_ROWS


cdef struct Pass:
    # The arguments of any operation, as a job for threads and for one switch over storage types.
    Operation operation
    void* matrix
    const double* vector
    Py_ssize_t stride  # of `vector` and `weight`
    double* out
    Selection* selection
    Py_ssize_t first, stop  # the lines, where threads share out something else
    # Sums of the columns' entries and squares.
    const double* weight  # NULL if each is `unit`
    double unit
    double* mean
    double* variance
    # Gathering. From CSR, `wanted` has a bit for each column, and `place` its number.
    Column* target
    uint64_t* wanted
    int* place
    char* row_is_wanted
    Py_ssize_t* filled


cdef Pass new_pass(Operation operation, SparseMatrix X, const double* vector,
                   double* out) noexcept nogil:
    return Pass(operation, <void*>X, vector, 1, out, NULL, 0, 0, NULL, 0, NULL, NULL, NULL, NULL,
                NULL, NULL, NULL)


cdef Py_ssize_t count_parts(Py_ssize_t n_entries, Py_ssize_t n_sums) noexcept nogil:
    """Into how many parts the rows can be split, if each needs sums of its own."""
    cdef Py_ssize_t n_parts = min(max(n_entries // (8 * n_sums), 1), MOST_PARTS)
    return n_parts - (n_parts == 3)


cdef class Scratch(Arena):
    cdef Py_ssize_t* last_line
    cdef Py_ssize_t* filled
    cdef uint64_t* wanted
    cdef char* row_is_wanted


cdef class SparseMatrix(Matrix):
    """Wraps a scipy matrix whose `indptr` is sound. `has_duplicates` ones must not be fitted."""

    cdef const void* values
    cdef const void* indices
    cdef const Py_ssize_t* start
    cdef Py_ssize_t n_lines
    cdef bint single, wide_indices, far
    cdef object source
    cdef readonly bint has_duplicates

    def __init__(self, X):
        self.source = X
        self.n_rows, self.n_columns = X.shape
        self.by_column = X.format == "csc"
        self.n_lines = self.n_columns if self.by_column else self.n_rows
        self.start = <const Py_ssize_t*>self.address(
            np.ascontiguousarray(X.indptr, np.intp), (self.n_lines + 1) * sizeof(Py_ssize_t))
        cdef Py_ssize_t size = self.start[self.n_lines]
        self.values = self.address(X.data, size * X.data.itemsize)
        self.indices = self.address(X.indices, size * X.indices.itemsize)
        self.single = X.data.itemsize == 4
        self.wide_indices = X.indices.itemsize == 8
        self.far = (self.n_rows if self.by_column else self.n_columns) >= FAR
        self.pass_cost = 1.0 * size + 8.0 * self.n_lines
        if self.by_column:
            self.column_start = self.start
        else:
            self.scans = True
            self.shadow_bytes = size * (X.data.itemsize + X.indices.itemsize)
            self.shadow_cost = 8.0 * size
        cdef Scratch scratch = Scratch()
        with nogil:
            if self.wide_indices:
                self.has_duplicates = check_indices(self, <const int64_t*>self.indices, scratch)
            else:
                self.has_duplicates = check_indices(self, <const int*>self.indices, scratch)

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        cdef Pass job = new_pass(SUM_COLUMNS, self, vector, product)
        cdef double vector_total = kernels.total(self.n_rows, vector)
        cdef Py_ssize_t j
        cdef double* pairs = NULL
        job.weight, job.mean, job.variance = weight, mean, variance
        if self.by_column:
            job.weight, job.unit = NULL, weight[0]
            for j in range(self.n_rows):
                job.weight = job.weight if weight[j] == job.unit else weight
            if job.weight:  # side by side, a row's two numbers cost one cache miss
                pairs = <double*>zeroed(2 * self.n_rows * sizeof(double))
                for j in range(self.n_rows):
                    pairs[2 * j], pairs[2 * j + 1] = vector[j], weight[j]
                job.vector, job.weight, job.stride = pairs, pairs + 1, 2
            try:
                monitor.share(do_pass, &job, self.n_lines, 1, 1.5 * self.pass_cost)
            finally:
                free(pairs)
        while job.stop < self.n_lines and not self.by_column:
            job.first = job.stop
            while job.stop < self.n_lines and self.start[job.stop] - self.start[job.first] < BAND:
                job.stop += 1
            monitor.share(sum_rows, &job, 3, 1, 3 * self.pass_cost * (job.stop - job.first)
                          / self.n_lines)
        for j in range(self.n_columns):
            variance[j] -= mean[j] * mean[j]
            product[j] -= mean[j] * vector_total
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t i, k, width = selection.count if self.by_column else self.n_columns
        cdef double total, cost = 8.0 * width
        cdef Pass job
        for i in range(width * self.by_column):
            cost += self.start[selection.columns[i] + 1] - self.start[selection.columns[i]]
        for k in range(n_vectors):
            job = new_pass(DOT_COLUMNS, self, vectors + k * self.n_rows, out + k * width)
            total = kernels.total(self.n_rows, job.vector)
            if self.by_column:
                job.selection = selection
                monitor.share(do_pass, &job, width, 1, cost)
                for i in range(width):
                    job.out[i] -= selection.centre[selection.columns[i]] * total
            else:
                kernels.rescale(width, selection.centre, 0, -total, job.out)
                self.add_rows(job, monitor)
        return 0

    cdef int add_rows(self, Pass job, Monitor monitor) except -1 nogil:
        """out += vector @ X. The first part of the rows adds into out, the others into copies."""
        cdef Py_ssize_t part, p = self.n_columns, n_parts = count_parts(self.start[self.n_lines], p)
        cdef Pass parts[MOST_PARTS]
        cdef double* copies = <double*>zeroed((n_parts - 1) * p * sizeof(double))
        job.operation = ADD_ROWS
        self.split_rows(job, parts, n_parts)
        for part in range(1, n_parts):
            parts[part].out = copies + (part - 1) * p
        try:
            monitor.share(do_parts, parts, n_parts, 1, self.pass_cost)
            for part in range(1, n_parts):
                kernels.axpy(p, 1, parts[part].out, job.out)
        finally:
            free(copies)
        return 0

    cdef void split_rows(self, Pass job, Pass* parts, Py_ssize_t n_parts) noexcept nogil:
        cdef Py_ssize_t part
        for part in range(n_parts):
            job.first, job.stop = job.stop, self.n_rows * (part + 1) // n_parts
            parts[part] = job

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef Pass job = new_pass(COPY_COLUMNS, self, NULL, NULL)
        cdef Py_ssize_t i, j, n_entries = 0
        job.selection, job.target = selection, (<SparseColumns>target).plan(selection.count)
        if not self.by_column:
            with gil:
                scratch = Scratch()
                with nogil:
                    return self.gather_from_rows(job, <SparseColumns>target, scratch)
        for i in range(selection.count):
            j = selection.columns[i]
            job.target[i].size = self.start[j + 1] - self.start[j]
            n_entries += job.target[i].size
            job.target[i].values = <double*>self.values + self.start[j]
            job.target[i].rows = <int*>self.indices + self.start[j]
        # Short columns are swept faster when they lie side by side.
        cdef bint in_place = n_entries > SHORT * selection.count and not (
            self.single or self.wide_indices or selection.gain)
        (<SparseColumns>target).append(selection.count, in_place)
        if in_place:
            return 0
        return target.monitor.share(do_pass, &job, selection.count, 1, 3.0 * n_entries)

    cdef int gather_from_rows(self, Pass job, SparseColumns target,
                              Scratch scratch) except -1 nogil:
        """Count the columns' entries in each part of the rows, and then copy them."""
        cdef Py_ssize_t i, j, part, end = 0, count = job.selection.count
        cdef Py_ssize_t n_parts = count_parts(self.start[self.n_lines], count)
        cdef Pass parts[MOST_PARTS]
        scratch.reserve(&scratch.wanted, self.n_columns // 64 + 1)
        scratch.reserve(&scratch.row_is_wanted, self.n_rows, 1)
        scratch.reserve(&scratch.filled, n_parts * (count + 8))
        job.wanted, job.row_is_wanted = scratch.wanted, scratch.row_is_wanted
        job.place = <int*>scratch.allot(self.n_columns * sizeof(int))
        for i in range(count):
            j = job.selection.columns[i]
            job.wanted[j // 64] |= 1ULL << j % 64
            job.place[j] = i
        job.operation = COUNT_IN_ROWS
        self.split_rows(job, parts, n_parts)
        for part in range(n_parts):
            parts[part].filled = scratch.filled + part * (count + 8)
        target.monitor.share(do_parts, parts, n_parts, 1, self.pass_cost)
        for i in range(count):  # each count becomes a place among all the new columns' entries
            job.target[i].size = -end
            for part in range(n_parts):
                parts[part].operation = COPY_FROM_ROWS
                parts[part].filled[i], end = end, end + parts[part].filled[i]
            job.target[i].size += end
        target.append(count, False)
        return target.monitor.share(do_parts, parts, n_parts, 1, self.pass_cost)

    cdef Columns new_columns(self, Monitor monitor):
        return SparseColumns(self.n_rows, monitor)

    cdef Matrix build_shadow(self, Monitor monitor):
        return SparseMatrix(self.source.tocsc())


cdef bint all_rise(const index* indices, const Py_ssize_t* start, Py_ssize_t n_lines,
                   Py_ssize_t limit) noexcept nogil:
    """Whether these lines' indices rise within range: they then fall only where a line starts."""
    cdef Py_ssize_t line, e
    cdef Py_ssize_t n_falls = kernels.count_falls(start[n_lines] - start[0], indices + start[0])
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
    cdef Py_ssize_t line, e, limit = X.n_rows if X.by_column else X.n_columns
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


cdef void do_parts(void* parts, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Pass* part = <Pass*>parts + first
    while part < <Pass*>parts + stop:
        do_pass(part, part.first, part.stop)
        part += 1


cdef void sum_rows(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    """The three sums of `moments` are three parts, which write to different places."""
    cdef Pass* whole = <Pass*>job
    cdef Pass parts[3]
    parts[0] = parts[1] = parts[2] = whole[0]
    parts[0].operation = ADD_SQUARED_ROWS
    parts[1].operation = parts[2].operation = ADD_ROWS
    parts[0].vector = parts[1].vector = whole.weight
    parts[0].out, parts[1].out = whole.variance, whole.mean
    do_parts(parts, first, stop)


cdef void do_pass(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef void* X = (<Pass*>job).matrix
    cdef const void* values = (<SparseMatrix>X).values
    cdef const void* indices = (<SparseMatrix>X).indices
    if (<SparseMatrix>X).single and (<SparseMatrix>X).wide_indices:
        do_typed_pass(<const float*>values, <const int64_t*>indices, <Pass*>job, first, stop)
    elif (<SparseMatrix>X).single:
        do_typed_pass(<const float*>values, <const int*>indices, <Pass*>job, first, stop)
    elif (<SparseMatrix>X).wide_indices:
        do_typed_pass(<const double*>values, <const int64_t*>indices, <Pass*>job, first, stop)
    else:
        do_typed_pass(<const double*>values, <const int*>indices, <Pass*>job, first, stop)


cdef void do_typed_pass(const real* values, const index* indices, Pass* job, Py_ssize_t first,
                        Py_ssize_t stop) noexcept nogil:
    cdef const Py_ssize_t* start = (<SparseMatrix>job.matrix).start
    cdef bint by_column = (<SparseMatrix>job.matrix).by_column, far = (<SparseMatrix>job.matrix).far
    cdef const Py_ssize_t* lines = job.selection.columns if by_column and job.selection else NULL
    cdef Py_ssize_t i, e, line, at
    for i in range(first, 0 if by_column else stop):
        at = start[i]
        read_row(start[i + 1] - at, values + at, indices + at, job, i,
                 min(start[stop] - start[i + 1], 128) * far)
    for i in range(first, stop if by_column else 0):
        if lines:
            prefetch(start + lines[min(i + 12, stop - 1)])
            line = lines[min(i + 4, stop - 1)]
            for e in range(start[line], min(start[line + 1] + 7, start[line] + 128), 16):
                prefetch(values + e)
                prefetch(values + e + 8)
                prefetch(indices + e)
        if far and job.vector:
            line = lines[min(i + 3, stop - 1)] if lines else min(i + 3, stop - 1)
            for e in range(start[line], min(start[line + 1], start[line] + 64)):
                prefetch(job.vector + job.stride * indices[e])
        line = lines[i] if lines else i
        at = start[line]
        read_column(start[line + 1] - at, values + at, indices + at, job, line, i)


cdef inline void read_column(Py_ssize_t size, const real* x, const index* rows, Pass* job,
                             Py_ssize_t j, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t e
    cdef double first = 0, second = 0, product = 0, term
    if job.operation == DOT_COLUMNS:
        job.out[place] = kernels.sparse_dot(size, x, rows, job.vector)
    elif job.operation == SUM_COLUMNS:
        for e in range(size):
            term = x[e] * (job.weight[job.stride * rows[e]] if job.weight else job.unit)
            first += term
            second += term * x[e]
            product += job.vector[job.stride * rows[e]] * x[e]
        job.mean[j], job.variance[j], job.out[j] = first, second, product
    else:
        kernels.rescale(size, x, 0, gain_of(job.selection.gain, j), job.target[place].values)
        for e in range(size):
            job.target[place].rows[e] = rows[e]


cdef inline void read_row(Py_ssize_t size, const real* x, const index* columns, Pass* job,
                          Py_ssize_t row, Py_ssize_t ahead) noexcept nogil:
    """`ahead` is how many entries in advance the sums' places are fetched."""
    cdef Py_ssize_t e, at, n_found = 0
    cdef size_t j
    cdef const uint64_t* wanted = job.wanted
    cdef const int* place = job.place
    cdef Py_ssize_t* filled = job.filled
    cdef double* out = job.out
    cdef bint squared = job.operation == ADD_SQUARED_ROWS
    cdef double a
    if squared or job.operation == ADD_ROWS:
        a = job.vector[row]
        for e in range(size if a or squared else 0):
            prefetch(out + columns[e + ahead])
            out[columns[e]] += a * x[e] * (x[e] if squared else 1)
    elif job.operation == COUNT_IN_ROWS:
        for e in range(size):
            j = columns[e]
            if wanted[j // 64] >> j % 64 & 1:
                filled[place[j]] += 1
                n_found += 1
        job.row_is_wanted[row] = n_found > 0
    elif job.row_is_wanted[row]:
        for e in range(size):
            j = columns[e]
            if wanted[j // 64] >> j % 64 & 1:
                at = filled[place[j]]
                filled[place[j]] = at + 1
                job.target.rows[at] = row
                job.target.values[at] = x[e] * gain_of(job.selection.gain, j)
