from typing_extensions import disjoint_base

from .preconditioner import Preconditioner
from .quadratic import CovarianceUpdates, ResidualUpdates
from .sweep import Sweeper

@disjoint_base
class Planner:
    def __init__(
        self,
        sweeper: Sweeper,
        preconditioner: Preconditioner,
        residual_updates: ResidualUpdates,
        covariance_updates: CovarianceUpdates,
        update: int,
        memory_budget: float,
    ) -> None: ...
