"""Sparse least squares at one alpha."""

from dataclasses import field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils import Tags, metadata_routing

from .._api.batch import solve_many
from .._api.fit import solve
from .._api.gram import solve_gram
from ._base import Bounded, Penalised, Regressor, parameters
from ._gram import gram_problem
from ._paths import enet_path
from ._translate import as_sparse, gap_of, plain_weights


@parameters
class Descent(Regressor, Penalised):
    """The parameters of every coordinate-descent regressor in scikit-learn."""

    copy_X: bool = True
    random_state: int | np.random.RandomState | None = None
    selection: Literal["cyclic", "random"] = "cyclic"

    path = staticmethod(enet_path)

    @property
    def sparse_coef_(self) -> Any:
        """`coef_` in CSR form, with one row for each target."""
        return as_sparse(np.atleast_2d(self.coef_))


class MultiTask(Descent):
    """Requires y to have a column for each task."""

    _multi_output: ClassVar[bool] = True

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.single_output = False
        return tags

    def _shape_target(self, y: np.ndarray) -> np.ndarray:
        if y.ndim != 2:
            raise ValueError("y must have a column for each task; for one, drop 'MultiTask'")
        return y


@parameters
class ElasticNet(Bounded, Descent):
    """Least squares with L1 and L2 penalties.

    Minimises ``mean((y - X @ w - b)**2) / 2 + alpha * sum(r * abs(w) + (1 - r) * w**2 / 2)``, where
    r is `l1_ratio`. The columns of a 2-D y are fitted independently.

    Parameters
    ----------
    alpha : float, default 1
    l1_ratio : float, default 0.5
    fit_intercept : bool, default True
    positive : bool, default False
        Keep the coefficients non-negative.
    precompute : bool or array of shape (n_features, n_features), default False
        ``X.T @ X``, if it is at hand. True and False have no effect.
    tol : float, default 1e-4
        The duality gap to reach, relative to the objective. Values from 1e-4 to 1e-6 mean 1e-6.
    max_iter : int, default 1000
        The most sweeps. Values from the default to 100,000 mean 100,000.
    warm_start : bool, default False
        Start from `coef_`, whether it was fitted or assigned.
    selection, random_state, penalty_factor, standardize, lower, upper
        See `riata.Options`.
    copy_X : bool, default True
        Without effect: X is never changed.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_, dual_gap_ : float or ndarray of shape (n_targets,)
    n_iter_ : int or list of int
    n_features_in_, feature_names_in_, sparse_coef_
    """

    alpha: float = field(default=1.0, kw_only=False)
    l1_ratio: float = 0.5
    precompute: bool | ArrayLike = False
    warm_start: bool = False
    positive: bool = False

    _multi_output: ClassVar[bool] = True
    __metadata_request__fit: ClassVar = {"check_input": metadata_routing.UNUSED}

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Fit the model. The input is checked whatever `check_input` says: it costs little."""
        design, y, dtype = self._read(X, y)
        in_column, start = y.shape[1:] == (1,), self._start()
        y = y[:, 0] if in_column else y
        if start is not None and y.ndim == 1:
            start = start.ravel()
        options = self._options(coef_init=start)
        sample_weight = plain_weights(sample_weight)
        result: Any
        if gram := gram_problem(self.precompute, design, y, sample_weight, self.fit_intercept):
            options.pop("fit_intercept")
            result = solve_gram(gram.Q, gram.q, self.alpha, gram.yy, **options)
            intercept = gram.y_mean - gram.x_mean @ result.coef
        else:
            result = (solve if y.ndim == 1 else solve_many)(
                design, y, self.alpha, sample_weight=sample_weight, **options
            )
            intercept = result.intercept
        self._record(result, options)
        self._store(result.coef, [intercept] if in_column else intercept, dtype)
        self.dual_gap_ = gap_of(result)
        return self


@parameters
class Lasso(ElasticNet):
    """Least squares with an L1 penalty: `ElasticNet`, with `l1_ratio` fixed at 1."""

    l1_ratio: float = field(default=1.0, init=False)


@parameters
class Grouped(Descent):
    """One fit, in which blocks of coefficients are kept or dropped together."""

    alpha: float = field(default=1.0, kw_only=False)
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model."""
        design, y, dtype = self._read(X, y)
        options = self._options(sample_weight=sample_weight, coef_init=self._start())
        fit = self._solve(design, y, self.alpha, options)
        self._store(fit.coef, fit.intercept, dtype)
        self.dual_gap_, self.eps_ = gap_of(fit), options["tol"] * fit.objective
        return self


@parameters
class MultiTaskElasticNet(MultiTask, Grouped):
    """An elastic net that keeps or drops each feature for all the columns of y at once.

    A feature's absolute value becomes the 2-norm of its coefficients across tasks. The parameters
    and attributes are those of `ElasticNet`, less `precompute`, `positive` and the bounds.
    `eps_` is the value that `dual_gap_` had to reach.
    """

    l1_ratio: float = 0.5


@parameters
class MultiTaskLasso(MultiTaskElasticNet):
    """`MultiTaskElasticNet`, with `l1_ratio` fixed at 1."""

    l1_ratio: float = field(default=1.0, init=False)


@parameters
class GroupLasso(Grouped):
    """Least squares that keeps or drops groups of columns.

    Each group is penalised by its 2-norm, times the square root of its size. The attributes are
    those of `MultiTaskElasticNet`, for one target.

    Parameters
    ----------
    alpha : float, default 1
    feature_groups : array of shape (n_features,), optional
        A label for each column. By default each is alone, which is the lasso.
    l1_ratio : float, default 1
        Below 1, the rest of the penalty is ridge.
    penalty_factor : array of shape (n_groups,), optional
        In the sorted order of the labels.
    fit_intercept, tol, max_iter, warm_start, selection, random_state, standardize, copy_X
        As in `ElasticNet`.
    """

    feature_groups: ArrayLike | None = None
    l1_ratio: float = 1.0
