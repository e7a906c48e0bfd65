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
