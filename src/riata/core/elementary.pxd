cdef enum:
    LEAST_EXPONENT = -600  # below it, products would soon be subnormal, and slow

cdef void exponentials(Py_ssize_t n, const double* x, double* out) noexcept nogil
cdef void logs_of_one_plus(Py_ssize_t n, const double* x, double* out) noexcept nogil
cdef void logistic(Py_ssize_t n, const double* eta, double* mean, double* complement,
                   double* softplus) noexcept nogil
cdef void small_entropies(Py_ssize_t n, const double* a, const double* b,
                          double* out) noexcept nogil
