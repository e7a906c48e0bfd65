import numpy as np
from typing_extensions import disjoint_base

from .matrix import Matrix
from .monitor import Monitor

@disjoint_base
class DenseMatrix(Matrix):
    def __init__(self, X: np.ndarray) -> None: ...

@disjoint_base
class QuantisedMatrix(Matrix):
    def __init__(self, X: DenseMatrix, monitor: Monitor) -> None: ...
