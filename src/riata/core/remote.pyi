from typing import Any

import numpy as np
from typing_extensions import disjoint_base

from .gram import GramColumns
from .loss import Loss
from .matrix import Matrix

@disjoint_base
class RemoteMatrix(Matrix):
    def __init__(
        self,
        oracle: Any,
        mean: np.ndarray,
        variance: np.ndarray,
        round_cost: float,
        entry_cost: float,
    ) -> None: ...

@disjoint_base
class RemoteColumns(GramColumns): ...

@disjoint_base
class RemoteLoss(Loss):
    def __init__(self, matrix: RemoteMatrix, quadratic: bool, intercept: float) -> None: ...
