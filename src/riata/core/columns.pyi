from typing_extensions import disjoint_base

from .memory import Arena

@disjoint_base
class Columns(Arena): ...

@disjoint_base
class DenseColumns(Columns): ...

@disjoint_base
class SparseColumns(Columns): ...
