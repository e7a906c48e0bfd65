from .kernels cimport real


cdef enum:
    FEW = 32  # vectors, past which BLAS gains by repacking the lines


cdef struct Vectors:
    const double* values
    Py_ssize_t stride, count


cdef void dot_lines(Py_ssize_t length, const real* lines, const Py_ssize_t* chosen,
                    Py_ssize_t first, Py_ssize_t stop, Vectors vectors, double* out,
                    Py_ssize_t out_stride) noexcept nogil
cdef void mix_lines(Py_ssize_t length, const real* lines, Py_ssize_t stride,
                    const Py_ssize_t* chosen, Py_ssize_t n_lines, Vectors mixtures, double* out,
                    Py_ssize_t out_stride, Py_ssize_t step) noexcept nogil
