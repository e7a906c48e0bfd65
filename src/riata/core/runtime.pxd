from libc.string cimport memmove, memset


cdef enum:
    MAX_BUFFERS = 24  # more than any class has


cdef extern from *:
    """
    #ifdef __GNUC__
    #define prefetch(address) __builtin_prefetch(address)
    #else
    #define prefetch(address)
    #endif
    """
    void prefetch(const void* address) nogil


cdef class Arena:
    cdef void** fields[MAX_BUFFERS]
    cdef int n_fields
    cdef void** last_allotment
    cdef list borrowed

    cdef int reserve(self, void* field, Py_ssize_t count, size_t itemsize=*) except -1 nogil
    cdef void* allot(self, size_t size) except NULL nogil
    cdef int reserve_square(self, double** field, Py_ssize_t* stride, Py_ssize_t size,
                            Py_ssize_t new_size) except -1 nogil
    cdef void* address(self, object array, size_t size) except? NULL
    cdef double* borrow(self, object array, Py_ssize_t count) except? NULL


cdef char* zeroed(size_t size) except NULL nogil
cdef bytearray export(const void* source, size_t size)


cdef inline void copy(Py_ssize_t n, const double* source, double* target) noexcept nogil:
    if n > 0:
        memmove(target, source, n * sizeof(double))


cdef inline void clear(Py_ssize_t n, double* target) noexcept nogil:
    if n > 0:
        memset(target, 0, n * sizeof(double))


cdef inline Py_ssize_t round_up(Py_ssize_t n, Py_ssize_t step) noexcept nogil:
    return (n + step - 1) // step * step


# Does the items first:stop of a job. It must not touch what other items write.
ctypedef void (*Task)(void* job, Py_ssize_t first, Py_ssize_t stop) noexcept nogil


cdef class Monitor:
    cdef double work
    cdef double next_check
    cdef object cancelled
    cdef int n_threads

    cdef int spend(self, double nanoseconds) except -1 nogil
    cdef int check(self) except -1 nogil
    cdef int share(self, Task task, void* job, Py_ssize_t count, Py_ssize_t grain,
                   double cost) except -1 nogil
