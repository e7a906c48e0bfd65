"""A Cholesky factor that variables can join and leave."""

from libc.math cimport sqrt

from . cimport blas, kernels
from .memory cimport clear, copy


cdef enum:
    PANEL = 256  # rows absorbed between chances to interrupt
    FEW = 4  # rows for which solving one by one beats repacking L


cdef class Cholesky(Arena):
    """A = L L' on `variables`. Entry (i, j) of L is lower[j * stride + i].

    A variable that left keeps its place as -1, with a row and column of the identity.
    `halfway` is inv(L) times the last right-hand side, and follows such changes of L.
    """

    def __init__(self, Monitor monitor):
        self.monitor = monitor

    cdef void reset(self) noexcept nogil:
        self.size = self.n_vacant = 0

    cdef int make_room(self, Py_ssize_t count) except -1 nogil:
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
