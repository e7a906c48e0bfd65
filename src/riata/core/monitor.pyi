from collections.abc import Callable

from typing_extensions import disjoint_base

@disjoint_base
class Monitor:
    def __init__(self, cancelled: Callable[[], bool] | None = None, n_threads: int = 1) -> None: ...
