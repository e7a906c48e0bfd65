"""Loops over one line of a sparse matrix. Built once per instruction set."""

from libc.math cimport NAN

from .memory cimport prefetch


cdef enum:
    AHEAD = 128  # entries
    WIDEST = 16  # lanes that are held in registers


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
    cdef double[4] sums = [0, 0, 0, 0]
    cdef Py_ssize_t i = 0
    while i < n - AHEAD:
        prefetch(x + i + AHEAD)
        prefetch(rows + i + AHEAD)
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
    while i < n - AHEAD:
        prefetch(x + i + AHEAD)
        prefetch(rows + i + AHEAD)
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
    for k in range(0 if scatters else n_lanes):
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
