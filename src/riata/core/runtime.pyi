from collections.abc import Callable
from typing import disjoint_base

@disjoint_base
class Arena: ...

@disjoint_base
class Monitor:
    def __init__(self, cancelled: Callable[[], bool] | None = None, n_threads: int = 1) -> None: ...

def usable_builds() -> list[str]: ...
