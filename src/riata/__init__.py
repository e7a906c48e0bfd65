"""Fast, certified lasso, ridge and elastic net for regression and classification."""

from ._design import Design
from ._fit import alpha_max, duality_gap, path, solve
from ._options import Options
from ._results import Fit, Path
from ._tracing import ConvergenceWarning

__all__ = [
    "ConvergenceWarning",
    "Design",
    "Fit",
    "Options",
    "Path",
    "alpha_max",
    "duality_gap",
    "path",
    "solve",
]
