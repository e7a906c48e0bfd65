import numpy as np

from .monitor import Monitor

def invert_root(matrix: np.ndarray, monitor: Monitor) -> None: ...
