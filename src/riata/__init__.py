"""Fast, certified lasso, ridge and elastic net for regression and classification."""

from importlib import import_module
from pathlib import Path as _Folder
from typing import TYPE_CHECKING, Any

from ._design import Design
from ._families import Family
from ._fit import alpha_max, duality_gap, path, solve
from ._more_families import Cox, Huber, Tweedie
from ._options import Options
from ._problem import Iteration
from ._results import Fit, Path
from ._tracing import ConvergenceWarning

if TYPE_CHECKING:
    from ._batch import Batch, solve_many, solve_many_gram
    from ._criteria import information_criteria
    from ._gram import path_gram, solve_gram
    from ._leave_one_out import leave_one_out
    from ._selection import CrossValidation, InformationCriteria
    from ._stream import path_stream, solve_stream
    from ._two_stage import adaptive_lasso, relaxed_lasso
    from ._validation import cross_validate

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

# Loaded on first use, to keep the import short.
_LATER = {
    "_batch": ("Batch", "solve_many", "solve_many_gram"),
    "_criteria": ("information_criteria",),
    "_gram": ("path_gram", "solve_gram"),
    "_leave_one_out": ("leave_one_out",),
    "_selection": ("CrossValidation", "InformationCriteria"),
    "_stream": ("path_stream", "solve_stream"),
    "_two_stage": ("adaptive_lasso", "relaxed_lasso"),
    "_validation": ("cross_validate",),
}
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
    for module, names in _LATER.items():
        if name in names:
            return globals().setdefault(name, getattr(import_module(f".{module}", __name__), name))
    if name not in _ESTIMATORS:
        raise AttributeError(f"module 'riata' has no attribute {name!r}")
    try:
        import sklearn  # noqa: F401
    except ImportError as error:
        raise ImportError(f"riata.{name} needs scikit-learn: pip install scikit-learn") from error
    from . import estimators

    return getattr(estimators, name)


def __dir__() -> list[str]:
    return [*__all__, *_ESTIMATORS]
