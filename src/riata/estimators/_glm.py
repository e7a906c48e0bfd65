"""Models of any family. The family decides whether one is a regressor or a classifier."""

from dataclasses import field
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from .. import solve
from .._families import Family, Gaussian, Multinomial, NoFiniteIntercept
from .._inputs import as_labels, as_weights
from .._options import Settings
from ._base import Bounded, Penalised, parameters
from ._classifier import class_labels
from ._search import AlphaSearch
from ._translate import gap_of


def _classifies(model: FamilyModel) -> bool:
    return model._family.classifies


def _has_probabilities(model: FamilyModel) -> bool:
    """A probability is positive on the boundary between classes, where a margin is 0."""
    return _classifies(model) and bool(model._family.mean(np.zeros((2, 1))).all())


@parameters
class FamilyModel(Bounded, Penalised):
    """Predicts and scores through its family."""

    family: str | Family = "gaussian"

    @property
    def _family(self) -> Family:
        return Settings.of({"family": self.family}).family

    def __sklearn_tags__(self) -> Tags:
        tags, family = super().__sklearn_tags__(), self._family
        if family.classifies:
            tags.estimator_type = "classifier"
            tags.classifier_tags = ClassifierTags(multi_class=isinstance(family, Multinomial))
            return tags
        tags.estimator_type, tags.regressor_tags = "regressor", RegressorTags()
        tags.target_tags.multi_output = type(family) is Gaussian
        try:
            family.encode([-1.0])
        except ValueError:
            tags.target_tags.positive_only = True
        return tags

    def _shape_target(self, y: np.ndarray) -> np.ndarray:
        family = self._family
        if y.shape[1:] == (1,) and type(family) is not Gaussian:
            y = super()._shape_target(y)
        if family.classifies:
            self.classes_ = self._classes(y)
        return y

    def _classes(self, y: np.ndarray) -> np.ndarray:
        if not isinstance(self._family, Multinomial):
            labels = as_labels(y, "y")[0]
            if labels.dtype.kind == "f" and (labels % 1).any():  # proportions, or else refused
                return np.array(self._family.encode(y)[1])
            if len(labels) > 2:
                raise ValueError(
                    f"Only binary classification is supported. For {len(labels)} classes, use "
                    f"family='multinomial' in place of {self._family!r}"
                )
        return class_labels(y)[0]

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The mean of y for each row or, if the family has classes, the likeliest."""
        eta, family = self._linear(X, offset), self._family
        if family.classifies:
            return self.classes_[family.classify(np.atleast_2d(eta.T))]
        return family.mean(eta.T).T

    @available_if(_classifies)
    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The linear predictor: a column for each class, or for two the second's margin."""
        eta = self._linear(X, offset)
        return eta[:, 1] - eta[:, 0] if eta.shape[1:] == (2,) else eta

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        eta = self._linear(X, offset)
        return self._family.mean(np.array([-eta, eta]) if eta.ndim == 1 else eta.T).T

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the deviance explained or, if the family has classes, the accuracy.

        The share is of the deviance that an intercept and the offset would leave on these rows.
        """
        family = self._family
        if family.classifies:
            return accuracy_score(y, self.predict(X, offset), sample_weight=sample_weight)
        eta = np.array(self._linear(X, offset).T, np.float64, order="C", ndmin=2)
        n_rows = eta.shape[1]
        weight = as_weights(1.0 if sample_weight is None else sample_weight, n_rows)
        try:
            blank = np.zeros((n_rows, 1))
            null = solve(blank, y, 1, family=family, sample_weight=weight, offset=offset).objective
        except NoFiniteIntercept:
            null = 0.0
        encoded = family.encode(y)[0]
        if type(family) is Gaussian and len(encoded) != len(eta):
            raise ValueError(f"y has {len(encoded)} columns, but the model predicts {len(eta)}")
        loss = family.loss(encoded, weight, None).value(eta)
        return 1 - loss / null if null > 0 else float(loss == 0)


@parameters
class FixedAlpha(FamilyModel):
    """One fit of a family."""

    alpha: float = 1.0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. `offset` is a fixed term of the linear predictor, such as log exposure."""
        design, y, dtype = self._read(X, y)
        options = self._options(sample_weight=sample_weight, offset=offset, coef_init=self._start())
        fit = self._solve(design, y, self.alpha, options)
        self._store(fit.coef, fit.intercept, dtype)
        self.dual_gap_ = gap_of(fit)
        return self


@parameters
class PoissonRegressor(FixedAlpha):
    """Regression of counts with a log link, penalising half the mean Poisson deviance.

    `fit`, `predict` and `score` take an `offset`.

    Parameters
    ----------
    alpha : float, default 1
    l1_ratio : float, default 0
    max_iter : int, default 100
    fit_intercept, tol, warm_start, penalty_factor, standardize, lower, upper
        As in `ElasticNet`, whose rule for `max_iter` holds too.
    solver, verbose
        Without effect.

    Attributes
    ----------
    coef_, intercept_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in `ElasticNet`.
    """

    family: str | Family = field(default="poisson", init=False)
    l1_ratio: float = 0.0
    max_iter: int | None = 100
    solver: str = "lbfgs"
    verbose: int = 0

    _usual_max_iter: ClassVar[int] = 100


@parameters
class AnyFamily(FamilyModel):
    """The options of `solve` that `GLM` and `GLMCV` add."""

    feature_groups: ArrayLike | None = None
    joint: bool = False
    selection: Literal["cyclic", "random"] = "cyclic"
    random_state: int | np.random.RandomState | None = None


@parameters
class GLM(AnyFamily, FixedAlpha):
    """`riata.solve` as an estimator: a classifier if its family has classes, else a regressor.

    Parameters
    ----------
    alpha : float, default 0.01
    family, l1_ratio, feature_groups, joint, penalty_factor, lower, upper
    fit_intercept, standardize, selection, random_state
        See `riata.Options`.
    tol, max_iter, warm_start
        As in `ElasticNet`.

    Attributes
    ----------
    coef_, intercept_
        Shaped as in `riata.Fit`.
    classes_ : ndarray of shape (n_classes,)
        If the family has classes.
    dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in `ElasticNet`.
    """

    alpha: float = field(default=0.01, kw_only=False)
    l1_ratio: float = 1.0


@parameters
class GLMCV(AnyFamily, AlphaSearch):
    """`GLM`, with the alpha and l1_ratio that predict held-out rows best.

    Parameters
    ----------
    l1_ratio : float or sequence of float, default 1
    scoring : str or callable, default "deviance"
        A loss, as in `riata.cross_validate`.
    eps : float, default 1e-3
    alphas, cv, rule, n_jobs
        As in `ElasticNetCV`. A number of folds is stratified if the family has classes.
    family, feature_groups, joint, penalty_factor, lower, upper
    fit_intercept, standardize, selection, random_state, tol, max_iter
        As in `GLM`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_
        As in `ElasticNetCV`.
    loss_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds)
        The held-out losses, less any axis of length 1.
    coef_, intercept_, classes_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in `GLM`.
    """

    l1_ratio: ArrayLike = 1.0
    scoring: Any = "deviance"

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Self:
        """Choose alpha, and keep the fit on all rows. `params` are routed to the splitter."""
        rows = {"sample_weight": sample_weight, "offset": offset}
        self.loss_path_ = self._search(X, y, self.scoring, params, **rows)
        return self
