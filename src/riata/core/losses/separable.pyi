from typing import disjoint_base

import numpy as np

from ..loss import Loss

@disjoint_base
class MeanLoss(Loss): ...

@disjoint_base
class Binomial(MeanLoss): ...

@disjoint_base
class Poisson(MeanLoss): ...

class Multinomial(MeanLoss): ...

@disjoint_base
class Tweedie(Loss):
    def __init__(
        self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray | None, power: float
    ) -> None: ...

@disjoint_base
class PiecewiseLoss(Loss): ...

@disjoint_base
class Huber(PiecewiseLoss):
    def __init__(
        self, y: np.ndarray, weight: np.ndarray, offset: np.ndarray | None, delta: float
    ) -> None: ...

class SquaredHinge(PiecewiseLoss): ...
