from typing_extensions import disjoint_base

from .memory import Arena
from .monitor import Monitor

@disjoint_base
class Cholesky(Arena):
    def __init__(self, monitor: Monitor) -> None: ...
