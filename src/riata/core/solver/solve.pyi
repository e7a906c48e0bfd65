from collections.abc import Callable, Mapping
from typing import disjoint_base

import numpy as np

from ..loss import Loss
from ..matrix.base import View
from ..penalty import Penalty
from ..runtime import Monitor
from .start import FitState

NULL_RIDGE_SHARE: float

@disjoint_base
class Solver(FitState):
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
        source: Mapping[str, float],
        ridge: np.ndarray | None = None,
        callback: Callable[[float, float, float], bool] | None = None,
        screening_copy_budget: float = 0,
    ) -> None: ...
    def alpha_max(self) -> float: ...
    def null_dual(self) -> tuple[bytearray, bytearray, float]: ...
    def null_space(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
    def inherit_error(self, relative_error: float) -> None: ...
    def duality_gap(self, coef: np.ndarray, intercept: np.ndarray, alpha: float) -> float: ...
