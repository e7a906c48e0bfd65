"""Dense X less an origin for each column, stored sparsely."""

import numpy as np

from .kernels cimport real
from .memory cimport Arena
from .monitor cimport Monitor


def compress(X, origin, Py_ssize_t most_entries, Monitor monitor):
    """CSC's three arrays if X is column-major, or else CSR's. None past `most_entries`."""
    cdef Arena arrays = Arena()
    cdef bint by_column = X.flags.f_contiguous, single = X.itemsize == 4
    cdef Py_ssize_t n_lines, length, line = 0
    n_lines, length = X.shape[::-1] if by_column else X.shape
    data, indices = np.empty(most_entries + length), np.empty(most_entries + length, np.int32)
    indptr = np.zeros(n_lines + 1, np.intp)
    cdef const void* source = arrays.address(X, X.nbytes)
    cdef const double* origins = arrays.borrow(origin, X.shape[1])
    cdef double* values = arrays.borrow(data, 0)
    cdef int* places = <int*>arrays.address(indices, 0)
    cdef Py_ssize_t* start = <Py_ssize_t*>arrays.address(indptr, 0)
    cdef Line out
    with nogil:
        while line < n_lines and start[line] <= most_entries:
            out = Line(values + start[line], places + start[line], origins + line * by_column,
                       not by_column)
            start[line + 1] = start[line] + (
                compress_line(length, <const float*>source + line * length, out) if single
                else compress_line(length, <const double*>source + line * length, out))
            line += 1
            monitor.spend(0.5 * length)
    if start[line] > most_entries:
        return None
    return data[:start[line]], indices[:start[line]], indptr.astype(
        np.int32 if start[line] < 2**31 else np.int64)


cdef struct Line:
    double* values
    int* places
    const double* origin
    Py_ssize_t origin_step


cdef Py_ssize_t compress_line(Py_ssize_t length, const real* x, Line out) noexcept nogil:
    """Every place is written and only some are kept, so that there is no branch to mispredict."""
    cdef Py_ssize_t i, count = 0
    for i in range(length):
        out.places[count] = i
        count += x[i] != out.origin[i * out.origin_step]
    for i in range(count):
        out.values[i] = x[out.places[i]] - out.origin[out.places[i] * out.origin_step]
    return count
