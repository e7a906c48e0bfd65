"""Least squares from a stream of row chunks, in one pass."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ._data import Data
from ._families import Gaussian
from ._grid import Grid
from ._inputs import as_floats, as_real
from ._moments import moments_of
from ._options import Options, Settings
from ._problem import Problem, pose_moments
from ._results import Fit, Path
from ._threads import serial_blas
from ._tracing import trace_one, trace_path

type Chunks = Iterable[tuple[Any, ...]]


def solve_stream(chunks: Chunks, alpha: float, **options: Unpack[Options]) -> Fit:
    """`solve` for least squares, holding one chunk and the Gram matrix in memory.

    Parameters
    ----------
    chunks : iterable of (X, y) or (X, y, sample_weight)
        Read once. The result is that of their rows stacked.
    alpha : float
    **options
        See `Options`.
    """
    alpha = as_real(alpha, "alpha")
    return trace_one(_pose(chunks, Settings.of(options))[0], alpha)


def path_stream(
    chunks: Chunks,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    max_nonzero: int | None = None,
    **options: Unpack[Options],
) -> Path:
    """`path` for the chunks of `solve_stream`."""
    Grid(alphas, alpha_min_ratio, (1, 1))  # refuse a bad grid before the stream is used up
    problem, n_rows = _pose(chunks, Settings.of(options))
    grid = Grid(alphas, alpha_min_ratio, (n_rows, problem.schema.n_features))
    return trace_path(problem, grid, max_nonzero)


def _pose(chunks: Chunks, settings: Settings) -> tuple[Problem, int]:
    if type(settings.family) is not Gaussian or settings.update == "residual":
        raise ValueError("a stream needs family='gaussian' and covariance updates")
    if settings.sample_weight is not None or settings.offset is not None:
        raise ValueError("give sample_weight with each chunk, and subtract any offset from its y")
    schema, moments, n_rows = None, None, 0
    for X, y, *weight in chunks:
        total = float(as_floats(weight[0], "sample_weight").sum()) if weight else len(y)
        if not len(y) or (weight and not np.any(weight[0])):
            continue
        data = Data.of(X, y, replace(settings, sample_weight=weight[0] if weight else None))
        if schema is None:
            schema = data.schema
            settings.align(schema.feature_names)
            if 32 * schema.n_features**2 > settings.memory_budget:
                raise MemoryError(
                    f"the Gram matrix of {schema.n_features} features exceeds memory_budget"
                )
        schema.check(data.design)
        if data.schema.n_outputs != schema.n_outputs:
            raise ValueError("y has a different number of columns from one chunk to another")
        with serial_blas(data.design.size):
            new = replace(moments_of(data, settings), total=total)
        moments, n_rows = new if moments is None else moments + new, n_rows + len(y)
    if schema is None or moments is None:
        raise ValueError("the stream has no rows with weight")
    return pose_moments(schema, settings, moments), n_rows
