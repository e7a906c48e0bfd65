"""Least squares from a Gram matrix, without X or y."""

from typing import Any, Unpack

import numpy as np
import scipy.sparse as sp

from .._inputs.arrays import Floats, as_floats, as_numbers, as_real
from .._inputs.design import Design
from .._inputs.frames import column_names
from .._inputs.labels import by_label
from .._models.options import Options, Settings
from .._plan.runner import run_one
from .._problem.columns import with_columns
from .._problem.grid import Grid
from .._problem.problem import Problem, build_from_gram
from .._results.fits import Fit, Path, Schema
from .._threads import serial_blas
from .._tuning.extent import Residuals, gram_residuals
from .._tuning.paths import fit_path

SPARSE_BELOW = 0.02  # of Q's entries; with more, covariance updates on a dense copy are quicker


def solve_gram(Q: Any, q: Any, alpha: float, yy: Any = None, **options: Unpack[Options]) -> Fit:
    """Minimise ``w @ Q @ w / 2 - q @ w + yy / 2`` plus the penalty.

    There is no intercept: centre X and y before forming the products.

    Parameters
    ----------
    Q : array or sparse matrix of shape (n_features, n_features)
        ``X.T @ X / n``: symmetric and positive semi-definite.
    q : array of shape (n_features,) or (n_features, n_outputs)
        ``X.T @ y / n``. If Q is a frame, labelled rows of Q and q are matched to its columns.
    alpha : float
    yy : float, optional
        ``y @ y / n``, summed over the outputs. Without it the objective leaves out ``yy / 2``,
        the gap is NaN, and `kkt_residual` decides convergence.
    **options
        Those of `Options` that need no rows.
    """
    problem = _build(Q, q, yy, gram_settings(options))[0]
    fit = with_columns(run_one(problem, as_real(alpha, "alpha")), problem)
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
    """`path` for the problem of `solve_gram`. `alpha_min_ratio` defaults to 1e-4."""
    grid = Grid(alphas, alpha_min_ratio, (1, 1))
    problem, residuals = _build(Q, q, yy, gram_settings(options))
    with serial_blas(problem.schema.n_features**2):
        path = fit_path(problem, grid, max_nonzero, residuals)
    require_consistent(yy, path.objective)
    return path


def gram_settings(options: Any) -> Settings:
    settings = Settings.of({"fit_intercept": False, **options})
    reason = "needs the rows of X, which a Gram matrix does not have"
    if settings.fit_intercept and settings.family.name == "gaussian":
        raise ValueError(f"fit_intercept {reason}")
    refuse_row_options(settings, reason)
    return settings


def refuse_row_options(settings: Settings, reason: str) -> None:
    """Refuse what the products of X and y cannot give."""
    settings.refuse(reason, "family", "sample_weight", "offset", "batch_size")
    if settings.solver == "gradient":
        settings.refuse(reason, "solver")
    if settings.update == "residual":
        settings.refuse(reason, "update")


def as_gram(Q: Any, q: Any, settings: Settings) -> tuple[Any, Floats, Schema]:
    """Q, exactly symmetric; and q with one row per output. It aligns `settings` with them."""
    names, outputs = column_names(Q, "Q"), column_names(q, "q")
    Q, q = by_label(Q, "Q", names, "its own columns"), by_label(q, "q", names, "Q's columns")
    settings.align(names, outputs)
    xx, xy = _as_symmetric(Q), as_floats(q, "q")
    diagonal, p = xx.diagonal(), xx.shape[0]
    if xy.ndim not in (1, 2) or len(xy) != p or not xy.size:
        raise ValueError(f"q must have one row per row of Q, {p}; its shape is {xy.shape}")
    xy = np.array(xy.T, order="C", ndmin=2)
    if diagonal.min() <= 0:
        if diagonal.min() < 0 or abs(xx[diagonal == 0]).sum():
            raise ValueError("Q is not positive semi-definite: see its diagonal")
        if xy[:, diagonal == 0].any():
            raise ValueError("the problem is unbounded: q is not zero where Q's diagonal is")
    n_outputs = len(xy) if np.ndim(q) == 2 else None
    return xx, xy, Schema(settings.family, p, n_outputs, None, names, outputs)


def _as_symmetric(Q: Any) -> Any:
    """An array or, if Q is sparse and mostly empty, CSC."""
    is_sparse = sp.issparse(Q) and Q.ndim == 2 and Q.nnz < SPARSE_BELOW * Q.shape[0] ** 2
    if is_sparse:
        given = Design.of(Q).values
        xx: Any = sp.csc_array(given, dtype=np.float64)
        as_floats(xx.data, "Q")
    else:
        given = as_numbers(Q, "Q")
        xx = np.require(as_floats(given, "Q"), requirements="A")
    if xx.ndim != 2 or xx.shape[0] != xx.shape[1] or not xx.shape[0]:
        raise ValueError(f"Q must be a square matrix; its shape is {xx.shape}")
    if not is_sparse and xx.flags.forc and np.array_equal(xx, xx.T):
        return xx
    scale = 1 / np.sqrt(abs(xx.diagonal()) + 1e-300)
    rounding = 1e-4 if given.dtype == np.float32 else 1e-8
    if (abs(xx - xx.T) * scale * scale[:, None]).max() > rounding:
        raise ValueError("Q is not symmetric")
    return (xx + xx.T) / 2


def least_yy(xx: Floats, xy: Floats) -> Floats:
    """For each output, a lower bound on y'y/n. It sets the scale where the true one is unknown."""
    return (xy * xy / np.maximum(xx.diagonal(), 1e-300)).max(axis=1)


def require_consistent(yy: Any, objective: Any) -> None:
    if yy is not None and np.any(objective < -1e-5 * np.asarray(yy)):
        raise ValueError("the objective is negative: yy is too small, or Q is not semi-definite")


def _build(Q: Any, q: Any, yy: Any, settings: Settings) -> tuple[Problem, Residuals]:
    xx, xy, schema = as_gram(Q, q, settings)
    square = float(least_yy(xx, xy).sum()) if yy is None else as_real(yy, "yy")
    problem = build_from_gram(schema, settings, xx, xy, square)
    problem.excess = square / 2 if yy is None else None
    return problem, gram_residuals(xx, xy, None if yy is None else square)
