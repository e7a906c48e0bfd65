from typing import final

from .quadratic import ResidualUpdates

@final
class SparseUpdates(ResidualUpdates): ...
