from ..loss cimport Loss
from ..matrix.base cimport Columns
from ..runtime cimport Arena
from .working_set cimport WorkingSet


cdef class Hessian(Arena):
    cdef WorkingSet working_set
    cdef Columns columns
    cdef Loss loss
    cdef Py_ssize_t n_rows, n_outputs, n_tasks, size, n_blocks, version
    cdef bint centred, has_wide_blocks
    cdef double unit, pass_total
    cdef double* weights
    cdef double* coupling
    cdef double* own_weights
    cdef double* weight_total

    cdef double* mean
    cdef double* diagonal
    cdef double* spread
    cdef double* length
    cdef double* metric
    cdef double* inverse_diagonal
    cdef double* bases
    cdef Py_ssize_t* basis_end

    cdef double* row_scratch
    cdef double* products
    cdef Py_ssize_t* indices
    cdef Py_ssize_t* members

    cdef int refresh(self) except -1 nogil
    cdef int extend(self) except -1 nogil
    cdef int diagonalise_block(self, Py_ssize_t b) except -1 nogil
    cdef int fill(self, const Py_ssize_t* variables, Py_ssize_t first, Py_ssize_t count,
                  double* out, Py_ssize_t stride) except -1 nogil
    cdef int fill_pair(self, const Py_ssize_t* variables, Py_ssize_t* a, Py_ssize_t n_a,
                       Py_ssize_t* b, Py_ssize_t n_b, double* out,
                       Py_ssize_t stride) except -1 nogil
    cdef void subtract_rest(self, Py_ssize_t slot, double a, double* out) noexcept nogil
    cdef const double* rest_of(self, Py_ssize_t slot) noexcept nogil
    cdef double fill_cost(self, double first, double count) noexcept nogil
    cdef void subtract_product(self, const double* step, double* residual) noexcept nogil


cdef inline const double* row_weights(Hessian hessian, Py_ssize_t output) noexcept nogil:
    return hessian.weights + output * hessian.n_rows if hessian.weights else NULL
