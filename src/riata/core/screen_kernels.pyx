"""The vector loops that spare a screen from reading X. Built once per instruction set."""

from libc.math cimport copysign, fabs
from libc.stdint cimport int64_t
from libc.string cimport memcpy

from .kernels cimport total
from .memory cimport prefetch


cdef enum:
    FLOAT_LANES = 32
    FLOAT_RUN = 1024  # entries summed in float32 before the sum moves to float64


cdef Py_ssize_t widen_bounds(Py_ssize_t n, double* bound, double shrink, const double* sensitivity,
                             double distance, const float* coverage, double peak, double threshold,
                             Py_ssize_t first, Py_ssize_t* passing) noexcept nogil:
    """The update of `Screen`, for the n bounds from `first` on. List those over the threshold."""
    cdef Py_ssize_t i, n_passing = 0, count = 0
    for i in range(first, first + n):
        bound[i] = shrink * bound[i] + sensitivity[i] * (min(distance, peak * coverage[i])
                                                         if coverage else distance)
        n_passing += bound[i] > threshold
    i = first
    while count < n_passing:
        passing[count] = i
        count += bound[i] > threshold
        i += 1
    return n_passing


cdef double largest(Py_ssize_t n, const double* x, const double* weight) noexcept nogil:
    """max(abs(x * weight))"""
    cdef int64_t bits, result = 0  # the order is that of the bits, which a compiler may regroup
    cdef double size
    cdef Py_ssize_t i
    for i in range(n):
        size = fabs(x[i] * weight[i] if weight else x[i])
        memcpy(&bits, &size, 8)
        result = max(result, bits)
    memcpy(&size, &result, 8)
    return size


cdef double quantise(Py_ssize_t n, const double* x, int16_t* out,
                     const char* upcoming) noexcept nogil:
    """Round x to whole multiples of the returned step, while the next column is fetched."""
    cdef double gain = 32767 / max(largest(n, x, NULL), 1e-300)
    cdef Py_ssize_t i, first
    for first in range(0, n, 64):
        for i in range(8):
            prefetch(upcoming + 8 * first + 64 * i)
        for i in range(first, min(first + 64, n)):
            out[i] = <int16_t><int>(x[i] * gain + copysign(0.5, x[i]))
    return 1 / gain


cdef double quantised_dot(Py_ssize_t n, const int16_t* x, const float* y,
                          const int16_t* upcoming) noexcept nogil:
    """x @ y in float32, for n a multiple of 32. The error is below 2**-18 * |x| @ |y|."""
    cdef float lanes[FLOAT_LANES]
    cdef double result = 0
    cdef Py_ssize_t _, i
    while n > 0:
        for i in range(FLOAT_LANES):
            lanes[i] = 0
        for _ in range(min(n, <Py_ssize_t>FLOAT_RUN) // FLOAT_LANES):
            for i in range(FLOAT_LANES):
                lanes[i] += <float>x[i] * y[i]
            prefetch(upcoming)
            upcoming += FLOAT_LANES
            x += FLOAT_LANES
            y += FLOAT_LANES
        for i in range(8):
            lanes[i] = (lanes[i] + lanes[i + 8]) + (lanes[i + 16] + lanes[i + 24])
        for i in range(4):
            result += lanes[i] + lanes[i + 4]
        n -= FLOAT_RUN
    return result


cdef double absolute_total(Py_ssize_t n, const double* x) noexcept nogil:
    cdef double sizes[256]
    cdef double result = 0
    cdef Py_ssize_t i, first
    for first in range(0, n, 256):
        for i in range(first, min(first + 256, n)):
            sizes[i - first] = fabs(x[i])
        result += total(min(n - first, 256), sizes)
    return result
