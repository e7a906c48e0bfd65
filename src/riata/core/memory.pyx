"""Buffers that grow without the GIL and live as long as their owner."""

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memmove


cdef extern from *:
    """
    #ifdef __linux__
    #include <sys/mman.h>
    #define prefer_huge_pages(p, size) \
        madvise((void*)((size_t)(p) & ~4095ul), (size) + ((size_t)(p) & 4095), MADV_HUGEPAGE)
    #else
    #define prefer_huge_pages(p, size)
    #endif
    """
    void prefer_huge_pages(void* start, size_t size) nogil


cdef enum:
    HEADER = 80  # room for a Header, and to start a cache line after it
    LARGE = 1 << 22


cdef struct Header:
    char* start  # of the allocation
    size_t capacity


cdef inline char* aligned(void* start) noexcept nogil:
    return <char*>((<size_t>start + HEADER) // 64 * 64)


cdef int receive(void* start, size_t size) except -1 nogil:
    if start == NULL:
        raise MemoryError(f"could not allocate {size / 1e9:.3g} GB more: try fewer outputs or "
                          "threads, a larger alpha, or a lower memory_budget")
    if size >= LARGE:
        prefer_huge_pages(start, HEADER + size)  # or page faults cost more than the arithmetic
    return 0


cdef char* zeroed(size_t size) except NULL nogil:
    """For the caller to `free`."""
    cdef char* start = <char*>calloc(HEADER + size, 1)
    receive(start, size)
    return start


cdef class Arena:
    """Base of every class that owns raw buffers or points into arrays."""

    def __dealloc__(self):
        for i in range(self.n_fields):
            free((<Header*>self.fields[i][0] - 1).start)
        while self.last_allotment:
            start = self.last_allotment
            self.last_allotment = <void**>start[0]
            free(start)

    cdef void* allot(self, size_t size) except NULL nogil:
        """Memory that never moves, not zeroed."""
        cdef void** start = <void**>malloc(HEADER + size)
        receive(start, size)
        start[0], self.last_allotment = self.last_allotment, start
        return aligned(start)

    cdef int reserve(self, void* field, Py_ssize_t count, size_t itemsize=8) except -1 nogil:
        """Make the pointer attribute at `field` hold `count` items, keeping its contents.

        The first allocation is zeroed; what later growth adds is not.
        """
        cdef void** pointer = <void**>field
        cdef size_t size = count * itemsize
        cdef Header old = (<Header*>pointer[0] - 1)[0] if pointer[0] else Header(NULL, 0)
        cdef Py_ssize_t old_offset = <char*>pointer[0] - old.start
        if old.start and size <= old.capacity:
            return 0
        if not old.start and self.n_fields == MAX_BUFFERS:
            raise SystemError("an Arena has too many buffers")
        size = max(size, 2 * old.capacity)
        cdef char* start = <char*>(realloc(old.start, HEADER + size) if old.start
                                   else calloc(HEADER + size, 1))
        receive(start, size)
        if not old.start:
            self.fields[self.n_fields] = pointer
            self.n_fields += 1
        elif aligned(start) != start + old_offset:
            memmove(aligned(start), start + old_offset, old.capacity)
        pointer[0] = aligned(start)
        (<Header*>pointer[0] - 1)[0] = Header(start, size)
        return 0

    cdef int reserve_square(self, double** field, Py_ssize_t* stride, Py_ssize_t size,
                            Py_ssize_t new_size) except -1 nogil:
        """Grow a square matrix whose columns are `stride` apart, keeping its contents."""
        cdef Py_ssize_t j, old_stride = stride[0]
        if new_size <= old_stride:
            return 0
        # An odd number of cache lines, so that a row does not crowd into a few cache sets.
        cdef Py_ssize_t new_stride = 8 * ((max(new_size, old_stride * 3 // 2) + 7) // 8 | 1)
        self.reserve(field, new_stride * new_stride)
        stride[0] = new_stride
        for j in range(size - 1, 0, -1):
            copy(size, field[0] + j * old_stride, field[0] + j * new_stride)
        return 0

    cdef void* address(self, object array, size_t size) except? NULL:
        """The memory of a contiguous array of at least `size` bytes; NULL for None."""
        cdef Py_buffer view
        if array is None:
            return NULL
        PyObject_GetBuffer(array, &view, PyBUF_ANY_CONTIGUOUS)
        cdef void* start = view.buf
        cdef size_t found = view.len
        cdef bint misaligned = found and <size_t>start % view.itemsize
        PyBuffer_Release(&view)
        if misaligned:  # as an input that was unpickled from a message may be
            return self.address(array.copy("K"), size)
        if found < size:
            raise ValueError(f"expected an array of {size} bytes, got {found}")
        if self.borrowed is None:
            self.borrowed = []
        self.borrowed.append(array)
        return start

    cdef double* borrow(self, object array, Py_ssize_t count) except? NULL:
        return <double*>self.address(array, count * sizeof(double))


cdef bytearray export(const void* source, size_t size):
    """A copy for `numpy.frombuffer`."""
    return PyByteArray_FromStringAndSize(<char*>source, size)
