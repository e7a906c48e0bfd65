import numpy as np
from typing_extensions import disjoint_base

from .memory import Arena

@disjoint_base
class Loss(Arena):
    def __init__(
        self, y: np.ndarray, weight: np.ndarray | None, offset: np.ndarray | None
    ) -> None: ...
    @property
    def n_rows(self) -> int: ...
    @property
    def n_outputs(self) -> int: ...
    def first_guess(self) -> float: ...
    def value(
        self,
        eta: np.ndarray,
        residual: np.ndarray | None = None,
        curvature: np.ndarray | None = None,
    ) -> float: ...

class Gaussian(Loss):
    def __init__(self, y: np.ndarray, weight: np.ndarray, uniform: bool) -> None: ...

@disjoint_base
class MeanLoss(Loss): ...

@disjoint_base
class Binomial(MeanLoss): ...

@disjoint_base
class Poisson(MeanLoss): ...

class Multinomial(MeanLoss): ...
