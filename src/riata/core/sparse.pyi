from typing import Any

import numpy as np
from typing_extensions import disjoint_base

from .matrix import Matrix
from .memory import Arena
from .monitor import Monitor

@disjoint_base
class SparseMatrix(Matrix):
    def __init__(self, X: Any) -> None: ...
    def has_duplicates(self) -> bool: ...
    def multiply(self, right: np.ndarray, monitor: Monitor) -> np.ndarray: ...

@disjoint_base
class Scratch(Arena): ...
