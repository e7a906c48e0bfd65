from typing_extensions import disjoint_base

from .memory import Arena

@disjoint_base
class Quadratic(Arena): ...

@disjoint_base
class ResidualUpdates(Quadratic): ...

@disjoint_base
class CovarianceUpdates(Quadratic): ...
