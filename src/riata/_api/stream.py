"""Least squares from a stream of row chunks, in one pass."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any, Unpack

from .._inputs.arrays import as_real, as_vector
from .._inputs.frames import by_output
from .._models.options import Options, Settings
from .._plan.runner import run_one
from .._plan.storage import stored_for_speed
from .._problem.columns import with_columns
from .._problem.data import Data
from .._problem.grid import Grid
from .._problem.moments import Moments, moments_of
from .._problem.problem import build_from_moments
from .._results.fits import Fit, Path, Schema
from .._threads import serial_blas
from .._tuning.extent import gram_residuals
from .._tuning.paths import fit_path
from .gram import refuse_row_options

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
    alpha, settings = as_real(alpha, "alpha"), Settings.of(options)
    schema, moments, _ = _read(chunks, settings)
    problem = build_from_moments(schema, settings, moments)
    return with_columns(run_one(problem, alpha), problem)


def path_stream(
    chunks: Chunks,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    max_nonzero: int | None = None,
    **options: Unpack[Options],
) -> Path:
    """`path` for the chunks of `solve_stream`."""
    Grid(alphas, alpha_min_ratio, (1, 1))  # refuse a bad grid before the stream is used up
    settings = Settings.of(options)
    schema, moments, n_rows = _read(chunks, settings)
    grid = Grid(alphas, alpha_min_ratio, (n_rows, schema.n_features))
    seen = moments if settings.fit_intercept else moments.about_zero()
    residuals = gram_residuals(seen.xx, seen.xy, seen.yy)
    with serial_blas(schema.n_features**2):
        return fit_path(build_from_moments(schema, settings, moments), grid, max_nonzero, residuals)


def _read(chunks: Chunks, settings: Settings) -> tuple[Schema, Moments, int]:
    if settings.sample_weight is not None or settings.offset is not None:
        raise ValueError("give sample_weight with each chunk, and subtract any offset from its y")
    refuse_row_options(settings, "needs all the rows, and a stream keeps only gaussian's products")
    schema, moments, n_rows = None, None, 0
    for chunk in chunks:
        if not isinstance(chunk, (tuple, list)) or len(chunk) not in (2, 3):
            raise ValueError("each chunk must be (X, y) or (X, y, sample_weight)")
        X, y, weight = chunk[0], chunk[1], chunk[2] if len(chunk) == 3 else None
        weights = as_vector(1 if weight is None else weight, "sample_weight", len(y), "row")
        if not weights.any():
            continue
        y = by_output(y, "y", None if schema is None else schema.output_names)
        data = Data.of(X, y, replace(settings, sample_weight=weight))
        if schema is None:
            schema = data.schema
            settings.align(schema.feature_names, schema.output_names)
            if 32 * schema.n_features**2 > settings.memory_budget:
                raise MemoryError(
                    f"the Gram matrix of {schema.n_features} features exceeds memory_budget"
                )
        schema.check(data.design)
        if data.schema.n_outputs != schema.n_outputs:
            raise ValueError("y has a different number of columns from one chunk to another")
        with serial_blas(data.design.size):
            new = replace(
                moments_of(stored_for_speed(data, settings), settings), total=float(weights.sum())
            )
        moments, n_rows = new if moments is None else moments + new, n_rows + len(y)
    if schema is None or moments is None:
        raise ValueError("the stream has no rows with weight")
    return schema, moments, n_rows
