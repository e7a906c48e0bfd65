from typing import disjoint_base

import numpy as np

from .base import Matrix

@disjoint_base
class DenseMatrix(Matrix):
    def __init__(self, X: np.ndarray) -> None: ...
