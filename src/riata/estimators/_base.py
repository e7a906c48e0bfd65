"""What the estimators share. Their parameters are dataclass fields, so each is declared once."""

from dataclasses import dataclass, field
from typing import Any, ClassVar, dataclass_transform

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from .._api.fit import solve
from .._inputs.arrays import as_array, as_flag, as_floats, as_offset
from .._inputs.design import Design
from .._results.fits import Fit
from ._translate import (
    SHARED,
    SKLEARN_MAX_ITER,
    SKLEARN_TOL,
    as_design,
    as_options,
    plain_weights,
    result_dtype,
)


@dataclass_transform(kw_only_default=True, eq_default=False, field_specifiers=(field,))
def parameters[Model](cls: type[Model]) -> type[Model]:
    """Write the `__init__` that scikit-learn asks for: it stores its keywords, and nothing more."""
    return dataclass(kw_only=True, repr=False, eq=False)(cls)


@parameters
class LinearModel(AutoRequestMixin, BaseEstimator):
    """Reads X and y, stores a solution, and computes the linear predictor."""

    fit_intercept: bool = True

    _multi_output: ClassVar[bool] = False
    _is_namesake: ClassVar[bool] = True  # it reads frames as scikit-learn does, by position

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.target_tags.required = True
        tags.target_tags.multi_output = self._multi_output
        return tags

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "coef_")

    def _read(self, X: Any, y: Any) -> tuple[Design, np.ndarray, type]:
        """Start a fit: X, y and the dtype of the results. The solver checks the values."""
        design = as_design(X, namesake=self._is_namesake)
        if y is None or hasattr(X, "columns"):
            validate_data(self, X, y, skip_check_array=True)
        else:
            self.n_features_in_ = design.shape[1]
            self.__dict__.pop("feature_names_in_", None)
        y = as_array(y, "y")
        if y.shape[:1] != design.shape[:1]:
            raise ValueError(f"X has {design.shape[0]} rows, but y has shape {y.shape}")
        return design, self._shape_target(y), result_dtype(X)

    def _shape_target(self, y: np.ndarray) -> np.ndarray:
        return y if y.ndim == 1 or self._multi_output else column_or_1d(y, warn=True)

    def _store(self, coef: Any, intercept: Any, dtype: type) -> None:
        self.coef_: Any = np.array(coef, dtype)  # a copy: riata's results are read-only
        self.intercept_: Any = np.array(intercept, dtype)[()]

    def _linear(self, X: Any, offset: Any = None) -> np.ndarray:
        if not self.__sklearn_is_fitted__():
            check_is_fitted(self)
        design = as_design(X, to_multiply=True, namesake=self._is_namesake)
        if hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
        elif hasattr(self, "feature_names_in_") or design.shape[1] != np.shape(self.coef_)[-1]:
            validate_data(self, design.values, reset=False, skip_check_array=True)
        eta = design @ as_array(self.coef_, "coef_").T + self.intercept_
        if offset is not None:
            eta += as_offset(offset, len(eta), eta[0].size).T.reshape(eta.shape)
        return eta


@parameters
class Penalised(LinearModel):
    """A model whose parameters become options of the solver."""

    max_iter: int | None = SKLEARN_MAX_ITER
    tol: float = SKLEARN_TOL
    penalty_factor: ArrayLike | None = None
    standardize: bool = False

    _usual_max_iter: ClassVar[int] = SKLEARN_MAX_ITER

    def _options(self, **given: Any) -> dict[str, Any]:
        names = *SHARED, "tol", "max_iter", "positive", "n_jobs"
        params = {name: getattr(self, name) for name in names if hasattr(self, name)}
        if self._is_namesake and "sample_weight" in given:
            given["sample_weight"] = plain_weights(given["sample_weight"])
        if self._is_namesake and given.get("offset") is not None:
            given["offset"] = as_array(given["offset"], "offset")
        return as_options(params, self._usual_max_iter) | given

    def _arguments(
        self, X: Any, y: Any, design: Design, target: np.ndarray, **given: Any
    ) -> tuple[Any, Any, dict[str, Any]]:
        """The solver's X, y and options, from the caller's and from what `_read` made of them."""
        return design, target, self._options(**given)

    def _start(self) -> np.ndarray | None:
        """The coefficients to start from, which the caller may have assigned."""
        if as_flag(getattr(self, "warm_start", False), "warm_start") and hasattr(self, "coef_"):
            return as_floats(self.coef_, "coef_")
        return None

    def _solve(self, X: Any, y: Any, alpha: float, options: dict[str, Any]) -> Fit:
        fit = solve(X, y, alpha, **options)
        self._record(fit, options)
        return fit

    def _record(self, result: Any, options: dict[str, Any]) -> None:
        # A cold start takes a pass over X even where it needs no sweep.
        self.n_iter_: Any = np.maximum(result.n_iter, options.get("coef_init") is None).tolist()


@parameters
class NamedSolver:
    """scikit-learn's choice of method. Its methods share one minimiser, which riata finds."""

    solver: str = "auto"

    def _record_solver(self) -> None:
        self.solver_ = "riata" if self.solver == "auto" else self.solver


@parameters
class Bounded:
    """The parameters that bound the coefficients."""

    lower: ArrayLike | None = None
    upper: ArrayLike | None = None


class Regressor(RegressorMixin, LinearModel):
    """A least-squares model."""

    def _store(self, coef: Any, intercept: Any, dtype: type) -> None:
        super()._store(coef, intercept if self.fit_intercept else 0, dtype)  # one 0 for all targets

    def predict(self, X: Any) -> np.ndarray:
        """Predict y for each row of X."""
        return self._linear(X)
