"""Models of any family. The family decides whether one is a regressor or a classifier."""

from dataclasses import field
from functools import partial
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils import ClassifierTags, RegressorTags, Tags
from sklearn.utils.metaestimators import available_if

from .._api.fit import solve
from .._inputs.arrays import as_array, as_labels, as_vector, has_fractions
from .._inputs.design import Design
from .._inputs.labels import common_index, index_of
from .._models.families import Family, Gaussian, Multinomial, NoFiniteIntercept
from .._models.more_families import Huber
from .._models.options import as_family
from .._results.fits import Fit
from ._base import Bounded, NamedSolver, Penalised, parameters
from ._classifier import class_labels, family_for
from ._search import AlphaSearch
from ._translate import gap_of, row_weights


def _classifies(model: FamilyModel) -> bool:
    return model._family.classifies


def _has_probabilities(model: FamilyModel) -> bool:
    """A probability is positive on the boundary between classes, where a margin is 0."""
    return _classifies(model) and bool(model._family.mean(np.zeros((2, 1))).all())


@parameters
class FamilyModel(Bounded, Penalised):
    """Predicts and scores through its family."""

    family: str | Family = "gaussian"

    # A class default, as models that 0.1.0 pickled do not say.
    _has_offset = _has_shares = False
    _baseline = 0.0  # for Cox, the linear predictor of the mean training row

    __metadata_request__fit: ClassVar = {"offset": True}
    __metadata_request__score: ClassVar = {"offset": True}
    __metadata_request__predict: ClassVar = {"offset": True}
    __metadata_request__predict_proba: ClassVar = {"offset": True}
    __metadata_request__decision_function: ClassVar = {"offset": True}

    @property
    def _family(self) -> Family:
        return as_family(self.family)

    @property
    def _fitted_family(self) -> Family:
        return getattr(self, "family_", None) or self._family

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
        self._has_shares = family.classifies and _holds_shares(y, family)
        if family.classifies and not self._has_shares:
            n_classes = len(class_labels(y)[0])
            if n_classes > 2 and not isinstance(family, Multinomial):
                raise ValueError(
                    f"Only binary classification is supported. For {n_classes} classes, use "
                    f"family='multinomial' in place of {family!r}"
                )
        return y

    def _describe(self, fit: Fit, offset: Any) -> None:
        """Keep what predictions need, beside the coefficients."""
        self._has_offset, columns = offset is not None, fit.schema.columns
        is_relative = fit.family.name == "cox"
        self._baseline = fit.coef[columns.used] @ columns.mean if columns and is_relative else 0.0
        if fit.classes is not None:
            self.classes_ = np.array(fit.classes)

    def _linear(self, X: Any, offset: Any = None) -> np.ndarray:
        if offset is None and self._has_offset:
            raise ValueError(
                "the model was fitted with an offset, so pass these rows' offset, or offset=0 for "
                "rates. In a search, use sklearn.set_config(enable_metadata_routing=True) and the "
                "model's own score"
            )
        self._require_row_order(X, offset=offset)
        return super()._linear(X, offset)

    def _require_row_order(self, X: Any, **rows: Any) -> None:
        """Refuse pandas objects that hold the labels of X's rows in another order."""
        if not self._is_namesake:
            common_index(index_of(X), **rows)

    def predict(self, X: Any, offset: Any = None) -> np.ndarray:
        """The mean of y for each row or, if the family has classes, the likeliest."""
        eta, family = self._linear(X, offset), self._fitted_family
        return self._likeliest(eta) if family.classifies else family.mean(eta.T - self._baseline).T

    def _likeliest(self, eta: np.ndarray) -> np.ndarray:
        return self.classes_[self._fitted_family.classify(np.atleast_2d(eta.T))]

    @available_if(_classifies)
    def decision_function(self, X: Any, offset: Any = None) -> np.ndarray:
        """The linear predictor: a column for each class, or for two the second's margin."""
        eta = self._linear(X, offset)
        return eta[:, 1] - eta[:, 0] if eta.shape[1:] == (2,) else eta

    @available_if(_has_probabilities)
    def predict_proba(self, X: Any, offset: Any = None) -> np.ndarray:
        """The probability of each class, in the order of `classes_`."""
        eta = self._linear(X, offset)
        return self._fitted_family.mean(np.array([-eta, eta]) if eta.ndim == 1 else eta.T).T

    def score(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> float:
        """The share of the deviance explained or, if y is class labels, the accuracy.

        The share is of the deviance that an intercept and the offset would leave on these rows.
        """
        eta = self._linear(X, offset)
        self._require_row_order(X, y=y, sample_weight=sample_weight)
        family = self._fitted_family
        columns = set(y) if hasattr(y, "iloc") and y.ndim == 2 else None
        if family.classifies and columns == set(self.classes_):
            y = y[list(self.classes_)]
        y = as_array(y, "y")
        # One fold's proportions may all be 0 or 1, and every fold needs the same measure.
        is_proportion = self._has_shares and np.ndim(self.coef_) == 1
        if family.classifies and not (is_proportion or _holds_shares(y, family)):
            return accuracy_score(y, self._likeliest(eta), sample_weight=sample_weight)
        if type(family) is Gaussian and y.size != eta.size:
            raise ValueError(f"y has shape {y.shape}, but the model predicts {eta.shape}")
        # With a blank column, the objective is the loss at the offset and any intercept.
        blank, weight = np.zeros((len(eta), 1)), row_weights(sample_weight, len(eta))
        loss_at = partial(solve, blank, y, 1, family=family, sample_weight=weight)
        try:
            loss = loss_at(offset=eta, fit_intercept=False).objective
        except NoFiniteIntercept:  # Cox's rows hold no event
            return 1.0
        try:
            null = loss_at(offset=offset).objective
        except NoFiniteIntercept:
            null = 0.0
        return 1 - loss / null if null > 0 else float(loss == 0)


def _holds_shares(y: np.ndarray, family: Family) -> bool:
    """Whether a classifier's y has a column for each class, or is proportions of the second."""
    if y.size > len(y):
        return True
    return not isinstance(family, Multinomial) and has_fractions(as_labels(y, "y")[0])


@parameters
class FixedAlpha(FamilyModel):
    """One fit of a family."""

    alpha: float = 1.0
    warm_start: bool = False

    def fit(self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None) -> Self:
        """Fit the model. `offset` is a fixed term of the linear predictor, such as log exposure."""
        design, target, dtype = self._read(X, y)
        given = {"sample_weight": sample_weight, "offset": offset, "coef_init": self._start()}
        X, y, options = self._arguments(X, y, design, target, **given)
        fit = self._solve(X, y, self.alpha, options)
        self._describe(fit, offset)
        self._store(fit.coef, fit.intercept, dtype)
        self.dual_gap_ = gap_of(fit)
        return self


@parameters
class PoissonRegressor(NamedSolver, FixedAlpha):
    """Regression of counts with a log link, penalising half the mean Poisson deviance.

    `fit`, `predict` and `score` take an `offset`. If `fit` had one, the others need one.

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
    solver_ : str
        `solver`, with "riata" for "auto".
    """

    family: str | Family = field(default="poisson", init=False)
    l1_ratio: float = 0.0
    max_iter: int | None = 100
    verbose: int = 0

    _usual_max_iter: ClassVar[int] = 100

    def _describe(self, fit: Fit, offset: Any) -> None:
        super()._describe(fit, offset)
        self._record_solver()


@parameters
class AnyFamily(FamilyModel):
    """The options of `solve` that `GLM` and `GLMCV` add."""

    feature_groups: ArrayLike | None = None
    joint: bool | None = None
    selection: Literal["cyclic", "random"] = "cyclic"
    random_state: int | np.random.RandomState | None = None

    _is_namesake: ClassVar[bool] = False

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_format": 2}

    def __setstate__(self, state: dict[str, Any]) -> None:
        if state.pop("_format", 1) == 1:  # from 0.1.0: say what its parameters meant there
            state["joint"] = state["joint"] or None
            if state["family"] == "huber":
                state["family"] = Huber(1.345)
            if np.iterable(state.get("alphas")):
                state["eps"] = None
            if "coef_" in state:
                state["family_"] = as_family(state["family"])
        super().__setstate__(state)

    @property
    def penalty(self) -> str:
        """The penalty's name. Seeing "l1", `SelectFromModel` keeps the whole support."""
        ratio = np.asarray(getattr(self, "l1_ratio_", vars(self)["l1_ratio"]))
        return "l1" if (ratio == 1).all() else "elasticnet" if ratio.any() else "l2"

    def _arguments(
        self, X: Any, y: Any, design: Design, target: np.ndarray, **given: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        options, family, weight = self._options(**given), self._family, given["sample_weight"]
        if family.classifies and not self._has_shares and weight is not None:
            weight = as_vector(weight, "sample_weight", len(target), "row")
            options["family"] = family_for(family, as_labels(target, "y")[1], weight)
        # The solver compares the labels of pandas objects.
        return X if hasattr(X, "iloc") else design, y if hasattr(y, "iloc") else target, options

    def _describe(self, fit: Fit, offset: Any) -> None:
        super()._describe(fit, offset)
        self.family_ = self._family if fit.family.classifies else fit.family  # never a smoothed one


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
    family_ : Family
        The family as fitted, with any parameter that was taken from the data.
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
    alphas, eps : optional
        `alphas` and `alpha_min_ratio` of `riata.path`. Without either, the grid runs as far as
        the data needs.
    cv, rule, n_jobs
        As in `ElasticNetCV`. A number of folds is stratified if the family has classes.
    family, feature_groups, joint, penalty_factor, lower, upper
    fit_intercept, standardize, selection, random_state, tol, max_iter
        As in `GLM`.

    Attributes
    ----------
    alpha_, l1_ratio_, alphas_
        As in `ElasticNetCV`.
    loss_path_ : ndarray of shape (n_l1_ratios, n_alphas, n_folds)
        The held-out losses, less any axis of length 1. Here and in `alphas_`, NaN fills out an
        l1_ratio's path if another's is longer.
    coef_, intercept_, classes_, family_, dual_gap_, n_iter_, n_features_in_, feature_names_in_
        As in `GLM`.
    """

    l1_ratio: ArrayLike = 1.0
    scoring: Any = "deviance"
    alphas: Any = None
    eps: float | None = None

    def _grid(self, y: np.ndarray) -> dict[str, Any]:
        return {"alphas": self.alphas, "alpha_min_ratio": self.eps}

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, offset: Any = None, **params: Any
    ) -> Self:
        """Choose alpha, and keep the fit on all rows. `params` are routed to the splitter."""
        rows = {"sample_weight": sample_weight, "offset": offset}
        fit, self.loss_path_ = self._search(X, y, self.scoring, params, **rows)
        self._describe(fit, offset)
        return self
