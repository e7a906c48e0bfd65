"""Runs the compiled path loop, and turns what it stores into results."""

import os
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from typing import Any
lazy from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp
lazy from tqdm.auto import tqdm

from ._bounded_ridge import DualNewton
from ._grid import Grid
from ._inputs import Floats, as_count
from ._problem import Problem
from ._results import Fit, Path
from ._threads import serial_blas
from ._wide_ridge import reduce_ridge
from .core.newton import Status
from .core.stored import spread_rows, subtract_products

PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class ConvergenceWarning(UserWarning):
    """A fit stopped before it met its tolerance."""

    __module__ = "riata"


class Tracer:
    """One problem's path, which can be fitted a stretch at a time."""

    def __init__(self, problem: Problem, alphas: Grid | Floats, max_nonzero: int | None = None):
        grid = alphas if isinstance(alphas, Grid) else None
        given: Any = grid.given if grid else alphas
        span = reduce_ridge(
            problem, grid.count if grid else len(given), None if given is None else given[-1]
        )
        self.problem, self.solver = problem, span.solver if span else problem.solver()
        self.alphas: Floats = (
            grid.below(self.solver.alpha_max()) if grid and given is None else given
        )
        self.max_nonzero = as_count(
            sys.maxsize if max_nonzero is None else max_nonzero, "max_nonzero"
        )
        if problem.settings.coef_init is not None:
            start = problem.coefficients(problem.settings.coef_init, "coef_init")
            if span is None:
                self.solver.warm_start(start)
        self.compiled = span or problem.new_path(self.solver)
        self.guide, self.ended = DualNewton.of(problem), False

    @property
    def size(self) -> int:
        return self.compiled.size

    def advance(self, stop: int, bar: Any = None) -> None:
        while not self.ended and self.size < stop:
            step = self.size + 1 if bar is not None or self.guide else stop
            if self.guide and (start := self.guide.start(self.alphas[self.size])) is not None:
                self.solver.warm_start(start)
            self.ended = not self.compiled.advance(self.alphas, step, self.max_nonzero)
            if bar is not None:
                bar.update()

    def run(self) -> None:
        with progress_bar(len(self.alphas), self.problem.settings.progress) as bar:
            self.advance(len(self.alphas), bar)

    def _collect(self, first: int) -> tuple[tuple[Floats, np.ndarray, np.ndarray], Floats, Floats]:
        """CSR's three arrays, the intercepts and the summaries of the fits from `first` on."""
        values, columns, ends, intercepts, summaries = self.compiled.results(first)
        rows = np.frombuffer(values), np.frombuffer(columns, np.intp), np.frombuffer(ends, np.intp)
        problem, schema = self.problem, self.problem.schema
        intercept = np.frombuffer(intercepts).reshape(-1, schema.n_outputs or 1) + problem.y_shift
        if problem.x_shift is not None:
            subtract_products(*rows, problem.x_shift, intercept)
        if schema.family.ignores_shifts:
            intercept -= intercept.mean(axis=-1, keepdims=True)
        summary = np.frombuffer(summaries).reshape(-1, 6)
        return rows, intercept if schema.n_outputs else intercept[:, 0], summary

    def dense(self, first: int = 0) -> tuple[Floats, Floats, Floats]:
        """The same with dense coefficients, which spares the cost of a sparse matrix."""
        rows, intercept, summary = self._collect(first)
        coef = np.zeros((len(summary), *self.problem.schema.coef_shape))
        spread_rows(*rows, coef)
        return coef, intercept, summary

    def _explained(self, loss: Any) -> Any:
        if self.problem.excess is not None:
            return loss * np.nan
        return 1 - loss / self.solver.null_loss if self.solver.null_loss > 0 else loss * 0

    def path(self, first: int = 0) -> tuple[Path, np.ndarray]:
        """The fits from `first` on, and the Status of each."""
        problem, schema = self.problem, self.problem.schema
        (values, columns, ends), intercept, summary = self._collect(first)
        shape = len(summary), (schema.n_outputs or 1) * schema.n_features
        objective, loss, gap, kkt_residual, n_iter, status = summary.T.copy()
        path = Path(
            self.alphas[first : first + len(summary)].copy(),
            sp.csr_array((values, columns, ends - ends[0]), shape),
            intercept,
            objective - (problem.excess or 0),
            gap,
            kkt_residual,
            status == Status.CONVERGED,
            n_iter.astype(np.intp),
            self._explained(loss),
            schema,
            problem.design.n_rounds if problem.design else 0,
        )
        return path, status

    def fit(self) -> tuple[Fit, list[float]]:
        """The only fit."""
        problem, schema = self.problem, self.problem.schema
        coef, intercept, summary = self.dense()
        objective, loss, gap, kkt_residual, n_iter, status = summary[0].tolist()
        fit = Fit(
            float(self.alphas[0]),
            coef[0],
            intercept[0] if schema.n_outputs else float(intercept[0]),
            objective - (problem.excess or 0),
            gap,
            kkt_residual,
            status == Status.CONVERGED,
            int(n_iter),
            self._explained(loss),
            schema,
            problem.design.n_rounds if problem.design else 0,
        )
        return fit, [status]


def trace_one(problem: Problem, alpha: float) -> Fit:
    with serial_blas(problem.schema.n_features**2):
        tracer = Tracer(problem, np.array([alpha]))
        tracer.run()
        fit, statuses = tracer.fit()
    warn_if_short(statuses, problem.settings.warn)
    return fit


def trace_path(problem: Problem, grid: Grid, max_nonzero: int | None) -> Path:
    with serial_blas(problem.schema.n_features**2):
        tracer = Tracer(problem, grid, max_nonzero)
        tracer.run()
        path, statuses = tracer.path()
    warn_if_short(statuses, problem.settings.warn)
    return path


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
