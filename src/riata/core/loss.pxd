from .memory cimport Arena


cdef class Loss(Arena):
    cdef readonly Py_ssize_t n_rows, n_outputs
    cdef const double* y
    cdef const double* weight
    cdef const double* offset
    cdef double* unwanted
    cdef bint quadratic, coupled
    cdef double constant_curvature

    cdef double start(self, Py_ssize_t output) noexcept nogil
    cdef double evaluate(self, const double* eta, double* residual) noexcept nogil
    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil
    cdef double divergence(self, const double* dual, double scale) noexcept nogil
