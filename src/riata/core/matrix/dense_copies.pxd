from .base cimport Columns, Matrix


cdef enum:
    PANEL = 64  # columns of a row-major X that are worth reading together


cdef class DenseColumns(Columns):
    cdef double* values
    cdef double* packed
    cdef Py_ssize_t stride

    cdef double* extend(self, Py_ssize_t count) except NULL nogil
    cdef void pack(self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t first,
                   Py_ssize_t rows, const double* weight, double* out) noexcept nogil


cdef class DenseStorage(Matrix):
    cdef const void* values
    cdef bint single

    cdef void copy_panel(self, Py_ssize_t first, Py_ssize_t width, const double* centre,
                         double* out) noexcept nogil
    cdef double entry(self, Py_ssize_t i, Py_ssize_t j) noexcept nogil
