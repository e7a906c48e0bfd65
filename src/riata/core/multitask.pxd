from .cholesky cimport Cholesky
from .preconditioner cimport Preconditioner
from .quadratic cimport CovarianceUpdates, Quadratic


cdef class TaskCovarianceUpdates(CovarianceUpdates):
    cdef Py_ssize_t n_tasks, n_slots, n_lanes
    cdef Py_ssize_t* leaders
    cdef double* by_variable

    cdef void arrange(self, double gain, const double* values, double* state) noexcept nogil
    cdef inline Py_ssize_t place_of(self, Py_ssize_t v) noexcept nogil


cdef class TaskPreconditioner(Preconditioner):
    cdef Cholesky radial
    cdef Py_ssize_t n_held
    cdef double* inverse
    cdef double* pull
    cdef double* right
    cdef double* packed

    cdef int invert(self) except -1 nogil
    cdef int factorise_radial(self) except -1 nogil
    cdef int apply_inverse(self, const double* right, double* out) except -1 nogil
