"""A fit's clock, and its chance to be interrupted."""

from cpython.exc cimport PyErr_CheckSignals

cdef double CHECK_INTERVAL = 1e7


cdef class Monitor:
    """Counts work in estimated nanoseconds.

    Methods are chosen by these estimates and never by a real clock, so that a fit is
    reproducible. Signals reach only the main thread; a worker watches `cancelled`, an Event.
    """

    def __init__(self, cancelled=None):
        self.cancelled = cancelled
        self.next_check = CHECK_INTERVAL

    cdef int spend(self, double nanoseconds) except -1 nogil:
        self.work += nanoseconds
        if self.work >= self.next_check:
            self.next_check = self.work + CHECK_INTERVAL
            with gil:
                PyErr_CheckSignals()
                if self.cancelled is not None and self.cancelled.is_set():
                    raise KeyboardInterrupt
        return 0
