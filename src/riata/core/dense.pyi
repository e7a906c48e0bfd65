import numpy as np
from typing_extensions import disjoint_base

from .matrix import Matrix

@disjoint_base
class DenseMatrix(Matrix):
    def __init__(self, X: np.ndarray) -> None: ...
