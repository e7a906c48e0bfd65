"""Runs a backend down a grid, and turns its fits into results."""

import sys
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._backends.protocol import GAP, OBJECTIVE, STATUS, Fits, NullSpace
from .._inputs.arrays import Floats, as_count
from .._models.options import Settings
from .._models.penalties import column_bounds, column_factors
from .._problem.grid import Grid
from .._problem.problem import Problem
from .._problem.views import Statistics
from .._results.fits import Fit, Path
from .._results.reporting import progress_bar, warn_if_short
from .._threads import serial_blas
from ..core import NotSemiDefinite, Status
from .routes import Plan, choose_route, more_stable, start_backend
lazy from .._backends.dependence import is_null, shortest
lazy from .._backends.orthogonal import OrthogonalNewton, TooLarge

GRAM_ROUNDING = 1e-12  # of the null model's loss, in a loss that comes from a Gram matrix


class PathRunner:
    """One problem's path, which can be fitted a stretch at a time.

    It follows `plan`, or else `choose_route`. Where a backend cannot prove a fit, the rest of the
    path goes to a `more_stable` one.
    """

    def __init__(
        self,
        problem: Problem,
        alphas: Grid | Floats,
        max_nonzero: int | None = None,
        plan: Plan | None = None,
    ) -> None:
        grid = alphas if isinstance(alphas, Grid) else None
        given: Any = grid.given if grid else alphas
        count, lowest = grid.count if grid else len(given), None if given is None else given[-1]
        self.problem, self.plan = problem, plan or choose_route(problem, count, lowest)
        self.backend = start_backend(self.plan, problem, count, lowest)
        self.alphas: Floats = (
            grid.below(self.backend.alpha_max()) if grid and given is None else given
        )
        self.max_nonzero = as_count(
            sys.maxsize if max_nonzero is None else max_nonzero, "max_nonzero"
        )
        if problem.settings.coef_init is not None:
            self.backend.warm_start(problem.coefficients(problem.settings.coef_init, "coef_init"))
        self.parts: list[Fits] = []
        self.size, self.ended = 0, False
        self.verified: NullSpace | None = None

    def advance(self, stop: int, bar: Any = None) -> None:
        while not self.ended and self.size < min(stop, len(self.alphas)):
            step = stop if bar is None else self.size + 1
            try:
                fits, goes_on = self.backend.advance(self.alphas, self.size, step, self.max_nonzero)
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
        coef, earlier = fit.dense(self.problem.schema.coef_shape)[0], self.backend
        space = self.backend.null_space() if status == Status.DEPENDENT else None
        has_run_out = status == Status.OUT_OF_ITERATIONS and settings.max_iter >= Settings.max_iter
        if not self._is_null(space):  # the proof rested on it, and only a loss of 0 is a bound now
            status, space = Status.IMPRECISE, None
            gap = np.maximum(fit.summary[0, GAP], fit.summary[0, OBJECTIVE])
            fit.summary[0, [GAP, STATUS]] = gap, status
        if has_run_out or status in (Status.IMPRECISE, Status.STALLED):
            may_go_on = settings.max_iter and not settings.batch_size
            try:
                if may_go_on and self._fall_back(coef, fit.intercept[0]):
                    better = self.backend.advance(self.alphas, k, k + 1, sys.maxsize)[0]
                    if better.summary[0, STATUS] != Status.CONVERGED:
                        better = self._settle(better, k)
                    is_comparable = earlier.problem.has_rows_in_memory
                    return _lower(better, fit) if is_comparable else better
            except TooLarge:
                self.backend = earlier
        if status == Status.DEPENDENT:
            fit.summary[0, STATUS] = Status.CONVERGED
        if space is not None and self.alphas[k] * settings.l1_ratio == 0 and settings.max_iter:
            return self._shorten(fit, np.atleast_2d(coef), space, self.alphas[k])
        return fit

    def _is_null(self, space: NullSpace | None) -> bool:
        """Whether the rows, if there are any, bear out the dependence that a proof assumed."""
        problem = self.backend.problem
        if space is None or problem.rows is None or isinstance(self.backend, OrthogonalNewton):
            return True
        if not (self.verified and np.array_equal(self.verified.columns, space.columns)):
            self.verified = space if is_null(space, problem.rows(), problem.means) else None
        return self.verified is not None

    def _fall_back(self, coef: Floats, intercept: Floats | None = None) -> bool:
        backend = more_stable(self.backend, self.problem)
        if backend is None:
            return False
        if isinstance(backend, OrthogonalNewton):  # the others fit the intercept first
            backend.warm_start(coef, intercept)
        else:
            backend.warm_start(coef)
        self.backend = backend
        return True

    def _shorten(self, fit: Fits, coef: Floats, space: NullSpace, alpha: float) -> Fits:
        """Of the minimisers that differ along the null space, the least in the penalty's scale."""
        problem, p, columns = self.backend.problem, coef.shape[1], space.columns
        scale = Statistics.of(problem.view).scale
        weight = column_factors(problem.settings, p)[columns] / scale[columns] ** 2
        bounds = column_bounds(problem.settings, p) or np.outer([-np.inf, np.inf], np.ones(p))
        before, (lower, upper) = coef[:, columns], (bound[columns] for bound in bounds)
        after = np.array([shortest(w, space, weight, lower, upper) for w in before])
        shorter = coef.copy()
        shorter[:, columns] = after
        if problem.rows is None:  # no rows bore out the null space, so the loss may change along it
            loss = problem.make_loss()
            change = abs(loss.value(shorter) - loss.value(coef))
            allowed = problem.settings.tol * abs(fit.summary[0, OBJECTIVE]) / 2
            if change > allowed + GRAM_ROUNDING * self.backend.null_loss:
                return fit
            fit.summary[0, GAP] += change
        fit.summary[0, OBJECTIVE] += alpha / 2 * ((after**2 - before**2) @ weight).sum()
        intercept = fit.intercept - (after - before) @ problem.means[columns]
        return Fits.of_dense(shorter.reshape(1, -1), intercept, fit.summary)

    def run(self) -> None:
        with progress_bar(len(self.alphas), self.problem.settings.progress) as bar:
            self.advance(len(self.alphas), bar)

    def _collect(self, first: int) -> Fits:
        """The fits from `first` on."""
        parts: list[Fits] = []
        start = self.size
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
        return 1 - loss / self.backend.null_loss if self.backend.null_loss > 0 else loss * 0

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


def _lower(later: Fits, earlier: Fits) -> Fits:
    """The later fit, unless it too is unproved, and has the higher objective."""
    summary = later.summary[0]
    if summary[STATUS] == Status.CONVERGED or summary[OBJECTIVE] <= earlier.summary[0, OBJECTIVE]:
        return later
    earlier.summary[0, [GAP, STATUS]] = summary[[GAP, STATUS]]  # its bound holds for a lower point
    return earlier


def run_one(problem: Problem, alpha: float) -> Fit:
    with serial_blas(problem.schema.n_features**2):
        runner = PathRunner(problem, np.array([alpha]))
        runner.run()
        fit, statuses = runner.fit()
    warn_if_short(statuses, problem.settings.warn)
    return fit
