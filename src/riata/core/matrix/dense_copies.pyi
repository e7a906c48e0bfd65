from typing import disjoint_base

import numpy as np

from ..runtime import Monitor
from .base import Columns, Matrix

@disjoint_base
class DenseColumns(Columns): ...

@disjoint_base
class DenseStorage(Matrix): ...

@disjoint_base
class QuantisedMatrix(Matrix): ...

def compress(
    X: np.ndarray, origin: np.ndarray, most_entries: int, monitor: Monitor
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None: ...
