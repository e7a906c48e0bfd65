"""What a caller sees while a fit runs, and when it stops short."""

import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NamedTuple
lazy from importlib.util import find_spec

lazy from tqdm.auto import tqdm

from ..core import Status

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class ConvergenceWarning(UserWarning):
    """A fit stopped before it met its tolerance."""


class Iteration(NamedTuple):
    """What a `callback` receives. `time` is in seconds since the solver started."""

    time: float
    alpha: float
    objective: float
    gap: float


def progress_bar(total: int, wanted: bool) -> AbstractContextManager[Any]:
    if not wanted:
        return nullcontext()
    if find_spec("tqdm") is None:
        raise ImportError("progress=True needs tqdm: pip install tqdm")
    return tqdm(total=total, unit="fit")


_ADVICE = {
    Status.UNBOUNDED: "there is no finite minimiser, because unpenalised columns separate the "
    "classes (or the zero counts) perfectly. Penalise those columns",
    Status.OUT_OF_ITERATIONS: "the sweeps ran out. Raise max_iter, or loosen tol",
    Status.IMPRECISE: "rounding error is too large to prove it, since some columns are nearly "
    "dependent. Drop or combine those, give the rows in memory, or raise memory_budget",
    Status.STALLED: "rounding error prevents progress. Loosen tol, or strengthen the penalty",
}


def warn_if_short(statuses: Any, wanted: bool | type[Warning]) -> None:
    """One warning for all the fits that stopped short, other than at a callback's request."""
    failures = [status for status in statuses if status in _ADVICE]
    if wanted and failures:
        which = "The fit" if len(statuses) == 1 else f"{len(failures)} of {len(statuses)} fits"
        advice = "; ".join(text for status, text in _ADVICE.items() if status in failures)
        category = ConvergenceWarning if wanted is True else wanted
        message = f"{which} did not converge: {advice}."
        warnings.warn(message, category, skip_file_prefixes=(PACKAGE_FOLDER,))
