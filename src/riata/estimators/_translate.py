"""From scikit-learn's arguments to riata's, and from riata's outcomes to its warnings."""

from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn import exceptions
from sklearn.utils import check_array

from .. import _tracing
from .._design import Design
from .._inputs import Floats, as_count, as_flag, as_floats, as_real, as_vector, as_weights
from .._options import Settings
from .._threads import thread_count

SKLEARN_TOL = 1e-4
SKLEARN_MAX_ITER = 1000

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


class ConvergenceWarning(_tracing.ConvergenceWarning, exceptions.ConvergenceWarning):
    """Caught by a filter on either library's warning."""


class InputError(ValueError, TypeError):
    """riata refuses all bad data with a ValueError; scikit-learn, some with a TypeError."""


def as_options(params: dict[str, Any], usual_max_iter: int = SKLEARN_MAX_ITER) -> dict[str, Any]:
    """riata's options for scikit-learn's parameters.

    Its default `tol` and `max_iter` mean "solve it properly", so they and anything stricter give at
    least riata's defaults. Looser values ask for a rough fit, and are taken at their word.
    """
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


def as_grid(alphas: Any, eps: float | None) -> dict[str, Any]:
    """The grid arguments of `path`. scikit-learn ignores `eps` when the alphas are listed."""
    if eps is None or np.iterable(alphas):
        return {"alphas": alphas}
    return {"alphas": alphas, "alpha_min_ratio": as_real(eps, "eps", 1e-300, 1)}


def as_design(X: Any, to_multiply: bool = False) -> Design:
    """X as riata reads it. scikit-learn's much slower check runs only to word a refusal."""
    try:
        return Design.of(X, to_multiply)
    except ValueError as ours:
        if not sp.issparse(X):  # a broken sparse matrix is not safe to hand on
            try:
                check_array(X, input_name="X")
            except (TypeError, ValueError) as theirs:
                raise InputError(f"{ours}. {theirs}") from None
        raise


def result_dtype(X: Any) -> type:
    """float32 for float32 data, and otherwise float64."""
    dtypes = getattr(X, "dtypes", None)
    if dtypes is None:
        single = getattr(X, "dtype", None) == np.float32
    else:
        single = all(str(dtype).lower() == "float32" for dtype in dtypes)
    return np.float32 if single else np.float64


def row_weights(sample_weight: Any, n_rows: int) -> Floats:
    """Checked weights at the caller's scale, which matters where the loss is a sum."""
    if sample_weight is None:
        return np.ones(n_rows)
    as_weights(sample_weight, n_rows)
    return as_vector(sample_weight, "sample_weight", n_rows, "row")


def gap_of(result: Any) -> Any:
    """The duality gap or, where there is none, the optimality residual that stood in for it."""
    return np.where(np.isnan(result.gap), result.kkt_residual, result.gap)[()]
