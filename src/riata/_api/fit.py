"""The public functions that fit rows of data."""

from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from .._inputs.arrays import as_count, as_real, as_vector
from .._inputs.labels import by_label
from .._models.options import Options, Settings
from .._plan.routes import plan_problem
from .._plan.runner import run_one
from .._problem.columns import with_columns
from .._problem.data import Data
from .._problem.grid import Grid
from .._results.fits import Columns, Fit, Path, Schema
from .._threads import serial_blas
from .._tuning.extent import row_residuals
from .._tuning.huber import prepare
from .._tuning.paths import fit_path
from .._tuning.scoring import Scorer
from ..core import solve_plain

_FLOAT = np.dtype(np.float64)
_PLAIN_OPTIONS = {"l1_ratio", "fit_intercept", "tol", "max_iter", "warn", "n_threads"}


def solve(
    X: Any,
    y: Any,
    alpha: float,
    *,
    validation: tuple[Any, ...] | None = None,
    patience: int | None = None,
    **options: Unpack[Options],
) -> Fit:
    """Fit a penalised linear model at one strength.

    Minimises the weighted mean loss plus
    ``alpha * sum(l1_ratio * abs(w) + (1 - l1_ratio) * w**2 / 2)``.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix or Design, of shape (n_samples, n_features)
    y : array-like of shape (n_samples,)
        Numbers or class labels. For least squares, a matrix is a multi-task fit.
    alpha : float
        The strength of the penalty, at least 0.
    validation : (X, y) or (X, y, offset), optional
        With `batch_size`: return the epoch with the least deviance on these rows.
    patience : int, optional
        With `validation`: stop once that has not improved for so many epochs.
    **options
        See `Options`.
    """
    settings, alpha = Settings.of(options), as_real(alpha, "alpha")
    stops_early = validation is not None or patience is not None
    if not stops_early and (fit := _solve_small(X, y, alpha, options, settings)):
        return fit
    data = prepare(X, y, settings)
    with serial_blas(data.design.size):
        problem = plan_problem(data, settings, 1, alpha)
        if stops_early:
            if not settings.batch_size or validation is None:
                raise ValueError("solve stops early only with both batch_size and validation")
            problem.stop_early(data.held_out(validation)[0], patience)  # type: ignore[attr-defined]
        return with_columns(run_one(problem, alpha), problem)


def _solve_small(X: Any, y: Any, alpha: float, options: Any, settings: Settings) -> Fit | None:
    """Small clean arrays go straight to the compiled entry point: Python would be most of the time.

    Whatever is unusual, errors included, is left to the general route.
    """
    if not (type(X) is type(y) is np.ndarray and X.dtype is y.dtype is _FLOAT and X.ndim == 2):
        return None
    if not (y.shape == X.shape[:1] and 0 < X.size < 4000 and options.keys() <= _PLAIN_OPTIONS):
        return None
    if X.shape[1] > len(X) and settings.l1_ratio == 0:
        return None
    if not (X.flags.aligned and y.flags.aligned):
        return None
    try:
        controls = settings.l1_ratio, settings.fit_intercept, settings.tol, settings.max_iter
        fields = solve_plain(X, y, alpha, *controls)
    except ValueError:
        return None
    if fields is None:
        return None
    weight = np.empty(len(X))
    weight.fill(1 / len(X))  # these calls are the quickest on small arrays; `std` takes 15 µs
    mean = weight.dot(X) if settings.fit_intercept else np.zeros(X.shape[1])
    centred = X - mean
    columns = Columns(np.arange(X.shape[1]), mean, np.sqrt(weight.dot(centred * centred)))
    return Fit(*fields, Schema(settings.family, X.shape[1], columns=columns))  # type: ignore[call-arg]


def path(
    X: Any,
    y: Any,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    max_nonzero: int | None = None,
    *,
    validation: tuple[Any, ...] | None = None,
    scoring: Any = "deviance",
    patience: int | None = None,
    **options: Unpack[Options],
) -> Path:
    """Fit a model at each of many strengths, each starting from the one before.

    Parameters
    ----------
    X, y
        As in `solve`.
    alphas : int or sequence, default 100
        The strengths, or how many to space geometrically down from `alpha_max`. If neither this
        nor `alpha_min_ratio` is given, more are added while units keep a useful column out.
    alpha_min_ratio : float, default 1e-4, or 1e-2 with more columns than rows
        Where the automatic grid ends, as a share of `alpha_max`.
    max_nonzero : int, optional
        End the path before the first fit with more non-zero coefficients than this.
    validation : (X, y) or (X, y, offset), optional
        Held-out rows. Their losses are kept as `validation_loss`, which picks `best`.
    scoring, patience
        As in `cross_validate`, for the validation data.
    **options
        See `Options`.
    """
    settings = Settings.of(options)
    data = prepare(X, y, settings)
    grid = Grid(alphas, alpha_min_ratio, data.design.shape)
    if validation is None and (patience is not None or scoring != "deviance"):
        raise ValueError(f"{'scoring' if patience is None else 'patience'} needs validation=(X, y)")
    scorer = None if validation is None else Scorer(scoring, *data.held_out(validation))
    patience = None if patience is None else as_count(patience, "patience", 1)
    return path_of_rows(data, settings, grid, max_nonzero, scorer, patience)


def path_of_rows(
    data: Data,
    settings: Settings,
    grid: Grid,
    max_nonzero: int | None,
    scorer: Scorer | None = None,
    patience: int | None = None,
) -> Path:
    with serial_blas(data.design.size):
        problem = plan_problem(data, settings, grid.count, grid.lowest)
        return fit_path(problem, grid, max_nonzero, row_residuals(data), scorer, patience)


def alpha_max(X: Any, y: Any, **options: Unpack[Options]) -> float:
    """The least alpha at which every penalised coefficient is zero, or as near as its bounds allow.

    Ridge has no such alpha. It gets the one where its automatic grid starts, at which the fit
    explains at most half a percent of the deviance.
    """
    settings = Settings.of(options)
    data = prepare(X, y, settings)
    with serial_blas(data.design.size):
        return plan_problem(data, settings).solver().alpha_max()


def duality_gap(
    X: Any, y: Any, coef: Any, intercept: Any, alpha: float, **options: Unpack[Options]
) -> float:
    """A bound on how far any coefficients' objective is above the minimum.

    It judges solutions from any solver. It is infinite for coefficients that break their bounds,
    and NaN at alpha = 0.
    """
    settings, alpha = Settings.of(options), as_real(alpha, "alpha")
    data = prepare(X, y, settings)
    coef = by_label(coef, "coef", data.schema.feature_names, "X's columns", axis=-1)
    if np.ndim(coef) == 2:
        coef = by_label(coef, "coef", data.schema.output_names, "y's columns")
    intercept = by_label(intercept, "intercept", data.schema.output_names, "y's columns")
    intercept = as_vector(intercept, "intercept", len(data.y), "output")
    if intercept.any() and not settings.fit_intercept:
        raise ValueError("intercept must be 0 when fit_intercept=False")
    with serial_blas(data.design.size):
        problem = plan_problem(
            data, replace(settings, callback=None, solver="auto", batch_size=None)
        )
        coef = problem.coefficients(coef, "coef")
        if problem.x_shift is not None:
            intercept = intercept + coef @ problem.x_shift
        return problem.solver().duality_gap(coef, intercept - problem.y_shift, alpha)
