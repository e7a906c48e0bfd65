from typing import disjoint_base, final

from ..matrix.base import Columns
from ..penalty import Variables

@final
class DeferredColumns(Columns): ...

@disjoint_base
class WorkingSet(Variables): ...
