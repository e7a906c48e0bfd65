from typing import disjoint_base

import numpy as np

from ..runtime import Monitor
from .base import Columns, Matrix

@disjoint_base
class DenseColumns(Columns):
    def __init__(self, n_rows: int, monitor: Monitor) -> None: ...

@disjoint_base
class DenseStorage(Matrix): ...

@disjoint_base
class QuantisedMatrix(Matrix):
    def __init__(self, X: DenseStorage, monitor: Monitor) -> None: ...

def compress(
    X: np.ndarray, origin: np.ndarray, most_entries: int, monitor: Monitor
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None: ...
