from typing_extensions import disjoint_base

from .memory import Arena
from .monitor import Monitor

@disjoint_base
class Columns(Arena):
    def __init__(self, n_rows: int, monitor: Monitor) -> None: ...

@disjoint_base
class DenseColumns(Columns):
    def __init__(self, n_rows: int, monitor: Monitor) -> None: ...
