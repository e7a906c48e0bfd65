import numpy as np

from .monitor import Monitor

def compress(
    X: np.ndarray, origin: np.ndarray, most_entries: int, monitor: Monitor
) -> tuple[np.ndarray, np.ndarray, np.ndarray] | None: ...
