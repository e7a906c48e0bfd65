from typing import Any, disjoint_base

import numpy as np
import scipy.sparse as sp

from ..loss import Loss
from .base import Columns, Matrix

class Identity(Matrix): ...

@disjoint_base
class GramMatrix(Identity):
    def __init__(self, Q: np.ndarray) -> None: ...

@disjoint_base
class GramColumns(Columns): ...

@disjoint_base
class SparseGramMatrix(GramMatrix):
    def __init__(self, Q: sp.csc_array) -> None: ...

@disjoint_base
class SparseGramColumns(GramColumns): ...

@disjoint_base
class GramLoss(Loss):
    yy: float
    def __init__(self, Q: Matrix, q: np.ndarray, yy: float) -> None: ...

@disjoint_base
class RemoteMatrix(Identity):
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
