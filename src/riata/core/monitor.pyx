"""A fit's clock, its threads, and its chance to be interrupted."""

from cpython.exc cimport PyErr_CheckSignals


cdef extern from "pythread.h" nogil:
    ctypedef void* PyThread_type_lock
    PyThread_type_lock PyThread_allocate_lock()
    void PyThread_free_lock(PyThread_type_lock)
    int PyThread_acquire_lock(PyThread_type_lock, int wait)
    void PyThread_release_lock(PyThread_type_lock)
    unsigned long PyThread_start_new_thread(void (*function)(void*) noexcept, void* argument)


cdef double CHECK_INTERVAL = 1e7
cdef double THREAD_WORTH = 3e5  # work that pays for starting a thread
cdef double LONGEST_SLICE = 5e6


cdef enum:
    MOST_HELPERS = 63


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
