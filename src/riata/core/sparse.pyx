"""Sparse X as CSC or CSR, with 32- or 64-bit values and indices.

A line is a column of CSC or a row of CSR.
"""

import numpy as np

from libc.stdint cimport int64_t
from libc.stdlib cimport calloc, free

from . cimport kernels
from .columns cimport Columns, SparseColumns
from .kernels cimport index, real
from .matrix cimport CORRELATE, GATHER, MOMENTS, Matrix, Pass, Selection, new_pass
from .memory cimport Arena, clear
from .monitor cimport Monitor


cdef enum:
    MOST_PARTS = 4  # of a product with CSR; each needs a vector of its own


cdef class SparseMatrix(Matrix):
    """Wraps a scipy matrix whose `indptr` is sound. `has_duplicates` ones must not be fitted."""

    cdef const void* values
    cdef const void* indices
    cdef const Py_ssize_t* start
    cdef Py_ssize_t n_lines
    cdef bint single, wide_indices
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
        self.pass_cost = 1.0 * size + 8.0 * self.n_lines
        if not self.by_column:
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
        cdef Pass job = new_pass(MOMENTS, <void*>self, NULL, vector, 0, product, 0)
        cdef double vector_total = kernels.total(self.n_rows, vector)
        cdef Py_ssize_t j
        job.weight, job.mean, job.variance = weight, mean, variance
        if self.by_column:
            monitor.share(do_pass, &job, self.n_lines, 1, 1.5 * self.pass_cost)
        else:
            self.in_order(&job, monitor)
        for j in range(self.n_columns):
            variance[j] -= mean[j] * mean[j]
            product[j] -= mean[j] * vector_total
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Py_ssize_t i, j, k, p = self.n_columns
        cdef double total, cost = 8.0 * selection.count
        cdef Pass job = new_pass(CORRELATE, <void*>self, selection, NULL, 0, NULL, p)
        for i in range(selection.count * self.by_column):
            cost += self.start[selection.columns[i] + 1] - self.start[selection.columns[i]]
        for k in range(n_vectors):
            job.vectors, job.out = vectors + k * self.n_rows, out + k * p
            if self.by_column:
                monitor.share(do_pass, &job, selection.count, 1, cost)
            else:
                self.correlate_rows(&job, monitor)
            total = kernels.total(self.n_rows, job.vectors)
            for i in range(selection.count if self.by_column else p):
                j = selection.columns[i] if self.by_column else i
                job.out[j] -= selection.centre[j] * total
        return 0

    cdef int correlate_rows(self, Pass* job, Monitor monitor) except -1 nogil:
        """Each part of the rows adds into its own vector: the first into out, others into mean."""
        cdef Py_ssize_t part, p = self.n_columns
        job.count = max(1, min(<Py_ssize_t>MOST_PARTS, self.start[self.n_lines] // (10 * p)))
        job.mean = <double*>calloc((job.count - 1) * p + 1, sizeof(double))
        if job.mean == NULL:
            raise MemoryError
        clear(p, job.out)
        try:
            monitor.share(do_parts, job, job.count, 1, self.pass_cost)
            for part in range(job.count - 1):
                kernels.axpy(p, 1, job.mean + part * p, job.out)
        finally:
            free(job.mean)
        return 0

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef Pass job = new_pass(GATHER, <void*>self, selection, NULL, 0, NULL, 0)
        cdef Py_ssize_t i, j, size, n_entries = 0
        (<SparseColumns>target).extend(selection.count, 0)
        cdef Py_ssize_t* end = (<SparseColumns>target).start + target.count
        job.target = <void*>target
        if self.by_column:
            for i in range(selection.count):
                j = selection.columns[i]
                end[i + 1] = self.start[j + 1] - self.start[j]
        else:
            target.reserve(&(<SparseColumns>target).position, self.n_columns, sizeof(int))
            mark(<SparseColumns>target, selection, True)
            self.in_order(&job, target.monitor)  # counts
        for i in range(1, selection.count + 1):
            size, end[i] = end[i], end[0] + n_entries
            n_entries += size
        (<SparseColumns>target).extend(selection.count, n_entries)
        job.count = 1  # places: end[i + 1] goes from the start of column i to its end
        if self.by_column:
            target.monitor.share(do_pass, &job, selection.count, 1, 3.0 * n_entries)
        else:
            self.in_order(&job, target.monitor)
            mark(<SparseColumns>target, selection, False)
        target.count += selection.count
        return 0

    cdef int in_order(self, Pass* job, Monitor monitor) except -1 nogil:
        """A pass over rows that all write to the same places."""
        cdef Py_ssize_t first = 0, step = 1 + <Py_ssize_t>(self.n_lines * 1e6 / self.pass_cost)
        while first < self.n_lines:
            do_pass(job, first, min(first + step, self.n_lines))
            monitor.spend(2 * self.pass_cost * min(step, self.n_lines - first) / self.n_lines)
            first += step
        return 0

    cdef Columns new_columns(self, Monitor monitor):
        return SparseColumns(self.n_rows, monitor)

    cdef Matrix build_shadow(self, Monitor monitor):
        return SparseMatrix(self.source.tocsc())


cdef class Scratch(Arena):
    cdef Py_ssize_t* last_line


cdef bint check_indices(SparseMatrix X, const index* indices, Scratch scratch) except -1 nogil:
    """Refuse an index out of range; return whether a line holds one twice."""
    cdef Py_ssize_t line, e, first, stop, limit = X.n_rows if X.by_column else X.n_columns
    cdef int unsorted
    cdef bint repeated = False
    scratch.reserve(&scratch.last_line, limit)
    for line in range(X.n_lines):
        first, stop, unsorted = X.start[line], X.start[line + 1], 0
        for e in range(first + 1, stop):
            unsorted |= indices[e] <= indices[e - 1]
        if first == stop or not unsorted and indices[first] >= 0 and indices[stop - 1] < limit:
            continue
        for e in range(first, stop):
            if not 0 <= indices[e] < limit:
                raise ValueError(f"X has the sparse index {indices[e]}, out of range for "
                                 f"its shape ({X.n_rows}, {X.n_columns})")
            repeated |= scratch.last_line[indices[e]] == line + 1
            scratch.last_line[indices[e]] = line + 1
    return repeated


cdef void mark(SparseColumns target, Selection* selection, bint wanted) noexcept nogil:
    """Set `position` to 1 + each column's place in the selection, or back to 0."""
    cdef Py_ssize_t i
    for i in range(selection.count):
        target.position[selection.columns[i]] = (i + 1) * wanted
        if wanted:
            target.start[target.count + i + 1] = 0


cdef void do_parts(void* whole, Py_ssize_t first, Py_ssize_t stop) noexcept nogil:
    cdef Pass job = (<Pass*>whole)[0]
    cdef Py_ssize_t part, n = (<SparseMatrix>job.matrix).n_rows
    for part in range(first, stop):
        if part:
            job.out = job.mean + (part - 1) * job.stride
        do_pass(&job, n * part // job.count, n * (part + 1) // job.count)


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
    cdef bint by_column = (<SparseMatrix>job.matrix).by_column
    cdef Py_ssize_t i, line, at
    for i in range(first, stop):
        line = job.selection.columns[i] if by_column and job.selection else i
        at = start[line]
        if by_column:
            read_column(start[line + 1] - at, values + at, indices + at, job, line, i)
        else:
            read_row(start[line + 1] - at, values + at, indices + at, job, line)


cdef inline void read_column(Py_ssize_t size, const real* x, const index* rows, Pass* job,
                             Py_ssize_t j, Py_ssize_t place) noexcept nogil:
    cdef Py_ssize_t e
    cdef Py_ssize_t* end
    cdef double first = 0, second = 0, product = 0
    if job.operation == CORRELATE:
        job.out[j] = kernels.sparse_dot(size, x, rows, job.vectors)
    elif job.operation == MOMENTS:
        for e in range(size):
            first += job.weight[rows[e]] * x[e]
            second += job.weight[rows[e]] * x[e] * x[e]
            product += job.vectors[rows[e]] * x[e]
        job.mean[j], job.variance[j], job.out[j] = first, second, product
    else:
        end = (<SparseColumns>job.target).start + (<SparseColumns>job.target).count + place + 1
        kernels.rescale(size, x, 0, job.selection.gain[j],
                        (<SparseColumns>job.target).values + end[0])
        for e in range(size):
            (<SparseColumns>job.target).rows[end[0] + e] = rows[e]
        end[0] += size


cdef inline void read_row(Py_ssize_t size, const real* x, const index* columns, Pass* job,
                          Py_ssize_t row) noexcept nogil:
    cdef Py_ssize_t e, j, place
    cdef Py_ssize_t* end
    if job.operation == CORRELATE:
        kernels.sparse_axpy(size, job.vectors[row], x, columns, job.out, NULL)
    elif job.operation == MOMENTS:
        for e in range(size):
            j = columns[e]
            job.mean[j] += job.weight[row] * x[e]
            job.variance[j] += job.weight[row] * x[e] * x[e]
            job.out[j] += job.vectors[row] * x[e]
    else:
        end = (<SparseColumns>job.target).start + (<SparseColumns>job.target).count
        for e in range(size):
            j = columns[e]
            place = (<SparseColumns>job.target).position[j]
            if place:
                if job.count:
                    (<SparseColumns>job.target).rows[end[place]] = row
                    (<SparseColumns>job.target).values[end[place]] = x[e] * job.selection.gain[j]
                end[place] += 1
