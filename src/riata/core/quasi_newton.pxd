from .hessian cimport Hessian
from .memory cimport Arena
from .newton cimport Newton
from .whitening cimport Whitener
from .working_set cimport WorkingSet


cdef enum:
    DEPTH = 8


cdef class QuasiNewton(Arena):
    cdef Newton newton
    cdef Hessian hessian
    cdef WorkingSet working_set
    cdef Whitener whitener
    cdef Py_ssize_t size, count, age
    cdef double alpha, rent, whitening_rent
    cdef double overlap[DEPTH]
    cdef double* ridge
    cdef double* mean
    cdef double* totals
    cdef double* compliance
    cdef double* downhill
    cdef double* direction
    cdef double* moves
    cdef double* changes

    cdef bint applies(self) noexcept nogil
    cdef int minimise(self, double tol) except -1 nogil
    cdef int follow_path(self) except -1 nogil
    cdef double slope(self) noexcept nogil
    cdef int certify(self) except -1 nogil
    cdef int prepare(self) except -1 nogil
    cdef double read_gradient(self) except? -1 nogil
    cdef int consider_whitening(self, double work_ahead) except -1 nogil
    cdef int find_direction(self) except -1 nogil
    cdef int precondition(self, double* vector) except -1 nogil
    cdef double search_line(self) except -1 nogil
    cdef int move(self, double length) except -1 nogil
