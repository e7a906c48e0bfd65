"""The public functions that fit rows of data."""

from dataclasses import replace
from functools import cache
from typing import Any, Unpack

import numpy as np

from ._correcting import correct_draft
from ._data import Data
from ._grid import Grid, next_stop
from ._inputs import Floats, as_count, as_real, as_vector
from ._options import Options, Settings
from ._posing import pose_any
from ._results import Fit, Path, Schema
from ._scoring import Scorer
from ._threads import serial_blas
from ._tracing import Tracer, progress_bar, trace_one, warn_if_short
from .core.api import solve_plain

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
    if (
        validation is None
        and patience is None
        and (fit := _solve_small(X, y, alpha, options, settings))
    ):
        return fit
    data = Data.of(X, y, settings)
    with serial_blas(data.design.size):
        problem = pose_any(data, settings, 1, alpha, may_draft=alpha > 0)
        if validation is not None or patience is not None:
            if not settings.batch_size or validation is None:
                raise ValueError("solve stops early only with both batch_size and validation")
            problem.stop_early(data.held_out(validation)[0], patience)  # type: ignore[attr-defined]
        if problem.draft:
            if fit := correct_draft(problem, problem.draft, alpha):
                return fit
            problem = pose_any(data, settings, 1, alpha)
        return trace_one(problem, alpha)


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
    try:
        controls = settings.l1_ratio, settings.fit_intercept, settings.tol, settings.max_iter
        fields = (
            solve_plain(X, y, alpha, *controls) if X.flags.aligned and y.flags.aligned else None
        )
    except ValueError:
        return None
    return fields and Fit(*fields, _plain_schema(X.shape[1]))  # type: ignore[call-arg]


@cache
def _plain_schema(n_features: int) -> Schema:
    return Schema(Settings.family, n_features)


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
        The strengths, or how many to space geometrically down from `alpha_max`.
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
    data = Data.of(X, y, settings)
    grid = Grid(alphas, alpha_min_ratio, data.design.shape)
    scorer = None if validation is None else Scorer(scoring, *data.held_out(validation))
    if patience is not None:
        patience = as_count(patience, "patience", 1)
        if scorer is None:
            raise ValueError("patience needs validation=(X, y)")
    with serial_blas(data.design.size):
        tracer = Tracer(pose_any(data, settings, grid.count, grid.lowest), grid, max_nonzero)
        losses = None if scorer is None else _run_validated(tracer, scorer, patience)
        if scorer is None:
            tracer.run()
        result, statuses = tracer.path()
    warn_if_short(statuses, settings.warn)
    return result if losses is None else replace(result, validation_loss=losses)


def _run_validated(tracer: Tracer, scorer: Scorer, patience: int | None) -> Floats:
    losses, best, rows = np.zeros(0), 0, np.arange(len(scorer.data.weight))
    count = len(tracer.alphas)
    with progress_bar(count, tracer.problem.settings.progress) as bar:
        while not tracer.ended and (stop := next_stop(best, patience, count)) > len(losses):
            tracer.advance(stop, bar)
            losses = np.append(losses, scorer.score(tracer.path(len(losses))[0], rows))
            if len(losses) and np.isnan(losses).all():
                raise ValueError(f"scoring={scorer.name!r} is undefined on the validation data")
            best = int(np.nanargmin(losses)) if len(losses) else 0
    return losses


def alpha_max(X: Any, y: Any, **options: Unpack[Options]) -> float:
    """The least alpha at which every penalised coefficient is zero, or as near as its bounds allow.

    Ridge has no such alpha. It gets the one where its automatic grid starts, at which the fit
    explains at most half a percent of the deviance.
    """
    settings = Settings.of(options)
    data = Data.of(X, y, settings)
    with serial_blas(data.design.size):
        return pose_any(data, settings).solver().alpha_max()


def duality_gap(
    X: Any, y: Any, coef: Any, intercept: Any, alpha: float, **options: Unpack[Options]
) -> float:
    """A bound on how far any coefficients' objective is above the minimum.

    It judges solutions from any solver. It is infinite for coefficients that break their bounds,
    and NaN at alpha = 0.
    """
    settings, alpha = Settings.of(options), as_real(alpha, "alpha")
    data = Data.of(X, y, settings)
    intercept = as_vector(intercept, "intercept", len(data.y), "output")
    if intercept.any() and not settings.fit_intercept:
        raise ValueError("intercept must be 0 when fit_intercept=False")
    with serial_blas(data.design.size):
        problem = pose_any(data, replace(settings, callback=None, solver="auto", batch_size=None))
        coef = problem.coefficients(coef, "coef")
        if problem.x_shift is not None:
            intercept = intercept + coef @ problem.x_shift
        return problem.solver().duality_gap(coef, intercept - problem.y_shift, alpha)
