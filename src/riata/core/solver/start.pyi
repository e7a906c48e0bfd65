from typing import disjoint_base

import numpy as np

from ..runtime import Arena

@disjoint_base
class FitState(Arena):
    max_iter: int
    @property
    def null_loss(self) -> float: ...
    def warm_start(self, coef: np.ndarray) -> None: ...
