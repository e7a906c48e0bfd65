"""From scikit-learn's arguments to riata's, and from riata's outcomes to its warnings."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import exceptions, get_config
from sklearn.utils import check_array
from sklearn.utils.metadata_routing import process_routing

from .._inputs.arrays import (
    Floats,
    as_array,
    as_count,
    as_flag,
    as_floats,
    as_real,
    as_vector,
    as_weights,
)
from .._inputs.design import Design
from .._models.options import Settings
from .._results import reporting
from .._threads import thread_count

SKLEARN_TOL = 1e-4
SKLEARN_MAX_ITER = 1000
UNSET = "deprecated"  # scikit-learn's default for a parameter that it is phasing out

# The parameters that riata's options take under the same name, with the same meaning.
SHARED = (
    "family",
    "feature_groups",
    "fit_intercept",
    "joint",
    "l1_ratio",
    "lower",
    "penalty_factor",
    "random_state",
    "selection",
    "standardize",
    "upper",
)


class ConvergenceWarning(reporting.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by a filter on either library's warning."""


class InputError(ValueError, TypeError):
    """riata refuses all bad data with a ValueError; scikit-learn, some with a TypeError."""


def as_options(params: dict[str, Any], usual_max_iter: int = SKLEARN_MAX_ITER) -> dict[str, Any]:
    """riata's options for scikit-learn's parameters.

    Its default `tol` and `max_iter` mean "solve it properly", so they and anything stricter give at
    least riata's defaults. Looser values ask for a rough fit, and are taken at their word.
    """
    for name in "family", "fit_intercept", "l1_ratio":
        if name in params and params[name] is None:  # riata's default would stand in, unnoticed
            raise ValueError(f"{name} must not be None")
    options = {name: params[name] for name in SHARED if params.get(name) is not None}
    tol, max_iter = as_real(params.get("tol", SKLEARN_TOL), "tol"), params.get("max_iter")
    max_iter = usual_max_iter if max_iter is None else as_count(max_iter, "max_iter")
    options["tol"] = tol if tol > SKLEARN_TOL else min(tol, Settings.tol)
    options["max_iter"] = max(max_iter, Settings.max_iter * (max_iter >= usual_max_iter))
    options["warn"] = ConvergenceWarning
    if as_flag(params.get("positive", False), "positive"):
        as_floats(lower := options.get("lower", 0), "lower", infinite=True)
        options["lower"] = np.maximum(lower, 0)  # a Series keeps its labels
    if (n_jobs := params.get("n_jobs")) is not None:
        if isinstance(n_jobs, (int, np.integer)) and n_jobs < 0:  # -1 is every core
            n_jobs = max(thread_count(None) + 1 + n_jobs, 1)
        options["n_threads"] = as_count(n_jobs, "n_jobs", 1)
    return options


def is_given(value: Any) -> bool:
    """Whether a parameter whose default is UNSET has another value, which may be an array."""
    return not (isinstance(value, str) and value == UNSET)


def as_grid(alphas: Any, eps: float | None) -> dict[str, Any]:
    """The grid arguments of `path`. scikit-learn ignores `eps` when the alphas are listed."""
    if np.iterable(alphas):
        return {"alphas": as_alphas(alphas)}
    ratio = None if eps is None else as_real(eps, "eps", 1e-300, 1)
    return {"alphas": alphas, "alpha_min_ratio": ratio}


def as_alphas(alphas: Any) -> Floats:
    """Listed alphas. For text among them, scikit-learn raises a TypeError."""
    try:
        return as_floats(alphas, "alphas")
    except ValueError as error:
        raise InputError(*error.args) from None


def as_design(X: Any, to_multiply: bool = False, namesake: bool = True) -> Design:
    """X as riata reads it. scikit-learn's much slower check runs only if riata refuses.

    A `namesake` takes any frame that scikit-learn can turn into numbers.
    """
    try:
        return Design.of(X, to_multiply)
    except ValueError as ours:
        if sp.issparse(X):  # a broken sparse matrix is not safe to hand on
            raise
        try:
            values = check_array(X, input_name="X")
        except (TypeError, ValueError) as theirs:
            raise InputError(f"{ours}. {theirs}") from None
        if not (namesake and hasattr(X, "columns")):
            raise
    design = Design.of(values, to_multiply)
    design.feature_names = tuple(getattr(X, "column_names", X.columns))
    return design


def as_sparse(coef: Any) -> Any:
    """CSR, as the array or the matrix that scikit-learn's configuration asks for."""
    wants_array = get_config()["sparse_interface"] == "sparray"
    return (sp.csr_array if wants_array else sp.csr_matrix)(coef)


def route(model: Any, method: str, sample_weight: Any, params: dict[str, Any]) -> Any:
    """The metadata for each object that `method` calls, or None if routing is off."""
    if get_config()["enable_metadata_routing"]:
        return process_routing(model, method, sample_weight=sample_weight, **params)
    if params:
        raise ValueError(
            f"{', '.join(params)} in {method} is only supported if enable_metadata_routing=True: "
            "see sklearn.set_config"
        )
    return None


def result_dtype(X: Any) -> type:
    """float32 for float32 data, and otherwise float64."""
    dtypes = getattr(X, "dtypes", None)
    if dtypes is None:
        single = getattr(X, "dtype", None) == np.float32
    else:
        single = all(str(dtype).lower() == "float32" for dtype in dtypes)
    return np.float32 if single else np.float64


def plain_weights(sample_weight: Any) -> np.ndarray | None:
    """Weights without their labels: scikit-learn goes by position."""
    weight = None if sample_weight is None else as_array(sample_weight, "sample_weight")
    if weight is not None and weight.ndim > 1:
        raise ValueError(f"sample_weight must be 1-dimensional; its shape is {weight.shape}")
    return weight


def row_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Checked weights at the caller's scale, which matters where the loss is a sum."""
    if sample_weight is None:
        return np.ones(n_rows)
    as_weights(plain_weights(sample_weight), n_rows)
    return as_vector(sample_weight, "sample_weight", n_rows, "row")


def gap_of(result: Any) -> Any:
    """The duality gap or, where there is none, the optimality residual that stood in for it."""
    return np.where(np.isnan(result.gap), result.kkt_residual, result.gap)[()]
