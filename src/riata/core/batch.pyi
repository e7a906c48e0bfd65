from collections.abc import Callable

import numpy as np

from .solve import Solver

def solve_range(
    make_solver: Callable[[int], Solver],
    first: int,
    stop: int,
    alphas: np.ndarray,
    left_out: np.ndarray | None,
    warm: bool,
    coef: np.ndarray,
    intercept: np.ndarray,
    summaries: np.ndarray,
    group: int = ...,
) -> None: ...
