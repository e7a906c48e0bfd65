"""Sums of products of the rows of X, in one pass through cache-sized chunks."""

import numpy as np

from libc.math cimport NAN, fabs, sqrt

from ..runtime cimport Arena, Monitor, prefetch, round_up
from ..simd cimport kernels
from ..simd.kernels cimport real
from ..simd.lines cimport sparse_axpy
from . cimport blas


cdef enum:
    DEPTH = 256  # rows in a chunk: enough for BLAS to run at full speed
    SPARSE_DEPTH = 16384  # sparse rows that are converted at once, which bounds the copy
    PART_DEPTH = 640  # dense rows for each of several parts, whose sums no longer stay in the cache


cdef class RowProducts(Arena):
    """For z = [x - origin, tail], adds weight * outer(z, z) to `sums[label]`.

    Each pair is added at one of its two places. X is dense, or CSR with an origin of 0.
    `tail` is (n_extra, n_rows). None stands for weights of 1, or labels of 0.
    """

    cdef Py_ssize_t n_rows, n_columns, width, n_parts
    cdef bint single, by_column
    cdef const void* values
    cdef object sparse
    cdef const double* origin
    cdef const double* tail
    cdef const double* weight
    cdef const Py_ssize_t* label
    cdef double* sums
    cdef double* chunk
    cdef double* sqrt_weight
    cdef int* columns
    cdef Py_ssize_t* place
    cdef Py_ssize_t* end

    def __init__(self, X, origin, tail, weight, labels, sums):
        self.n_rows, self.n_columns = X.shape
        self.width, self.n_parts = self.n_columns + len(tail), len(sums)
        if isinstance(X, np.ndarray):
            self.single, self.by_column = X.itemsize == 4, X.flags.f_contiguous
            self.values = self.address(X, X.size * (4 if self.single else 8))
        else:
            self.sparse = X
        self.origin = self.borrow(origin, self.n_columns)
        self.tail = self.borrow(tail, len(tail) * self.n_rows)
        self.weight = self.borrow(weight, self.n_rows)
        self.label = <Py_ssize_t*>self.address(labels, self.n_rows * sizeof(Py_ssize_t))
        self.sums = self.borrow(sums, self.n_parts * self.width * self.width)

    def add(self, Py_ssize_t first, Py_ssize_t stop, Monitor monitor):
        """Add the rows first:stop."""
        if self.sparse is not None:
            for top in range(first, stop, SPARSE_DEPTH):
                self.add_sparse(top, min(top + SPARSE_DEPTH, stop), monitor)
            return
        cdef Py_ssize_t count, part, size
        cdef Py_ssize_t step = min(stop - first, DEPTH if self.n_parts == 1
                                   else PART_DEPTH * min(self.n_parts, 16))
        cdef Py_ssize_t width = self.width, stride = round_up(step, 8) | 8
        self.reserve(&self.chunk, stride * width)
        self.reserve(&self.sqrt_weight, step)
        self.reserve(&self.place, step)
        self.reserve(&self.end, self.n_parts + 2)
        with nogil:
            while first < stop:
                count = min(step, stop - first)
                self.sort_rows(first, count)
                if self.single:
                    pack(self, <const float*>self.values, first, count, stride)
                else:
                    pack(self, <const double*>self.values, first, count, stride)
                for part in range(self.n_parts):
                    size = self.end[part + 1] - self.end[part]
                    blas.add_gram(self.by_column, width, size, 1,
                                  self.chunk + self.end[part] * (1 if self.by_column else width),
                                  stride if self.by_column else width,
                                  self.sums + part * width * width, width)
                    monitor.spend(size * width * (1 + 0.025 * width))
                first += count

    cdef add_sparse(self, Py_ssize_t first, Py_ssize_t stop, Monitor monitor):
        cdef Arena chunk = Arena()
        ends = self.sparse.indptr[first:stop + 1].astype(np.intp)
        entries = slice(ends[0], ends[stop - first])
        cdef const Py_ssize_t* end = <Py_ssize_t*>chunk.address(ends - ends[0], 0)
        cdef const double* values = chunk.borrow(np.asarray(self.sparse.data[entries], float), 0)
        cdef const int* columns = <int*>chunk.address(
            np.asarray(self.sparse.indices[entries], np.int32), 0)
        cdef Py_ssize_t part, i, e, size, n_extra = self.width - self.n_columns
        self.reserve(&self.chunk, self.width)
        self.reserve(&self.columns, self.width, sizeof(int))
        cdef double* z = self.chunk
        cdef int* at = self.columns
        with nogil:
            for part in range(self.n_parts):  # one at a time, so that its sums stay in the cache
                for i in range(first, stop):
                    if self.label and self.label[i] != part:
                        continue
                    size = end[i - first + 1] - end[i - first]
                    for e in range(size):
                        z[e], at[e] = values[end[i - first] + e], columns[end[i - first] + e]
                    for e in range(n_extra):
                        z[size + e] = self.tail[e * self.n_rows + i]
                        at[size + e] = self.n_columns + e
                    for e in range(size + n_extra):
                        sparse_axpy(
                            e + 1, z[e] * self.weight[i] if self.weight else z[e], z, at,
                            self.sums + (part * self.width + at[e]) * self.width, NULL)
                    monitor.spend(20 + (size + n_extra) * (size + 10.0))

    cdef void sort_rows(self, Py_ssize_t first, Py_ssize_t count) noexcept nogil:
        """Give each row its `place` in the chunk, part by part, and its `sqrt_weight`."""
        cdef Py_ssize_t i, part
        cdef Py_ssize_t* end = self.end
        for part in range(self.n_parts + 2):
            end[part] = 0
        for i in range(first, first + count):
            end[2 + (self.label[i] if self.label else 0)] += 1
        for part in range(self.n_parts):
            end[part + 2] += end[part + 1]
        for i in range(count):
            part = 1 + (self.label[first + i] if self.label else 0)
            self.place[i] = end[part]
            end[part] += 1
            self.sqrt_weight[i] = sqrt(self.weight[first + i]) if self.weight else 1


cdef void pack(RowProducts job, const real* values, Py_ssize_t first, Py_ssize_t count,
               Py_ssize_t stride) noexcept nogil:
    """Fill the chunk with z * sqrt_weight, in X's own layout."""
    cdef Py_ssize_t n = job.n_rows, p = job.n_columns, i, j
    cdef Py_ssize_t down = 1 if job.by_column else job.width
    cdef Py_ssize_t across = stride if job.by_column else 1
    cdef const real* x
    cdef double* out
    cdef double origin, sqrt_weight
    if job.by_column:
        for j in range(p):
            x, out, origin = values + j * n + first, job.chunk + j * stride, job.origin[j]
            for i in range(0, count, 8):
                prefetch(x + n + i)
            if job.label or job.weight:
                for i in range(count):
                    out[job.place[i]] = (x[i] - origin) * job.sqrt_weight[i]
            else:
                kernels.rescale(count, x, origin, 1, out)
    else:
        for i in range(count):
            x, out = values + (first + i) * p, job.chunk + job.place[i] * down
            sqrt_weight = job.sqrt_weight[i]
            for j in range(p):
                out[j] = (x[j] - job.origin[j]) * sqrt_weight
    for j in range(p, job.width):
        for i in range(count):
            job.chunk[job.place[i] * down + j * across] = (job.tail[(j - p) * n + first + i]
                                                           * job.sqrt_weight[i])


cdef inline double pair_sum(const double* sums, Py_ssize_t width, Py_ssize_t i,
                            Py_ssize_t j) noexcept nogil:
    return sums[i * width + j] + (sums[j * width + i] if i != j else 0)


def centre_sums(sums, origin, xx, xy):
    """Turn `RowProducts` of rows [x, y, 1] into covariances; return the total variance of y.

    A pair's sum is split between its two places. This fills `xx` and `xy`, and overwrites `origin`
    with the means.
    """
    cdef Arena arrays = Arena()
    cdef Py_ssize_t p = len(xx), m = len(origin), width = m + 1, i, j, top, left
    cdef const double* S = arrays.borrow(sums, width * width)
    cdef double* centre = arrays.borrow(origin, m)
    cdef double* by_x = arrays.borrow(xx, p * p)
    cdef double* by_y = arrays.borrow(xy, (m - p) * p)
    cdef double* mean = <double*>arrays.allot(2 * m * sizeof(double))
    cdef double* varies = mean + m
    cdef double unit = 1 / S[m * width + m] if S[m * width + m] else NAN, yy = 0, value
    with nogil:
        for i in range(m):
            mean[i] = pair_sum(S, width, m, i) * unit
            value = S[i * width + i] * unit - mean[i] * mean[i]
            varies[i] = not value <= 1e-13 * mean[i] * mean[i]  # by more than rounding
            yy += value * varies[i] if i >= p else 0
            value = centre[i] + mean[i]
            centre[i] = value if varies[i] or fabs(value) > 1e-13 * fabs(centre[i]) else 0
        for top in range(0, m, 64):  # tile by tile, since it transposes
            for left in range(0, min(top + 1, p), 64):
                for i in range(top, min(top + 64, m)):
                    for j in range(left, min(left + 64, i + 1, p)):
                        value = pair_sum(S, width, i, j) * unit - mean[i] * mean[j]
                        value *= varies[i] * varies[j]
                        if i < p:
                            by_x[i * p + j] = by_x[j * p + i] = value
                        else:
                            by_y[(i - p) * p + j] = value
    return yy
