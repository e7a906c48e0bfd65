"""The linear support vector machine."""

from dataclasses import field
from typing import Any, Self

import numpy as np

from .._inputs.arrays import as_choice
from .._models.families import NoFiniteIntercept
from ._base import Bounded, parameters
from ._classifier import LinearClassifier, strength_of


@parameters
class LinearSVC(Bounded, LinearClassifier):
    """Squared hinge loss with a free intercept; each class against the rest if there are several.

    Minimises ``C * sum(max(0, 1 - sign * eta)**2)`` plus ``sum(w**2) / 2`` or ``sum(abs(w))``.

    Parameters
    ----------
    penalty : {"l2", "l1"}, default "l2"
    C : float, default 1
    loss : "squared_hinge"
    multi_class : "ovr"
    class_weight : dict or "balanced", optional
        Multiplies the weights of each class's rows: with several classes, in its own fit only.
    fit_intercept, tol, max_iter, penalty_factor, standardize, lower, upper
    dual, intercept_scaling, random_state, verbose
        As in `LogisticRegression`.

    Attributes
    ----------
    n_iter_ : int
    classes_, coef_, intercept_, n_features_in_, feature_names_in_
        As in `LogisticRegression`.
    """

    penalty: str = field(default="l2", kw_only=False)
    loss: str = field(default="squared_hinge", kw_only=False)
    C: float = 1.0
    multi_class: str = "ovr"
    dual: bool | str = "auto"
    intercept_scaling: float = 1
    random_state: int | np.random.RandomState | None = None
    verbose: int = 0

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Fit the model. Weights are not rescaled: doubling them is doubling C."""
        as_choice(self.multi_class, "multi_class", ("ovr",))
        family = as_choice(self.loss, "loss", ("squared_hinge",))
        l1_ratio = float(as_choice(self.penalty, "penalty", ("l2", "l1")) == "l1")
        design, y, dtype = self._read(X, y)
        codes, plain, weighted = self._encode(y, sample_weight)
        options = self._options(family=family, l1_ratio=l1_ratio)
        strength, n_classes = strength_of(self.C) / 2, len(self.classes_)
        coef, intercept, n_iter = np.zeros((n_classes, design.shape[1])), np.zeros(n_classes), 1
        for k in range(n_classes == 2, n_classes):
            weight = weighted if n_classes == 2 else np.where(codes == k, weighted, plain)
            options["sample_weight"] = weight
            try:
                fit = self._solve(design, codes == k, strength / weight.sum(), options)
                coef[k], intercept[k], n_iter = fit.coef, fit.intercept, max(n_iter, fit.n_iter)
            except NoFiniteIntercept:  # one side has all the weight, so a constant has no loss
                intercept[k] = 1 if weight[codes == k].any() else -1
        self._store(coef[n_classes == 2 :], intercept[n_classes == 2 :], dtype)
        self.n_iter_ = n_iter
        return self
