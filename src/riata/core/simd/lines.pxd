from libc.stdint cimport int64_t

from .kernels cimport real


cdef enum:
    FEW = 32  # vectors, past which BLAS gains by repacking the lines


cdef struct Vectors:
    const double* values
    Py_ssize_t stride, count


cdef void dot_lines(Py_ssize_t length, const real* lines, const Py_ssize_t* chosen,
                    Py_ssize_t first, Py_ssize_t stop, Vectors vectors, double* out,
                    Py_ssize_t out_stride) noexcept nogil
cdef void mix_lines(Py_ssize_t length, const real* lines, Py_ssize_t stride,
                    const Py_ssize_t* chosen, Py_ssize_t n_lines, Vectors mixtures, double* out,
                    Py_ssize_t out_stride, Py_ssize_t step) noexcept nogil


ctypedef fused index:
    int
    int64_t


cdef Py_ssize_t count_falls(Py_ssize_t n, const index* x) noexcept nogil
cdef double sparse_dot(Py_ssize_t n, const real* x, const index* rows,
                       const double* y) noexcept nogil
cdef void sparse_axpy(Py_ssize_t n, double a, const real* x, const index* rows, double* y,
                      const double* weight) noexcept nogil
cdef void gather_rows(Py_ssize_t n, const real* x, const index* rows, size_t limit, const double* Y,
                      Py_ssize_t width, double* out) noexcept nogil
cdef void scatter_rows(Py_ssize_t n, const real* x, const index* rows, size_t limit, double* Y,
                       Py_ssize_t width, const double* a) noexcept nogil
