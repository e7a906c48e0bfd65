"""A problem in the solver's terms, posed from rows or from moments."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ._data import Data
from ._design import Design
from ._draft import can_draft, draft_cost, draft_gram
from ._families import Gaussian
from ._inputs import Floats, as_floats
from ._moments import Moments, gram_cost, gram_matrix, gram_product, is_tiny
from ._options import UPDATES, Settings
from ._penalties import column_bounds, column_factors, penalty_maker
from ._results import Schema
from ._storage import spare_memory, stored_for_speed
from ._views import Statistics, centre_rows, correlate, monitor_for, view_of
from .core import (
    GaussianLoss,
    GramLoss,
    GramMatrix,
    Monitor,
    Penalty,
    Solver,
    SparseGramMatrix,
    View,
)

USUAL_CORRECTIONS = 4  # of a draft, down to rounding


class Iteration(NamedTuple):
    """What a `callback` receives. `time` is in seconds since the solver started."""

    time: float
    alpha: float
    objective: float
    gap: float


class Draft(NamedTuple):
    """The moments of a problem whose `xx` is only a draft, and the exact product with X'X."""

    xx: Floats
    xy: Floats
    yy: float
    times_gram: Callable[[Floats], Floats]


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
    draft: Draft | None = None
    rows: Callable[[], Data] | None = None  # to go back to, if this form has lost too many digits
    n_terms: int = 1  # in each sum of products
    by_gradient: bool = False

    def solver(self) -> Solver:
        return Solver(
            self.view, self.make_loss(), self.penalty_maker()(), **self.solver_arguments()
        )

    def is_wide_ridge(self, highest: float = np.inf) -> bool:
        """Whether this is a plain L2 penalty on rows in memory, and XX' is the smaller product."""
        settings = self.settings
        if (
            (highest and settings.l1_ratio)
            or self.data is None
            or self.design is None
            or self.view is None
        ):
            return False
        (n, p), special = self.design.shape, (settings.penalty, settings.batch_size, self.ridge)
        if any(option is not None for option in special) or settings.solver == "gradient":
            return False
        return p > n and 40 * n * n <= settings.memory_budget and settings.update == "auto"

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
            "screening_copy_budget": spare_memory(self.data.design, settings) if self.data else 0,
            "ridge": self.ridge,
            "source": {
                "amplification": 1 + self.n_terms**0.5 / 100,  # a long sum's errors add at random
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


def pose(
    data: Data, settings: Settings, n_alphas: int = 0, lowest: float = 0.0, may_draft: bool = False
) -> Problem:
    """Pose a fit of `n_alphas` down to `lowest`, which say whether a full Gram matrix would pay.

    If it `may_draft` that, the caller must see to the problem's `draft`.
    """
    family, weight = settings.family, data.weight
    least_squares = type(family) is Gaussian
    if settings.fit_intercept:
        family.require_finite_intercept(data.y, weight)
    if n_alphas > 1 or (n_alphas and not lowest * settings.l1_ratio):
        data = stored_for_speed(data, settings)
    may_draft = may_draft and least_squares and _draft_pays(data, settings)
    y = data.y_less_offset if least_squares else data.y
    centred, y_shift = centre_rows(y, weight) if settings.fit_intercept else (y, 0.0)
    # A mixture of several outputs correlates with a column about as strongly as they all do.
    probe = centred[0] if len(y) == 1 else 2**0.5 * np.sin(np.arange(1, len(y) + 1) ** 2) @ centred
    view, design, x_shift = view_of(data, settings, probe * weight)
    is_large = design.size > (1e5 if design.is_sparse else 1e6)
    if n_alphas and is_large and share_entering(view, settings, lowest) > 0.25:
        lean, data = data.lean, stored_for_speed(data, settings)  # even a lone fit will be long
        if data.lean is not lean:
            view, design, x_shift = view_of(data, settings, probe * weight)
    problem = Problem(data.schema, settings, view, partial(family.loss, y, weight, data.offset))
    problem.x_shift, problem.design, problem.data = x_shift, design, data
    problem.rows, problem.n_terms = lambda: data, len(weight)
    if family.shifts_with_y:
        problem.make_loss, problem.y_shift = (
            partial(family.loss, centred, weight, data.offset),
            y_shift,
        )
    if not least_squares:
        return problem
    if not np.isfinite(np.vdot(centred, centred)):
        raise ValueError("y has a value too large to square")
    problem.make_loss = partial(GaussianLoss, centred, weight, data.uniform)
    problem.ridge = dropout_ridge(settings, view, x_shift)
    drafts = may_draft and not design.is_sparse and can_draft(view)
    pays = partial(full_gram_pays, data, settings, n_alphas, drafts=drafts)
    if not (pays(1.0) and pays(share_entering(view, settings, lowest))):
        return problem
    centre, _, product, _ = Statistics.of(view)
    xy = product[None] if len(y) == 1 else correlate(view, centred * weight)
    xx = (draft_gram if drafts else gram_matrix)(data, view, settings)
    yy = float(np.vdot(centred * weight, centred))
    rowless = pose_gram(data.schema, settings, xx, xy, yy)
    if drafts:
        rowless.draft = Draft(xx, xy, yy, gram_product(data, design, view, settings))
        design.cache["drafted"] = True
    x_shift = centre if x_shift is None else centre + x_shift
    rowless.rows, rowless.n_terms = problem.rows, problem.n_terms
    return replace(rowless, y_shift=y_shift, x_shift=x_shift, ridge=problem.ridge)


def _drafted_cost(data: Data) -> float:
    """Nanoseconds for a draft, its corrections, and the steps between them."""
    return draft_cost(data, USUAL_CORRECTIONS) + 20 * data.design.shape[1] ** 2


def _draft_pays(data: Data, settings: Settings) -> bool:
    """Whether it beats the exact X'X, which a `Design` that is fitted again would rather keep."""
    if is_tiny(data.design) or "drafted" in data.design.cache:
        return False
    watched = settings.callback or settings.progress or settings.max_iter < Settings.max_iter
    if watched or settings.dropout:
        return False  # they would tell the draft from X'X
    if not _drafted_cost(data) < 0.85 * gram_cost(data):
        return False
    # A certificate moves free columns, so it would be the draft's.
    return bool(column_factors(settings, data.design.shape[1]).all())


def share_entering(view: View, settings: Settings, alpha: Any, xy: Floats | None = None) -> float:
    """Of the columns, each on its own. `xy` defaults to their products with the view's probe."""
    _, _, product, gain = Statistics.of(view)
    levels = abs((product if xy is None else xy) * gain)
    return np.count_nonzero(levels >= alpha * settings.l1_ratio) / levels.size


def row_cost(design: Design) -> float:
    """Nanoseconds for a pass over all the columns, once they are gathered as float64."""
    return design.matrix.pass_cost * (1 if design.is_sparse else 8 / design.values.itemsize)


def pose_moments(
    schema: Schema, settings: Settings, moments: Moments, rows: Callable[[], Data] | None = None
) -> Problem:
    m = moments if settings.fit_intercept else moments.about_zero()
    problem = pose_gram(schema, settings, m.xx, m.xy, m.yy)
    problem.y_shift, problem.x_shift, problem.rows = m.y_mean, m.x_mean, rows
    problem.ridge = dropout_ridge(settings, problem.view, m.x_mean)
    return problem


def pose_gram(schema: Schema, settings: Settings, xx: Any, xy: Floats, yy: float) -> Problem:
    matrix = (GramMatrix if type(xx) is np.ndarray else SparseGramMatrix)(xx)
    probe = xy[0] if len(xy) == 1 else None
    view = View(matrix, None, True, probe, False, settings.standardize, Monitor())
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


def full_gram_pays(
    data: Data, settings: Settings, n_alphas: int, entering: float, drafts: bool = False
) -> bool:
    """Whether X'X at once beats passes over the rows, if this share of the columns enters."""
    (n, p), n_outputs = data.design.shape, len(data.y)
    pass_cost, cost = row_cost(data.lean) * n_outputs, gram_cost(data)
    if not n_alphas or p > n or settings.update == "residual":
        return False
    if 64 * p * p > settings.memory_budget or p * p * n_outputs > 20 * pass_cost:
        return False  # it is too large to hold, or to sweep over
    checks = min(n_alphas + 1, 4) * (0.2 + 0.8 / n_outputs)  # outputs share these passes
    passes = checks + entering * (12 - 6 * p / n + 0.6 * n_alphas)  # its own sweeps are not free
    # The working set would need a Gram matrix of its own too.
    by_rows = pass_cost * passes + 3 * n * n_alphas + entering**2 * cost / 2
    return by_rows > (_drafted_cost(data) if drafts else cost) + 5e4
