"""Gradient methods, which need only products with X and its transpose."""

import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from .._inputs.arrays import Floats, as_count, as_vector
from .._inputs.design import Design
from .._models.families import Gaussian
from .._models.options import Settings
from .._models.penalties import column_factors, column_groups
from .._problem.data import Data
from .._problem.problem import Problem, build_problem
from .._problem.views import Statistics, centre_rows, view_of
from .._results.fits import linear_predictor
from ..core import NULL_RIDGE_SHARE, Point, Status, exact_residual
from .protocol import Fits

type Summary = tuple[float, float, float, float, int]  # objective, loss, gap, residual, Status

N_PROBES = 16  # random vectors, which give an operator's column norms to about a fifth


@dataclass
class GradientProblem(Problem):
    validation: Data | None = None
    patience: float = np.inf

    def stop_early(self, validation: Data, patience: int | None) -> None:
        self.validation = validation
        self.patience = np.inf if patience is None else as_count(patience, "patience", 1)

    def validation_loss(self, coef: Floats, intercept: Floats) -> float | None:
        if (data := self.validation) is None:
            return None
        intercept = intercept + self.y_shift - (0 if self.x_shift is None else coef @ self.x_shift)
        eta = linear_predictor(data.design.take(None, None), coef[None], intercept)[:, 0]
        eta = eta + (0 if data.offset is None else data.offset)
        return self.settings.family.loss(data.y, data.weight, None).value(eta.copy())

    def solver(self) -> Any:
        return GradientSolver(self)


def build_for_gradients(data: Data, settings: Settings) -> GradientProblem:
    family, operator = settings.family, data.design.is_operator
    if settings.dropout or (operator and (settings.standardize or settings.batch_size)):
        raise ValueError(
            "gradient methods do not take dropout, nor standardize or batch_size for an operator"
        )
    if settings.batch_size and family.name == "cox":
        raise ValueError(f"batch_size needs a loss that is a sum over rows, unlike {family!r}")
    view, x_shift, given = None, None, data
    y_shift: Any = 0.0
    if settings.fit_intercept:
        family.require_finite_intercept(data.y, data.weight)
        if family.shifts_with_y:
            y, y_shift = centre_rows(data.y, data.weight)
            data = replace(data, y=y)
    if not operator:
        view, design, x_shift = view_of(data, settings, None)
        data = data.on(design, data.schema)
    problem = GradientProblem(data.schema, settings, view, None, y_shift, x_shift, data=data)
    return replace(problem, rows=lambda: given, by_gradient=True)


class GradientSolver:
    """The backend.

    A point is (n_outputs, n_features + 1): the coefficients of the centred and scaled columns, and
    last that of a constant column, which is scaled like the largest direction among the others.
    """

    def __init__(self, problem: Any) -> None:
        self.problem, self.settings, self.data = problem, problem.settings, problem.data
        data, settings, p = self.data, self.settings, problem.schema.n_features
        self.X, self.rng = data.design.rows, np.random.default_rng(settings.random_state)
        self.centre = settings.fit_intercept * (self.X.T @ data.weight)
        self.scale = (
            np.ones(p) if problem.view is None else Statistics.of(problem.view).scale.copy()
        )
        self.loss = settings.family.loss(data.y, data.weight, None)
        groups = np.arange(column_groups(settings, p).max() + 1)
        self.penalty = Point(
            problem.penalty_maker()(), groups, len(data.y), self.scale, settings.fit_intercept
        )
        self.places = self.penalty.output, self.penalty.column
        self.factor = column_factors(settings, p)
        self.constant, self.stopped = 0.0, False
        self.spread = self._largest_eigenvalue()
        self.constant = settings.fit_intercept * self.spread**0.5
        self.point = np.zeros((len(data.y), p + 1))
        self.null_loss = self.loss.value(self._fit_free(np.zeros(0, int), self.point)[0])
        self.length = self._column_norms()[self.penalty.column]
        self.lipschitz, self.started = self.spread, time.perf_counter()

    def _predict(self, point: Floats, rows: Any = None) -> Floats:
        X, offset = self.X if rows is None else self.X[rows], self.data.offset
        coef, intercept = self._unscale(point)
        eta = np.ascontiguousarray((X @ coef.T).T + intercept[:, None])
        return eta if offset is None else eta + (offset if rows is None else offset[:, rows])

    def _correlate(self, residual: Floats, rows: Any = None) -> Floats:
        X, totals = self.X if rows is None else self.X[rows], residual.sum(axis=1, keepdims=True)
        columns = ((X.T @ residual.T).T - totals * self.centre) * self.scale
        return np.hstack([columns, totals * self.constant])

    def _unscale(self, point: Floats) -> tuple[Floats, Floats]:
        coef = point[:, :-1] * self.scale
        return coef, point[:, -1] * self.constant - coef @ self.centre

    def _prox(self, alpha: float, point: Floats, step: float) -> Floats:
        end, z = np.zeros_like(point), point[self.places]
        end[self.places] = self.penalty.prox(alpha, z, np.full(len(z), 1 / step))
        return end

    def _column_norms(self) -> Floats:
        if self.problem.view is not None:
            return np.append(Statistics.of(self.problem.view).norm, self.constant)
        signs = self.rng.choice([-1.0, 1.0], (N_PROBES, len(self.data.weight)))
        products = self._correlate(signs * np.sqrt(self.data.weight))
        return np.sqrt(np.mean(products**2, axis=0))

    def _largest_eigenvalue(self) -> float:
        """Of the weighted covariance, roughly: by the power method."""
        vector, size = self.rng.standard_normal((1, len(self.scale) + 1)), 1.0
        for _ in range(8):
            coef, intercept = self._unscale(vector / size)
            vector = self._correlate((self.X @ coef[0] + intercept)[None] * self.data.weight)
            size = float(np.linalg.norm(vector)) or 1.0
        if not np.isfinite(size):
            raise ValueError("X gives NaN or infinity in its products")
        return size

    def _fit_free(self, columns: np.ndarray, point: Floats) -> tuple[Floats, Floats, float]:
        """Fit these columns and the intercept. Return eta, the dual point and their inflation."""
        settings, p = self.settings, len(self.scale)
        held = point.copy()
        held[:, columns] = 0
        units = np.zeros((p, max(len(columns), 1)))
        units[columns, np.arange(len(columns))] = 1
        bounds = {
            name: as_vector(bound, name, p, "feature", infinite=True)[columns]
            for name in ("lower", "upper")
            if (bound := getattr(settings, name)) is not None and len(columns)
        }
        free = Settings(
            settings.family, penalty_factor=0, fit_intercept=settings.fit_intercept, **bounds
        )
        design = Design.of(self.X @ units if len(columns) else np.zeros((self.X.shape[0], 1)))
        schema = replace(self.data.schema, n_features=units.shape[1])
        data = replace(self.data.on(design, schema), offset=self._predict(held))
        problem = build_problem(data, free)
        *vectors, inflation = problem.solver().null_dual()
        eta, dual = (np.frombuffer(vector).reshape(data.y.shape) for vector in vectors)
        if type(settings.family) is Gaussian:  # its offset went into y
            eta = eta + data.offset
        return eta + np.reshape(problem.y_shift, (-1, 1)), dual, inflation

    def certify(self, alpha: float, point: Floats) -> Summary:
        """The dual point is the residual once the unpenalised coefficients are optimal."""
        is_free = np.append(self.factor == 0, True) & (alpha > 0)
        eta, dual, inflation = self._predict(point), np.empty(self.data.y.shape), 1.0
        excess = self.loss.value(eta, dual)
        if alpha:
            eta, dual, inflation = self._fit_free(np.flatnonzero(self.factor == 0), point)
        excess -= self.loss.value(eta)
        g = self._correlate(dual)[self.places] * ~is_free[self.penalty.column]
        tol = self.settings.tol if alpha else exact_residual(self.settings.tol)
        return self.penalty.certify(
            alpha, point[self.places], self.loss, eta, dual, g, self.length,
            null_loss=self.null_loss, tol=max(tol, 1e-13), inflation=inflation, excess=excess,
        )  # fmt: skip

    def _verdict(self, alpha: float, summary: Summary) -> int | None:
        objective, _, gap, _, status = summary
        if self.settings.callback:
            self.stopped = self.problem.report(self.started, alpha, objective, gap)
        if status != Status.STALLED:
            return status
        return Status.STOPPED if self.stopped else None

    def accelerate(self, alpha: float) -> tuple[Summary, int, int]:
        """FISTA, with a step that adapts both ways, and restarts when momentum turns uphill."""
        point = before = self._prox(0, self.point, 1)
        eta = eta_before = self._predict(point)
        residual, new_residual = np.empty_like(eta), np.empty_like(eta)
        n_steps = since_restart = next_check = 0
        while True:
            if n_steps >= min(next_check, self.settings.max_iter):
                self.point, summary = point, self.certify(alpha, point)
                status, next_check = self._verdict(alpha, summary), 10 + n_steps * 21 // 20
                if status is not None or n_steps >= self.settings.max_iter:
                    return summary, n_steps, Status.OUT_OF_ITERATIONS if status is None else status
            momentum = since_restart / (since_restart + 3)
            ahead, eta_ahead = (
                point + momentum * (point - before),
                eta + momentum * (eta - eta_before),
            )
            self.loss.value(eta_ahead, residual)
            negative_gradient, self.lipschitz = self._correlate(residual), self.lipschitz * 0.9
            for _ in range(200):
                new = self._prox(
                    alpha, ahead + negative_gradient / self.lipschitz, 1 / self.lipschitz
                )
                new_eta, length = self._predict(new), np.vdot(new - ahead, new - ahead)
                self.loss.value(new_eta, new_residual)
                curvature = np.vdot(residual - new_residual, new_eta - eta_ahead)
                if curvature <= self.lipschitz * length or length <= 1e-28 * np.vdot(new, new):
                    break
                self.lipschitz *= 2
            self.lipschitz /= 0.9 if length == 0 else 1
            since_restart = 0 if np.vdot(ahead - new, new - point) > 0 else since_restart + 1
            before, eta_before, point, eta, n_steps = point, eta, new, new_eta, n_steps + 1

    def descend_stochastically(self, alpha: float) -> tuple[Summary, int, int]:
        """Mini-batch steps, each followed by weight decay and soft-thresholding: the prox."""
        data, size = self.data, self.settings.batch_size or 1
        point = best = self._prox(0, self.point, 1)
        rows_in_play = np.flatnonzero(data.weight)
        n_batches = -(-len(rows_in_play) // size)
        trace = np.sum(Statistics.of(self.problem.view).norm ** 2) + self.constant**2
        spread = (self.spread + trace / size) * data.weight.max() * len(rows_in_play)
        best_loss, best_epoch, epoch, status = np.inf, 0, 0, None
        curvature = np.empty(data.y.shape)
        self.loss.value(np.full(data.y.shape, self.loss.first_guess()), None, curvature)
        summary, rate = self.certify(alpha, point), 1 / (spread * curvature.sum(axis=1).max())
        while status is None and epoch < self.settings.max_iter:
            epoch, trial = epoch + 1, point
            step = rate / (1 + epoch / 10)
            with np.errstate(over="ignore", invalid="ignore"):
                for rows in np.array_split(self.rng.permutation(rows_in_play), n_batches):
                    y, residual = data.y[:, rows].copy(), np.empty((len(data.y), len(rows)))
                    loss = self.settings.family.loss(y, data.weight[rows] * n_batches, None)
                    loss.value(np.ascontiguousarray(self._predict(trial, rows)), residual)
                    trial = self._prox(alpha, trial + step * self._correlate(residual, rows), step)
                if not self.loss.value(self._predict(trial)) <= 1.5 * summary[0]:
                    rate /= 4  # the loss curves more than least squares: take the epoch back
                    continue
            point, summary = trial, self.certify(alpha, trial)
            status = self._verdict(alpha, summary)
            held_out = self.problem.validation_loss(*self._unscale(point))
            if held_out is None or held_out < best_loss:
                best, best_loss, best_epoch = point, held_out or 0, epoch
            elif epoch - best_epoch >= self.problem.patience:
                status = Status.STOPPED
        if best is not point:
            summary, status = self.certify(alpha, best), Status.STOPPED
        self.point = best
        return summary, epoch, Status.OUT_OF_ITERATIONS if status is None else status

    def alpha_max(self) -> float:
        rest = self._prox(0, 0 * self.point, 1)
        eta, dual, _ = self._fit_free(np.flatnonzero(self.factor == 0), rest)
        g, loss, penalised = self._correlate(dual)[:, :-1], self.loss.value(eta), self.factor > 0
        if self.settings.l1_ratio > 0 or loss <= 0:
            return self.penalty.alpha_max(self._correlate(dual)[self.places])
        return float(
            (g[:, penalised] ** 2 / self.factor[penalised]).sum() / loss / NULL_RIDGE_SHARE
        )

    def duality_gap(self, coef: Floats, intercept: Floats, alpha: float) -> float:
        self.warm_start(coef)
        self.point[:, -1] = (intercept + coef @ self.centre) / (self.constant or 1)
        allowed = np.allclose(self._prox(0, self.point, 1), self.point, 1e-14, 0)
        return self.certify(alpha, self.point)[2] if allowed else np.inf

    def warm_start(self, coef: Floats) -> None:
        self.point[:, :-1] = coef / self.scale

    def advance(self, alphas: Floats, first: int, stop: int, max_nonzero: int) -> tuple[Fits, bool]:
        alpha, problem = float(alphas[first]), self.problem
        rest = self._prox(0, 0 * self.point, 1)
        if self.settings.max_iter and not self._value(alpha, self.point) <= self._value(
            alpha, rest
        ):
            self.point = rest
        method = self.descend_stochastically if self.settings.batch_size else self.accelerate
        summary, n_iter, status = method(alpha)
        coef, intercept = self._unscale(self.point)
        intercept += problem.y_shift - (0 if problem.x_shift is None else coef @ problem.x_shift)
        coef = problem.within_bounds(coef).reshape(1, -1)
        fits = Fits.of_dense(coef, [intercept], [(*summary[:4], n_iter, status)])
        fits, goes_on = fits.within(max_nonzero)
        return fits, goes_on and not self.stopped

    def _value(self, alpha: float, point: Floats) -> float:
        return self.loss.value(self._predict(point)) + self.penalty.value(alpha, point[self.places])

    def null_space(self) -> None:
        """Steps from 0 stay in the span of the rows, and so end at the shortest minimiser."""
