from .kernels cimport real
from .sparse_line cimport index


cdef Py_ssize_t count_falls(Py_ssize_t n, const index* x) noexcept nogil
cdef double sparse_dot(Py_ssize_t n, const real* x, const index* rows,
                       const double* y) noexcept nogil
cdef void sparse_axpy(Py_ssize_t n, double a, const real* x, const index* rows, double* y,
                      const double* weight) noexcept nogil
cdef void gather_rows(Py_ssize_t n, const real* x, const index* rows, size_t limit, const double* Y,
                      Py_ssize_t width, double* out) noexcept nogil
cdef void scatter_rows(Py_ssize_t n, const real* x, const index* rows, size_t limit, double* Y,
                       Py_ssize_t width, const double* a) noexcept nogil
