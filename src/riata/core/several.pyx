"""Products of a few vectors with lines of X, read where they are. Built once per instruction set.

A line is a row or a column, whichever is contiguous. A NULL list of `chosen` lines stands for all,
which are then taken to be far from the cache.
"""

from .kernels cimport add_dots, add_multiples
from .memory cimport clear, prefetch
from .pack cimport PACK_SIZE, Pack, pack_load, pack_store


cdef enum:
    GROUP = 16  # lines that are used together
    RUN = 512  # and the entries of each, which then stay in the cache
    TILE = 2 * PACK_SIZE  # entries of four vectors that stay in registers


cdef void dot_lines(Py_ssize_t length, const real* lines, const Py_ssize_t* chosen,
                    Py_ssize_t first, Py_ssize_t stop, Vectors vectors, double* out,
                    Py_ssize_t out_stride) noexcept nogil:
    """out[:, first:stop] += vectors @ lines[chosen[first:stop]].T, for up to FEW vectors."""
    cdef double products[GROUP * FEW]
    cdef Py_ssize_t i, k, top, size, K = vectors.count
    while first < stop:
        size = min(stop - first, <Py_ssize_t>GROUP)
        clear(size * K, products)
        for top in range(0, length, 1024):
            add_dots(min(length - top, 1024), lines + top + (0 if chosen else first * length),
                     length, chosen + first if chosen else NULL, size, vectors.values + top,
                     vectors.stride, K, products)
        for k in range(K):
            for i in range(size):
                out[k * out_stride + first + i] += products[i * K + k]
        first += size


cdef void mix_lines(Py_ssize_t length, const real* lines, Py_ssize_t stride,
                    const Py_ssize_t* chosen, Py_ssize_t n_lines, Vectors mixtures, double* out,
                    Py_ssize_t out_stride, Py_ssize_t step) noexcept nogil:
    """out += mixtures @ lines[chosen]. The entries of a mixture are `step` apart."""
    cdef const real* x[2 * GROUP]
    cdef double a[4 * GROUP]
    cdef Py_ssize_t i, j, k, size, width, run, first, top = 0
    if mixtures.count == 1 and step == 1:
        add_multiples(length, mixtures.values, lines, stride, chosen, n_lines, out)
        return
    while top < length:
        run, first = min(length - top, <Py_ssize_t>RUN), 0
        while first < n_lines:
            size = min(n_lines - first, GROUP // (2 if mixtures.count <= 4 else 1))
            for j in range(2 * size):
                i = min(first + j, n_lines - 1)
                x[j] = lines + top + stride * (chosen[i] if chosen else i)
            for k in range(0, mixtures.count, 4):
                width = min(mixtures.count - k, 4)
                for j in range(size):
                    for i in range(4):
                        a[4 * j + i] = mixtures.values[(k + min(i, width - 1)) * mixtures.stride
                                                       + (first + j) * step]
                mix_group(run, x, size, a, width, out + k * out_stride + top, out_stride,
                          k == 0 and not chosen)
            first += size
        top += run


cdef inline void mix_group(Py_ssize_t n, const real** x, Py_ssize_t count, const double* a,
                           Py_ssize_t width, double* out, Py_ssize_t stride,
                           bint fetches) noexcept nogil:
    """Up to four vectors. If it `fetches`, it does so for as many more lines, which follow in x."""
    cdef Py_ssize_t i = 0, j, k
    while i + TILE <= n:
        for j in range(count * (fetches and i * sizeof(real) % 64 == 0)):
            for k in range(0, TILE * sizeof(real), 64):
                prefetch(<const char*>(x[count + j] + i) + k)
        if width == 4:
            mix_tile(x, count, i, a, 4, out + i, stride)
        elif width == 3:
            mix_tile(x, count, i, a, 3, out + i, stride)
        elif width == 2:
            mix_tile(x, count, i, a, 2, out + i, stride)
        else:
            mix_tile(x, count, i, a, 1, out + i, stride)
        i += TILE
    mix_rest(x, count, i, n, a, width, out, stride)


cdef inline void mix_tile(const real** x, Py_ssize_t count, Py_ssize_t first, const double* a,
                          int width, double* out, Py_ssize_t stride) noexcept nogil:
    """`width` is a constant at each call."""
    cdef Pack sums[4][2]
    cdef Py_ssize_t j
    cdef int i, k
    for k in range(width):
        for i in range(2):
            sums[k][i] = pack_load(out + k * stride + i * PACK_SIZE)
    for j in range(count):
        for k in range(width):
            for i in range(2):
                sums[k][i] += a[4 * j + k] * pack_load(x[j] + first + i * PACK_SIZE)
    for k in range(width):
        for i in range(2):
            pack_store(out + k * stride + i * PACK_SIZE, sums[k][i])


cdef inline void mix_rest(const real** x, Py_ssize_t count, Py_ssize_t first, Py_ssize_t stop,
                          const double* a, Py_ssize_t width, double* out,
                          Py_ssize_t stride) noexcept nogil:
    """The entries that fill no tile, with the vectors in the lanes."""
    cdef double sums[4]
    cdef Py_ssize_t i, j, k
    for i in range(first, stop):
        clear(4, sums)
        for j in range(count):
            for k in range(4):
                sums[k] += a[4 * j + k] * x[j][i]
        for k in range(width):
            out[k * stride + i] += sums[k]
