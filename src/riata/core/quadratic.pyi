from typing_extensions import disjoint_base

from .hessian import Hessian
from .memory import Arena

@disjoint_base
class Quadratic(Arena):
    def __init__(self, hessian: Hessian) -> None: ...

@disjoint_base
class ResidualUpdates(Quadratic): ...

class FullResidualUpdates(ResidualUpdates): ...

@disjoint_base
class CovarianceUpdates(Quadratic): ...
