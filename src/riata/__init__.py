"""Fast, certified lasso, ridge and elastic net for regression and classification."""

from ._criteria import information_criteria
from ._design import Design
from ._fit import alpha_max, duality_gap, path, solve
from ._leave_one_out import leave_one_out
from ._options import Options
from ._problem import Iteration
from ._results import Fit, Path
from ._selection import CrossValidation, InformationCriteria
from ._tracing import ConvergenceWarning
from ._two_stage import adaptive_lasso, relaxed_lasso
from ._validation import cross_validate

__all__ = [
    "ConvergenceWarning",
    "CrossValidation",
    "Design",
    "Fit",
    "InformationCriteria",
    "Iteration",
    "Options",
    "Path",
    "adaptive_lasso",
    "alpha_max",
    "cross_validate",
    "duality_gap",
    "information_criteria",
    "leave_one_out",
    "path",
    "relaxed_lasso",
    "solve",
]
