from .columns cimport Columns
from .matrix cimport Selection


cdef class GramColumns(Columns):
    cdef const double* gram
    cdef Py_ssize_t* column
    cdef double* gain

    cdef int append(self, Selection* selection) except -1 nogil
    cdef double entry(self, Py_ssize_t a, Py_ssize_t b) noexcept nogil
