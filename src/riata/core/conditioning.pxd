from .memory cimport Arena
from .working_set cimport WorkingSet


cdef double LEAST_PIVOT


cdef class Conditioning(Arena):
    cdef WorkingSet working_set
    cdef Py_ssize_t count, rank
    cdef double inflation
    cdef bint known
    cdef Py_ssize_t* slots
    cdef Py_ssize_t* variables
    cdef Py_ssize_t* pivots
    cdef char* listed
    cdef double* factor
    cdef double* norm

    cdef int measure(self, const Py_ssize_t* blocks, Py_ssize_t n_blocks, double most_work,
                     double memory_budget) except -1 nogil
    cdef int factorise(self) except -1 nogil
