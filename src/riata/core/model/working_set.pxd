from ..matrix.base cimport Columns, Matrix, View
from ..penalty cimport Variables
from ..runtime cimport Monitor


cdef struct Candidate:
    Py_ssize_t group
    Py_ssize_t output  # 0 for a joint block
    double entry_alpha


cdef class WorkingSet(Variables):
    cdef View view
    cdef Matrix source
    cdef Columns columns
    cdef Monitor monitor
    cdef Py_ssize_t n_rows, n_outputs, blocks_per_group
    cdef const double* column_ridge

    cdef bint keeps_constants, aligned, defers
    cdef char* admitted
    cdef double* ridge
    cdef Py_ssize_t* slot
    cdef Py_ssize_t* output
    cdef Py_ssize_t* column
    cdef Py_ssize_t* every

    cdef int* slot_after
    cdef Py_ssize_t* pending
    cdef Py_ssize_t* chosen
    cdef double* chosen_coef
    cdef double* class_mean

    cdef int admit(self, const Candidate* candidates, Py_ssize_t count) except -1 nogil
    cdef int reserve_more(self, Py_ssize_t count) except -1 nogil
    cdef void add_variable(self, Py_ssize_t column, Py_ssize_t slot, Py_ssize_t output,
                           double start) noexcept nogil
    cdef int centre_classes(self) except -1 nogil
    cdef double ridge_value(self) noexcept nogil
    cdef int add_prediction(self, const double* coef, double* eta) except -1 nogil
    cdef int add_aligned_prediction(self, const double* coef, double* eta) except -1 nogil
    cdef void correlate(self, const Py_ssize_t* variables, Py_ssize_t count, const double* residual,
                        const double* interleaved, double* out) noexcept nogil


cdef inline bint has_free_columns(WorkingSet working_set) noexcept nogil:
    return working_set.n_unpenalised > working_set.view.fit_intercept * working_set.n_outputs
