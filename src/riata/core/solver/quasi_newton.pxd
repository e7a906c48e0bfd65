from ..linalg.cholesky cimport Cholesky
from ..model.hessian cimport Hessian
from ..model.working_set cimport WorkingSet
from ..runtime cimport Arena
from .newton cimport Newton


cdef enum:
    DEPTH = 8  # moves that are remembered, within the usual range of 3 to 20


cdef class QuasiNewton(Arena):
    cdef Newton newton
    cdef Hessian hessian
    cdef WorkingSet working_set
    cdef Whitener whitener
    cdef Py_ssize_t size, count, age
    cdef double alpha, spent, spent_since_whitening
    cdef double overlap[DEPTH]
    cdef double* ridge
    cdef double* mean
    cdef double* totals
    cdef double* inverse_diagonal
    cdef double* negative_gradient
    cdef double* direction
    cdef double* moves
    cdef double* changes

    cdef bint applies(self) noexcept nogil
    cdef int minimise(self, double tol) except -1 nogil
    cdef int begin(self) except -1 nogil
    cdef double goal(self, double tol) noexcept nogil
    cdef int take_step(self) except -1 nogil
    cdef void remember_change(self) noexcept nogil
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


cdef class Whitener(Arena):
    cdef Hessian hessian
    cdef Cholesky factor
    cdef Py_ssize_t version
    cdef double* weight
    cdef double* gram
    cdef double* packed

    cdef double price(self) noexcept nogil
    cdef int update(self, const double* mean, const double* ridge) except -1 nogil
    cdef int divide(self, const double* inverse_diagonal, double* vector) except -1 nogil
