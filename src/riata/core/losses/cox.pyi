from typing import disjoint_base

import numpy as np

from ..loss import Loss

@disjoint_base
class Cox(Loss):
    def __init__(
        self,
        y: np.ndarray,
        weight: np.ndarray,
        offset: np.ndarray | None,
        order: np.ndarray,
        tie_end: np.ndarray,
        stratum_end: np.ndarray,
        efron: bool,
    ) -> None: ...
    def discordance(self, ranks: np.ndarray) -> float: ...
