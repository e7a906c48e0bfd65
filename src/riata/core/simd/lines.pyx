"""Products of a few vectors with lines of X, dense or sparse, read where they are.

A line is a row or a column, whichever is contiguous. A NULL list of `chosen` lines stands for all,
which are then taken to be far from the cache.
"""

from libc.math cimport NAN

from ..runtime cimport clear, prefetch
from .kernels cimport add_dots, add_multiples
from .pack cimport PACK_SIZE, Pack, pack_load, pack_store


cdef enum:
    GROUP = 16  # lines that are used together
    RUN = 512  # and the entries of each, which then stay in the cache
    TILE = 2 * PACK_SIZE  # entries of four vectors that stay in registers
    WIDEST = 16  # lanes that are held in registers
    LEAD = 128  # entries that are fetched in advance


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
        if fetches and i * sizeof(real) % 64 == 0:
            for j in range(count):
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


cdef Py_ssize_t count_falls(Py_ssize_t n, const index* x) noexcept nogil:
    """How many entries are not above the one before, for n below 2**32."""
    cdef Py_ssize_t i
    cdef unsigned int count = 0
    for i in range(1, n):
        count += x[i] <= x[i - 1]
    return count


cdef inline void add_four_products(const real* x, const index* rows, const double* y,
                                   double* sums) noexcept nogil:
    cdef int j
    for j in range(4):
        sums[j] += x[j] * y[rows[j]]


cdef double sparse_dot(Py_ssize_t n, const real* x, const index* rows,
                       const double* y) noexcept nogil:
    cdef double sums[4]
    cdef Py_ssize_t i = 0
    sums[0] = sums[1] = sums[2] = sums[3] = 0
    while i < n - LEAD:
        prefetch(x + i + LEAD)
        prefetch(rows + i + LEAD)
        add_four_products(x + i, rows + i, y, sums)
        i += 4
    while i < n - 3:
        add_four_products(x + i, rows + i, y, sums)
        i += 4
    for i in range(i, n):
        sums[0] += x[i] * y[rows[i]]
    return (sums[0] + sums[1]) + (sums[2] + sums[3])


cdef inline void scatter(int count, double a, const real* x, const index* rows, double* y,
                         const double* weight, bint weighted) noexcept nogil:
    """The rows differ, which a compiler cannot know: load them all, then store them all."""
    cdef double updated[4]
    cdef Py_ssize_t at[4]
    cdef int j
    for j in range(count):
        at[j] = rows[j]
        updated[j] = y[at[j]] + a * (x[j] * weight[at[j]] if weighted else x[j])
    for j in range(count):
        y[at[j]] = updated[j]


cdef inline void scatter_all(Py_ssize_t n, double a, const real* x, const index* rows, double* y,
                             const double* weight, bint weighted) noexcept nogil:
    cdef Py_ssize_t i = 0
    while i < n - LEAD:
        prefetch(x + i + LEAD)
        prefetch(rows + i + LEAD)
        scatter(4, a, x + i, rows + i, y, weight, weighted)
        i += 4
    while i < n - 3:
        scatter(4, a, x + i, rows + i, y, weight, weighted)
        i += 4
    for i in range(i, n):
        scatter(1, a, x + i, rows + i, y, weight, weighted)


cdef void sparse_axpy(Py_ssize_t n, double a, const real* x, const index* rows, double* y,
                      const double* weight) noexcept nogil:
    if weight:
        scatter_all(n, a, x, rows, y, weight, True)
    else:
        scatter_all(n, a, x, rows, y, NULL, False)


cdef inline void apply_lanes(int n_lanes, bint scatters, Py_ssize_t n, const real* x,
                             const index* rows, size_t limit, double* Y, Py_ssize_t width,
                             double* z) noexcept nogil:
    """`apply_line` for the first lanes. Its first two arguments are constants at each call."""
    cdef double lanes[WIDEST]
    cdef double* y
    cdef double value
    cdef Py_ssize_t e, k
    for k in range(n_lanes):
        lanes[k] = z[k]
    for e in range(n):
        if <size_t>rows[e] >= limit:
            (Y if scatters else z)[0] = NAN
            return
        value, y = x[e], Y + rows[e] * width
        for k in range(n_lanes):
            if scatters:
                y[k] += value * lanes[k]
            else:
                lanes[k] += value * y[k]
    if not scatters:
        for k in range(n_lanes):
            z[k] = lanes[k]


cdef inline void apply_line(bint scatters, Py_ssize_t n, const real* x, const index* rows,
                            size_t limit, double* Y, Py_ssize_t width, double* z) noexcept nogil:
    cdef Py_ssize_t k = 0
    while k + WIDEST <= width:
        apply_lanes(WIDEST, scatters, n, x, rows, limit, Y + k, width, z + k)
        k += WIDEST
    if width & 8:
        apply_lanes(8, scatters, n, x, rows, limit, Y + k, width, z + k)
        k += 8
    if width & 4:
        apply_lanes(4, scatters, n, x, rows, limit, Y + k, width, z + k)
        k += 4
    if width % 4 == 3:
        apply_lanes(3, scatters, n, x, rows, limit, Y + k, width, z + k)
    elif width % 4 == 2:
        apply_lanes(2, scatters, n, x, rows, limit, Y + k, width, z + k)
    elif width % 4 == 1:
        apply_lanes(1, scatters, n, x, rows, limit, Y + k, width, z + k)


cdef void gather_rows(Py_ssize_t n, const real* x, const index* rows, size_t limit, const double* Y,
                      Py_ssize_t width, double* out) noexcept nogil:
    """out += x @ Y[rows], where Y is (limit, width). A row out of range leaves a NaN."""
    apply_line(False, n, x, rows, limit, <double*>Y, width, out)


cdef void scatter_rows(Py_ssize_t n, const real* x, const index* rows, size_t limit, double* Y,
                       Py_ssize_t width, const double* a) noexcept nogil:
    """Y[rows] += outer(x, a), with the same check."""
    apply_line(True, n, x, rows, limit, Y, width, <double*>a)
