from collections.abc import Mapping
from enum import IntEnum
from typing import disjoint_base

import numpy as np

from ..loss import Loss
from ..penalty import Penalty, Variables
from ..runtime import Arena

class Status(IntEnum):
    CONVERGED = 0
    OUT_OF_ITERATIONS = 1
    STALLED = 2
    UNBOUNDED = 3
    STOPPED = 4
    IMPRECISE = 5
    DEPENDENT = 6

def exact_residual(tol: float) -> float: ...

@disjoint_base
class Certificate(Arena):
    def __init__(self, variables: Variables, loss: Loss, source: Mapping[str, float]) -> None: ...

@disjoint_base
class Point(Variables):
    def __init__(
        self,
        penalty: Penalty,
        groups: np.ndarray,
        n_outputs: int,
        scale: np.ndarray,
        intercept: bool = False,
    ) -> None: ...
    @property
    def column(self) -> np.ndarray: ...
    @property
    def output(self) -> np.ndarray: ...
    def value(self, alpha: float, w: np.ndarray) -> float: ...
    def prox(self, alpha: float, z: np.ndarray, curvature: np.ndarray) -> np.ndarray: ...
    def block_totals(self, values: np.ndarray) -> np.ndarray: ...
    def subgradient(self, alpha: float, w: np.ndarray, near: np.ndarray) -> np.ndarray: ...
    def is_smooth(self, alpha: float, w: np.ndarray) -> np.ndarray: ...
    def hessian(self, alpha: float, w: np.ndarray) -> np.ndarray: ...
    def step(
        self, alpha: float, w: np.ndarray, direction: np.ndarray, length: float
    ) -> tuple[np.ndarray, float]: ...
    def alpha_max(self, g: np.ndarray) -> float: ...
    def certify(
        self,
        alpha: float,
        w: np.ndarray,
        loss: Loss,
        eta: np.ndarray,
        dual: np.ndarray,
        g: np.ndarray,
        length: np.ndarray,
        *,
        null_loss: float,
        tol: float,
        inflation: float,
        excess: float = 0.0,
        decrement: float = -1.0,
    ) -> tuple[float, float, float, float, int]: ...
