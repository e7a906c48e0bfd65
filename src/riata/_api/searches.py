"""The public functions that choose alpha by held-out rows."""

import inspect
from collections.abc import Callable
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from .._backends.leave_one_out import RidgeSpectrum
from .._backends.ridge import WeightedRows
from .._inputs.arrays import as_floats, as_real
from .._models.options import Options, Settings
from .._models.penalties import column_groups
from .._plan.runner import PathRunner
from .._plan.storage import stored_for_speed
from .._problem.data import Data
from .._problem.grid import Grid
from .._problem.problem import Problem
from .._problem.views import Statistics
from .._results.selection import CrossValidation
from .._threads import serial_blas
from .._tuning.search import Search
from .fit import path_of_rows


def cross_validate(
    X: Any,
    y: Any,
    cv: Any = 5,
    groups: Any = None,
    scoring: str | Callable[..., float] = "deviance",
    *,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    max_nonzero: int | None = None,
    patience: int | None = None,
    **options: Unpack[Options],
) -> CrossValidation:
    """Fit a path, and choose alpha by the loss on held-out rows.

    Parameters
    ----------
    X, y
        As in `solve`.
    cv : int, array of fold labels, scikit-learn splitter, or (train, test) pairs
        A number of folds shuffles the rows by `random_state`, and keeps classes in proportion.
    groups : array of shape (n_samples,), optional
        Rows with one label stay in one fold.
    scoring : {"deviance", "mse", "rmse", "mae", "error", "auc", "concordance"} or callable
        The last two are kept as 1 minus their value.
        A callable takes ``(y, prediction)``, and ``sample_weight`` if
        the weights differ, and returns a loss.
    alphas, alpha_min_ratio, max_nonzero
        As in `path`. If neither of the first two is given and the last alpha wins, the grid is
        extended by up to two more decades.
    patience : int, optional
        Stop once the held-out loss has been above its least for so many alphas, unless it is on a
        plateau that a column has yet to leave.
    **options
        See `Options`. `l1_ratio` may be a sequence: the best one's result is returned, and all
        are in its `alternatives`.
    """
    search = Search(
        X, y, cv, groups, scoring, alphas, alpha_min_ratio, max_nonzero, patience, options
    )
    return search.best()


def leave_one_out(
    X: Any,
    y: Any,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    fit_intercept: bool = True,
    n_threads: int | None = None,
) -> CrossValidation:
    """Ridge regression's cross-validation with one fold per row, at the cost of about one fit.

    The held-out losses equal those of ``cross_validate(X, y, cv=np.arange(len(y)), l1_ratio=0)``.
    The training losses are those of the fit on all rows. It needs memory for a few
    square matrices of side ``min(X.shape)``.
    """
    options: Any = dict(sample_weight=sample_weight, offset=offset, fit_intercept=fit_intercept)
    options.update(l1_ratio=0.0, n_threads=n_threads)
    settings = Settings.of(options)
    data = Data.of(X, y, settings)
    if np.count_nonzero(data.weight) < 2:
        raise ValueError("leave_one_out needs at least two rows with weight")
    path = path_of_rows(data, settings, Grid(alphas, alpha_min_ratio, data.design.shape), None)
    if path.alphas[-1] == 0:
        raise ValueError("leave_one_out needs every alpha to be positive")
    # A fold's loss is a mean over less weight, which is the same as a weaker penalty.
    kept = 1 - data.weight
    with serial_blas(data.design.size):
        rows = WeightedRows(stored_for_speed(data, settings), settings)
        spectrum = RidgeSpectrum(rows, path.alphas * (kept[0] if data.uniform else 1))
        loss = spectrum.held_out(lambda e: (e**2).sum(axis=1), None if data.uniform else kept)
    loss = np.ascontiguousarray(loss)
    loss[data.weight == 0] = np.nan
    training = np.vdot(rows.y, rows.y) * (1 - path.deviance_ratio)
    return CrossValidation(
        path, loss, np.broadcast_to(training, loss.shape), data.weight, "deviance", 0.0
    )


def relaxed_lasso(
    X: Any, y: Any, blends: Any = (0, 0.25, 0.5, 0.75, 1), **arguments: Any
) -> CrossValidation:
    """Choose by cross-validation both alpha and a blend with the unpenalised refit.

    The model is ``blend * lasso + (1 - blend) * refit``, where the refit uses the features that
    the lasso selected. A blend minimises no objective, so its gap and objective are NaN.

    Parameters
    ----------
    blends : sequence of float in [0, 1]
    **arguments
        As in `cross_validate`.
    """
    shares = [as_real(blend, "blends", 0, 1) for blend in as_floats(blends, "blends").flat]
    if not shares:
        raise ValueError("blends is an empty list")
    return _search(X, y, arguments).best(tuple(sorted(set(shares), reverse=True)))


def adaptive_lasso(X: Any, y: Any, power: float = 1.0, **arguments: Any) -> CrossValidation:
    """Cross-validate a lasso whose penalty factors are ``abs(ridge coefficient) ** -power``.

    The ridge fit's alpha is chosen on the same folds, and each fold fits a ridge of its own.

    Parameters
    ----------
    power : float
    **arguments
        As in `cross_validate`.
    """
    power, search = as_real(power, "power"), _search(X, y, arguments)
    shaped = search.grid, search.max_nonzero
    search.grid, search.max_nonzero = Grid(None, None, search.data.design.shape), None
    with serial_blas(search.data.design.size):
        pilot_alpha = search.run(replace(search.settings, l1_ratio=0.0))[0].alpha_min
    search.grid, search.max_nonzero = shaped

    def adapt(problem: Problem) -> Problem:
        settings = problem.settings
        ridge = replace(problem, settings=replace(settings, l1_ratio=0.0))
        pilot = PathRunner(ridge, np.array([pilot_alpha]))
        pilot.advance(1)
        scaled = np.atleast_2d(pilot.fit()[0].coef)
        if settings.standardize:
            scaled = scaled / Statistics.of(problem.view).scale
        squares = np.bincount(column_groups(settings, scaled.shape[1]), (scaled**2).sum(axis=0))
        with np.errstate(divide="ignore"):
            factor = squares ** (-power / 2)
        if settings.penalty_factor is not None:
            given = as_floats(settings.penalty_factor, "penalty_factor", infinite=True).ravel()
            factor = np.where(given == 0, 1, factor) * given
        return replace(problem, settings=replace(settings, penalty_factor=factor))

    return search.best(adapt=adapt)


def _search(X: Any, y: Any, arguments: dict[str, Any]) -> Search:
    own = inspect.signature(Search).parameters.keys() - {"options"}
    options = {name: value for name, value in arguments.items() if name not in own}
    return Search(
        X, y, options=options, **{name: arguments[name] for name in own & arguments.keys()}
    )
