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
