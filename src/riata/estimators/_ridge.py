"""Ridge regression. Its alpha is set against the sum of squared errors, not their mean."""

from dataclasses import field
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.metrics import get_scorer

from .._api.batch import solve_many
from .._api.fit import solve
from .._backends.leave_one_out import RidgeFactors, RidgeSpectrum
from .._backends.ridge import Solution, WeightedRows
from .._inputs.arrays import Floats, as_floats, as_vector
from .._inputs.design import Design
from .._models.options import Settings
from .._plan.ridge import leave_one_out_fits, solve_ridge
from .._plan.storage import stored_for_speed
from .._problem.data import Data
from .._threads import serial_blas
from ._base import Bounded, NamedSolver, Penalised, Regressor, parameters
from ._search import Metadata, Scored, fold_paths, score_folds
from ._translate import as_alphas, as_options, route, row_weights


@parameters
class Ridge(Bounded, NamedSolver, Regressor, Penalised):
    """Least squares with an L2 penalty: minimises ``sum((y - X @ w - b)**2) + alpha * sum(w**2)``.

    Parameters
    ----------
    alpha : float or array of shape (n_targets,), default 1
    fit_intercept, positive, tol, max_iter, penalty_factor, standardize, lower, upper
        As in `ElasticNet`.
    solver : str, default "auto"
        riata chooses the method. Naming a direct one, "cholesky" or "svd", asks for ``tol=0``.
    copy_X, random_state
        Without effect.

    Attributes
    ----------
    coef_ : ndarray of shape (n_features,) or (n_targets, n_features)
    intercept_ : float or ndarray of shape (n_targets,)
    n_iter_ : ndarray of shape (n_targets,)
    solver_ : str
        `solver`, with "riata" for "auto".
    n_features_in_, feature_names_in_
    """

    alpha: ArrayLike = field(default=1.0, kw_only=False)
    max_iter: int | None = None
    copy_X: bool = True
    positive: bool = False
    random_state: int | np.random.RandomState | None = None

    _multi_output: ClassVar[bool] = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Weights are not rescaled: doubling them is halving alpha."""
        design, y, dtype = self._read(X, y)
        targets = y.reshape(len(y), -1) if y.ndim == 1 else y
        alphas = as_vector(self.alpha, "alpha", targets.shape[1], "target")
        if (alphas < 0).any():
            raise ValueError(f"alpha must be non-negative; got {self.alpha!r}")
        alphas = alphas / row_weights(sample_weight, len(y)).sum()
        options = self._options(l1_ratio=0.0, sample_weight=sample_weight)
        if self.solver in ("cholesky", "svd"):
            options["tol"] = 0.0
        solution = None
        if not (
            options.keys() & {"penalty_factor", "lower", "upper"} or options.get("standardize")
        ):
            with serial_blas(design.size):
                settings, precision = Settings.of(options), float(np.finfo(dtype).eps)
                solution = solve_ridge(design, targets, alphas, settings, precision)
        coef, intercept, n_iter = solution or _solve_each(design, targets, alphas, options)
        self._store(coef[0] if len(coef) == 1 else coef, np.reshape(intercept, y.shape[1:]), dtype)
        self.n_iter_ = np.maximum(n_iter, 1)
        self._record_solver()
        return self


def _solve_each(
    design: Design, targets: np.ndarray, alphas: Floats, options: dict[str, Any]
) -> Solution:
    if len(alphas) > 1 and design.shape[0] >= design.shape[1]:
        batch = solve_many(design, targets, alphas, **options)
        return batch.coef, batch.intercept, batch.n_iter
    # Only `solve` reduces a wide problem to the span of its rows.
    fits = [solve(design, y, alpha, **options) for y, alpha in zip(targets.T, alphas, strict=True)]
    coef, intercept, n_iter = zip(*((f.coef, f.intercept, f.n_iter) for f in fits), strict=True)
    return np.array(coef), np.array(intercept), np.array(n_iter)


class _Echo(RegressorMixin, BaseEstimator):
    """Lets a scorer, which wants a model and its input, judge predictions made already."""

    def predict(self, X: np.ndarray) -> np.ndarray:
        return X


@parameters
class RidgeCV(Regressor, Scored):
    """`Ridge`, with the alpha that predicts held-out rows best.

    Parameters
    ----------
    alphas : sequence of float, default (0.1, 1, 10)
    cv : int, splitter or iterable of (train, test) pairs, optional
        By default each row is left out in turn, in closed form.
    scoring : str or scorer, optional
        By default the negative mean squared error for leave-one-out, and R squared for folds.
    rule : {"min", "1se"}, default "min"
        As in `ElasticNetCV`. For leave-one-out, "1se" needs the default `scoring`.
    alpha_per_target, store_cv_results : bool, default False
        For leave-one-out: choose an alpha for each column of y; keep `cv_results_`.
    fit_intercept : bool, default True
    gcv_mode
        Without effect.

    Attributes
    ----------
    alpha_, best_score_ : float or ndarray of shape (n_targets,)
    cv_results_ : ndarray of shape (n_samples, n_alphas) or (n_samples, n_targets, n_alphas)
        The weighted squared errors or, with `scoring`, the predictions.
    coef_, intercept_, n_features_in_, feature_names_in_
        As in `Ridge`.
    """

    alphas: ArrayLike = field(default=(0.1, 1.0, 10.0), kw_only=False)
    gcv_mode: str | None = None
    store_cv_results: bool = False
    alpha_per_target: bool = False

    _multi_output: ClassVar[bool] = True

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose alpha, and fit all rows. `params` are routed to the splitter and the scorer."""
        design, y, dtype = self._read(X, y)
        y, weight = as_floats(y, "y"), row_weights(sample_weight, len(y))
        given, total = None if sample_weight is None else weight, weight.sum()
        routed = route(self, "fit", given, params)
        for_scorer = self._for_scorer(routed, given)
        alphas = as_alphas(self.alphas).ravel()
        if not len(alphas) or alphas.min() < 0 or (self.cv is None and alphas.min() == 0):
            raise ValueError("alphas must be a list of positive numbers; 0 needs folds in cv")
        if self.cv is None:
            if np.count_nonzero(weight) < 2:
                raise ValueError("leave-one-out needs more than one sample with weight")
            settings = Settings.of({"fit_intercept": self.fit_intercept, "sample_weight": given})
            with serial_blas(design.size):
                data = stored_for_speed(Data.of(design, y, settings), settings)
                rows = WeightedRows(data, settings)
                fits = leave_one_out_fits(rows, alphas / total)
                tables = self._leave_one_out(fits, y, weight, alphas, for_scorer, dtype)
        elif self.store_cv_results or self.alpha_per_target:
            raise ValueError("store_cv_results and alpha_per_target need cv=None")
        else:
            splits = self._splits(design, y, routed)
            options = as_options({"fit_intercept": self.fit_intercept, "l1_ratio": 0.0})
            paths, places = fold_paths(design, y, splits, weight, alphas, options)
            scorer = self._scorer() or get_scorer("r2")
            scores = score_folds(scorer, _as_ridge, paths, places, design, y, splits, for_scorer)
            tables = scores[None]
        choices = [self._choose(table, alphas) for table in tables]
        chosen: Any = [(alphas[k], score) for _, k, score in choices]
        self.alpha_, self.best_score_ = chosen[0] if len(chosen) == 1 else np.transpose(chosen)
        if self.cv is None and rows.resolves(min(chosen)[0] / total):
            coef, intercept = fits.fit(np.reshape(self.alpha_, (-1, 1)) / total)
            self._store(coef[0] if len(coef) == 1 else coef, intercept.reshape(y.shape[1:]), dtype)
            return self
        ridge = Ridge(self.alpha_, fit_intercept=self.fit_intercept).fit(design, y, sample_weight)
        self._store(ridge.coef_, ridge.intercept_, dtype)
        return self

    def _leave_one_out(
        self,
        fits: RidgeFactors | RidgeSpectrum,
        y: Floats,
        weight: Floats,
        alphas: Floats,
        metadata: Metadata,
        dtype: type,
    ) -> Floats:
        """Scores as (n_choices, n_rows, 1, n_alphas). A scorer judges all the rows as one."""
        scorer = self._scorer()
        pools = y.ndim > 1 and not (scorer or self.store_cv_results or self.alpha_per_target)
        errors = fits.held_out(_root_mean_square if pools else lambda errors: errors)
        if scorer is None:
            results = errors**2 * weight[:, None, None]
            apart = self.alpha_per_target or results.shape[1] == 1
            scores = -(results if apart else results.mean(axis=1, keepdims=True))
        elif self.rule == "1se":
            raise ValueError("with cv=None, rule='1se' needs scoring=None")
        else:
            targets = y.reshape(len(y), -1)
            results = targets[..., None] - errors
            parts: Any = range(targets.shape[1])
            parts = parts if self.alpha_per_target or y.ndim == 1 else [slice(None)]
            verdicts = [
                scorer(_Echo(), results[:, part, k], targets[:, part], **metadata)
                for part in parts
                for k in range(len(alphas))
            ]
            scores = np.reshape(verdicts, (1, len(parts), -1))
        if self.store_cv_results:
            self.cv_results_: np.ndarray = results.reshape(*y.shape, -1).astype(dtype, "C")
        return scores.swapaxes(0, 1)[:, :, None]


def _root_mean_square(errors: Floats) -> Floats:
    return np.sqrt(np.mean(errors**2, axis=1, keepdims=True))


def _as_ridge(coef: Floats, intercept: Any) -> Ridge:
    model = Ridge()
    model._store(coef, intercept, np.float64)
    return model
