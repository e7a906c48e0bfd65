"""Vector loops, shaped so that a C compiler vectorises them.

Sums keep LANES separate accumulators, because a compiler may not reorder one running sum.
"""

from ..runtime cimport prefetch
from .pack cimport PACK_SIZE, Pack, pack_load, pack_store, pack_total, pack_zero


cdef enum:
    LANES = 16  # several registers, so that an addition need not wait for the last
    N_PACKS = LANES // PACK_SIZE


cdef inline double fold(const Pack* sums) noexcept nogil:
    cdef Pack result = sums[0]
    cdef int k
    for k in range(1, N_PACKS):
        result += sums[k]
    return pack_total(result)


cdef inline double sum_of_products(Py_ssize_t n, const real* x, double centre, const double* y,
                                   bint use_y, const double* z, bint use_z) noexcept nogil:
    """sum((x - centre) * y * z). The flags are constants at each call, and compile away."""
    cdef Pack sums[N_PACKS]
    cdef Pack term
    cdef double rest = 0
    cdef Py_ssize_t _, i
    for i in range(N_PACKS):
        sums[i] = pack_zero()
    for _ in range(n // LANES):
        prefetch(x + AHEAD)
        prefetch(x + AHEAD + 8)
        for i in range(N_PACKS):
            term = pack_load(x + i * PACK_SIZE) - centre
            if use_y:
                term *= pack_load(y + i * PACK_SIZE)
            if use_z:
                term *= pack_load(z + i * PACK_SIZE)
            sums[i] += term
        x += LANES
        y += LANES * use_y
        z += LANES * use_z
    for i in range(n % LANES):
        rest += (x[i] - centre) * (y[i] if use_y else 1.0) * (z[i] if use_z else 1.0)
    return fold(sums) + rest


cdef double dot(Py_ssize_t n, const double* x, const double* y) noexcept nogil:
    return sum_of_products(n, x, 0, y, True, x, False)


cdef double weighted_dot(Py_ssize_t n, const double* x, const double* y,
                         const double* weight) noexcept nogil:
    return sum_of_products(n, x, 0, y, True, weight, True) if weight else dot(n, x, y)


cdef double centred_dot(Py_ssize_t n, const real* x, double centre, const double* y) noexcept nogil:
    return sum_of_products(n, x, centre, y, True, y, False)


cdef double squared_distance(Py_ssize_t n, const double* x, const double* y,
                             const double* variance) noexcept nogil:
    """sum((x - y)**2 / variance), where the variance is positive."""
    cdef double terms[256]
    cdef double result = 0, term
    cdef Py_ssize_t i, first
    for first in range(0, n, 256):
        for i in range(first, min(first + 256, n)):
            term = (x[i] - y[i]) ** 2 / variance[i]
            terms[i - first] = term if variance[i] > 0 else 0
        result += total(min(n - first, 256), terms)
    return result


cdef double weighted_difference(Py_ssize_t n, const double* x, const double* y,
                                const double* weight, double* out) noexcept nogil:
    """Set out = weight * (x - y), and return out @ (x - y). Needs a weight."""
    cdef double difference[256]
    cdef double result = 0
    cdef Py_ssize_t i, first
    for first in range(0, n, 256):
        for i in range(first, min(first + 256, n)):
            difference[i - first] = x[i] - y[i]
            out[i] = weight[i] * difference[i - first]
        result += dot(min(n - first, 256), difference, out + first)
    return result


cdef double total(Py_ssize_t n, const double* x) noexcept nogil:
    return sum_of_products(n, x, 0, x, False, x, False)


cdef void axpy(Py_ssize_t n, double a, const double* x, double* y) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        y[i] += a * x[i]


cdef inline void add_product(Py_ssize_t n, double a, const double* x, double* y,
                             const double* weight, bint weighted) noexcept nogil:
    cdef Py_ssize_t _, i = 0
    cdef Pack scale
    while i + LANES <= n:
        prefetch(x + n + i)  # a sweep has just read x, and will next read what follows it
        prefetch(x + n + i + 8)
        for _ in range(N_PACKS):
            scale = a * pack_load(weight + i) if weighted else a + pack_zero()
            pack_store(y + i, pack_load(y + i) + scale * pack_load(x + i))
            i += PACK_SIZE
    for i in range(i, n):
        y[i] += a * weight[i] * x[i] if weighted else a * x[i]


cdef void weighted_axpy(Py_ssize_t n, double a, const double* x, double* y,
                        const double* weight) noexcept nogil:
    if weight:
        add_product(n, a, x, y, weight, True)
    else:
        add_product(n, a, x, y, x, False)


cdef inline void expect(const real** x, Py_ssize_t i) noexcept nogil:
    """Fetch LANES entries of four rows, from place i on."""
    cdef Py_ssize_t k
    for k in range(4):
        prefetch(x[k] + i)
        if real is double:
            prefetch(x[k] + i + 8)


cdef inline void add_four(Py_ssize_t first, Py_ssize_t stop, const double* a, const real** x,
                          const double* centre, bint centres, double* y) noexcept nogil:
    """y += a @ (x - centre), in the places first:stop."""
    cdef Pack total, shift = pack_zero()
    cdef Py_ssize_t i = first, k
    while i + PACK_SIZE <= stop:
        total = pack_load(y + i)
        if centres:
            shift = pack_load(centre + i)
        for k in range(4):
            total += a[k] * (pack_load(x[k] + i) - shift)
        pack_store(y + i, total)
        i += PACK_SIZE
    for i in range(i, stop):
        for k in range(4):
            y[i] += a[k] * (x[k][i] - (centre[i] if centres else 0))


cdef void add_centred_rows(Py_ssize_t n, const double* a, const real** rows, Py_ssize_t ahead,
                           const double* centre, double* y) noexcept nogil:
    """y += a @ (rows - centre), for four rows; NULL is 0. It fetches what lies so far `ahead`."""
    cdef const real* x[4]
    cdef double b[4]
    cdef Py_ssize_t k, first = 0
    for k in range(4):  # a store to y cannot change these copies
        x[k], b[k] = rows[k], a[k]
    while first + LANES <= n:
        expect(x, first + ahead)
        if centre:
            add_four(first, first + LANES, b, x, centre, True, y)
        else:
            add_four(first, first + LANES, b, x, NULL, False, y)
        first += LANES
    add_four(first, n, b, x, centre, centre != NULL, y)


cdef inline void multiply_tile(Py_ssize_t n, const real** a, const real** upcoming,
                               const double** b, int n_b, double* out) noexcept nogil:
    """out[i * 3 + j] = a[i] @ b[j], for four of a, while four `upcoming` are fetched, if given.

    `n_b` is a constant at each call, up to 3.
    """
    cdef Pack sums[12]
    cdef Py_ssize_t row = 0
    cdef int i, j, k
    for i in range(12):
        sums[i] = pack_zero()
    while (upcoming or n_b == 1) and row + LANES <= n:
        if upcoming:
            expect(upcoming, row)
        for k in range(N_PACKS):
            for i in range(4):
                for j in range(n_b):  # four sums alone would wait for one another
                    sums[i * 3 + (j if n_b > 1 else k % 2)] += (pack_load(a[i] + row)
                                                                * pack_load(b[j] + row))
            row += PACK_SIZE
    while row + PACK_SIZE <= n:
        for i in range(4):
            for j in range(n_b):
                sums[i * 3 + j] += pack_load(a[i] + row) * pack_load(b[j] + row)
        row += PACK_SIZE
    for i in range(4):
        if n_b == 1:
            sums[i * 3] += sums[i * 3 + 1]
        for j in range(n_b):
            out[i * 3 + j] = pack_total(sums[i * 3 + j])
    for row in range(n - n % PACK_SIZE, n):
        for i in range(4):
            for j in range(n_b):
                out[i * 3 + j] += a[i][row] * b[j][row]


cdef void dot_rows(Py_ssize_t n, const real** x, const double* y, double* out) noexcept nogil:
    """out = x @ y, for four rows."""
    cdef const real* upcoming[4]
    cdef double tile[12]
    cdef Py_ssize_t i
    for i in range(4):
        upcoming[i] = x[i] + AHEAD
    multiply_tile(n, x, upcoming, &y, 1, tile)
    for i in range(4):
        out[i] = tile[3 * i]


cdef void add_dots(Py_ssize_t n, const real* X, Py_ssize_t stride, const Py_ssize_t* columns,
                   Py_ssize_t count, const double* Y, Py_ssize_t y_stride, Py_ssize_t width,
                   double* out) noexcept nogil:
    """out += X[:, columns].T @ Y, for a few columns Y.

    NULL stands for the first `count`, which are then taken to be far from the cache.
    """
    cdef const real* left[8]
    cdef const real** upcoming
    cdef const double* right[3]
    cdef double tile[12]
    cdef Py_ssize_t i, j, top, first, n_right
    for top in range(0, count, 4):
        for i in range(8):
            j = min(top + i, count - 1)
            left[i] = X + stride * (columns[j] if columns else j)
        first = 0
        while first < width:
            n_right = 2 if width - first == 4 else min(width - first, 3)
            for j in range(3):
                right[j] = Y + (first + min(j, n_right - 1)) * y_stride
            upcoming = &left[4] if first == 0 and not columns else NULL
            if n_right == 1:
                multiply_tile(n, left, upcoming, right, 1, tile)
            elif n_right == 2:
                multiply_tile(n, left, upcoming, right, 2, tile)
            else:
                multiply_tile(n, left, upcoming, right, 3, tile)
            for i in range(min(count - top, 4)):
                for j in range(n_right):
                    out[(top + i) * width + first + j] += tile[i * 3 + j]
            first += n_right


cdef void add_multiples(Py_ssize_t n, const double* a, const real* X, Py_ssize_t stride,
                        const Py_ssize_t* columns, Py_ssize_t count, double* y) noexcept nogil:
    """y += X[:, columns] @ a, four columns at a time. NULL stands for the first `count`."""
    cdef const real* x[4]
    cdef double b[4]
    cdef Py_ssize_t i, k, first
    for first in range(0, count, 4):
        for k in range(4):
            i = min(first + k, count - 1)
            x[k], b[k] = X + stride * (columns[i] if columns else i), a[i] * (first + k < count)
        add_four(0, n, b, x, NULL, False, y)


cdef void substitute(Py_ssize_t n, const double* L, Py_ssize_t stride, double* x) noexcept nogil:
    """x = inv(L) @ x. BLAS takes this one column at a time until n is in the hundreds."""
    cdef double solved[4]
    cdef Py_ssize_t i, j, first, stop
    for first in range(0, n, 4):
        stop = min(first + 4, n)
        for j in range(first, stop):
            x[j] *= 1 / L[j * stride + j]
            solved[j - first] = -x[j]
            for i in range(j + 1, stop):
                x[i] -= L[j * stride + i] * x[j]
        add_multiples(n - stop, solved, L + first * stride + stop, stride, NULL, stop - first,
                      x + stop)


cdef void substitute_back(Py_ssize_t n, const double* L, Py_ssize_t stride,
                          double* x) noexcept nogil:
    """x = inv(L.T) @ x"""
    cdef const double* columns[4]
    cdef const double* solved
    cdef double known[12]
    cdef Py_ssize_t i, j, first, stop
    for stop in range(n, 0, -4):
        first = max(stop - 4, 0)
        for j in range(4):
            columns[j] = L + min(first + j, stop - 1) * stride + stop
        solved = x + stop
        multiply_tile(n - stop, columns, <const double**>NULL, &solved, 1, known)
        for j in range(stop - 1, first - 1, -1):
            for i in range(j + 1, stop):
                known[3 * (j - first)] += L[j * stride + i] * x[i]
            x[j] = (x[j] - known[3 * (j - first)]) * (1 / L[j * stride + j])


cdef void multiply(Py_ssize_t n, const double* x, const double* weight, double* out) noexcept nogil:
    cdef Py_ssize_t i
    for i in range(n):
        out[i] = x[i] * weight[i] if weight else x[i]


cdef void rescale(Py_ssize_t n, const real* x, double centre, double scale,
                  double* out) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i + PACK_SIZE <= n:
        pack_store(out + i, (pack_load(x + i) - centre) * scale)
        i += PACK_SIZE
    for i in range(i, n):
        out[i] = (x[i] - centre) * scale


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
    cdef Pack lanes[3][N_PACKS]
    cdef Pack apart, weighted
    cdef double d
    cdef Py_ssize_t _, i
    for i in range(N_PACKS):
        lanes[0][i], lanes[1][i], lanes[2][i] = pack_zero(), pack_zero(), pack_zero()
    for _ in range(n // LANES):
        prefetch(x + AHEAD)
        prefetch(x + AHEAD + 8)
        for i in range(N_PACKS):
            apart = pack_load(x + i * PACK_SIZE) - origin
            weighted = pack_load(weight + i * PACK_SIZE) * apart
            lanes[0][i] += weighted
            lanes[1][i] += weighted * apart
            lanes[2][i] += pack_load(vector + i * PACK_SIZE) * apart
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


cdef void row_sums(Py_ssize_t n, const real** rows, Py_ssize_t ahead, const real* origin,
                   const double* weight, const double* vector, double* sums) noexcept nogil:
    """Add four rows' terms to the sums of `column_sums`, each a row of ROW_BAND places."""
    cdef const real* x[4]
    cdef double w[4]
    cdef double v[4]
    cdef Py_ssize_t i = 0, k
    cdef Pack apart, first, second, product
    cdef double d
    for k in range(4):
        x[k], w[k], v[k] = rows[k], weight[k], vector[k]
    while i + PACK_SIZE <= n:
        if i % LANES == 0:
            expect(x, i + ahead)
        first = pack_load(sums + i)
        second = pack_load(sums + ROW_BAND + i)
        product = pack_load(sums + 2 * ROW_BAND + i)
        for k in range(4):
            apart = pack_load(x[k] + i) - pack_load(origin + i)
            first += w[k] * apart
            second += w[k] * apart * apart
            product += v[k] * apart
        pack_store(sums + i, first)
        pack_store(sums + ROW_BAND + i, second)
        pack_store(sums + 2 * ROW_BAND + i, product)
        i += PACK_SIZE
    for i in range(i, n):
        for k in range(4):
            d = <double>x[k][i] - origin[i]
            sums[i] += w[k] * d
            sums[ROW_BAND + i] += w[k] * d * d
            sums[2 * ROW_BAND + i] += v[k] * d
