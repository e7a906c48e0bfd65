import numpy as np
import scipy.sparse as sp

from .monitor import Monitor

def dense_forms(rows: np.ndarray, root: np.ndarray, out: np.ndarray) -> None: ...
def sparse_forms(
    rows: sp.csr_array, matrix: np.ndarray, out: np.ndarray, monitor: Monitor
) -> None: ...
