"""A Gram matrix to about four digits, in 16-bit arithmetic. Built once per instruction set.

It is the exact Gram matrix of a rounded X, so it is positive semi-definite, and its error relative
to any eigenvalue grows only as the root of the condition number. Each piece of each line is scaled
to a norm of 32767: then no entry overflows 16 bits, nor by Cauchy-Schwarz any sum 32.
"""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy, memset

from .kernels cimport AHEAD, dot, real
from .memory cimport Arena, clear, prefetch
from .monitor cimport Monitor


cdef extern from *:
    """
    #if defined(__GNUC__) && defined(__AVX2__)
    #define multiplies_pairs 1
    #else
    #define multiplies_pairs 0
    #endif
    """
    bint multiplies_pairs

IS_QUICK = multiplies_pairs  # three times as quick as BLAS in float64


cdef enum:
    DEPTH = 1024  # entries in a piece
    STRIDE = DEPTH + 32  # so that pieces do not share their place in the cache
    TALL = 4  # lines on one side of a tile of sums that stays in registers
    WIDE = 3  # and on the other
    STRIP = 48  # lines that stay in the cache
    WEAVE = 8  # entries that are transposed together
    BAND = 512  # lines that are


cdef struct Lines:
    # Entry d of line j is (values[j * step + d] - origin[j] - shift[d]) * gain[d].
    # If they run `across` memory, it is read from values[d * step + j].
    Py_ssize_t count, step, depth
    bint across
    const double* origin
    const double* shift
    const double* gain


def draft_sums(A, origin, shift, gain, Py_ssize_t first, Py_ssize_t stop, Monitor monitor):
    """Z @ Z.T in the lower triangle of a padded matrix, for `mirror`.

    Z is the columns first:stop of (A - origin[:, None] - shift) * gain. A is dense and finite.
    """
    cdef Arena arrays = Arena()
    cdef Py_ssize_t count = A.shape[0], length = A.shape[1], strip, start
    cdef Py_ssize_t padded = count + TALL
    cdef bint across = not A.flags.c_contiguous, single = A.itemsize == 4
    cdef const void* values = arrays.address(A, A.nbytes)
    cdef Lines lines = Lines(count, count if across else length, 0, across,
                             arrays.borrow(origin, count), arrays.borrow(shift, length) + first,
                             arrays.borrow(gain, length) + first)
    sums = np.zeros((padded, padded))
    cdef double* out = arrays.borrow(sums, 0)
    cdef double* unit = arrays.borrow(np.zeros(padded), 0)
    cdef int16_t* pieces = <int16_t*>arrays.allot(padded * STRIDE * sizeof(int16_t))
    memset(pieces + count * STRIDE, 0, TALL * STRIDE * sizeof(int16_t))
    with nogil:
        while first < stop:
            lines.depth = min(stop - first, <Py_ssize_t>DEPTH)
            start = first * count if across else first
            if lines.depth < DEPTH:
                memset(pieces, 0, count * STRIDE * sizeof(int16_t))
            if single:
                round_lines(<const float*>values + start, &lines, pieces, unit)
            else:
                round_lines(<const double*>values + start, &lines, pieces, unit)
            for strip in range((count + STRIP - 1) // STRIP):
                add_strip((lines.depth + 31) // 32, pieces, unit, strip * STRIP, count, out)
                monitor.spend(0.016 * STRIP * STRIP * (strip + 1) * lines.depth)
            first += DEPTH
            lines.shift += DEPTH
            lines.gain += DEPTH
    return sums


def mirror(sums, gain):
    """The symmetric matrix whose lower triangle is that of gain[:, None] * sums * gain."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t size = len(gain), stride = len(sums), top, i, j
    result = np.empty((size, size))
    cdef const double* lower = arrays.borrow(sums, stride * size)
    cdef const double* g = arrays.borrow(gain, size)
    cdef double* out = arrays.borrow(result, 0)
    with nogil:
        for top in range(0, size, 8):  # a cache line of each row above at a time
            for j in range(min(top + 8, size)):
                for i in range(max(top, j), min(top + 8, size)):
                    out[i * size + j] = out[j * size + i] = lower[i * stride + j] * g[i] * g[j]
    return result


cdef inline int16_t nearest(double x) noexcept nogil:
    return <int32_t>(x + 32768.5) - 32768


cdef inline double fitting_scale(double square, double* unit) noexcept nogil:
    unit[0] = sqrt(square) / 32767
    return 1 / unit[0] if square > 1e-290 else 0


cdef inline void expect(const real* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, n * sizeof(real), 64):
        prefetch(<const char*>x + i)


cdef void round_lines(const real* values, const Lines* lines, int16_t* pieces,
                      double* unit) noexcept nogil:
    """Write each line as a `unit` times whole numbers."""
    cdef double z[DEPTH]
    cdef double origin, scale
    cdef Py_ssize_t j, d
    cdef const real* x
    for j in range((lines.count + BAND - 1) // BAND if lines.across else 0):
        round_band(values, lines, j * BAND, pieces, unit)
    for j in range(0 if lines.across else lines.count):
        x, origin = values + j * lines.step, lines.origin[j]
        for d in range(lines.depth):
            z[d] = (x[d] - origin - lines.shift[d]) * lines.gain[d]
        expect(x + lines.step, min(lines.depth, <Py_ssize_t>AHEAD))
        scale = fitting_scale(dot(lines.depth, z, z), unit + j)
        for d in range(lines.depth):
            pieces[j * STRIDE + d] = nearest(z[d] * scale)


cdef void round_band(const real* values, const Lines* lines, Py_ssize_t first, int16_t* pieces,
                     double* unit) noexcept nogil:
    """The same for lines that run across memory: one pass for their norms, and one to round."""
    cdef double scale[BAND]
    cdef int16_t rounded[WEAVE][BAND]
    cdef int16_t woven[BAND][WEAVE]
    cdef Py_ssize_t count = min(lines.count - first, <Py_ssize_t>BAND), j, d, k
    cdef const double* origin = lines.origin + first
    cdef const real* x
    cdef double shift, gain
    values, pieces, unit = values + first, pieces + first * STRIDE, unit + first
    clear(count, scale)
    for d in range(lines.depth):
        x, shift, gain = values + d * lines.step, lines.shift[d], lines.gain[d]
        expect(x + 3 * lines.step, count)
        for j in range(count):
            scale[j] += ((x[j] - origin[j] - shift) * gain) ** 2
    for j in range(count):
        scale[j] = fitting_scale(scale[j], unit + j)
    for d in range(0, lines.depth, 8):
        memset(rounded, 0, sizeof(rounded) * (d + WEAVE > lines.depth))
        for k in range(min(lines.depth - d, <Py_ssize_t>WEAVE)):
            x, shift, gain = values + (d + k) * lines.step, lines.shift[d + k], lines.gain[d + k]
            for j in range(count):
                rounded[k][j] = nearest((x[j] - origin[j] - shift) * gain * scale[j])
        for j in range(count):
            for k in range(WEAVE):
                woven[j][k] = rounded[k][j]
        for j in range(count):
            memcpy(pieces + j * STRIDE + d, woven[j], sizeof(woven[j]))


cdef void add_strip(Py_ssize_t n_runs, const int16_t* pieces, const double* unit, Py_ssize_t top,
                    Py_ssize_t count, double* sums) noexcept nogil:
    """The products of a strip of lines, from `top` on, with all the lines up to them."""
    cdef Py_ssize_t stop = min(top + STRIP, count), stride = count + TALL, a, b = 0
    while b < stop:
        a = max(top, b // TALL * TALL)
        while a < stop:
            add_tile(32 * n_runs, pieces + a * STRIDE, pieces + b * STRIDE, unit + a, unit + b,
                     sums + a * stride + b, stride)
            a += TALL
        b += WIDE


cdef inline void add_tile(Py_ssize_t n, const int16_t* a, const int16_t* b, const double* a_unit,
                          const double* b_unit, double* out, Py_ssize_t stride) noexcept nogil:
    cdef int32_t sums[TALL][WIDE]
    cdef Py_ssize_t d
    cdef int i, j
    memset(sums, 0, sizeof(sums))
    for d in range(n):
        for i in range(TALL):
            for j in range(WIDE):
                sums[i][j] += a[i * STRIDE + d] * b[j * STRIDE + d]
    for i in range(TALL):
        for j in range(WIDE):
            out[i * stride + j] += sums[i][j] * a_unit[i] * b_unit[j]
