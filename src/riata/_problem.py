"""A problem in the solver's terms, posed from rows or from moments."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._data import Data
from ._design import Design
from ._families import Gaussian
from ._inputs import Floats, as_floats
from ._moments import Moments, Statistics, covariance, gram_cost
from ._options import UPDATES, Settings
from ._penalties import penalty_maker
from ._results import Schema
from ._threads import cancel_flag
from .core import loss
from .core.gram import GramLoss, GramMatrix
from .core.matrix import View
from .core.monitor import Monitor
from .core.solve import Solver


class Iteration(NamedTuple):
    """What a `callback` receives. `time` is in seconds since the solver started."""

    time: float
    alpha: float
    objective: float
    gap: float


@dataclass
class Problem:
    """The solver sees X less `x_shift` and y less `y_shift`; its loss is `excess` too high."""

    schema: Schema
    settings: Settings
    view: View
    make_loss: Callable[[], loss.Loss]
    y_shift: Floats | float = 0.0
    x_shift: Floats | None = None
    ridge: Floats | None = None
    excess: float | None = None

    def solver(self) -> Solver:
        settings, schema = self.settings, self.schema
        joint = (schema.n_outputs or 1) > 1 and (settings.joint or not schema.family.classifies)
        return Solver(
            self.view,
            self.make_loss(),
            penalty_maker(settings, schema.n_features, joint)(),
            Monitor(cancel_flag()),
            settings.tol,
            settings.max_iter,
            UPDATES.index(settings.update),
            settings.random_state if settings.selection == "random" else None,
            settings.memory_budget,
            self.ridge,
            self.excess is None,
            settings.callback and partial(self._report, time.perf_counter()),
        )

    def _report(self, start: float, alpha: float, objective: float, gap: float) -> bool:
        objective -= self.excess or 0
        step = Iteration(time.perf_counter() - start, alpha, objective, gap)
        return bool(self.settings.callback(step))

    def coefficients(self, value: Any, name: str) -> Floats:
        coef = as_floats(value, name)
        if coef.shape != self.schema.coef_shape:
            raise ValueError(f"{name} must have shape {self.schema.coef_shape}, not {coef.shape}")
        return np.array(coef, order="C")


def view_of(
    data: Data, settings: Settings, probe: Floats | None
) -> tuple[View, Design, Floats | None]:
    """The view of X, the design beneath it, and what that design has subtracted from X."""
    design, shift, monitor = data.design, None, Monitor(cancel_flag())
    arguments = data.weight, data.uniform, probe, settings.fit_intercept, settings.standardize
    view = View(design.matrix, *arguments, monitor)
    if design.is_sparse and view.largest_offset > 10:
        # Centring that is applied after the products would cancel in these columns.
        statistics = Statistics.of(view)
        columns = statistics.mean**2 > 100 * statistics.variance
        design, shift = design.shifted(columns, int(data.weight.argmax()))
        view = View(design.matrix, *arguments, monitor)
    return view, design, shift


def pose(data: Data, settings: Settings, n_alphas: int = 0, lowest: float = 0.0) -> Problem:
    """Pose a fit of `n_alphas` down to `lowest`, which say whether a full Gram matrix would pay."""
    family, weight = settings.family, data.weight
    least_squares = type(family) is Gaussian
    if settings.fit_intercept:
        family.require_finite_intercept(data.y, weight)
    y = data.y if data.offset is None or not least_squares else data.y - data.offset
    y_shift: Any = 0.0
    centred = y
    if settings.fit_intercept:
        origin = y[:, 0 if data.uniform else weight.argmax(), None]  # a constant y gives 0 exactly
        centred = y - origin
        y_shift = centred @ weight
        centred -= y_shift[:, None]
        y_shift += origin[:, 0]
    view, design, x_shift = view_of(data, settings, centred[0] * weight if len(y) == 1 else None)
    problem = Problem(data.schema, settings, view, partial(family.loss, y, weight, data.offset))
    problem.x_shift = x_shift
    if not least_squares:
        return problem
    if not np.isfinite(np.vdot(centred, centred)):
        raise ValueError("y has a value too large to square")
    problem.make_loss = partial(loss.Gaussian, centred, weight, data.uniform)
    problem.y_shift = y_shift
    if settings.dropout:
        statistics = Statistics.of(view)
        mean = statistics.mean if x_shift is None else statistics.mean + x_shift
        problem.ridge = _dropout_ridge(settings, statistics.variance + mean * mean)
    if not full_gram_pays(design, view, settings, n_alphas, lowest, len(y)):
        return problem

    mean, variance, *_, product = Statistics.of(view)
    xx = covariance(design, None if data.uniform else weight, mean, variance, settings.n_threads)
    if not settings.fit_intercept:
        xx = xx + np.outer(mean, mean)
    xy = product[None] if len(y) == 1 else view.correlate(centred * weight)
    x_mean = (mean if x_shift is None else mean + x_shift) * settings.fit_intercept
    yy = float(np.vdot(centred * weight, centred))
    xy = np.frombuffer(xy).reshape(len(y), -1)
    return _pose_gram(data.schema, settings, xx, xy, yy, y_shift, x_mean, problem.ridge)


def pose_moments(schema: Schema, settings: Settings, moments: Moments) -> Problem:
    ridge = None
    if settings.dropout:
        ridge = _dropout_ridge(settings, moments.xx.diagonal() + moments.x_mean**2)
    m = moments if settings.fit_intercept else moments.about_zero()
    return _pose_gram(schema, settings, m.xx, m.xy, m.yy, m.y_mean, m.x_mean, ridge)


def _pose_gram(
    schema: Schema,
    settings: Settings,
    xx: Floats,
    xy: Floats,
    yy: float,
    y_shift: Any,
    x_shift: Floats,
    ridge: Floats | None,
) -> Problem:
    matrix = GramMatrix(xx)
    probe = xy[0] if len(xy) == 1 else None
    view = View(matrix, None, True, probe, False, settings.standardize, Monitor())
    make_loss = partial(GramLoss, matrix, xy, yy)
    return Problem(schema, settings, view, make_loss, y_shift, x_shift, ridge)


def _dropout_ridge(settings: Settings, mean_square: Floats) -> Floats:
    return settings.dropout / (1 - settings.dropout) * mean_square


def full_gram_pays(
    design: Design, view: View, settings: Settings, n_alphas: int, lowest: float, n_outputs: int
) -> bool:
    """Whether X'X at once beats passes over the working set's rows at every alpha."""
    n, p = design.shape
    if not n_alphas or p > n or settings.update == "residual":
        return False
    if 24 * (p * n_outputs) ** 2 > settings.memory_budget:
        return False
    row_cost = design.matrix.pass_cost * n_outputs
    passes_if_all_enter = 12 + 0.6 * n_alphas
    saving = row_cost * min(n_alphas + 1, 4) + 3 * n * n_alphas - gram_cost(design) - 5e4
    if saving + row_cost * passes_if_all_enter <= 0:
        return False
    if saving > 0 or n_outputs > 1:
        return True
    statistics = Statistics.of(view)
    entering = np.mean(abs(statistics.product * statistics.gain) >= lowest * settings.l1_ratio)
    # The working set would need its own Gram matrix too.
    return (
        saving + entering * row_cost * passes_if_all_enter + entering**2 * gram_cost(design) / 2 > 0
    )
