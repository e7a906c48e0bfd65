"""Sparse least squares, with alpha chosen by cross-validation."""

from dataclasses import field
from typing import Any, Self

from numpy.typing import ArrayLike

from ._base import Bounded, parameters
from ._lasso import Descent, MultiTask
from ._paths import lasso_path
from ._search import AlphaSearch


@parameters
class DescentCV(Descent, AlphaSearch):
    """A search by mean squared error."""

    l1_ratio: ArrayLike = 0.5
    verbose: bool | int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose alpha, and keep the fit on all rows. `params` are routed to the splitter."""
        _, self.mse_path_ = self._search(X, y, "mse", params, sample_weight=sample_weight)
        return self


@parameters
class ElasticNetCV(Bounded, DescentCV):
    """`ElasticNet`, with the alpha and l1_ratio that predict held-out rows best.

    Parameters
    ----------
    l1_ratio : float or sequence of float, default 0.5
    alphas : int or sequence of float, default 100
        The alphas to try, or how many to space geometrically below the least that gives w = 0.
    eps : float, default 1e-3
        Where that grid ends, as a share of where it starts.
    cv : int, splitter or iterable of (train, test) pairs, default 5 unshuffled folds
    rule : {"min", "1se"}, default "min"
        Take the alpha with the least error, or the largest within one standard error of it.
    n_jobs : int, default all usable cores
        The number of threads.
    fit_intercept, positive, tol, max_iter, selection, random_state
    penalty_factor, standardize, lower, upper
        As in `ElasticNet`.
    precompute, copy_X, verbose
        Without effect.

    Attributes
    ----------
    alpha_, l1_ratio_ : float
    alphas_ : ndarray of shape (n_alphas,) or (n_l1_ratios, n_alphas)
    mse_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds)
        Less any axis of length 1.
    coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in `ElasticNet`.
    """

    precompute: Any = "auto"
    positive: bool = False


@parameters
class LassoCV(ElasticNetCV):
    """`ElasticNetCV`, with `l1_ratio` fixed at 1."""

    l1_ratio: ArrayLike = field(default=1.0, init=False)

    path = staticmethod(lasso_path)


@parameters
class MultiTaskElasticNetCV(MultiTask, DescentCV):
    """`MultiTaskElasticNet`, with the alpha and l1_ratio that predict held-out rows best.

    The parameters and attributes are those of `ElasticNetCV`, less `precompute`, `positive` and the
    bounds.
    """


@parameters
class MultiTaskLassoCV(MultiTaskElasticNetCV):
    """`MultiTaskElasticNetCV`, with `l1_ratio` fixed at 1."""

    l1_ratio: ArrayLike = field(default=1.0, init=False)

    path = staticmethod(lasso_path)
