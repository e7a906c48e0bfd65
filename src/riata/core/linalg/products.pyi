from typing import disjoint_base

import numpy as np

from ..runtime import Arena, Monitor

@disjoint_base
class RowProducts(Arena):
    def __init__(
        self,
        X: object,
        origin: np.ndarray | None,
        tail: np.ndarray,
        weight: np.ndarray | None,
        labels: np.ndarray | None,
        sums: np.ndarray,
    ) -> None: ...
    def add(self, first: int, stop: int, monitor: Monitor) -> None: ...

def centre_sums(sums: np.ndarray, origin: np.ndarray, xx: np.ndarray, xy: np.ndarray) -> float: ...
