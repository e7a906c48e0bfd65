"""What a fit asks of the machine: buffers, threads, a clock and a chance to be interrupted."""

from cpython.buffer cimport PyBUF_ANY_CONTIGUOUS, PyBuffer_Release, PyObject_GetBuffer
from cpython.bytearray cimport PyByteArray_FromStringAndSize
from cpython.exc cimport PyErr_CheckSignals
from libc.stdlib cimport calloc, free, malloc, realloc

cdef double CHECK_INTERVAL = 1e7  # nanoseconds: Ctrl-C feels instant, and the GIL is seldom taken
cdef double THREAD_WORTH = 3e5  # work that pays for starting a thread
cdef double LONGEST_SLICE = 5e6  # so that a check is never far off


cdef enum:
    HEADER = 80  # room for a Header, and to start a cache line after it
    LARGE = 1 << 22  # bytes that surely hold a huge page
    MOST_HELPERS = 63  # threads beside the caller's; their handles are on the stack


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
        cdef Py_ssize_t new_stride = round_up(max(new_size, old_stride * 3 // 2), 8) | 8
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


cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept, void* argument)


cdef struct Queue:
    Task task
    void* job
    Py_ssize_t next, count, step
    PyThread_type_lock lock


cdef struct Helper:
    Queue* queue
    PyThread_type_lock running


cdef bint do_slice(Queue* queue) noexcept nogil:
    PyThread_acquire_lock(queue.lock, True)
    cdef Py_ssize_t first = queue.next, stop = min(first + queue.step, queue.count)
    queue.next = stop
    PyThread_release_lock(queue.lock)
    if first < stop:
        queue.task(queue.job, first, stop)
    return first < stop


cdef void help_out(void* helper) noexcept nogil:
    while do_slice((<Helper*>helper).queue):
        pass
    PyThread_release_lock((<Helper*>helper).running)


cdef class Monitor:
    """Counts work in estimated nanoseconds.

    Methods are chosen by these estimates and never by a real clock, so that a fit is
    reproducible. Signals reach only the main thread; a worker asks `cancelled()`.
    """

    def __init__(self, cancelled=None, int n_threads=1):
        self.cancelled, self.n_threads = cancelled, n_threads
        self.next_check = CHECK_INTERVAL

    cdef int spend(self, double nanoseconds) except -1 nogil:
        self.work += nanoseconds
        if self.work >= self.next_check:
            self.next_check = self.work + CHECK_INTERVAL
            self.check()
        return 0

    cdef int check(self) except -1 nogil:
        with gil:
            PyErr_CheckSignals()
            if self.cancelled is not None and self.cancelled():
                raise KeyboardInterrupt
        return 0

    cdef int share(self, Task task, void* job, Py_ssize_t count, Py_ssize_t grain,
                   double cost) except -1 nogil:
        """Do a job in slices of whole grains, on threads that last as long as it does.

        The slices depend on the cost alone, so results do not depend on the number of threads.
        """
        if cost < 2 * THREAD_WORTH or count <= grain:
            task(job, 0, count)
            return self.spend(cost)
        cdef double n_slices = max(min(cost / THREAD_WORTH * 2, 16.0), cost / LONGEST_SLICE)
        cdef Py_ssize_t step = grain * (1 + <Py_ssize_t>((count - 1) / n_slices / grain))
        cdef Queue queue = Queue(task, job, 0, count, step, PyThread_allocate_lock())
        cdef Helper helpers[MOST_HELPERS]
        cdef int i, n_helpers = 0
        if queue.lock == NULL:
            raise MemoryError
        for i in range(<int>min(self.n_threads - 1, cost / THREAD_WORTH - 1, <int>MOST_HELPERS)):
            helpers[i] = Helper(&queue, PyThread_allocate_lock())
            if helpers[i].running == NULL:
                break
            PyThread_acquire_lock(helpers[i].running, True)
            if PyThread_start_new_thread(help_out, helpers + i) == <unsigned long>-1:
                PyThread_release_lock(helpers[i].running)  # the others do its share
            n_helpers += 1
        try:
            while do_slice(&queue):
                if cost > CHECK_INTERVAL:
                    self.check()
        finally:
            PyThread_acquire_lock(queue.lock, True)
            queue.next = count
            PyThread_release_lock(queue.lock)
            for i in range(n_helpers):
                PyThread_acquire_lock(helpers[i].running, True)
                PyThread_free_lock(helpers[i].running)
            PyThread_free_lock(queue.lock)
        return self.spend(cost)


cdef extern from *:
    """
    #if defined(__x86_64__) && defined(__GNUC__) && !defined(_MSC_VER)
    #define avx2_usable() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma"))
    /* Processors too old for VBMI2 lower their clock for such wide instructions. */
    #define has(subset) __builtin_cpu_supports("avx512" subset)
    #define avx512_usable() \
        (avx2_usable() && has("f") && has("dq") && has("bw") && has("vl") && has("vbmi2"))
    #elif defined(_M_X64)
    #include <windows.h>
    #define avx2_usable() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
    #define avx512_usable() 0
    #else
    #define avx2_usable() 0
    #define avx512_usable() 0
    #endif
    """
    bint avx2_usable()
    bint avx512_usable()


def usable_builds():
    """The quickest comes first."""
    return ["avx512"] * bool(avx512_usable()) + ["avx2"] * bool(avx2_usable()) + ["baseline"]
