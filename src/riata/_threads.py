"""Per-call thread pools, and BLAS held to one thread so that the two do not multiply."""

import os
import threading
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from functools import cached_property
lazy from concurrent.futures import ThreadPoolExecutor

lazy from threadpoolctl import OpenBLASController, ThreadpoolController

SMALL = 20_000  # entries of X below which threads cost more than they save
WORTH_THREADS = 4e7  # multiplications in BLAS that pay for starting a pool
_worker = threading.local()


def thread_count(n_threads: int | None) -> int:
    if hasattr(_worker, "cancelled"):
        return 1  # already in a pool
    if n_threads is not None:
        return n_threads
    return os.process_cpu_count() or 1


def is_cancelled() -> bool:
    """Whether this is a pool's thread, and it should give up."""
    return hasattr(_worker, "cancelled") and _worker.cancelled.is_set()


def map_threads[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], n_threads: int | None
) -> list[Result]:
    """`map` over a pool. An error or Ctrl-C cancels the work that is still running."""
    items = list(items)
    n_threads = min(thread_count(n_threads), len(items))
    if n_threads <= 1:
        return [function(item) for item in items]
    cancelled = threading.Event()
    with ThreadPoolExecutor(n_threads, "riata", setattr, (_worker, "cancelled", cancelled)) as pool:
        try:
            return list(pool.map(function, items))
        finally:
            cancelled.set()


class _BlasLimit:
    """The limit is process-wide, so concurrent fits share it: the last one out restores it.

    threadpoolctl lets only the thread that first set OpenBLAS's limit change it. The first fit in
    and the last one out may be on different threads, so each gives that control up at once.
    """

    def __init__(self) -> None:
        self.lock, self.users = threading.Lock(), 0

    @cached_property
    def controller(self) -> ThreadpoolController:
        return ThreadpoolController().select(user_api="blas")

    def __enter__(self) -> None:
        with self.lock:
            if self.users == 0:
                self.limiter = self.controller.limit(limits=1)
                OpenBLASController.clear_controlling_thread()
            self.users += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self.users -= 1
            if self.users == 0:
                self.limiter.restore_original_limits()
                OpenBLASController.clear_controlling_thread()

    def renew_lock(self) -> None:
        self.lock = threading.Lock()


_blas_limit = _BlasLimit()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_blas_limit.renew_lock)


def serial_blas(size: float) -> AbstractContextManager[None]:
    return _blas_limit if size >= SMALL else nullcontext()
