"""Logistic regression. Its alpha, which is 1 / C, is set against the sum of the losses."""

from collections.abc import Callable
from copy import copy
from inspect import signature
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import log_softmax
from sklearn.metrics import get_scorer
from sklearn.utils.metadata_routing import UNUSED, MetadataRouter, MethodMapping

from .._inputs.arrays import Floats, as_count, as_flag, as_floats, as_real
from .._inputs.design import Design
from .._models.families import Binomial, Multinomial
from .._results.fits import Path
from .._tuning.folds import Split
from ._base import Bounded, NamedSolver, parameters
from ._callbacks import Finish, Monitored
from ._classifier import LinearClassifier, family_for, strength_of
from ._search import Scored, fold_paths, score_folds
from ._translate import UNSET, is_given, route, row_weights

ACCURACY = None, "warn", "accuracy"  # values of `scoring`


@parameters
class Logistic(Bounded, NamedSolver, LinearClassifier, Monitored):
    """Binomial for two classes, and multinomial for more."""

    max_iter: int | None = 100
    dual: bool | str = UNSET
    intercept_scaling: float | str = UNSET
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    _usual_max_iter: ClassVar[int] = 100

    def _problem(self, y: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, Any, dict[str, Any]]:
        """Each row's class; the weights for scoring, or None if there are none; and the options."""
        codes, _, weight = self._encode(y, sample_weight)
        family = Binomial() if len(self.classes_) == 2 else Multinomial()
        options = self._options(family=family_for(family, codes, weight), sample_weight=weight)
        self._record_solver()
        is_weighted = sample_weight is not None or self.class_weight is not None
        return codes, weight if is_weighted else None, options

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

    Minimises ``sum(log_loss) + alpha * sum(r * abs(w) + (1 - r) * w**2 / 2)``, for r = `l1_ratio`.

    Parameters
    ----------
    alpha : float, default 1
    C : float, optional
        Another way to give alpha, as its inverse. `alpha` must then be left at 1.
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
    solver_ : str
        `solver`, with "riata" for "auto".
    n_features_in_, feature_names_in_
    """

    alpha: float = 1.0
    C: float | str = UNSET
    l1_ratio: float = 0.0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Fit the model. Doubling the weights is halving alpha. `params` go to the callbacks."""
        alpha = as_real(self.alpha, "alpha")
        if is_given(self.C):
            if alpha != 1:
                raise ValueError(f"give alpha or C, not both: set alpha=1 or C={UNSET!r}")
            alpha = strength_of(self.C)
        design, y, dtype = self._read(X, y)
        codes, weight, options = self._problem(y, sample_weight)
        start = self._start()
        if start is not None and len(self.classes_) == 2:
            start = start.ravel()
        options["coef_init"] = start

        def work(finish: Finish) -> None:
            finish(design, codes, alpha / options["sample_weight"].sum(), options, dtype)
            self.n_iter_ = np.array([self.n_iter_])

        routed = route(self, "fit", weight, params) if params or self._has_callbacks else None
        self._run(work, X, y, weight, routed)
        return self


@parameters
class LogisticRegressionCV(Logistic, Scored):
    """`LogisticRegression`, with the alpha and l1_ratio that score best on held-out rows.

    Parameters
    ----------
    alphas : int or sequence of float, default 10
        The values to try, or how many to space geometrically from 1e4 to 1e-4.
    Cs : int or sequence of float, optional
        Another way to give the alphas, as their inverses. `alphas` must then be left at 10.
    l1_ratios : sequence of float, default (0,)
    cv : int, splitter or iterable of (train, test) pairs, default 5 stratified folds
    scoring : str or scorer, default accuracy
        It is also what `score` reports. Held-out rows are weighted as in the fit, `class_weight`
        included.
    refit : bool, default True
        Fit all the rows at the chosen values. Otherwise, average each fold's own best fit.
    rule, n_jobs
        As in `ElasticNetCV`.
    use_legacy_attributes : bool, default False
        Lay out the attributes by class, as older releases of scikit-learn did.
    class_weight, fit_intercept, tol, max_iter, penalty_factor, standardize, lower, upper
    solver, dual, intercept_scaling, random_state, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    alpha_, C_, l1_ratio_ : float
    alphas_, Cs_, l1_ratios_ : ndarray
    scores_, n_iter_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas)
    coefs_paths_ : ndarray of shape (n_folds, n_l1_ratios, n_alphas, len(coef_), n_features + 1)
        The last column is the intercept, and is absent without one.
    classes_, coef_, intercept_, solver_, n_features_in_, feature_names_in_
        As in `LogisticRegression`.
    """

    alphas: Any = 10
    Cs: Any = UNSET
    l1_ratios: ArrayLike = (0.0,)
    scoring: Any = "warn"  # scikit-learn's default, which means accuracy
    refit: bool = True
    n_jobs: int | None = None
    use_legacy_attributes: bool | str = UNSET

    __metadata_request__score: ClassVar = {"sample_weight": UNUSED}  # the scorer requests it

    def fit(self, X: Any, y: Any, sample_weight: Any = None, **params: Any) -> Self:
        """Choose alpha and l1_ratio, and fit. `params` go to the splitter, scorer and callbacks."""
        self._set_grid()
        design, y, dtype = self._read(X, y)
        codes, held_out, options = self._problem(y, sample_weight)
        routed, weight = route(self, "fit", held_out, params), options["sample_weight"]

        def work(finish: Finish) -> None:
            splits, metadata = self._splits(design, y, routed), self._for_scorer(routed, held_out)
            every_ratio = options | {"l1_ratio": self.l1_ratios_}
            paths, places = fold_paths(design, codes, splits, weight, self.alphas_, every_ratio)
            if self.scoring in ACCURACY:
                row_weight = row_weights(metadata.get("sample_weight"), len(y))
                scores = _accuracies(paths, design, codes, splits, row_weight)[..., places]
            else:
                scorer, as_model = _with_classes(self._scorer(), self.classes_), self._as_model
                scores = score_folds(scorer, as_model, paths, places, design, y, splits, metadata)
            coefs = np.array([[_stack(path, dtype)[places] for path in fold] for fold in paths])
            mean = self._select(scores, coefs)
            if self.refit:
                start = mean[:, :-1].reshape(paths[0][0].schema.coef_shape)
                options.update(l1_ratio=self.l1_ratio_, coef_init=start)
                finish(design, codes, self.alpha_ / weight.sum(), options, dtype)
            else:
                self._store(mean[:, :-1], mean[:, -1], dtype)
            n_iter = np.array([[path.n_iter[places] for path in fold] for fold in paths])
            self.n_iter_ = n_iter.clip(1)
            self.scores_: Any = scores
            self.coefs_paths_: Any = coefs[..., : None if self.fit_intercept else -1]
            legacy = self.use_legacy_attributes
            if is_given(legacy) and as_flag(legacy, "use_legacy_attributes"):
                self._lay_out_by_class()

        self._run(work, X, y, held_out, routed)
        return self

    def score(self, X: Any, y: Any, sample_weight: Any = None, **score_params: Any) -> float:
        """The `scoring` of the predictions for X. `score_params` are routed to the scorer."""
        routed = route(self, "score", sample_weight, score_params)
        return self._scorer()(self, X, y, **self._for_scorer(routed, sample_weight))

    def get_metadata_routing(self) -> MetadataRouter:
        """Where `fit` and `score` send their metadata."""
        calls = MethodMapping().add(caller="fit", callee="score")
        calls.add(caller="score", callee="score")
        router = Scored.get_metadata_routing(self).add(scorer=self._scorer(), method_mapping=calls)
        return self._add_callback_routing(router)

    def __setstate__(self, state: dict[str, Any]) -> None:
        if "C_" in state and "alpha_" not in state:  # fitted by 0.1.0
            state |= {"alpha_": 1 / state["C_"], "alphas_": 1 / state["Cs_"]}
        super().__setstate__(state)

    def _scorer(self) -> Callable[..., float]:
        return get_scorer("accuracy" if self.scoring in ACCURACY else self.scoring)

    def _set_grid(self) -> None:
        """Set `alphas_`, `Cs_` and `l1_ratios_`."""
        if not is_given(self.Cs):
            alphas = _listed(self.alphas, "alphas", 4)
            self.alphas_ = np.array([as_real(alpha, "alphas") for alpha in alphas])
            self.Cs_ = _inverse(self.alphas_)
        elif np.iterable(self.alphas) or self.alphas != 10:
            raise ValueError(f"give alphas or Cs, not both: set alphas=10 or Cs={UNSET!r}")
        else:
            self.Cs_ = _listed(self.Cs, "Cs", -4)
            self.alphas_ = np.array([strength_of(C, "Cs") for C in self.Cs_])
        self.l1_ratios_: Floats = as_floats(self.l1_ratios, "l1_ratios").flatten()
        if not (len(self.alphas_) and len(self.l1_ratios_)):
            raise ValueError("alphas, Cs and l1_ratios must not be empty")

    def _select(self, scores: Floats, coefs: Floats) -> Floats:
        """Set `alpha_`, `C_` and `l1_ratio_`; return the mean of the folds' chosen fits."""
        folds = np.flatnonzero(~np.isnan(scores).all(axis=(1, 2)))
        tables = [scores] if self.refit or not len(folds) else scores[folds, None]
        ratios, bests = np.transpose([self._choose(table, self.alphas_)[:2] for table in tables])
        self.l1_ratio_: Any = float(self.l1_ratios_[ratios].mean())
        if is_given(self.Cs):  # as in scikit-learn, the mean is of whichever was given
            self.C_: Any = float(self.Cs_[bests].mean())
            self.alpha_: Any = 1 / self.C_
        else:
            self.alpha_ = float(self.alphas_[bests].mean())
            self.C_ = float(_inverse(self.alpha_))
        return coefs[folds, ratios, bests].mean(axis=0)

    def _lay_out_by_class(self) -> None:
        """An entry for each row of `coef_`, with the alphas' axis before the l1_ratios'."""
        labels = self.classes_[-len(self.coef_) :]
        self.scores_ = {label: self.scores_.swapaxes(1, 2) for label in labels}
        by_class = self.coefs_paths_.transpose(3, 0, 2, 1, 4)
        self.coefs_paths_ = dict(zip(labels, by_class, strict=True))
        self.n_iter_ = self.n_iter_.swapaxes(1, 2)[None]
        for name in "alpha_", "C_", "l1_ratio_":
            setattr(self, name, np.full(len(labels), getattr(self, name)))

    def _as_model(self, coef: Floats, intercept: Any) -> LogisticRegression:
        model = LogisticRegression()
        model.classes_ = self.classes_
        model._store(coef, intercept, np.float64)
        return model


def _listed(grid: Any, name: str, first_exponent: int) -> Floats:
    if np.iterable(grid):
        return as_floats(grid, name, infinite=True).flatten()
    return np.logspace(first_exponent, -first_exponent, as_count(grid, name, 1))


def _inverse(alpha: Any) -> Any:
    with np.errstate(divide="ignore"):
        return np.reciprocal(alpha)


def _with_classes(scorer: Any, classes: np.ndarray) -> Callable[..., float]:
    """The scorer, with its metric told of classes that a fold may lack, and which is positive.

    `make_scorer` offers no public way to read or extend a scorer's keywords.
    """
    if not hasattr(scorer, "_score_func"):
        return scorer
    known = {"labels": classes} | ({"pos_label": classes[1]} if len(classes) == 2 else {})
    accepted = list(signature(scorer._score_func).parameters)[2:]  # after y and the prediction
    scorer = copy(scorer)
    scorer._kwargs = {name: known[name] for name in known.keys() & accepted} | scorer._kwargs
    return scorer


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
