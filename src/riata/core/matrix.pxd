from .columns cimport Columns
from .memory cimport Arena
from .monitor cimport Monitor


cdef struct Selection:
    # Some columns of X, each read as (x - centre[j]) * gain_of(gain, j).
    const Py_ssize_t* columns
    Py_ssize_t count
    const double* centre
    const double* gain
    const double* weight  # if given, gathering may leave out the rows where it is 0
    bint can_centre_implicitly  # the centres are small enough to take off a product afterwards


cdef inline double gain_of(const double* gain, Py_ssize_t j) noexcept nogil:
    return gain[j] if gain else 1


cdef inline Py_ssize_t column_at(const Py_ssize_t* columns, Py_ssize_t place) noexcept nogil:
    return columns[place] if columns else place


cdef class Matrix(Arena):
    cdef readonly Py_ssize_t n_rows, n_columns, most_vectors
    cdef readonly double pass_cost
    cdef bint by_column, scans
    cdef const Py_ssize_t* column_start
    cdef double* error
    cdef double shadow_bytes, shadow_cost, passes_in_place
    cdef Matrix cached_shadow
    cdef str order
    cdef object lock

    cdef int moments(self, const double* weight, const double* vector, double* mean,
                     double* variance, double* product, Monitor monitor) except -1 nogil
    cdef bint selects(self, Py_ssize_t count) noexcept nogil
    cdef int correlate(self, Selection* selection, const double* vectors, Py_ssize_t n_vectors,
                       double* out, Monitor monitor) except -1 nogil
    cdef int add_product(self, const double* right, Py_ssize_t width, double* out,
                         Monitor monitor) except -1 nogil
    cdef int gather(self, Selection* selection, Columns target) except -1 nogil
    cdef Columns new_columns(self, Monitor monitor)
    cdef Matrix build_shadow(self, Monitor monitor)
    cdef Matrix shadow(self, Monitor monitor)


cdef class View(Arena):
    cdef readonly Matrix matrix
    cdef readonly bint fit_intercept
    cdef readonly double largest_offset
    cdef readonly object statistics
    cdef readonly bint can_centre_implicitly
    cdef bint uniform, primed
    cdef const double* weight
    cdef double* centre
    cdef double* gain
    cdef double* norm
    cdef const double* probe
    cdef double probe_size
    cdef double* product

    cdef int correlate_all(self, const double* vectors, Py_ssize_t count, double* out,
                           Monitor monitor) except -1 nogil
    cdef bint is_probe(self, const double* vector) noexcept nogil
