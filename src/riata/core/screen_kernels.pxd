from libc.stdint cimport int16_t

cdef Py_ssize_t widen_bounds(Py_ssize_t n, double* bound, double shrink, const double* sensitivity,
                             double distance, const float* coverage, double peak, double threshold,
                             Py_ssize_t first, Py_ssize_t* passing) noexcept nogil
cdef double largest(Py_ssize_t n, const double* x, const double* weight) noexcept nogil
cdef double quantise(Py_ssize_t n, const double* x, int16_t* out,
                     const char* upcoming) noexcept nogil
cdef double quantised_dot(Py_ssize_t n, const int16_t* x, const float* y,
                          const int16_t* upcoming) noexcept nogil
cdef double absolute_total(Py_ssize_t n, const double* x) noexcept nogil
