"""The row blocks of a Dask array, and sums over them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from operator import add
from typing import Any

import dask
import numpy as np
import scipy.sparse as sp

from .arrays import Floats

FAN_IN = 8  # results that one task adds up


class RowBlocks:
    """Counts its rounds: each is one computation over all the blocks."""

    def __init__(self, X: Any) -> None:
        blocks, heights = X.rechunk({1: -1}).to_delayed().ravel(), X.chunks[0]
        self.blocks = [block for block, height in zip(blocks, heights, strict=True) if height]
        self.edges = np.cumsum([height for height in heights if height])[:-1]
        self.n_rounds = 0

    def __len__(self) -> int:
        return len(self.blocks)

    def scatter(self, *vectors: Floats) -> list[Any]:
        """Each block's share of some (..., n_rows) arrays, sent to the workers once."""
        shares = zip(*(np.split(vector, self.edges, axis=-1) for vector in vectors), strict=True)
        copy = dask.delayed(_contiguous)
        self.n_rounds += 1
        return list(dask.persist(*(copy(*share) for share in shares)))

    def total(self, function: Callable[..., Any], shares: list[Any] | None, *arguments: Any) -> Any:
        """The entrywise sum of function(block, share, *arguments), a tuple, over the blocks."""
        common = dask.delayed(_Arguments(function, arguments), traverse=False)
        pairs = zip(self.blocks, shares or [None] * len(self.blocks), strict=True)
        tasks = [dask.delayed(_call)(common, block, share) for block, share in pairs]
        while len(tasks) > FAN_IN:
            groups = (tasks[i : i + FAN_IN] for i in range(0, len(tasks), FAN_IN))
            tasks = [dask.delayed(_add_up)(*group) for group in groups]
        self.n_rounds += 1
        return _add_up(*dask.compute(*tasks, optimize_graph=False))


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
