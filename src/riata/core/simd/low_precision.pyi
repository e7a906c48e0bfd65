import numpy as np

from ..runtime import Monitor

IS_QUICK: bool

def low_precision_sums(
    A: np.ndarray,
    origin: np.ndarray | float,
    shift: np.ndarray | float,
    scale: np.ndarray | float,
    tail: np.ndarray,
    first: int,
    stop: int,
    monitor: Monitor,
) -> np.ndarray: ...
def mirror(sums: np.ndarray, scale: np.ndarray) -> np.ndarray: ...
