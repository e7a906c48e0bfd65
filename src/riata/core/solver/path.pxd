from ..runtime cimport Arena
from .solve cimport Solver


cdef struct Entry:
    Py_ssize_t index  # output * n_features + column
    Py_ssize_t variable, block


cdef struct Summary:
    double objective, loss, gap, kkt_residual, n_iter, status


cdef class Path(Arena):
    cdef Solver solver
    cdef const double* x_shift
    cdef Py_ssize_t size, n_sorted, n_sorted_blocks
    cdef Entry* order
    cdef Py_ssize_t* next_place
    cdef Py_ssize_t* ends
    cdef Py_ssize_t* indices
    cdef double* values
    cdef double* intercepts
    cdef Summary* summaries

    cdef int sort_variables(self) except -1 nogil
    cdef int fit_one(self, double alpha, bint warm, double* coef, double* intercept,
                     Summary* summary) except -1 nogil
    cdef Py_ssize_t record(self, int status) except -1 nogil
