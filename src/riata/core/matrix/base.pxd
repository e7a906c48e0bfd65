from ..runtime cimport Arena, Monitor


cdef class Columns(Arena):
    cdef Py_ssize_t n_rows, count
    cdef bint centred, rowless, remote, applies_gram
    cdef double cross_bytes
    cdef Monitor monitor

    cdef int prepare(self, bint refreshed, const double* weight) except -1 nogil
    cdef int gather_deferred(self) except -1 nogil
    cdef int read_source(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vector,
                         double* out) except -1 nogil
    cdef int append_ones(self) except -1 nogil
    cdef double dot(self, Py_ssize_t slot, const double* vector,
                    const double* weight) noexcept nogil
    cdef void axpy(self, Py_ssize_t slot, double a, double* vector,
                   const double* weight) noexcept nogil
    cdef const double* interleave(self, const double* vectors, Py_ssize_t width,
                                  Py_ssize_t count) except? NULL nogil
    cdef void dots(self, const Py_ssize_t* slots, Py_ssize_t count, const double* vectors,
                   Py_ssize_t width, double* out) noexcept nogil
    cdef int combine(self, const Py_ssize_t* slots, Py_ssize_t count, const double* a,
                     Py_ssize_t width, double* vectors) except -1 nogil
    cdef double square(self, Py_ssize_t slot, const double* weight, double* total) noexcept nogil
    cdef void squares(self, Py_ssize_t slot, const double* interleaved, Py_ssize_t width,
                      double* out) noexcept nogil
    cdef int cross(self, const Py_ssize_t* a, Py_ssize_t n_a, const Py_ssize_t* b, Py_ssize_t n_b,
                   const double* weight, double* out) except -1 nogil
    cdef double pass_cost(self, Py_ssize_t slot) noexcept nogil
    cdef double cross_cost(self, double n_a, double n_b) noexcept nogil
    cdef double anticipate(self, Py_ssize_t count, double n_entries) noexcept nogil


cdef struct Selection:
    # Some columns of X, each read as (x - centre[j]) * scale_of(scale, j).
    const Py_ssize_t* columns
    Py_ssize_t count
    const double* centre
    const double* scale
    const double* weight  # if given, gathering may leave out the rows where it is 0
    bint can_centre_implicitly  # the centres are small enough to take off a product afterwards


cdef inline double scale_of(const double* scale, Py_ssize_t j) noexcept nogil:
    return scale[j] if scale else 1


cdef inline Py_ssize_t column_at(const Py_ssize_t* columns, Py_ssize_t place) noexcept nogil:
    return columns[place] if columns else place


cdef class Matrix(Arena):
    cdef readonly Py_ssize_t n_rows, n_columns, most_vectors
    cdef readonly double pass_cost
    cdef bint by_column, scans
    cdef const Py_ssize_t* column_start
    cdef double* error
    cdef double copy_bytes, copy_cost, passes_in_place
    cdef Matrix cached_copy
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
    cdef Matrix build_screening_copy(self, Monitor monitor)
    cdef Matrix screening_copy(self, Monitor monitor)


cdef class View(Arena):
    cdef readonly Matrix matrix
    cdef readonly bint fit_intercept
    cdef readonly double largest_offset
    cdef readonly object statistics
    cdef readonly bint can_centre_implicitly
    cdef bint uniform, has_null_product
    cdef const double* weight
    cdef double* centre
    cdef double* scale
    cdef double* norm
    cdef const double* null_residual
    cdef double* product

    cdef int correlate_all(self, const double* vectors, Py_ssize_t count, double* out,
                           Monitor monitor) except -1 nogil
    cdef bint is_null_residual(self, const double* vector) noexcept nogil
