from ..model.screen cimport Screen
from ..model.working_set cimport WorkingSet
from ..runtime cimport Arena
from .certificate cimport Certificate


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
    cdef bint may_be_dependent(self) noexcept nogil


cdef class Proof:
    cdef Certificate certificate
    cdef Conditioning conditioning
    cdef Screen screen
    cdef double memory_budget

    cdef int conclude(self, int status, double tol, bint may_sharpen) except -1 nogil
    cdef double allowance(self, double limit, double most_work) except -1 nogil
    cdef double quick_allowance(self) except -1 nogil
    cdef double unpenalised_inflation(self) except? -1 nogil
