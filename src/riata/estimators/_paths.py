"""scikit-learn's path functions."""

from typing import Any

import numpy as np

from .._api.fit import path
from .._api.gram import path_gram
from .._inputs.arrays import as_array
from ._gram import gram_problem
from ._translate import (
    UNSET,
    as_design,
    as_grid,
    as_options,
    gap_of,
    is_given,
    plain_weights,
    result_dtype,
)

_SOLVER_PARAMS = {"tol", "max_iter", "selection", "random_state", "sample_weight", "early_stopping"}
_EXTRA_PARAMS = {"penalty_factor", "standardize", "lower", "upper"}


def enet_path(
    X: Any,
    y: Any,
    *,
    l1_ratio: float = 0.5,
    eps: float = 1e-3,
    n_alphas: Any = UNSET,
    alphas: Any = 100,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    check_input: bool = True,
    **params: Any,
) -> tuple[Any, ...]:
    """Elastic net fits down a grid of alphas, without an intercept.

    Parameters
    ----------
    X : array-like or sparse matrix of shape (n_samples, n_features)
    y : array-like of shape (n_samples,) or (n_samples, n_targets)
        A matrix is a multi-task fit.
    l1_ratio, precompute, positive
        As in `ElasticNet`.
    alphas, eps
        As in `ElasticNetCV`.
    n_alphas : int, optional
        The older name for a number of `alphas`.
    coef_init : array of shape (n_features,) or (n_targets, n_features), optional
        Where the first fit starts.
    return_n_iter : bool, default False
    Xy, copy_X, verbose, check_input
        Accepted, and without effect.
    **params
        `sample_weight`; and `tol`, `max_iter`, `selection`, `random_state`, `penalty_factor`,
        `standardize`, `lower` and `upper`, as in `ElasticNet`. `early_stopping` is without effect:
        a start is returned unchanged only if it is proved to meet `tol`.

    Returns
    -------
    alphas : ndarray of shape (n_alphas,)
        In descending order.
    coefs : ndarray of shape (n_features, n_alphas) or (n_targets, n_features, n_alphas)
    dual_gaps : ndarray of shape (n_alphas,)
    n_iters : list of int
        Only with `return_n_iter`.
    """
    if unknown := params.keys() - _SOLVER_PARAMS - _EXTRA_PARAMS:
        raise ValueError(f"Unexpected parameters in params: {', '.join(sorted(unknown))}")
    design, y, dtype = as_design(X), as_array(y, "y"), result_dtype(X)
    if positive and y.ndim > 1:
        raise ValueError("positive=True needs a 1-dimensional y")
    options = as_options(params | {"l1_ratio": l1_ratio, "positive": positive})
    if is_given(n_alphas):
        if np.iterable(alphas) or alphas not in (None, 100):
            raise ValueError("give alphas or n_alphas, not both")
        alphas = n_alphas
    options |= as_grid(alphas, eps) | {"coef_init": coef_init}
    weight = plain_weights(params.get("sample_weight"))
    if gram := gram_problem(precompute, design, y, weight):
        fits = path_gram(gram.Q, gram.q, yy=gram.yy, **options)
    else:
        fits = path(design, y, sample_weight=weight, fit_intercept=False, **options)
    coefs = fits.coef.astype(dtype).toarray().T.reshape(*y.shape[1:], design.shape[1], -1)
    result = np.array(fits.alphas), coefs, gap_of(fits).astype(dtype)
    return (*result, fits.n_iter.tolist()) if return_n_iter else result


def lasso_path(
    X: Any,
    y: Any,
    *,
    eps: float = 1e-3,
    n_alphas: Any = UNSET,
    alphas: Any = 100,
    precompute: Any = "auto",
    Xy: Any = None,
    copy_X: bool = True,
    coef_init: Any = None,
    verbose: bool | int = False,
    return_n_iter: bool = False,
    positive: bool = False,
    **params: Any,
) -> tuple[Any, ...]:
    """Lasso fits down a grid of alphas: `enet_path` with ``l1_ratio=1``."""
    params.update(eps=eps, n_alphas=n_alphas, alphas=alphas)
    params.update(precompute=precompute, coef_init=coef_init)
    return enet_path(X, y, l1_ratio=1.0, return_n_iter=return_n_iter, positive=positive, **params)
