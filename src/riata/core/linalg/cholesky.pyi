from typing import disjoint_base

import numpy as np
import scipy.sparse as sp

from ..runtime import Arena, Monitor

@disjoint_base
class Cholesky(Arena):
    def __init__(self, monitor: Monitor) -> None: ...

def invert_root(matrix: np.ndarray, monitor: Monitor) -> None: ...
def multiply_out(root: np.ndarray, monitor: Monitor) -> None: ...
def dense_forms(rows: np.ndarray, root: np.ndarray, out: np.ndarray) -> None: ...
def sparse_forms(
    rows: sp.csr_array, matrix: np.ndarray, out: np.ndarray, monitor: Monitor
) -> None: ...
