from .runtime cimport Arena


cdef class Loss(Arena):
    cdef readonly Py_ssize_t n_rows, n_outputs
    cdef const double* y
    cdef const double* weight
    cdef const double* offset
    cdef double* unwanted
    cdef bint quadratic, outputs_alike, has_conjugate
    cdef bint outputs_interact, rows_interact, curvature_jumps
    cdef double constant_curvature, damping, cost, largest_eta, saturated
    cdef const char* missing

    cdef double start(self, Py_ssize_t output) noexcept nogil
    cdef double mean_offset(self, Py_ssize_t output) noexcept nogil
    cdef double evaluate(self, const double* eta, double* residual) except? -1 nogil
    cdef void curvature(self, double* diagonal, double* coupling) noexcept nogil
    cdef void subtract_rest(self, double a, const double* vector, double* out) noexcept nogil
    cdef double divergence(self, const double* dual, double scale) noexcept nogil
    cdef double dual_limit(self, const double* dual) noexcept nogil
    cdef void add_interaction(self, double a, const double* coupling, const double* step,
                              double* scratch, double* out) noexcept nogil
    cdef void damp(self, double length) noexcept nogil
