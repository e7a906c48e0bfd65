"""Least squares from a Gram matrix, without X or y."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ._families import Gaussian
from ._grid import Grid
from ._inputs import Floats, as_floats, as_numbers, as_real
from ._options import Options, Settings
from ._problem import Problem, pose_gram
from ._results import Fit, Path, Schema
from ._tracing import trace_one, trace_path


def solve_gram(Q: Any, q: Any, alpha: float, yy: Any = None, **options: Unpack[Options]) -> Fit:
    """Minimise ``w @ Q @ w / 2 - q @ w + yy / 2`` plus the penalty.

    There is no intercept: centre X and y before forming the products.

    Parameters
    ----------
    Q : array of shape (n_features, n_features)
        ``X.T @ X / n``: symmetric and positive semi-definite.
    q : array of shape (n_features,) or (n_features, n_outputs)
        ``X.T @ y / n``.
    alpha : float
    yy : float, optional
        ``y @ y / n``, summed over the outputs. Without it the objective leaves out ``yy / 2``,
        the gap is NaN, and `kkt_residual` decides convergence.
    **options
        Those of `Options` that need no rows.
    """
    fit = trace_one(_pose(Q, q, yy, gram_settings(options)), as_real(alpha, "alpha"))
    require_consistent(yy, fit.objective)
    return fit


def path_gram(
    Q: Any,
    q: Any,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    max_nonzero: int | None = None,
    *,
    yy: Any = None,
    **options: Unpack[Options],
) -> Path:
    """`path` for the problem of `solve_gram`. The automatic grid ends at 1e-4 of alpha_max."""
    grid = Grid(alphas, alpha_min_ratio, (1, 1))
    path = trace_path(_pose(Q, q, yy, gram_settings(options)), grid, max_nonzero)
    require_consistent(yy, path.objective)
    return path


def gram_settings(options: Any) -> Settings:
    settings = Settings.of({"fit_intercept": False, **options})
    for name, given in (
        ("family", type(settings.family) is not Gaussian),
        ("fit_intercept", settings.fit_intercept),
        ("sample_weight", settings.sample_weight is not None),
        ("offset", settings.offset is not None),
        ("solver", settings.solver == "gradient" or settings.batch_size is not None),
        ("update", settings.update == "residual"),
    ):
        if given:
            raise ValueError(f"this {name} needs the rows of X, which a Gram matrix does not have")
    return settings


def as_gram(Q: Any, q: Any) -> tuple[Floats, Floats]:
    """Q, exactly symmetric; and q with one row per output."""
    given = as_numbers(Q, "Q")
    xx, xy = np.require(as_floats(given, "Q"), requirements="A"), as_floats(q, "q")
    if xx.ndim != 2 or xx.shape[0] != xx.shape[1] or not xx.size:
        raise ValueError(f"Q must be a square matrix; its shape is {xx.shape}")
    if xy.ndim not in (1, 2) or len(xy) != len(xx) or not xy.size:
        raise ValueError(f"q must have one row per row of Q, {len(xx)}; its shape is {xy.shape}")
    diagonal, xy = xx.diagonal(), np.array(xy.T, order="C", ndmin=2)
    if diagonal.min() <= 0:
        if diagonal.min() < 0 or xx[diagonal == 0].any():
            raise ValueError("Q is not positive semi-definite: see its diagonal")
        if xy[:, diagonal == 0].any():
            raise ValueError("the problem is unbounded: q is not zero where Q's diagonal is")
    if not (xx.flags.forc and np.array_equal(xx, xx.T)):
        rounding = 1e-4 if given.dtype == np.float32 else 1e-8
        if (abs(xx - xx.T) > rounding * np.sqrt(np.outer(diagonal, diagonal))).any():
            raise ValueError("Q is not symmetric")
        xx = (xx + xx.T) / 2
    return xx, xy


def least_yy(xx: Floats, xy: Floats) -> Floats:
    """For each output, a lower bound on y'y/n. It sets the scale where the true one is unknown."""
    return (xy * xy / np.maximum(xx.diagonal(), 1e-300)).max(axis=1)


def require_consistent(yy: Any, objective: Any) -> None:
    if yy is not None and np.any(objective < -1e-5 * np.asarray(yy)):
        raise ValueError("the objective is negative: yy is too small, or Q is not semi-definite")


def _pose(Q: Any, q: Any, yy: Any, settings: Settings) -> Problem:
    xx, xy = as_gram(Q, q)
    schema = Schema(settings.family, len(xx), len(xy) if np.ndim(q) == 2 else None)
    if hasattr(Q, "columns"):
        schema = replace(schema, feature_names=tuple(Q.columns))
    square = float(least_yy(xx, xy).sum()) if yy is None else as_real(yy, "yy")
    problem = pose_gram(schema, settings, xx, xy, square)
    problem.excess = square / 2 if yy is None else None
    return problem
