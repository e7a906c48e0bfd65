from .monitor cimport Monitor


cdef int invert_factor(Py_ssize_t n, double* L, Monitor monitor) except -1 nogil
