from collections.abc import Callable

import numpy as np
from typing_extensions import disjoint_base

from .loss import Loss
from .matrix import View
from .memory import Arena
from .monitor import Monitor
from .penalty import Penalty

NULL_RIDGE_SHARE: float

@disjoint_base
class Solver(Arena):
    max_iter: int
    def __init__(
        self,
        view: View,
        loss: Loss,
        penalty: Penalty,
        monitor: Monitor,
        tol: float,
        max_iter: int,
        update: int,
        seed: int | None,
        memory_budget: float,
        ridge: np.ndarray | None = None,
        has_dual: bool = True,
        callback: Callable[[float, float, float], bool] | None = None,
        screening_copy_budget: float = 0,
    ) -> None: ...
    @property
    def null_loss(self) -> float: ...
    def warm_start(self, coef: np.ndarray) -> None: ...
    def alpha_max(self) -> float: ...
    def null_dual(self) -> tuple[float, bytearray]: ...
    def loss_gap(self, scale: float) -> tuple[float, float]: ...
    def duality_gap(self, coef: np.ndarray, intercept: np.ndarray, alpha: float) -> float: ...
