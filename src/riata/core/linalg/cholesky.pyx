"""Cholesky factors: one that variables can join and leave, inverses, and quadratic forms."""

import numpy as np

from libc.math cimport sqrt

from ..runtime cimport clear, copy
from ..simd cimport kernels
from ..simd.lines cimport sparse_dot
from . cimport blas


cdef enum:
    PANEL = 256  # rows absorbed between chances to interrupt
    FEW = 4  # rows for which solving one by one beats repacking L
    LEAF = 16  # columns that are left to LAPACK
    WIDEST_SPLIT = 256  # the most that are split off, which keeps Ctrl-C quick


cdef class Cholesky(Arena):
    """A = L L' on `variables`. Entry (i, j) of L is lower[j * stride + i].

    A variable that left keeps its place as -1, with a row and column of the identity.
    `halfway` is inv(L) times the last right-hand side, and follows such changes of L.
    """

    def __init__(self, Monitor monitor):
        self.monitor = monitor

    cdef void reset(self) noexcept nogil:
        self.size = self.n_vacant = 0

    cdef int reserve_more(self, Py_ssize_t count) except -1 nogil:
        """Close the vacant places, and prepare for `count` more variables."""
        cdef Py_ssize_t i, j, first, n_kept = 0
        cdef Py_ssize_t* kept = <Py_ssize_t*>self.scratch
        if self.n_vacant:
            first = self.size
            for i in range(self.size):
                if self.variables[i] >= 0:
                    kept[n_kept], self.variables[n_kept] = i, self.variables[i]
                    n_kept += 1
                else:
                    first = min(first, i)
            for j in range(n_kept):
                for i in range(max(j, first), n_kept):
                    self.lower[j * self.stride + i] = self.lower[kept[j] * self.stride + kept[i]]
            self.size, self.n_vacant = n_kept, 0
            self.monitor.spend(0.3 * (n_kept * n_kept - first * first))
        self.reserve(&self.variables, self.size + count)
        self.reserve(&self.scratch, self.size + count)
        self.reserve(&self.halfway, self.size + count)
        clear(self.size + count, self.halfway)
        self.reserve_square(&self.lower, &self.stride, self.size, self.size + count)
        return 0

    cdef int absorb(self, Py_ssize_t count) except -1 nogil:
        """Factorise `count` more rows of A, written below L. Return whether A is definite."""
        cdef Py_ssize_t i, j, rows, stop = self.size + count
        cdef double* band
        cdef double* corner
        while self.size < stop:
            rows = min(<Py_ssize_t>PANEL, stop - self.size)
            band = self.lower + self.size
            corner = band + self.size * self.stride
            if rows <= FEW:
                for i in range(rows):
                    for j in range(self.size):
                        self.scratch[j] = band[j * self.stride + i]
                    kernels.substitute(self.size, self.lower, self.stride, self.scratch)
                    for j in range(self.size):
                        band[j * self.stride + i] = self.scratch[j]
            elif self.size:
                blas.divide_by_transpose(rows, self.size, self.lower, band, self.stride)
            if self.size:
                blas.add_gram(False, rows, self.size, -1, band, self.stride, corner, self.stride)
            if not blas.factorise(rows, corner, self.stride):
                return False
            self.size += rows
            self.monitor.spend(self.size * self.size * (0.3 + 0.03 * rows))
        return True

    cdef int remove(self, Py_ssize_t place) except -1 nogil:
        """Rotate the leaving column into the columns after it."""
        cdef double* leaving = self.lower + place * self.stride
        cdef Py_ssize_t j
        self.add_outer(leaving, place + 1, self.halfway[place])
        for j in range(place):
            self.lower[j * self.stride + place] = 0
        leaving[place], self.halfway[place] = 1, 0
        self.variables[place] = -1
        self.n_vacant += 1
        return 0

    cdef int add_outer(self, double* x, Py_ssize_t first, double share) except -1 nogil:
        """A += outer(x, x) and right += share * x, for x from `first` on. That part is zeroed."""
        cdef double* column
        cdef double radius
        cdef Py_ssize_t j
        for j in range(first, self.size):
            if x[j] != 0:
                column = self.lower + j * self.stride
                radius = sqrt(column[j] * column[j] + x[j] * x[j])
                kernels.rotate(self.size - j - 1, column[j] / radius, x[j] / radius,
                               column + j + 1, x + j + 1)
                kernels.rotate(1, column[j] / radius, x[j] / radius, self.halfway + j, &share)
                column[j], x[j] = radius, 0
        return self.monitor.spend(0.15 * (self.size - first) * (self.size - first))

    cdef int solve(self, const double* right, double* out) except -1 nogil:
        """out[variables] = inv(A) @ right[variables]"""
        cdef Py_ssize_t i
        for i in range(self.size):
            self.halfway[i] = right[self.variables[i]] if self.variables[i] >= 0 else 0
        kernels.substitute(self.size, self.lower, self.stride, self.halfway)
        self.monitor.spend(self.size * (5 + 0.1 * self.size))
        return self.solve_again(1, out)

    cdef int solve_again(self, double share, double* out) except -1 nogil:
        """`solve` for a share of the last right-hand side, less the variables that have left."""
        cdef Py_ssize_t i
        kernels.rescale(self.size, self.halfway, 0, share, self.halfway)
        copy(self.size, self.halfway, self.scratch)
        kernels.substitute_back(self.size, self.lower, self.stride, self.scratch)
        for i in range(self.size):
            if self.variables[i] >= 0:
                out[self.variables[i]] = self.scratch[i]
        return self.monitor.spend(self.size * (5 + 0.1 * self.size))


cdef inline Py_ssize_t split(Py_ssize_t n) noexcept nogil:
    return min(n // 8 * 4, <Py_ssize_t>WIDEST_SPLIT)


cdef int invert_lower(Py_ssize_t n, double* L, Py_ssize_t stride, Monitor monitor) except -1 nogil:
    """[[A, 0], [B, C]] becomes [[inv(A), 0], [-inv(C) @ B @ inv(A), inv(C)]].

    It goes by halves, since LAPACK's own blocks run far below BLAS's speed.
    """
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


def dense_forms(rows, root, out):
    """x @ R @ R.T @ x for each C-ordered float64 row x, where R is upper triangular."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t i, n = len(rows), p = len(root)
    cdef const double* x = arrays.borrow(rows, n * p)
    cdef double* R = arrays.borrow(root, p * p)
    cdef double* forms = arrays.borrow(out, n)
    cdef double* z = <double*>arrays.allot(n * p * sizeof(double))
    with nogil:
        copy(n * p, x, z)
        blas.multiply_by_lower(c"L", c"N", p, n, 1, R, z, p)
        for i in range(n):
            forms[i] = kernels.dot(p, z + i * p, z + i * p)


def sparse_forms(rows, matrix, out, Monitor monitor):
    """x @ matrix @ x for each row x of sound CSR. The cost is a row's entries, squared."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t i, e, n = rows.shape[0], p = len(matrix)
    cdef const Py_ssize_t* end = <Py_ssize_t*>arrays.address(np.asarray(rows.indptr, np.intp), 0)
    cdef const int* column = <int*>arrays.address(np.asarray(rows.indices, np.int32), 0)
    cdef const double* x = arrays.borrow(np.asarray(rows.data, float), end[n])
    cdef const double* M = arrays.borrow(matrix, p * p)
    cdef double* forms = arrays.borrow(out, n)
    cdef const double* line
    with nogil:
        for i in range(n):
            forms[i] = 0
            for e in range(end[i], end[i + 1]):
                line = M + column[e] * p
                forms[i] += x[e] * (x[e] * line[column[e]]
                                    + 2 * sparse_dot(e - end[i], x + end[i], column + end[i], line))
            monitor.spend((end[i + 1] - end[i] + 5.0) ** 2)
