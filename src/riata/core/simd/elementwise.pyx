"""Exponentials, logarithms, bounds and roundings of whole vectors, in a form that vectorises."""

from libc.math cimport copysign, fabs
from libc.stdint cimport int64_t, uint64_t
from libc.string cimport memcpy

from ..runtime cimport prefetch


cdef enum:
    FLOAT_LANES = 32  # a cache line of 16-bit entries
    FLOAT_RUN = 1024  # entries summed in float32 before the sum moves to float64


cdef void exponentials(Py_ssize_t n, const double* x, double* out) noexcept nogil:
    """exp(max(x, LEAST_EXPONENT)) = 2**k * exp(r) with |r| <= log(2) / 2, by Taylor's series."""
    cdef double rounder = 6755399441055744.0  # 1.5 * 2**52: adding it leaves k in the low bits
    cdef double r, k, even, odd, reciprocal, power
    cdef uint64_t bits
    cdef Py_ssize_t i
    cdef int term
    for i in range(n):
        r = min(max(x[i], <double>LEAST_EXPONENT), 710.0)  # where 2**k is infinite
        k = r * 1.4426950408889634 + rounder
        memcpy(&bits, &k, 8)
        bits = (bits + 1023) << 52
        memcpy(&power, &bits, 8)
        k -= rounder
        r = r - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # log(2), in two parts
        even = odd = 0  # two short chains of operations, in place of a long one
        reciprocal = 1 / 6227020800.0  # of 13!
        for term in range(13, 1, -2):
            odd = odd * (r * r) + reciprocal
            even = even * (r * r) + reciprocal * term
            reciprocal *= term * (term - 1)
        out[i] = (1 + (r + (even + odd * r) * (r * r))) * power


cdef inline double log_of_ratio(double z) noexcept nogil:
    """log((1 + z) / (1 - z)) = 2 * atanh(z), for |z| <= 1/3."""
    cdef double even = 0, odd = 0
    cdef int term
    for term in range(29, 0, -4):
        even = even * ((z * z) * (z * z)) + 2.0 / term
        odd = odd * ((z * z) * (z * z)) + 2.0 / (term + 2)
    return z * (even + odd * (z * z))


cdef void logs_of_one_plus(Py_ssize_t n, const double* x, double* out) noexcept nogil:
    """log(1 + x) = k * log(2) + log((1 + x) / 2**k), for x >= 0."""
    cdef double power, k
    cdef uint64_t bits
    cdef Py_ssize_t i
    for i in range(n):
        power = 1 + x[i]
        memcpy(&bits, &power, 8)
        bits = bits >> 52 << 52
        memcpy(&power, &bits, 8)
        bits = bits >> 52 | 0x4330000000000000ULL  # 2**52 + 1023 + k
        memcpy(&k, &bits, 8)
        out[i] = ((k - 4503599627371519.0) * 0.6931471805599453
                  + log_of_ratio((x[i] + (1 - power)) / (x[i] + (1 + power))))


cdef void logistic(Py_ssize_t n, const double* eta, double* mean, double* complement,
                   double* softplus) noexcept nogil:
    """expit(eta), expit(-eta) and log(1 + exp(eta)), each to full precision."""
    cdef double small, likely
    cdef Py_ssize_t i
    for i in range(n):
        softplus[i] = -fabs(eta[i])
    exponentials(n, softplus, softplus)
    for i in range(n):
        small = softplus[i]
        likely = 1 / (1 + small)
        softplus[i] = max(eta[i], 0.0) + log_of_ratio(small / (2 + small))
        mean[i] = likely if eta[i] > 0 else small * likely
        complement[i] = small * likely if eta[i] > 0 else likely


cdef void small_entropies(Py_ssize_t n, const double* a, const double* b,
                          double* out) noexcept nogil:
    """a log(a / b) - a + b by its series in d = a / b - 1, or -1 unless |d| < 1/8."""
    cdef double d, series
    cdef Py_ssize_t i
    cdef int term
    for i in range(n):
        d, series = (a[i] - b[i]) / b[i], 0
        for term in range(10, 1, -1):
            series = 1.0 / (term * (term - 1)) - d * series
        out[i] = b[i] * d * d * series if fabs(d) < 0.125 else -1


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
    cdef double scale = 32767 / max(largest(n, x, NULL), 1e-300)
    cdef Py_ssize_t i, first
    for first in range(0, n, 64):
        for i in range(8):
            prefetch(upcoming + 8 * first + 64 * i)
        for i in range(first, min(first + 64, n)):
            out[i] = <int16_t><int>(x[i] * scale + copysign(0.5, x[i]))
    return 1 / scale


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
