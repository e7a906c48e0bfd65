from typing import disjoint_base

import numpy as np

from .runtime import Arena

@disjoint_base
class Penalty(Arena):
    def __init__(
        self,
        n_groups: int,
        l1_ratio: float,
        factor: np.ndarray | None = None,
        lower: np.ndarray | None = None,
        upper: np.ndarray | None = None,
        group_start: np.ndarray | None = None,
        group_columns: np.ndarray | None = None,
        joint: bool = False,
    ) -> None: ...

class ElasticNet(Penalty): ...
class GroupNorm(Penalty): ...

@disjoint_base
class Variables(Arena): ...
