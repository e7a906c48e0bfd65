"""Fast, certified lasso, ridge and elastic net for regression and classification."""

from typing import Any
lazy from importlib.metadata import version as _version
lazy from importlib.util import find_spec as _find_spec
lazy from pathlib import Path as _Folder

from . import stored as stored
from ._api.fit import alpha_max, duality_gap, path, solve
from ._inputs.design import Design
from ._models.families import Family
from ._models.more_families import Cox, Huber, Tweedie
from ._models.options import Options
from ._results.batch import Batch
from ._results.fits import Fit, Path
from ._results.reporting import ConvergenceWarning, Iteration
from ._results.selection import CrossValidation, InformationCriteria
lazy from . import estimators as _estimators
lazy from ._api.batch import solve_many, solve_many_gram
lazy from ._api.criteria import information_criteria
lazy from ._api.gram import path_gram, solve_gram
lazy from ._api.searches import adaptive_lasso, cross_validate, leave_one_out, relaxed_lasso
lazy from ._api.stream import path_stream, solve_stream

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
