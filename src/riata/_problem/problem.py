"""A problem in the solver's terms, built from rows or from moments."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from .._inputs.arrays import Floats, as_floats
from .._inputs.design import Design
from .._models.families import Gaussian
from .._models.options import UPDATES, Settings
from .._models.penalties import column_bounds, penalty_maker
from .._results.fits import Schema
from .._results.reporting import Iteration
from ..core import (
    GaussianLoss,
    GramLoss,
    GramMatrix,
    Loss,
    Monitor,
    Penalty,
    Solver,
    SparseGramMatrix,
    View,
)
from .data import Data
from .moments import Moments
from .views import Statistics, centre_rows, correlate, monitor_for, view_of


@dataclass
class Problem:
    """The solver sees X less `x_shift` and y less `y_shift`; its loss is `excess` too high."""

    schema: Schema
    settings: Settings
    view: Any
    make_loss: Any
    y_shift: Floats | float = 0.0
    x_shift: Floats | None = None
    ridge: Floats | None = None
    excess: float | None = None
    design: Design | None = None  # beneath the view
    data: Any = None  # if the solver works on its rows in memory
    rows: Callable[[], Data] | None = None  # to go back to, if this form has lost too many digits
    amplification: float = 1.0  # the rounding error of a sum of products, in units of epsilon
    by_gradient: bool = False
    spare_memory: float = 0.0  # for a screening copy of X
    cache: dict[str, Any] = field(default_factory=dict)  # outlives a change of the penalty

    def solver(self) -> Solver:
        return Solver(
            self.view, self.make_loss(), self.penalty_maker()(), **self.solver_arguments()
        )

    @property
    def has_rows_in_memory(self) -> bool:
        """Whether the compiled solver would read the rows themselves."""
        return self.data is not None and not self.by_gradient

    @property
    def means(self) -> Floats:
        """Of the caller's columns, or 0 without an intercept."""
        centre = Statistics.of(self.view).centre
        return centre if self.x_shift is None else centre + self.x_shift

    def within_bounds(self, coef: Floats) -> Floats:
        """Take out the rounding of a change of units."""
        bounds = column_bounds(self.settings, self.schema.n_features)
        return np.clip(coef, *bounds) if bounds else coef

    def penalty_maker(self) -> Callable[[], Penalty]:
        settings, schema = self.settings, self.schema
        joint = (schema.n_outputs or 1) > 1 and (settings.joint or not schema.family.classifies)
        return penalty_maker(settings, schema.n_features, joint)

    def solver_arguments(self) -> dict[str, Any]:
        """Those that follow the view, the loss and the penalty."""
        settings = self.settings
        return {
            "monitor": monitor_for(settings),
            "tol": settings.tol,
            "max_iter": settings.max_iter,
            "update": UPDATES.index(settings.update),
            "seed": settings.random_state if settings.selection == "random" else None,
            "memory_budget": settings.memory_budget,
            "screening_copy_budget": self.spare_memory,
            "ridge": self.ridge,
            "source": {
                "amplification": self.amplification,
                "relative_error": 0.0,
                "squared": self.data is None and type(settings.family) is Gaussian,
                "has_rows": self.rows is not None,
                "has_dual": self.excess is None,
            },
            "callback": settings.callback and partial(self.report, time.perf_counter()),
        }

    def report(self, start: float, alpha: float, objective: float, gap: float) -> bool:
        objective -= self.excess or 0
        step = Iteration(time.perf_counter() - start, alpha, objective, gap)
        return bool(self.settings.callback(step))

    def coefficients(self, value: Any, name: str) -> Floats:
        coef = as_floats(value, name)
        if coef.shape != self.schema.coef_shape:
            raise ValueError(f"{name} must have shape {self.schema.coef_shape}, not {coef.shape}")
        return np.array(coef, order="C")


def build_problem(data: Data, settings: Settings, spare_memory: float = 0.0) -> Problem:
    """The problem on rows in memory. It costs one pass over X."""
    family, weight = settings.family, data.weight
    least_squares = type(family) is Gaussian
    if settings.fit_intercept:
        family.require_finite_intercept(data.y, weight)
    y = data.y_less_offset if least_squares else data.y
    centred, y_shift = centre_rows(y, weight) if settings.fit_intercept else (y, 0.0)
    # A mixture of several outputs correlates with a column about as strongly as they all do.
    mixed = centred[0] if len(y) == 1 else 2**0.5 * np.sin(np.arange(1, len(y) + 1) ** 2) @ centred
    view, design, x_shift = view_of(data, settings, mixed * weight)
    if not family.shifts_with_y:
        centred, y_shift = y, 0.0
    make_loss: Callable[[], Loss] = partial(family.loss, centred, weight, data.offset)
    if least_squares:
        if not np.isfinite(np.vdot(centred, centred)):
            raise ValueError("y has a value too large to square")
        make_loss = partial(GaussianLoss, centred, weight, data.uniform)
    ridge = dropout_ridge(settings, view, x_shift)
    problem = Problem(data.schema, settings, view, make_loss, y_shift, x_shift, ridge)
    problem.design, problem.data, problem.rows = design, data, lambda: data
    problem.amplification, problem.spare_memory = amplification_of(design), spare_memory
    return problem


def amplification_of(design: Design) -> float:
    """The errors of a sum over the rows add at random. Dense sums are split into many parts."""
    return 1 + design.shape[0] ** 0.5 / (4 if design.is_sparse else 100)


def target_products(problem: Problem) -> tuple[Floats, float]:
    """X'y and y'y of least squares on rows, both centred and weighted."""
    y, weight = problem.data.y_less_offset, problem.data.weight
    y = centre_rows(y, weight)[0] if problem.settings.fit_intercept else y
    xy = Statistics.of(problem.view).product[None]
    return xy if len(y) == 1 else correlate(problem.view, y * weight), float(np.vdot(y * weight, y))


def with_gram(problem: Problem, xx: Floats, xy: Floats, yy: float) -> Problem:
    """The same problem, to be solved from these products in place of its rows."""
    rowless = build_from_gram(problem.schema, problem.settings, xx, xy, yy)
    rowless.rows, rowless.ridge = problem.rows, problem.ridge
    rowless.amplification = problem.amplification
    return replace(rowless, y_shift=problem.y_shift, x_shift=problem.means)


def build_from_moments(
    schema: Schema, settings: Settings, moments: Moments, rows: Callable[[], Data] | None = None
) -> Problem:
    m = moments if settings.fit_intercept else moments.about_zero()
    problem = build_from_gram(schema, settings, m.xx, m.xy, m.yy)
    problem.y_shift, problem.x_shift, problem.rows = m.y_mean, m.x_mean, rows
    problem.ridge = dropout_ridge(settings, problem.view, m.x_mean)
    return problem


def build_from_gram(schema: Schema, settings: Settings, xx: Any, xy: Floats, yy: float) -> Problem:
    matrix = (GramMatrix if type(xx) is np.ndarray else SparseGramMatrix)(xx)
    null_residual = xy[0] if len(xy) == 1 else None
    view = View(matrix, None, True, null_residual, False, settings.standardize, Monitor())
    problem = Problem(schema, settings, view, partial(GramLoss, matrix, xy, yy))
    problem.ridge = dropout_ridge(settings, view, None)
    return problem


def dropout_ridge(settings: Settings, view: View, shift: Floats | None) -> Floats | None:
    """Dropout at rate q adds q / (1 - q) times each column's mean square, before any `shift`."""
    if not settings.dropout:
        return None
    statistics = Statistics.of(view)
    centre = statistics.centre if shift is None else statistics.centre + shift
    return settings.dropout / (1 - settings.dropout) * (statistics.variance + centre * centre)
