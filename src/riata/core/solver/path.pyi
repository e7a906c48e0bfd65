from collections.abc import Callable
from typing import disjoint_base

import numpy as np

from ..runtime import Arena
from .solve import Solver

@disjoint_base
class Path(Arena):
    def __init__(self, solver: Solver, x_shift: np.ndarray | None = None) -> None: ...
    def advance(
        self, alphas: np.ndarray, first: int, stop: int, max_nonzero: int
    ) -> tuple[tuple[bytearray, ...], bool]: ...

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
