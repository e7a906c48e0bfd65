"""Loops over one line of a sparse matrix. Built once per instruction set."""

from libc.math cimport NAN

from .sparse_line cimport line_axpy, line_dot


cdef enum:
    WIDEST = 16  # lanes that are held in registers


cdef Py_ssize_t count_falls(Py_ssize_t n, const index* x) noexcept nogil:
    """How many entries are not above the one before, for n below 2**32."""
    cdef Py_ssize_t i
    cdef unsigned int count = 0
    for i in range(1, n):
        count += x[i] <= x[i - 1]
    return count


cdef double sparse_dot(Py_ssize_t n, const real* x, const index* rows,
                       const double* y) noexcept nogil:
    return line_dot(n, x, rows, y)


cdef void sparse_axpy(Py_ssize_t n, double a, const real* x, const index* rows, double* y,
                      const double* weight) noexcept nogil:
    line_axpy(n, a, x, rows, y, weight)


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
