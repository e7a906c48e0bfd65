cimport cython

from .columns cimport Columns
from .matrix cimport Matrix, Selection, View


@cython.final
cdef class DeferredColumns(Columns):
    cdef Columns held
    cdef View view
    cdef Matrix source
    cdef Py_ssize_t* column
    cdef double* by_column
    cdef double* mean
    cdef double* variance
    cdef double* shares
    cdef double total_weight, column_cost, n_passes

    cdef int defer(self, const Selection* selection) except -1 nogil
    cdef double centre(self, Py_ssize_t j) noexcept nogil
