"""What linear classifiers share."""

from typing import Any, Self

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.validation import check_is_fitted

from .._inputs.arrays import Floats, as_array, as_labels, as_real, has_fractions
from .._models.families import Binomial, Family, Multinomial
from ._base import Penalised, parameters
from ._translate import as_sparse, row_weights


@parameters
class LinearClassifier(ClassifierMixin, Penalised):
    """Labels, class weights and decisions. `coef_` has one row for two classes, else one each."""

    class_weight: dict[Any, float] | str | None = None

    def _encode(self, y: np.ndarray, sample_weight: Any) -> tuple[np.ndarray, Floats, Floats]:
        """Set `classes_`; return each row's place in it, its weight, and that times its class's."""
        self.classes_, codes = class_labels(y)
        weight = row_weights(sample_weight, len(codes))
        if self.class_weight is None:
            return codes, weight, weight
        with np.errstate(divide="ignore"):
            by_class = compute_class_weight(
                self.class_weight, classes=self.classes_, y=y, sample_weight=weight
            )
        by_class[np.bincount(codes, weight) == 0] = 0  # "balanced" divides by that total
        if not (np.isfinite(by_class).all() and by_class.min() >= 0 and by_class.any()):
            raise ValueError(f"class_weight must be finite, non-negative, not all 0: {by_class}")
        return codes, weight, weight * by_class[codes]

    def _store(self, coef: Any, intercept: Any, dtype: type) -> None:
        super()._store(np.atleast_2d(coef), np.atleast_1d(intercept), dtype)

    def decision_function(self, X: Any) -> np.ndarray:
        """The linear predictor: a column for each class, or for two the second's margin."""
        eta = self._linear(X)
        return eta[:, 0] if eta.shape[1] == 1 else eta

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row."""
        eta = self.decision_function(X)
        return self.classes_[(eta > 0).astype(np.intp) if eta.ndim == 1 else eta.argmax(axis=1)]

    def sparsify(self) -> Self:
        """Hold `coef_` as a sparse matrix."""
        check_is_fitted(self)
        self.coef_ = as_sparse(self.coef_)
        return self

    def densify(self) -> Self:
        """Hold `coef_` as an ndarray again."""
        check_is_fitted(self)
        self.coef_ = as_array(self.coef_, "coef_")
        return self


class Smoothed(Family):
    """Gives every class a trace of each row, so that one without weight has a finite intercept."""

    def encode(self, y: Any) -> tuple[Floats, Any]:
        encoded, classes = super().encode(y)
        return self.soften(encoded), classes


class SmoothedBinomial(Smoothed, Binomial):
    pass


class SmoothedMultinomial(Smoothed, Multinomial):
    pass


def family_for(family: Family, codes: np.ndarray, weight: Floats) -> Family:
    """The family, smoothed if it is a logistic one and some class has no weight."""
    smoothed = {Binomial: SmoothedBinomial, Multinomial: SmoothedMultinomial}.get(type(family))
    return smoothed() if smoothed and not np.bincount(codes, weight).all() else family


def class_labels(y: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The sorted classes, and each row's place among them."""
    classes, codes = as_labels(y, "y")
    if has_fractions(classes):
        raise ValueError("y has continuous values, but a classifier needs class labels")
    if len(classes) < 2:
        raise ValueError("y has only one class")
    return classes, codes


def strength_of(C: Any, name: str = "C") -> float:
    """1 / C: the penalty's strength against the weighted sum of the losses."""
    if np.ndim(C) == 0 and np.inf == C:
        return 0.0
    if as_real(C, name) == 0:
        raise ValueError(f"{name} must be positive")
    return 1 / float(C)
