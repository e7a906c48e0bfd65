from typing import final

from .columns import Columns

@final
class SparseColumns(Columns): ...
