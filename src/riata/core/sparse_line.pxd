"""Products with one line of a sparse matrix, to inline: a call costs as much as a short line."""

from libc.stdint cimport int64_t

from .kernels cimport real
from .memory cimport prefetch

ctypedef fused index:
    int
    int64_t

cdef enum:
    LEAD = 128  # entries that are fetched in advance


cdef inline void add_four_products(const real* x, const index* rows, const double* y,
                                   double* sums) noexcept nogil:
    cdef int j
    for j in range(4):
        sums[j] += x[j] * y[rows[j]]


cdef inline double line_dot(Py_ssize_t n, const real* x, const index* rows,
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


cdef inline void line_axpy(Py_ssize_t n, double a, const real* x, const index* rows, double* y,
                           const double* weight) noexcept nogil:
    if weight:
        scatter_all(n, a, x, rows, y, weight, True)
    else:
        scatter_all(n, a, x, rows, y, NULL, False)
