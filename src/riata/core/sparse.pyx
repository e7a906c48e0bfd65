"""What CSC and CSR share. Their values and indices have 32 or 64 bits.

A line is a column of CSC or a row of CSR.
"""

import numpy as np

from libc.stdint cimport int64_t

from .columns cimport Columns
from .memory cimport Arena
from .monitor cimport Monitor
from .sparse_columns cimport SparseColumns
from .sparse_kernels cimport count_falls, index


cdef enum:
    FAR = 1 << 17  # entries of a vector that is too long for the nearer caches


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
