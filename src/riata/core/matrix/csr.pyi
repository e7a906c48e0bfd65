import numpy as np

from ..runtime import Monitor
from .sparse import SparseMatrix

class CsrMatrix(SparseMatrix):
    def take_columns(
        self, columns: np.ndarray, weight: np.ndarray | None, monitor: Monitor
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]: ...
