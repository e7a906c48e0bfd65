"""Exponentials and logarithms of whole vectors, which a C compiler would take one at a time.

Like `kernels`, it is built once per instruction set.
"""

from libc.math cimport fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy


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
