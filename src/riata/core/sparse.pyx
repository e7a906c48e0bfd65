"""Sparse X as CSC or CSR, with 32- or 64-bit values and indices.

A line is a column of CSC or a row of CSR.
"""

import numpy as np

from libc.stdint cimport int64_t

from . cimport kernels
from .columns cimport Columns, SparseColumns
from .kernels cimport index, real
from .matrix cimport Matrix, Selection
from .memory cimport Arena
from .monitor cimport Monitor


cdef enum Operation:
    MOMENTS, CORRELATE, GATHER


cdef struct Request:
    # The arguments of any operation, so that one switch picks the storage types for all of them.
    Operation operation
    Selection* selection
    const double* weight
    const double* vector
    double* mean
    double* variance
    double* out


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

    cdef int serve(self, Request* request, SparseColumns target, Monitor monitor) except -1 nogil:
        cdef const float* single = <const float*>self.values
        cdef const double* full = <const double*>self.values
        cdef const int* narrow = <const int*>self.indices
        cdef const int64_t* wide = <const int64_t*>self.indices
        if self.single and self.wide_indices:
            return serve(self, single, wide, request, target, monitor)
        if self.single:
            return serve(self, single, narrow, request, target, monitor)
        if self.wide_indices:
            return serve(self, full, wide, request, target, monitor)
        return serve(self, full, narrow, request, target, monitor)

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil:
        cdef Request request = Request(MOMENTS, NULL, weight, vector, mean, variance, product)
        cdef double vector_total = kernels.total(self.n_rows, vector)
        cdef Py_ssize_t j
        self.serve(&request, None, monitor)
        for j in range(self.n_columns):
            variance[j] -= mean[j] * mean[j]
            product[j] -= mean[j] * vector_total
        return 0

    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil:
        cdef Request request
        cdef Py_ssize_t k
        for k in range(n_vectors):
            request = Request(CORRELATE, selection, NULL, vectors + k * self.n_rows, NULL, NULL,
                              out + k * self.n_columns)
            self.serve(&request, None, monitor)
        return 0

    cdef int gather(self, Selection* selection, Columns target) except -1 nogil:
        cdef Request request = Request(GATHER, selection, NULL, NULL, NULL, NULL, NULL)
        return self.serve(&request, <SparseColumns>target, target.monitor)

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


cdef int serve(SparseMatrix X, const real* values, const index* indices, Request* request,
               SparseColumns target, Monitor monitor) except -1 nogil:
    if request.operation == MOMENTS:
        return sum_moments(X, values, indices, request, monitor)
    if request.operation == CORRELATE:
        return correlate(X, values, indices, request, monitor)
    if X.by_column:
        return gather_from_columns(X, values, indices, request.selection, target)
    return gather_from_rows(X, values, indices, request.selection, target)


cdef int sum_moments(SparseMatrix X, const real* values, const index* indices, Request* request,
                     Monitor monitor) except -1 nogil:
    cdef const double* weight = request.weight
    cdef const double* vector = request.vector
    cdef Py_ssize_t line, e, other
    cdef double x, first, second, product
    for line in range(X.n_lines):
        if X.by_column:
            first = second = product = 0
            for e in range(X.start[line], X.start[line + 1]):
                other, x = indices[e], values[e]
                first += weight[other] * x
                second += weight[other] * x * x
                product += vector[other] * x
            request.mean[line], request.variance[line], request.out[line] = first, second, product
        else:
            for e in range(X.start[line], X.start[line + 1]):
                other, x = indices[e], values[e]
                request.mean[other] += weight[line] * x
                request.variance[other] += weight[line] * x * x
                request.out[other] += vector[line] * x
        monitor.spend(2 * (X.start[line + 1] - X.start[line]))
    return 0


cdef int correlate(SparseMatrix X, const real* values, const index* indices, Request* request,
                   Monitor monitor) except -1 nogil:
    cdef const double* centre = request.selection.centre
    cdef double total = kernels.total(X.n_rows, request.vector)
    cdef Py_ssize_t i, j, first, size
    if X.by_column:
        for i in range(request.selection.count):
            j = request.selection.columns[i]
            first, size = X.start[j], X.start[j + 1] - X.start[j]
            request.out[j] = (kernels.sparse_dot(size, values + first, indices + first,
                                                 request.vector) - centre[j] * total)
            monitor.spend(8 + size)
        return 0
    for j in range(X.n_columns):
        request.out[j] = -centre[j] * total
    for i in range(X.n_rows):
        first, size = X.start[i], X.start[i + 1] - X.start[i]
        kernels.sparse_axpy(size, request.vector[i], values + first, indices + first, request.out,
                            NULL)
        monitor.spend(8 + size)
    return 0


cdef int gather_from_columns(SparseMatrix X, const real* values, const index* indices,
                             Selection* selection, SparseColumns target) except -1 nogil:
    cdef Py_ssize_t i, j, e, first, size, place
    for i in range(selection.count):
        j = selection.columns[i]
        first, size, place = X.start[j], X.start[j + 1] - X.start[j], target.start[target.count]
        target.extend(1, size)
        kernels.rescale(size, values + first, 0, selection.gain[j], target.values + place)
        for e in range(size):
            target.rows[place + e] = indices[first + e]
        target.count += 1
        target.start[target.count] = place + size
        target.monitor.spend(3 * size)
    return 0


cdef int gather_from_rows(SparseMatrix X, const real* values, const index* indices,
                          Selection* selection, SparseColumns target) except -1 nogil:
    """One pass counts the selected columns' entries, and a second one places them."""
    cdef Py_ssize_t i, j, e, row, size, n_entries = 0
    target.extend(selection.count, 0)
    target.reserve(&target.position, X.n_columns, sizeof(int))
    cdef int* position = target.position  # 1 + the place in the selection; 0 between calls
    cdef Py_ssize_t* end = target.start + target.count
    for i in range(selection.count):
        position[selection.columns[i]] = i + 1
        end[i + 1] = 0
    for e in range(X.start[X.n_lines]):
        if position[indices[e]]:
            end[position[indices[e]]] += 1
    for i in range(1, selection.count + 1):
        size, end[i] = end[i], end[0] + n_entries
        n_entries += size
    target.extend(selection.count, n_entries)
    for row in range(X.n_rows):
        for e in range(X.start[row], X.start[row + 1]):
            j = indices[e]
            i = position[j]
            if i:
                target.rows[end[i]] = row
                target.values[end[i]] = values[e] * selection.gain[j]
                end[i] += 1
        target.monitor.spend(2 * (X.start[row + 1] - X.start[row]))
    for i in range(selection.count):
        position[selection.columns[i]] = 0
    target.count += selection.count
    return 0
