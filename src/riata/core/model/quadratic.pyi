from typing import disjoint_base, final

from ..runtime import Arena

@disjoint_base
class Quadratic(Arena): ...

@disjoint_base
class ResidualUpdates(Quadratic): ...

class FullResidualUpdates(ResidualUpdates): ...

@disjoint_base
class CovarianceUpdates(Quadratic): ...

@final
class WindowUpdates(ResidualUpdates): ...
