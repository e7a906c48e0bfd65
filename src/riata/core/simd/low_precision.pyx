"""The low-precision Gram matrix: about four digits, in 16-bit arithmetic.

It is the exact Gram matrix of a rounded X, so it is positive semi-definite, and its error relative
to any eigenvalue grows only as the root of the condition number. Each piece of each line is scaled
to a norm just under 2**15: then no entry overflows 16 bits, nor by Cauchy-Schwarz a sum 32.
"""

import numpy as np

from libc.math cimport sqrt
from libc.stdint cimport int16_t, int32_t
from libc.string cimport memcpy, memset

from ..runtime cimport Arena, Monitor, prefetch
from .kernels cimport real


cdef enum:
    DEPTH = 1024  # entries in a piece
    STRIDE = DEPTH + 32  # so that pieces do not share their place in the cache
    TALL = 4  # lines on one side of a tile of sums that stays in registers
    WIDE = 3  # and on the other
    STRIP = 48  # lines that stay in the cache
    WEAVE = 8  # entries that are transposed together
    BAND = 512  # lines that are


cdef extern from *:
    """
    /* Clang widens each entry first, which gains nothing on BLAS. */
    #if defined(__GNUC__) && !defined(__clang__) && defined(__AVX2__)
    #define multiplies_pairs 1
    #else
    #define multiplies_pairs 0
    #endif
    """
    bint multiplies_pairs

IS_QUICK = multiplies_pairs  # three times as quick as BLAS in float64


cdef struct Lines:
    # Entry d of line j is (values[j * length + d] - origin[j] - shift[d]) * scale[d], all of one
    # type. If the lines run `across` memory, it is read from values[d * count + j].
    Py_ssize_t count, length
    bint across, single
    const void* values
    const void* origin
    const void* shift
    const void* scale


cdef Lines lines_of(Arena arrays, A, origin, shift, scale):
    count, length = A.shape
    cdef const void* vectors[3]
    for i, (vector, size) in enumerate([(origin, count), (shift, length), (scale, length)]):
        vectors[i] = arrays.address(np.full(size, vector, A.dtype), 0)
    return Lines(count, length, not A.flags.c_contiguous, A.itemsize == 4,
                 arrays.address(A, A.size * max(A.itemsize, 4)), vectors[0], vectors[1], vectors[2])


def low_precision_sums(A, origin, shift, scale, tail, Py_ssize_t first, Py_ssize_t stop,
                       Monitor monitor):
    """Z @ Z.T in the lower triangle of a padded matrix, for `mirror`.

    Z is the columns first:stop of (A - origin[:, None] - shift) * scale, above those of `tail`.
    Its squares must be within the range of float32.
    """
    cdef Arena arrays = Arena()
    cdef Lines upper = lines_of(arrays, A, origin, shift, scale)
    cdef Lines lower = lines_of(arrays, tail, 0, 0, 1)
    cdef Py_ssize_t count = upper.count + lower.count, padded = count + TALL, depth, strip
    sums = np.zeros((padded, padded))
    cdef double* out = arrays.borrow(sums, 0)
    cdef double* unit = arrays.borrow(np.zeros(padded), 0)
    cdef int16_t* pieces = <int16_t*>arrays.allot(padded * STRIDE * sizeof(int16_t))
    memset(pieces + count * STRIDE, 0, TALL * STRIDE * sizeof(int16_t))
    with nogil:
        while first < stop:
            depth = min(stop - first, <Py_ssize_t>DEPTH)
            if depth < DEPTH:
                memset(pieces, 0, count * STRIDE * sizeof(int16_t))
            round_pieces(&upper, Pieces(first, depth, pieces, unit))
            round_pieces(&lower, Pieces(first, depth, pieces + upper.count * STRIDE,
                                        unit + upper.count))
            for strip in range((count + STRIP - 1) // STRIP):
                add_strip((depth + 31) // 32, pieces, unit, strip * STRIP, count, out)
                monitor.spend(0.016 * STRIP * STRIP * (strip + 1) * depth)
            first += DEPTH
    return sums


def mirror(sums, scale):
    """The symmetric matrix whose lower triangle is that of scale[:, None] * sums * scale."""
    cdef Arena arrays = Arena()
    cdef Py_ssize_t size = len(scale), stride = len(sums), top, i, j
    result = np.empty((size, size))
    cdef const double* lower = arrays.borrow(sums, stride * size)
    cdef const double* g = arrays.borrow(scale, size)
    cdef double* out = arrays.borrow(result, 0)
    with nogil:
        for top in range(0, size, 8):  # a cache line of each row above at a time
            for j in range(min(top + 8, size)):
                for i in range(max(top, j), min(top + 8, size)):
                    out[i * size + j] = out[j * size + i] = lower[i * stride + j] * g[i] * g[j]
    return result


cdef struct Pieces:
    # Entries first:first + depth of each line, as its `unit` times whole numbers.
    Py_ssize_t first, depth
    int16_t* values
    double* unit


cdef void round_pieces(const Lines* lines, Pieces out) noexcept nogil:
    cdef Py_ssize_t j = 0
    while j < lines.count:
        if lines.across and lines.single:
            round_band(<const float*>lines.values, lines, j, out)
        elif lines.across:
            round_band(<const double*>lines.values, lines, j, out)
        elif lines.single:
            round_line(<const float*>lines.values, lines, j, out)
        else:
            round_line(<const double*>lines.values, lines, j, out)
        j += BAND if lines.across else 1


cdef inline int16_t nearest(real x) noexcept nogil:
    return <int32_t>(x + <real>32768.5) - 32768


cdef inline real multiplier_for(real square, double* unit) noexcept nogil:
    unit[0] = sqrt(square) / 32700
    return 1 / unit[0] if square > (1e-34 if sizeof(real) == 4 else 1e-290) else 0


cdef inline void expect(const real* x, Py_ssize_t n) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(0, n * sizeof(real), 64):
        prefetch(<const char*>x + i)


cdef void round_line(const real* x, const Lines* lines, Py_ssize_t j, Pieces out) noexcept nogil:
    cdef real z[DEPTH]
    cdef real origin = (<const real*>lines.origin)[j], multiplier
    cdef const real* shift = <const real*>lines.shift + out.first
    cdef const real* scale = <const real*>lines.scale + out.first
    cdef real squares[32]
    cdef real square = 0
    cdef Py_ssize_t d, k
    x += j * lines.length + out.first
    memset(squares, 0, sizeof(squares))
    for d in range(0, out.depth, 32):
        expect(x + lines.length + d, 32)
        for k in range(min(out.depth - d, 32)):
            z[d + k] = (x[d + k] - origin - shift[d + k]) * scale[d + k]
            squares[k] += z[d + k] * z[d + k]
    for k in range(32):
        square += squares[k]
    multiplier = multiplier_for(square, out.unit + j)
    for d in range(out.depth):
        out.values[j * STRIDE + d] = nearest(z[d] * multiplier)


cdef void round_band(const real* values, const Lines* lines, Py_ssize_t first,
                     Pieces out) noexcept nogil:
    """Some lines that run across memory: one pass for their norms, and one to round."""
    cdef real multiplier[BAND]
    cdef int16_t rounded[WEAVE][BAND]
    cdef int16_t woven[BAND][WEAVE]
    cdef Py_ssize_t step = lines.count, count = min(step - first, <Py_ssize_t>BAND), j, d, k
    cdef const real* origin = <const real*>lines.origin + first
    cdef const real* shift = <const real*>lines.shift + out.first
    cdef const real* scale = <const real*>lines.scale + out.first
    cdef const real* x
    cdef real z
    values += out.first * step + first
    memset(multiplier, 0, sizeof(multiplier))
    for d in range(out.depth):
        x = values + d * step
        expect(x + 3 * step, count)
        for j in range(count):
            z = (x[j] - origin[j] - shift[d]) * scale[d]
            multiplier[j] += z * z
    for j in range(count):
        multiplier[j] = multiplier_for(multiplier[j], out.unit + first + j)
    for d in range(0, out.depth, 8):
        memset(rounded, 0, sizeof(rounded) * (d + WEAVE > out.depth))
        for k in range(min(out.depth - d, <Py_ssize_t>WEAVE)):
            x = values + (d + k) * step
            for j in range(count):
                rounded[k][j] = nearest((x[j] - origin[j] - shift[d + k]) * scale[d + k]
                                        * multiplier[j])
        for j in range(count):
            for k in range(WEAVE):
                woven[j][k] = rounded[k][j]
        for j in range(count):
            memcpy(out.values + (first + j) * STRIDE + d, woven[j], sizeof(woven[j]))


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
