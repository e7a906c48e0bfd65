from .cholesky cimport Cholesky
from .preconditioner cimport Preconditioner
from .quadratic cimport CovarianceUpdates, Quadratic
from .several cimport add_outer


cdef class TaskCovarianceUpdates(CovarianceUpdates):
    cdef Py_ssize_t n_tasks, n_slots, n_lanes, first, stop, n_moving
    cdef Py_ssize_t* leaders
    cdef double* by_variable

    cdef void arrange(self, double gain, const double* values, double* state) noexcept nogil
    cdef inline Py_ssize_t place_of(self, Py_ssize_t v) noexcept nogil


cdef inline double* next_steps(TaskCovarianceUpdates model, Py_ssize_t K) noexcept nogil:
    """Where `move_slot` expects the negatives of a slot's K steps."""
    return model.steps + model.n_moving * K


cdef inline void move_slot(TaskCovarianceUpdates model, Py_ssize_t slot,
                           Py_ssize_t K) noexcept nogil:
    add_outer(model.stop - model.first, model.gram + slot * model.stride + model.first,
              next_steps(model, K), K, model.state + model.first, model.n_lanes)
    model.moving[model.n_moving] = slot
    model.n_moving += 1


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
