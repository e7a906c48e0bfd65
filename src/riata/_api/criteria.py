"""AIC, BIC and extended BIC along a path."""

from typing import Any, Unpack

import numpy as np
lazy from scipy.special import betaln

from .._inputs.arrays import Floats, as_real, as_vector
from .._models.options import Options, Settings
from .._problem.data import Data
from .._problem.grid import Grid
from .._results.fits import Path
from .._results.selection import InformationCriteria
from .._threads import serial_blas
from .._tuning.degrees import Degrees
from .._tuning.huber import prepare
from .._tuning.scoring import Scorer
from .fit import path_of_rows

TINY = 1e-300  # stands in for the deviance or dispersion of a perfect fit


def information_criteria(
    X: Any,
    y: Any,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    max_nonzero: int | None = None,
    *,
    ebic_gamma: float = 1.0,
    **options: Unpack[Options],
) -> InformationCriteria:
    """Fit a path, and rate each fit without holding rows out.

    AIC adds ``2 * df`` to the misfit, BIC adds ``log(n) * df`` for n rows with weight, and the
    extended BIC adds to that ``2 * ebic_gamma * log(choose(n_features, selected))``.

    With mean deviance D, the misfit of least squares is ``n * log(D)`` for each output. For gamma,
    Tweedie and Huber it is ``n * D`` over an estimated dispersion. For the other families it is D
    times the sum of the weights, which count as trials or exposure.

    If the columns could fit every row, fits with df above half the rows are rated as infinite.

    Parameters
    ----------
    X, y, alphas, alpha_min_ratio, max_nonzero, **options
        As in `path`.
    ebic_gamma : float in [0, 1]
    """
    ebic_gamma, settings = as_real(ebic_gamma, "ebic_gamma", 0, 1), Settings.of(options)
    data = prepare(X, y, settings)
    grid = Grid(alphas, alpha_min_ratio, data.design.shape)
    path = path_of_rows(data, settings, grid, max_nonzero)
    if not len(path):
        raise ValueError("max_nonzero is exceeded at the first alpha")
    n, p, n_outputs = int(np.count_nonzero(data.weight)), data.schema.n_features, len(data.y)
    with serial_blas(data.design.size):
        df = np.array(list(map(Degrees(path, data, settings).of, path)))
        deviance = Scorer("deviance", data, y).score(path)
    df_share = df / (n * max(n_outputs - path.family.ignores_shifts, 1))
    if settings.family.name == "gaussian":
        misfit = n * n_outputs * np.log(np.maximum(deviance, TINY))
    elif (dispersion := _dispersion(path, data, df_share)) is not None:
        misfit = n * deviance / dispersion
    else:
        n_trials = _count_trials(data, y, settings)
        misfit, df_share = n_trials * deviance, df_share * min(n / n_trials, 1.0)
    if p + settings.fit_intercept >= n:  # near interpolation the misfit falls without limit
        misfit[~_leaves_half(df_share)] = np.inf
    selected = np.array([len(fit.used_features()) for fit in path])
    log_choices = -betaln(p - selected + 1, selected + 1) - np.log(p + 1)
    bic = misfit + np.log(n) * df
    return InformationCriteria(path, df, misfit + 2 * df, bic, bic + 2 * ebic_gamma * log_choices)


def _leaves_half(df_share: Floats) -> np.ndarray:
    """Which fits use at most half the degrees of freedom; if none does, the smallest."""
    return df_share <= max(0.5, df_share.min())


def _dispersion(path: Path, data: Data, df_share: Floats) -> float | None:
    """One estimate for the whole path, from the fit with the least n log(estimate) + log(n) df."""
    estimates, n = [], int(np.count_nonzero(data.weight))
    for k in np.flatnonzero(_leaves_half(df_share)).tolist():
        estimate = path.family.dispersion(data.y, data.link(path[k]), data.weight)
        if estimate is None:
            return None
        estimate = max(estimate, TINY)
        unbiased = estimate / max(1 - df_share[k], 1 / n)
        estimates.append((np.log(estimate) + np.log(n) * df_share[k], unbiased))
    return min(estimates)[1]


def _count_trials(data: Data, y: Any, settings: Settings) -> float:
    given = 1 if settings.sample_weight is None else settings.sample_weight
    weight = as_vector(given, "sample_weight", len(data.weight), "row")
    trials = settings.family.trials(y)
    return float(weight.sum() if trials is None else weight @ trials)
