cimport cython

from .base cimport Columns, Matrix


cdef struct Column:
    double* values
    int* rows
    Py_ssize_t size


cdef struct Row:
    Py_ssize_t start
    int size, capacity
    int counted  # scratch; 0 between calls


@cython.final
cdef class SparseColumns(Columns):
    cdef Column* column
    cdef Py_ssize_t n_entries, n_indexed, n_indexed_entries, n_row_entries
    cdef bint has_ones
    cdef double mean_size, n_anticipated
    cdef Row* row_index
    cdef double* row_values
    cdef int* row_slots
    cdef double* sums
    cdef double* spread
    cdef double* interleaved

    cdef Column* plan(self, Py_ssize_t count) except NULL nogil
    cdef int append(self, Py_ssize_t count, bint in_place) except -1 nogil
    cdef int combine_interleaved(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                                 Py_ssize_t width, double* vectors) except -1 nogil
    cdef int cross_by_columns(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b,
                              Py_ssize_t n_b, const double* weight, double* out) except -1 nogil
    cdef int index_rows(self) except -1 nogil
    cdef void multiply_all(self, Py_ssize_t slot, const double* weight,
                           Py_ssize_t low) noexcept nogil
    cdef double cost_by_columns(self, double n_a, double n_b) noexcept nogil
    cdef double cost_by_rows(self, double n_a, double n_b) noexcept nogil


cdef class SparseMatrix(Matrix):
    cdef const void* values
    cdef const void* indices
    cdef const Py_ssize_t* start
    cdef Py_ssize_t n_lines, line_length, n_entries
    cdef bint single, wide_indices, far, trusted
    cdef object source
