from typing import Any, disjoint_base, final

from ..runtime import Arena
from .base import Columns, Matrix

@final
class SparseColumns(Columns): ...

@disjoint_base
class Scratch(Arena): ...

@disjoint_base
class SparseMatrix(Matrix):
    def __init__(self, X: Any) -> None: ...
    def has_duplicates(self) -> bool: ...
