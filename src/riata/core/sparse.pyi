from typing import Any

from typing_extensions import disjoint_base

from .matrix import Matrix
from .memory import Arena

@disjoint_base
class SparseMatrix(Matrix):
    def __init__(self, X: Any) -> None: ...
    def has_duplicates(self) -> bool: ...

@disjoint_base
class Scratch(Arena): ...
