from .memory cimport Arena
from .monitor cimport Monitor


cdef class Columns(Arena):
    cdef Py_ssize_t n_rows, count
    cdef bint centred, rowless, remote, applies_gram
    cdef double cross_bytes
    cdef Monitor monitor

    cdef int prepare(self, bint refreshed, const double* weight) except -1 nogil
    cdef int settle(self) except -1 nogil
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
    cdef double foresee(self, Py_ssize_t count, double n_entries) noexcept nogil


cdef class DenseColumns(Columns):
    cdef double* values
    cdef double* packed
    cdef Py_ssize_t stride

    cdef double* extend(self, Py_ssize_t count) except NULL nogil
    cdef void pack(self, const Py_ssize_t* slots, Py_ssize_t count, Py_ssize_t first,
                   Py_ssize_t rows, const double* weight, double* out) noexcept nogil
