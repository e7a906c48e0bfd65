"""Designs whose entries are not at hand: linear operators and Dask arrays."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import numpy as np
import scipy.sparse as sp

from ._design import Design
from ._inputs import Floats

FAN_IN = 8  # results that one task adds up


@dataclass
class Part:
    """Some rows and columns of an implicit design, as far as multiplying goes."""

    design: "ImplicitDesign"
    rows: Any
    columns: np.ndarray
    shape: tuple[int, int]

    def __matmul__(self, coef: Floats) -> Floats:
        return self.design.multiply(self.columns, coef)[self.rows]


class ImplicitDesign(Design):
    def _adopt(self, X: Any) -> None:
        self.values = X.values if isinstance(X, Design) else X
        self._set_shape(self.values)
        if np.dtype(self.values.dtype).kind not in "fiub":
            raise ValueError(f"X must hold real numbers, not {self.values.dtype} data")
        self.feature_names, self.is_sparse, self.size = None, False, self.shape[0] * self.shape[1]

    def require_finite(self) -> None:
        """Products are checked as they are made."""

    def take(self, rows: np.ndarray | None, columns: np.ndarray | None) -> Part:
        columns = np.arange(self.shape[1]) if columns is None else columns
        shape = self.shape[0] if rows is None else len(rows), len(columns)
        return Part(self, slice(None) if rows is None else rows, columns, shape)

    def multiply(self, columns: np.ndarray, coef: Floats) -> Floats:
        """X[:, columns] @ coef"""
        raise NotImplementedError

    def __repr__(self) -> str:
        return f"Design({self.values!r})"


class OperatorDesign(ImplicitDesign):
    is_operator = True

    def multiply(self, columns: np.ndarray, coef: Floats) -> Floats:
        full = np.zeros((self.shape[1], coef.shape[1]))
        full[columns] = coef
        return self.values @ full


class DaskDesign(ImplicitDesign):
    """Counts its rounds: each is one computation over all the blocks of rows."""

    is_remote = True

    def _adopt(self, X: Any) -> None:
        if np.isnan(X.shape).any():
            raise ValueError("X has unknown chunk sizes: call X.compute_chunk_sizes() first")
        super()._adopt(X)
        blocks, heights = self.values.rechunk({1: -1}).to_delayed().ravel(), self.values.chunks[0]
        self.blocks = [block for block, height in zip(blocks, heights, strict=True) if height]
        self.edges = np.cumsum([height for height in heights if height])[:-1]

    def scatter(self, *vectors: Floats) -> list[Any]:
        """Each block's share of some (..., n_rows) arrays, sent to the workers once."""
        import dask

        shares = zip(*(np.split(vector, self.edges, axis=-1) for vector in vectors), strict=True)
        copy = dask.delayed(_contiguous)
        self.n_rounds += 1
        return list(dask.persist(*(copy(*share) for share in shares)))

    def total(self, function: Callable[..., Any], shares: list[Any] | None, *arguments: Any) -> Any:
        """The entrywise sum of function(block, share, *arguments), a tuple, over the blocks."""
        import dask

        common = dask.delayed(_Arguments(function, arguments), traverse=False)
        pairs = zip(self.blocks, shares or [None] * len(self.blocks), strict=True)
        tasks = [dask.delayed(_call)(common, block, share) for block, share in pairs]
        while len(tasks) > FAN_IN:
            groups = (tasks[i : i + FAN_IN] for i in range(0, len(tasks), FAN_IN))
            tasks = [dask.delayed(_add_up)(*group) for group in groups]
        self.n_rounds += 1
        return _add_up(*dask.compute(*tasks, optimize_graph=False))

    def multiply(self, columns: np.ndarray, coef: Floats) -> Floats:
        return np.concatenate(self.total(_multiply, None, columns, coef)[0])


@dataclass
class _Arguments:
    function: Callable[..., Any]
    values: tuple[Any, ...]


def _contiguous(*arrays: Floats) -> list[Floats]:
    return [np.ascontiguousarray(array) for array in arrays]


def _call(arguments: _Arguments, block: Any, share: Any) -> Any:
    if sp.issparse(block):
        block = sp.csc_array(block) if block.format == "csc" else sp.csr_array(block)
    return arguments.function(block, share, *arguments.values)


def _add_up(*results: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(reduce(add, entries) for entries in zip(*results, strict=True))


def _multiply(block: Any, share: None, columns: np.ndarray, coef: Floats) -> tuple[list[Floats]]:
    return ([Design(block).take(None, columns) @ coef],)
