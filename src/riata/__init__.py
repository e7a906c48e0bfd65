"""Fast, certified lasso, ridge and elastic net for regression and classification."""

from typing import Any
lazy from importlib.metadata import version as _version
lazy from importlib.util import find_spec as _find_spec
lazy from pathlib import Path as _Folder

from ._design import Design
from ._families import Family
from ._fit import alpha_max, duality_gap, path, solve
from ._more_families import Cox, Huber, Tweedie
from ._options import Options
from ._problem import Iteration
from ._results import Fit, Path
from ._tracing import ConvergenceWarning
lazy from . import estimators as _estimators
lazy from ._batch import Batch, solve_many, solve_many_gram
lazy from ._criteria import information_criteria
lazy from ._gram import path_gram, solve_gram
lazy from ._leave_one_out import leave_one_out
lazy from ._selection import CrossValidation, InformationCriteria
lazy from ._stream import path_stream, solve_stream
lazy from ._two_stage import adaptive_lasso, relaxed_lasso
lazy from ._validation import cross_validate

__all__ = [
    "Batch",
    "ConvergenceWarning",
    "Cox",
    "CrossValidation",
    "Design",
    "Family",
    "Fit",
    "Huber",
    "InformationCriteria",
    "Iteration",
    "Options",
    "Path",
    "Tweedie",
    "adaptive_lasso",
    "alpha_max",
    "cross_validate",
    "duality_gap",
    "get_include",
    "information_criteria",
    "leave_one_out",
    "path",
    "path_gram",
    "path_stream",
    "relaxed_lasso",
    "solve",
    "solve_gram",
    "solve_many",
    "solve_many_gram",
    "solve_stream",
]

_ESTIMATORS = (
    "ElasticNet", "ElasticNetCV", "GLM", "GLMCV", "GroupLasso", "Lasso", "LassoCV", "LinearSVC",
    "LogisticRegression", "LogisticRegressionCV", "MultiTaskElasticNet", "MultiTaskElasticNetCV",
    "MultiTaskLasso", "MultiTaskLassoCV", "PoissonRegressor", "Ridge", "RidgeCV", "enet_path",
    "lasso_path",
)  # fmt: skip


def get_include() -> str:
    """The folder to give Cython as an include path, for ``cimport riata.core``."""
    return str(_Folder(__file__).parent.parent)


def __getattr__(name: str) -> Any:
    if name == "__version__":
        return _version(__name__)
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'riata' has no attribute {name!r}")
    if _find_spec("sklearn") is None:
        raise ImportError(f"riata.{name} needs scikit-learn: pip install scikit-learn")
    return getattr(_estimators, name)


def __dir__() -> list[str]:
    return [*__all__, *_ESTIMATORS]
