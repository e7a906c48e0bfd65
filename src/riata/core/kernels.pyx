"""Vector loops, shaped so that a C compiler vectorises them. Built once per instruction set.

Sums keep LANES separate accumulators, because a compiler may not reorder one running sum.
"""

from libc.math cimport copysign, fabs
from libc.stdint cimport uint64_t
from libc.string cimport memcpy

from .memory cimport prefetch


cdef enum:
    LANES = 16
    AHEAD = 384  # entries; the hardware alone does not fetch across pages
    FLOAT_LANES = 32
    FLOAT_RUN = 1024  # entries summed in float32 before the sum moves to float64


cdef inline double fold(double* lanes) noexcept nogil:
    cdef int i
    for i in range(4):
        lanes[i] = (lanes[i] + lanes[i + 4]) + (lanes[i + 8] + lanes[i + 12])
    return (lanes[0] + lanes[2]) + (lanes[1] + lanes[3])


cdef inline double sum_of_products(Py_ssize_t n, const real* x, double centre, const double* y,
                                   bint use_y, const double* z, bint use_z) noexcept nogil:
    """sum((x - centre) * y * z). The flags are constants at each call, and compile away."""
    cdef double lanes[LANES]
    cdef double rest = 0
    cdef Py_ssize_t _, i
    for i in range(LANES):
        lanes[i] = 0
    for _ in range(n // LANES):
        prefetch(x + AHEAD)
        prefetch(x + AHEAD + 8)
        for i in range(LANES):
            lanes[i] += (x[i] - centre) * (y[i] if use_y else 1.0) * (z[i] if use_z else 1.0)
        x += LANES
        y += LANES * use_y
        z += LANES * use_z
    for i in range(n % LANES):
        rest += (x[i] - centre) * (y[i] if use_y else 1.0) * (z[i] if use_z else 1.0)
    return fold(lanes) + rest


cdef double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    return sum_of_products(n, x, 0, y, True, x, False)


cdef double weighted_dot(Py_ssize_t n, const double* x, const double* y,
                         const double* weight) noexcept nogil:
    return sum_of_products(n, x, 0, y, True, weight, True) if weight else dot(n, x, y)


cdef double centred_dot(Py_ssize_t n, const real* x, double centre, const double* y) noexcept nogil:
    return sum_of_products(n, x, centre, y, True, y, False)


cdef double total(Py_ssize_t n, const double* x) noexcept nogil:
    return sum_of_products(n, x, 0, x, False, x, False)


cdef void axpy(Py_ssize_t n, double a, const double* x, double* y) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += a * x[i]


cdef void weighted_axpy(Py_ssize_t n, double a, const double* x, double* y,
                        const double* weight) noexcept nogil:
    cdef Py_ssize_t i
    if weight == NULL:
        axpy(n, a, x, y)
        return
    for i in range(n):
        y[i] += a * weight[i] * x[i]


cdef void centred_axpy(Py_ssize_t n, double a, const real* x, const double* centre,
                       double* y) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += a * (x[i] - centre[i])


cdef void multiply(Py_ssize_t n, const double* x, const double* weight, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] * weight[i] if weight else x[i]


cdef void rescale(Py_ssize_t n, const real* x, double centre, double gain,
                  double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = (x[i] - centre) * gain


cdef void rotate(Py_ssize_t n, double cosine, double sine, double* x, double* y) noexcept nogil:
    cdef Py_ssize_t i
    cdef double a, b
    for i in range(n):
        a, b = x[i], y[i]
        x[i] = cosine * a + sine * b
        y[i] = cosine * b - sine * a


cdef void column_sums(Py_ssize_t n, const real* x, double origin, const double* weight,
                      const double* vector, double* sums) noexcept nogil:
    """With d = x - origin: sums = [weight @ d, weight @ d**2, vector @ d]. Needs a weight."""
    cdef double lanes[3][LANES]
    cdef double d
    cdef Py_ssize_t _, i
    for i in range(LANES):
        lanes[0][i] = lanes[1][i] = lanes[2][i] = 0
    for _ in range(n // LANES):
        prefetch(x + AHEAD)
        prefetch(x + AHEAD + 8)
        for i in range(LANES):
            d = x[i] - origin
            lanes[0][i] += weight[i] * d
            lanes[1][i] += weight[i] * d * d
            lanes[2][i] += vector[i] * d
        x += LANES
        weight += LANES
        vector += LANES
    for i in range(3):
        sums[i] = fold(lanes[i])
    for i in range(n % LANES):
        d = x[i] - origin
        sums[0] += weight[i] * d
        sums[1] += weight[i] * d * d
        sums[2] += vector[i] * d


cdef void row_sums(Py_ssize_t n, const real* x, const real* origin, double weight, double value,
                   double* first, double* second, double* product) noexcept nogil:
    """Add one row's terms to the three sums of `column_sums`, for n columns."""
    cdef Py_ssize_t i
    cdef double d
    for i in range(n):
        d = <double>x[i] - origin[i]
        first[i] += weight * d
        second[i] += weight * d * d
        product[i] += value * d


cdef double quantise(Py_ssize_t n, const double* x, int16_t* out) noexcept nogil:
    """Round x to whole multiples of the returned step."""
    cdef double lanes[LANES]
    cdef double largest = 1e-300
    cdef Py_ssize_t run, i
    for i in range(LANES):
        lanes[i] = 0
    for run in range(n // LANES):
        for i in range(LANES):
            lanes[i] = max(lanes[i], fabs(x[run * LANES + i]))
    for i in range(n - n % LANES, n):
        largest = max(largest, fabs(x[i]))
    for i in range(LANES):
        largest = max(largest, lanes[i])
    cdef double gain = 32767 / largest
    for i in range(n):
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


cdef void exponentials(Py_ssize_t n, const double* x, double* out) noexcept nogil:
    """exp(clip(x, -600, 600)) = 2**k * exp(r) with |r| <= log(2) / 2, by Taylor's series."""
    cdef double rounder = 6755399441055744.0  # 1.5 * 2**52: adding it leaves k in the low bits
    cdef double r, k, series, power
    cdef uint64_t bits
    cdef Py_ssize_t i
    cdef int term
    for i in range(n):
        r = min(max(x[i], -600.0), 600.0)
        k = r * 1.4426950408889634 + rounder
        memcpy(&bits, &k, 8)
        bits = (bits + 1023) << 52
        memcpy(&power, &bits, 8)
        k -= rounder
        r = r - k * 0.6931471803691238 - k * 1.9082149292705877e-10  # log(2), in two parts
        series = 1
        for term in range(13, 0, -1):
            series = 1 + series * (r * (1.0 / term))
        out[i] = series * power


cdef void logs_of_one_plus(Py_ssize_t n, const double* x, double* out) noexcept nogil:
    """log(1 + x) = 2 * atanh(x / (2 + x)), for 0 <= x <= 1."""
    cdef double z, series
    cdef Py_ssize_t i
    cdef int term
    for i in range(n):
        z = x[i] / (2 + x[i])
        series = 0
        for term in range(15, -1, -1):
            series = series * (z * z) + 2.0 / (2 * term + 1)
        out[i] = z * series


cdef double sparse_dot(Py_ssize_t n, const real* x, const index* rows,
                       const double* y) noexcept nogil:
    cdef double a = 0, b = 0, c = 0, d = 0
    cdef Py_ssize_t i = 0
    while i + 4 <= n:
        a += x[i] * y[rows[i]]
        b += x[i + 1] * y[rows[i + 1]]
        c += x[i + 2] * y[rows[i + 2]]
        d += x[i + 3] * y[rows[i + 3]]
        i += 4
    for i in range(i, n):
        a += x[i] * y[rows[i]]
    return (a + b) + (c + d)


cdef void sparse_axpy(Py_ssize_t n, double a, const real* x, const index* rows, double* y,
                      const double* weight) noexcept nogil:
    cdef Py_ssize_t i = 0, j
    cdef double updated[4]
    while i + 4 <= n:  # the rows differ, which a compiler cannot know: load four, then store four
        for j in range(4):
            updated[j] = y[rows[i + j]] + a * x[i + j] * (weight[rows[i + j]] if weight else 1.0)
        for j in range(4):
            y[rows[i + j]] = updated[j]
        i += 4
    for i in range(i, n):
        y[rows[i]] += a * x[i] * (weight[rows[i]] if weight else 1.0)
