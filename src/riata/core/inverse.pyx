"""Inverses from a Cholesky factor, by halves. LAPACK's own blocks run far below BLAS's speed."""

from . cimport blas
from .memory cimport Arena, clear


cdef enum:
    LEAF = 16  # columns that are left to LAPACK
    PANEL = 256  # the most that are split off, which keeps Ctrl-C quick


cdef inline Py_ssize_t split(Py_ssize_t n) noexcept nogil:
    return min(n // 8 * 4, <Py_ssize_t>PANEL)


cdef int invert_lower(Py_ssize_t n, double* L, Py_ssize_t stride, Monitor monitor) except -1 nogil:
    """[[A, 0], [B, C]] becomes [[inv(A), 0], [-inv(C) @ B @ inv(A), inv(C)]]."""
    cdef Py_ssize_t top = split(n), rest = n - top
    cdef double* corner = L + top * (stride + 1)
    if n <= LEAF:
        blas.invert_lower(n, L, stride)
        return 0
    invert_lower(top, L, stride, monitor)
    invert_lower(rest, corner, stride, monitor)
    blas.multiply_by_lower(c"R", c"N", rest, top, 1, L, L + top, stride)
    blas.multiply_by_lower(c"L", c"N", rest, top, -1, corner, L + top, stride)
    return monitor.spend(0.03 * top * rest * n)


cdef int square_lower(Py_ssize_t n, double* L, Py_ssize_t stride, Monitor monitor) except -1 nogil:
    """L = tril(L.T @ L)"""
    cdef Py_ssize_t top = split(n), rest = n - top
    cdef double* corner = L + top * (stride + 1)
    if n <= LEAF:
        blas.square_lower(n, L, stride)
        return 0
    square_lower(top, L, stride, monitor)
    blas.add_gram(True, top, rest, 1, L + top, stride, L, stride)
    blas.multiply_by_lower(c"L", c"T", rest, top, 1, corner, L + top, stride)
    monitor.spend(0.03 * top * rest * n)
    return square_lower(rest, corner, stride, monitor)


cdef int square_symmetric(Py_ssize_t n, double* L, Monitor monitor) except -1 nogil:
    """The same, with both triangles."""
    cdef Py_ssize_t i, j
    square_lower(n, L, n, monitor)
    for j in range(n):
        for i in range(j + 1, n):
            L[i * n + j] = L[j * n + i]
    return 0


cdef int invert_factor(Py_ssize_t n, double* L, Monitor monitor) except -1 nogil:
    """Overwrite the square that holds L with inv(L @ L.T)."""
    invert_lower(n, L, n, monitor)
    return square_symmetric(n, L, monitor)


def invert_root(matrix, Monitor monitor):
    """Overwrite a definite matrix with the upper triangular R for which R @ R.T is its inverse.

    It reads the upper triangle. SciPy's wrappers would hold the GIL.
    """
    cdef Arena arrays = Arena()
    cdef Py_ssize_t i, n = len(matrix)
    cdef double* a = arrays.borrow(matrix, n * n)
    with nogil:
        if not blas.factorise(n, a, n):
            raise ArithmeticError("a Gram matrix plus its ridge is not positive definite")
        invert_lower(n, a, n, monitor)
        for i in range(n):
            clear(i, a + i * n)


def multiply_out(root, Monitor monitor):
    """Overwrite such an R with R @ R.T."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t n = len(root)
    cdef double* a = arrays.borrow(root, n * n)
    with nogil:
        square_symmetric(n, a, monitor)
