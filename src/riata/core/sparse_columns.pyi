from typing_extensions import disjoint_base

from .columns import Columns

@disjoint_base
class SparseColumns(Columns): ...
