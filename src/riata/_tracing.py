"""Runs the compiled path loop, and turns what it stores into results."""

import os
import sys
import warnings
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from typing import Any
lazy from importlib.util import find_spec

import numpy as np
import scipy.sparse as sp
lazy from tqdm.auto import tqdm

from ._coordinate import CoordinateDescent
from ._design import Design
from ._fits import OBJECTIVE, STATUS, Backend, Fits, NullSpace
from ._grid import Grid
from ._inputs import Floats, as_count
from ._options import Settings
from ._penalties import column_bounds, column_factors
from ._problem import Problem, pose
from ._results import Fit, Path
from ._threads import serial_blas
from ._views import Statistics
from ._wide_ridge import RowSpan, reduce_ridge
from .core import NotSemiDefinite, Status
lazy from ._dependence import is_null, shortest
lazy from ._gradient import GradientSolver
lazy from ._orthogonal import OrthogonalNewton, TooLarge

PACKAGE_FOLDER = os.path.dirname(__file__) + os.sep


class ConvergenceWarning(UserWarning):
    """A fit stopped before it met its tolerance."""

    __module__ = "riata"


class Tracer:
    """One problem's path, which can be fitted a stretch at a time.

    Where a backend cannot prove a fit, the rest of the path goes to a slower and more stable one:
    from a change of basis or a Gram matrix to the rows, and from those to an orthogonal factor.
    """

    def __init__(self, problem: Problem, alphas: Grid | Floats, max_nonzero: int | None = None):
        grid = alphas if isinstance(alphas, Grid) else None
        given: Any = grid.given if grid else alphas
        count, lowest = grid.count if grid else len(given), None if given is None else given[-1]
        self.problem = self.present = problem
        self.solver: Backend = reduce_ridge(problem, count, lowest) or (
            GradientSolver(problem) if problem.by_gradient else CoordinateDescent(problem)
        )
        self.alphas: Floats = (
            grid.below(self.solver.alpha_max()) if grid and given is None else given
        )
        self.max_nonzero = as_count(
            sys.maxsize if max_nonzero is None else max_nonzero, "max_nonzero"
        )
        if problem.settings.coef_init is not None:
            self.solver.warm_start(problem.coefficients(problem.settings.coef_init, "coef_init"))
        self.parts: list[Fits] = []
        self.size, self.ended = 0, False
        self.verified: NullSpace | None = None

    def advance(self, stop: int, bar: Any = None) -> None:
        while not self.ended and self.size < min(stop, len(self.alphas)):
            step = stop if bar is None else self.size + 1
            try:
                fits, goes_on = self.solver.advance(self.alphas, self.size, step, self.max_nonzero)
            except NotSemiDefinite:  # from rows, only rounding can make it so
                if self._fall_back(np.zeros(self.problem.schema.coef_shape)):
                    continue
                raise
            if fits.size and fits.summary[-1, STATUS] != Status.CONVERGED:
                last = self._settle(fits.part(fits.size - 1, fits.size), self.size + fits.size - 1)
                fits = Fits.join([fits.part(0, fits.size - 1), last])
            self.parts.append(fits)
            self.size, self.ended = self.size + fits.size, not goes_on
            if bar is not None:
                bar.update(fits.size)

    def _settle(self, fit: Fits, k: int) -> Fits:
        """The fit at alphas[k] that is to stand for one in doubt."""
        status, settings = fit.summary[0, STATUS], self.problem.settings
        coef, earlier = fit.dense(self.problem.schema.coef_shape)[0], self.solver
        space = self.solver.null_space() if status == Status.DEPENDENT else None
        has_run_out = status == Status.OUT_OF_ITERATIONS and settings.max_iter >= Settings.max_iter
        if has_run_out or status in (Status.IMPRECISE, Status.STALLED) or not self._is_null(space):
            try:
                if settings.max_iter and not settings.batch_size and self._fall_back(coef):
                    better = self.solver.advance(self.alphas, k, k + 1, sys.maxsize)[0]
                    is_proved = better.summary[0, STATUS] == Status.CONVERGED
                    return better if is_proved else self._settle(better, k)
            except TooLarge:
                self.solver = earlier
        if status == Status.DEPENDENT:
            fit.summary[0, STATUS] = Status.CONVERGED
        if space is not None and self.alphas[k] * settings.l1_ratio == 0 and settings.max_iter:
            return self._shorten(fit, np.atleast_2d(coef), space, self.alphas[k])
        return fit

    def _is_null(self, space: NullSpace | None) -> bool:
        """Whether the rows, if there are any, bear out the dependence that a proof assumed."""
        if space is None or self.present.rows is None or isinstance(self.solver, OrthogonalNewton):
            return True
        if not (self.verified and np.array_equal(self.verified.columns, space.columns)):
            self.verified = (
                space if is_null(space, self.present.rows(), self.present.means) else None
            )
        return self.verified is not None

    def _fall_back(self, start: Floats) -> bool:
        """Go over to the next more stable backend, if there is one."""
        problem, solver = self.present, self.solver
        if isinstance(solver, RowSpan):
            self.solver = solver.more_stable() or CoordinateDescent(problem)
        elif problem.rows is None or isinstance(solver, OrthogonalNewton):
            return False
        elif problem.data is not None and not problem.by_gradient:
            if problem.ridge is not None:  # dropout leaves no dependence
                return False
            self.solver = OrthogonalNewton(problem, solver.null_loss)
        else:
            data, (n, p) = problem.rows(), problem.rows().design.shape
            if data.design.is_operator or data.design.is_remote:
                if 8 * p * (n + p) > problem.settings.memory_budget:
                    return False
                data = data.on(Design.of(data.design @ np.eye(p)), data.schema)
            self.present = pose(data, replace(problem.settings, solver="auto"))
            self.solver = CoordinateDescent(self.present)
        self.solver.warm_start(start)
        return True

    def _shorten(self, fit: Fits, coef: Floats, space: NullSpace, alpha: float) -> Fits:
        """Of the minimisers that differ along the null space, the least in the penalty's scale."""
        problem, p, columns = self.present, coef.shape[1], space.columns
        weight = (column_factors(problem.settings, p) / Statistics.of(problem.view).gain ** 2)[
            columns
        ]
        bounds = column_bounds(problem.settings, p) or np.outer([-np.inf, np.inf], np.ones(p))
        before = coef[:, columns]
        after = np.array(
            [shortest(w, space, weight, *(b[columns] for b in bounds)) for w in before]
        )
        coef[:, columns] = after
        fit.summary[0, OBJECTIVE] += alpha / 2 * ((after**2 - before**2) @ weight).sum()
        intercept = fit.intercept - (after - before) @ problem.means[columns]
        return Fits.of_dense(coef.reshape(1, -1), intercept, fit.summary)

    def run(self) -> None:
        with progress_bar(len(self.alphas), self.problem.settings.progress) as bar:
            self.advance(len(self.alphas), bar)

    def _collect(self, first: int) -> Fits:
        """The fits from `first` on."""
        parts, start = [], self.size
        for part in reversed(self.parts):
            if start > first or not parts:
                start -= part.size
                parts.append(part if start >= first else part.part(first - start, part.size))
        fits = Fits.join(parts[::-1])
        if self.problem.schema.family.ignores_shifts:
            return fits._replace(intercept=fits.intercept - fits.intercept.mean(axis=1)[:, None])
        return fits

    def dense(self, first: int = 0) -> tuple[Floats, Floats, Floats]:
        """Dense coefficients, intercepts and summaries: that spares the cost of a sparse matrix."""
        fits, schema = self._collect(first), self.problem.schema
        intercept = fits.intercept if schema.n_outputs else fits.intercept[:, 0]
        return fits.dense(schema.coef_shape), intercept, fits.summary

    def _explained(self, loss: Any) -> Any:
        if self.problem.excess is not None:
            return loss * np.nan
        return 1 - loss / self.solver.null_loss if self.solver.null_loss > 0 else loss * 0

    def path(self, first: int = 0) -> tuple[Path, np.ndarray]:
        """The fits from `first` on, and the Status of each."""
        problem, schema, fits = self.problem, self.problem.schema, self._collect(first)
        shape = fits.size, (schema.n_outputs or 1) * schema.n_features
        objective, loss, gap, kkt_residual, n_iter, status = fits.summary.T.copy()
        path = Path(
            self.alphas[first : first + fits.size].copy(),
            sp.csr_array((fits.values, fits.columns, fits.ends), shape),
            fits.intercept if schema.n_outputs else fits.intercept[:, 0],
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
