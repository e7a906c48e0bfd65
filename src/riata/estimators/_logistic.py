"""Logistic regression. Its C multiplies the sum of the losses: C = 1 / (alpha * total weight)."""

from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax

from .._design import Design
from .._folds import Split
from .._inputs import Floats, as_count, as_floats
from .._results import Path
from ._base import Bounded, parameters
from ._classifier import LinearClassifier, strength_of
from ._search import Scored, fold_paths, score_folds
from ._translate import row_weights


@parameters
class Logistic(Bounded, LinearClassifier):
    """Binomial for two classes, and multinomial for more."""

    max_iter: int | None = 100
    solver: str = "lbfgs"
    dual: bool = False
    intercept_scaling: float = 1
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    _usual_max_iter: ClassVar[int] = 100

    def _options(self, **given: Any) -> dict[str, Any]:
        family = "binomial" if len(self.classes_) == 2 else "multinomial"
        return super()._options(family=family, **given)

    def predict_log_proba(self, X: Any) -> np.ndarray:
        """The log of `predict_proba`, which stays finite where that underflows."""
        eta = self.decision_function(X)
        return -np.logaddexp(0, np.c_[eta, -eta]) if eta.ndim == 1 else log_softmax(eta, axis=1)

    def predict_proba(self, X: Any) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        return np.exp(self.predict_log_proba(X))


@parameters
class LogisticRegression(Logistic):
    """Binomial or multinomial regression with an elastic net penalty and a free intercept.

    Minimises ``C * sum(log_loss) + sum(r * abs(w) + (1 - r) * w**2 / 2)``, where r is `l1_ratio`.

    Parameters
    ----------
    C : float, default 1
        Smaller is more penalised, and ``np.inf`` is not at all.
    l1_ratio : float, default 0
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows.
    max_iter : int, default 100
    fit_intercept, tol, warm_start, penalty_factor, standardize, lower, upper
        As in `ElasticNet`, whose rule for `max_iter` holds too.
    solver, dual, intercept_scaling, random_state, verbose
        Without effect.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
    coef_ : ndarray of shape (1, n_features) or (n_classes, n_features)
    intercept_ : ndarray of shape (1,) or (n_classes,)
    n_iter_ : ndarray of shape (1,)
    n_features_in_, feature_names_in_
    """

    C: float = 1.0
    l1_ratio: float = 0.0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Weights are not rescaled: doubling them is doubling C."""
        design, y, dtype = self._read(X, y)
        codes, weight = self._encode(y, sample_weight)
        start = self._start()
        if start is not None and len(self.classes_) == 2:
            start = start.ravel()
        options = self._options(sample_weight=weight, coef_init=start)
        fit = self._solve(design, codes, strength_of(self.C) / weight.sum(), options)
        self._store(fit.coef, fit.intercept, dtype)
        self.n_iter_ = np.array([self.n_iter_])
        return self


@parameters
class LogisticRegressionCV(Logistic, Scored):
    """`LogisticRegression`, with the C and l1_ratio that score best on held-out rows.

    Parameters
    ----------
    Cs : int or sequence of float, default 10
        The values to try, or how many to space geometrically from 1e-4 to 1e4.
    l1_ratios : sequence of float, default (0,)
    cv : int, splitter or iterable of (train, test) pairs, default 5 stratified folds
    scoring : str or scorer, default accuracy
        It is also what `score` reports.
    refit : bool, default True
        Fit all the rows at the chosen values. Otherwise, average each fold's own best fit.
    rule, n_jobs
        As in `ElasticNetCV`.
    use_legacy_attributes : False
        scikit-learn's deprecated layout of the attributes is not offered.
    class_weight, fit_intercept, tol, max_iter, penalty_factor, standardize, lower, upper
    solver, dual, intercept_scaling, random_state, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    C_, l1_ratio_ : float
    Cs_, l1_ratios_ : ndarray
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs)
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_Cs, len(coef_), n_features + 1)
        The last column is the intercept, and is absent without one.
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `LogisticRegression`.
    """

    Cs: Any = 10
    l1_ratios: ArrayLike = (0.0,)
    refit: bool = True
    n_jobs: int | None = None
    use_legacy_attributes: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose C and l1_ratio, and fit. `params` are routed to the splitter and the scorer."""
        design, y, dtype = self._read(X, y)
        codes, weight = self._encode(y, sample_weight)
        held_out_weight = row_weights(sample_weight, len(y))  # class weights are for fitting only
        given_weight = None if sample_weight is None else held_out_weight
        for_splitter, for_scorer = self._route(given_weight, params)
        strengths = self._set_grid()
        order = np.argsort(-strengths, kind="stable")
        splits = self._splits(design, y, for_splitter)
        options = self._options(l1_ratio=self.l1_ratios_)
        paths = fold_paths(design, codes, splits, weight, strengths[order], options)
        if scorer := self._scorer():
            scores = score_folds(scorer, self._as_model, paths, design, y, splits, for_scorer)
        else:
            scores = _accuracies(paths, design, codes, splits, held_out_weight)
        coefs = np.array([[_stack(path, dtype) for path in fold] for fold in paths])

        if self.refit:
            ratio, best, _ = self._choose(scores)
            self.C_, self.l1_ratio_ = float(self.Cs_[order[best]]), float(self.l1_ratios_[ratio])
            start = (
                coefs[:, ratio, best, :, :-1].mean(axis=0).reshape(paths[0][0].schema.coef_shape)
            )
            options.update(l1_ratio=self.l1_ratio_, sample_weight=weight, coef_init=start)
            fit = self._solve(design, codes, strengths[order[best]] / weight.sum(), options)
            self._store(fit.coef, fit.intercept, dtype)
        else:
            ratios, bests = np.transpose([self._choose(fold[None])[:2] for fold in scores])
            self.C_ = float(self.Cs_[order[bests]].mean())
            self.l1_ratio_ = float(self.l1_ratios_[ratios].mean())
            mean = coefs[np.arange(len(coefs)), ratios, bests].mean(axis=0)
            self._store(mean[:, :-1], mean[:, -1], dtype)

        as_given = np.argsort(order)
        n_iter = np.array([[path.n_iter for path in fold] for fold in paths])
        self.scores_, self.n_iter_ = scores[..., as_given], n_iter[..., as_given].clip(1)
        self.coefs_paths_ = coefs[:, :, as_given, :, : None if self.fit_intercept else -1]
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The `scoring` of the predictions for X."""
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        scorer = self._scorer()
        return scorer(self, X, y, **weights) if scorer else super().score(X, y, **weights)

    def _set_grid(self) -> Floats:
        """Set `Cs_` and `l1_ratios_`, and return 1 / C for each C."""
        if self.use_legacy_attributes:
            raise ValueError("use_legacy_attributes must be False: that layout is deprecated")
        if np.iterable(self.Cs):
            self.Cs_ = as_floats(self.Cs, "Cs", infinite=True).flatten()
        else:
            self.Cs_ = np.logspace(-4, 4, as_count(self.Cs, "Cs", 1))
        self.l1_ratios_ = as_floats(self.l1_ratios, "l1_ratios").flatten()
        if not (len(self.Cs_) and len(self.l1_ratios_)):
            raise ValueError("Cs and l1_ratios must not be empty")
        return np.array([strength_of(C, "Cs") for C in self.Cs_])

    def _as_model(self, coef: Floats, intercept: Any) -> LogisticRegression:
        model = LogisticRegression()
        model.classes_ = self.classes_
        model._store(coef, intercept, np.float64)
        return model


def _stack(path: Path, dtype: type) -> np.ndarray:
    """(n_fits, n_outputs, n_features + 1), with the intercepts last."""
    coef = path.coef.toarray().reshape(len(path), -1, path.schema.n_features)
    return np.concatenate([coef, path.intercept.reshape(len(path), -1, 1)], axis=2, dtype=dtype)


def _accuracies(
    paths: list[list[Path]], design: Design, codes: np.ndarray, splits: list[Split], weight: Floats
) -> Floats:
    """The default scores, a path at a time: a scorer's call costs more than a small fit."""
    scores = []
    for fold, (_, test) in zip(paths, splits, strict=True):
        X, total = Design.of(design.rows[test]), weight[test].sum() or np.nan
        hits = [path.predict(X, kind="class") == codes[test, None] for path in fold]
        scores.append(weight[test] @ np.array(hits) / total)
    return np.array(scores)
