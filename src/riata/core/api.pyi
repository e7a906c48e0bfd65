from typing import Any

import numpy as np

def solve_plain(
    X: np.ndarray,
    y: np.ndarray,
    alpha: float,
    l1_ratio: float,
    fit_intercept: bool,
    tol: float,
    max_iter: int,
) -> Any: ...
