from .matrix cimport Matrix


cdef enum:
    PANEL = 64  # columns of a row-major X that are worth reading together


cdef class DenseMatrix(Matrix):
    cdef const void* values
    cdef bint single
    cdef Py_ssize_t grain

    cdef void copy_panel(self, Py_ssize_t first, Py_ssize_t width, const double* centre,
                         double* out) noexcept nogil
    cdef double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil
