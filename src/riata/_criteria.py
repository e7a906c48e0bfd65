"""AIC, BIC and extended BIC along a path."""

from typing import Any, Unpack

import numpy as np
import scipy.sparse as sp
lazy from scipy.special import betaln

from ._data import Data
from ._fit import path as fit_path
from ._inputs import Floats, as_real, as_vector
from ._options import Options, Settings
from ._penalties import column_factors
from ._results import Fit
from ._scoring import Scorer
from ._selection import InformationCriteria
from ._views import Statistics, view_of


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

    With n rows and mean deviance D, the misfit is ``n * D``; for least squares, whose variance is
    unknown, it is ``n * log(D)`` for each output. AIC adds ``2 * df``, BIC adds ``log(n) * df``,
    and the extended BIC adds to that ``2 * ebic_gamma * log(choose(n_features, selected))``.

    Parameters
    ----------
    X, y, alphas, alpha_min_ratio, max_nonzero, **options
        As in `path`.
    ebic_gamma : float in [0, 1]
    """
    ebic_gamma, settings = as_real(ebic_gamma, "ebic_gamma", 0, 1), Settings.of(options)
    data = Data.of(X, y, settings)
    path = fit_path(data.design, y, alphas, alpha_min_ratio, max_nonzero, **options)
    n, p, n_outputs = np.count_nonzero(data.weight), data.schema.n_features, len(data.y)
    deviance = Scorer("deviance", data, y).score(path, np.arange(len(data.weight)))
    misfit = n * deviance
    if settings.family.name == "gaussian":
        misfit = n * n_outputs * np.log(np.maximum(deviance, 1e-300))
    gain = Statistics.of(view_of(data, settings, None)[0]).gain if settings.standardize else 1.0
    df = np.array([_degrees_of_freedom(fit, data, settings, gain) for fit in path])
    selected = np.array([len(fit.selected) for fit in path])
    log_choices = -betaln(p - selected + 1, selected + 1) - np.log(p + 1)
    bic = misfit + np.log(n) * df
    return InformationCriteria(path, df, misfit + 2 * df, bic, bic + 2 * ebic_gamma * log_choices)


def _degrees_of_freedom(fit: Fit, data: Data, settings: Settings, gain: Floats | float) -> float:
    """The trace of the hat matrix on the free coefficients: for the lasso, their number."""
    coef, p = np.atleast_2d(fit.coef), data.schema.n_features
    free = coef != 0
    for name in "lower", "upper":
        if getattr(settings, name) is not None:
            free &= coef != as_vector(getattr(settings, name), name, p, "feature", infinite=True)
    intercepts = settings.fit_intercept * (len(coef) - fit.family.ignores_shifts)
    if fit.alpha * (1 - settings.l1_ratio) == 0:
        return float(intercepts + free.sum())
    ridge = fit.alpha * (1 - settings.l1_ratio) * column_factors(settings, p) / gain**2
    offset = None if data.offset is None else data.offset.T
    eta = np.array(fit.predict(data.design, offset, kind="link").T, order="C", ndmin=2)
    curvature = np.empty_like(eta)
    fit.family.loss(data.y, data.weight, None).value(eta, None, curvature)
    df = float(intercepts)
    for columns, weight in zip(map(np.flatnonzero, free), curvature, strict=True):
        X = data.design.values[:, columns]
        X = X.toarray() if sp.issparse(X) else X
        X = (X - settings.fit_intercept * (weight @ X) / weight.sum()) * np.sqrt(weight)[:, None]
        shrunk = ridge[columns] > 0
        basis = np.linalg.qr(X[:, ~shrunk])[0]
        X = (X[:, shrunk] - basis @ (basis.T @ X[:, shrunk])) / np.sqrt(ridge[columns][shrunk])
        spectrum = np.linalg.eigvalsh(X.T @ X if len(X) > X.shape[1] else X @ X.T)
        df += basis.shape[1] + (spectrum / (1 + spectrum)).sum()
    return df
