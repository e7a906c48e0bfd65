from .monitor cimport Monitor


cdef int invert_lower(Py_ssize_t n, double* L, Py_ssize_t stride, Monitor monitor) except -1 nogil
cdef int invert_factor(Py_ssize_t n, double* L, Monitor monitor) except -1 nogil
