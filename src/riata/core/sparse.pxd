from .matrix cimport Matrix


cdef class SparseMatrix(Matrix):
    cdef const void* values
    cdef const void* indices
    cdef const Py_ssize_t* start
    cdef Py_ssize_t n_lines, line_length, n_entries
    cdef bint single, wide_indices, far, trusted
    cdef object source
