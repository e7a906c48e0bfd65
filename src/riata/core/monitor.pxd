cdef class Monitor:
    cdef double work
    cdef double next_check
    cdef object cancelled

    cdef int spend(self, double nanoseconds) except -1 nogil
