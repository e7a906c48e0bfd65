import numpy as np
from typing_extensions import disjoint_base

from .columns import Columns
from .loss import Loss
from .matrix import Matrix

@disjoint_base
class GramMatrix(Matrix):
    def __init__(self, Q: np.ndarray) -> None: ...

@disjoint_base
class GramColumns(Columns): ...

@disjoint_base
class GramLoss(Loss):
    yy: float
    def __init__(self, Q: Matrix, q: np.ndarray, yy: float) -> None: ...
