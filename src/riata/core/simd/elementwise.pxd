from libc.stdint cimport int16_t


cdef enum:
    LEAST_EXPONENT = -600  # below it, products would soon be subnormal, and slow


cdef void exponentials(Py_ssize_t n, const double* x, double* out) noexcept nogil
cdef void logs_of_one_plus(Py_ssize_t n, const double* x, double* out) noexcept nogil
cdef void logistic(Py_ssize_t n, const double* eta, double* mean, double* complement,
                   double* softplus) noexcept nogil
cdef void small_entropies(Py_ssize_t n, const double* a, const double* b,
                          double* out) noexcept nogil
cdef Py_ssize_t widen_bounds(Py_ssize_t n, double* bound, double shrink, const double* sensitivity,
                             double distance, const float* coverage, double peak, double threshold,
                             Py_ssize_t first, Py_ssize_t* passing) noexcept nogil
cdef double largest(Py_ssize_t n, const double* x, const double* weight) noexcept nogil
cdef double quantise(Py_ssize_t n, const double* x, int16_t* out,
                     const char* upcoming) noexcept nogil
cdef double quantised_dot(Py_ssize_t n, const int16_t* x, const float* y,
                          const int16_t* upcoming) noexcept nogil
