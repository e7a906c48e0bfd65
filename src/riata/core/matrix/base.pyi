from typing import disjoint_base

import numpy as np

from ..runtime import Arena, Monitor

LARGE_OFFSET: int

@disjoint_base
class Columns(Arena):
    def __init__(self, n_rows: int, monitor: Monitor) -> None: ...

@disjoint_base
class Matrix(Arena):
    @property
    def n_rows(self) -> int: ...
    @property
    def n_columns(self) -> int: ...
    @property
    def pass_cost(self) -> float: ...
    @property
    def most_vectors(self) -> int: ...
    def multiply(self, right: np.ndarray, monitor: Monitor) -> np.ndarray: ...

@disjoint_base
class View(Arena):
    def __init__(
        self,
        matrix: Matrix,
        weight: np.ndarray | None,
        uniform: bool,
        null_residual: np.ndarray | None,
        fit_intercept: bool,
        standardize: bool,
        monitor: Monitor,
    ) -> None: ...
    @property
    def matrix(self) -> Matrix: ...
    @property
    def fit_intercept(self) -> bool: ...
    @property
    def largest_offset(self) -> float: ...
    @property
    def can_centre_implicitly(self) -> bool: ...
    def correlate(self, vectors: np.ndarray) -> bytearray: ...
    @property
    def statistics(self) -> np.ndarray: ...
