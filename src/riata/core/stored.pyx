"""Loops over a path's coefficients, as CSR's three arrays. NumPy would take a call for each step.

Row r has the entries ends[r] - ends[0] up to ends[r + 1] - ends[0].
"""

from .memory cimport Arena


cdef struct Rows:
    Py_ssize_t count
    const double* values
    const Py_ssize_t* columns
    const Py_ssize_t* ends


cdef Rows borrow_rows(Arena arrays, values, columns, ends):
    return Rows(len(ends) - 1, arrays.borrow(values, len(values)),
                <Py_ssize_t*>arrays.address(columns, len(values) * sizeof(Py_ssize_t)),
                <Py_ssize_t*>arrays.address(ends, len(ends) * sizeof(Py_ssize_t)))


def spread_rows(values, columns, ends, zeros):
    """Write the entries into a C-ordered array."""
    cdef Arena arrays = Arena()
    cdef Rows rows = borrow_rows(arrays, values, columns, ends)
    cdef Py_ssize_t r, e, size = zeros.size, width = size // max(rows.count, 1)
    cdef double* out = arrays.borrow(zeros, size)
    for r in range(rows.count):
        for e in range(rows.ends[r] - rows.ends[0], rows.ends[r + 1] - rows.ends[0]):
            out[r * width + rows.columns[e]] = rows.values[e]


def subtract_products(values, columns, ends, x, totals):
    """totals[r, k] -= x @ (output k's part of row r). The columns of a row must rise."""
    cdef Arena arrays = Arena()
    cdef Rows rows = borrow_rows(arrays, values, columns, ends)
    cdef Py_ssize_t r, k, e = 0, p = len(x), K = totals.shape[1]
    cdef const double* vector = arrays.borrow(x, p)
    cdef double* out = arrays.borrow(totals, rows.count * K)
    cdef double product
    for r in range(rows.count):
        for k in range(K):
            product = 0
            while e < rows.ends[r + 1] - rows.ends[0] and rows.columns[e] < (k + 1) * p:
                product += rows.values[e] * vector[rows.columns[e] - k * p]
                e += 1
            out[r * K + k] -= product
