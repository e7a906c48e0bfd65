"""Lassos that are fitted twice, to shrink large coefficients less."""

import inspect
from dataclasses import replace
from typing import Any

import numpy as np

from ._grid import Grid
from ._inputs import as_floats, as_real
from ._penalties import column_groups
from ._problem import Problem
from ._selection import CrossValidation
from ._threads import serial_blas
from ._tracing import Tracer
from ._validation import Search
from ._views import Statistics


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
        pilot = Tracer(ridge, np.array([pilot_alpha]))
        pilot.advance(1)
        scaled = np.atleast_2d(pilot.fit()[0].coef)
        if settings.standardize:
            scaled = scaled / Statistics.of(problem.view).gain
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
