"""The one place that chooses a route. docs/architecture.md gives the reason for each."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from .._backends.coordinate import CoordinateDescent
from .._backends.dual_newton import DualNewton
from .._backends.low_precision import LowPrecisionGram
from .._backends.protocol import Backend
from .._backends.row_span import RowSpan, span_rows
from .._inputs.design import Design
from .._models.families import Gaussian
from .._models.options import Settings
from .._models.penalties import column_bounds, column_factors
from .._problem.data import Data, Storage
from .._problem.low_precision import suits_low_precision
from .._problem.moments import gram_matrix, is_tiny
from .._problem.problem import Problem, build_problem, target_products, with_gram
from .costs import (
    AFFORDABLE,
    convergence_rate,
    corrected_gram_cost,
    gram_cost,
    has_room,
    ideal_rate,
    is_worth_exactness,
    mean_eigenvalue,
    product_cost,
    row_cost,
    row_products_cost,
    share_entering,
    share_of_digits,
    spare_memory,
)
from .storage import stored_for_speed
lazy from .._backends.dask import build_on_dask
lazy from .._backends.gradient import GradientSolver, build_for_gradients
lazy from .._backends.orthogonal import OrthogonalNewton

DUAL_NEWTON_STEPS = 15  # that an alpha usually takes


@dataclass(frozen=True)
class Plan:
    """How a problem is to be solved: a key of `ROUTES`, and the form of X that it reads."""

    route: str
    storage: Storage = "given"

    def __str__(self) -> str:
        return f"{self.route}, on {'X as' if self.storage == 'given' else 'a'} {self.storage}"


def plan_problem(data: Data, settings: Settings, n_alphas: int = 0, lowest: float = 0.0) -> Problem:
    """The problem, in the storage that suits a fit of `n_alphas` down to `lowest`."""
    design = data.design
    gradient = design.is_operator or settings.batch_size is not None
    if gradient and settings.solver == "coordinate":
        raise ValueError("a LinearOperator and batch_size need solver='gradient'")
    if gradient or settings.solver == "gradient":
        if design.is_remote:
            raise ValueError("gradient methods do not take a Dask array")
        return build_for_gradients(data, settings)
    if design.is_remote:
        return build_on_dask(data, settings)
    if n_alphas > 1 or (n_alphas and not lowest * settings.l1_ratio):
        data = stored_for_speed(data, settings)
    problem = build_problem(data, settings, spare_memory(design, settings))
    is_large = design.size > (1e5 if design.is_sparse else 1e6)
    if n_alphas and is_large and share_entering(problem.view, settings, lowest) > 0.25:
        stored = stored_for_speed(data, settings)  # even a lone fit will be long
        if stored.quickest is not data.quickest:
            return build_problem(stored, settings, problem.spare_memory)
    return problem


def choose_route(problem: Problem, n_alphas: int, lowest: float | None) -> Plan:
    """The cheapest of the routes that apply. `lowest` is None on an automatic grid."""
    if problem.by_gradient:
        return Plan("gradient")
    if not problem.has_rows_in_memory:
        return Plan("gram" if problem.design is None else "dask")
    if _can_span(problem, n_alphas, lowest) and _span_pays(problem, n_alphas, lowest):
        route = "row span"
    elif _can_guide(problem, n_alphas, lowest):
        route = "dual newton"
    elif not _can_square(problem, n_alphas, lowest):
        route = "rows"
    else:
        route = _cheapest_for_least_squares(problem, n_alphas, lowest or 0.0)
    return Plan(route, problem.data.storage)


def start_backend(plan: Plan, problem: Problem, n_alphas: int, lowest: float | None) -> Backend:
    """Start on a plan's route. If that cannot take the problem, it is a ValueError."""
    applies, start = ROUTES[plan.route]
    if not applies(problem, n_alphas, lowest):
        raise ValueError(f"the route {plan.route!r} cannot take this problem")
    return start(problem, lowest)


# What each route can take.


def _has_rows(problem: Problem, *_: object) -> bool:
    return problem.has_rows_in_memory


def _can_square(problem: Problem, *_: object) -> bool:
    """Least squares needs only X'X and X'y."""
    settings, has_gram = problem.settings, problem.data is None and problem.design is None
    is_squared = type(settings.family) is Gaussian and settings.update != "residual"
    return has_gram or (problem.has_rows_in_memory and is_squared)


def _can_round(problem: Problem, n_alphas: int, lowest: float | None) -> bool:
    """A low-precision Gram matrix must not show, in a report or in the fit of a free column."""
    settings = problem.settings
    if not (problem.has_rows_in_memory and _can_square(problem) and n_alphas == 1 and lowest):
        return False
    is_watched = settings.callback or settings.progress or settings.max_iter < Settings.max_iter
    (n, p), is_dense = problem.data.design.shape, not problem.data.quickest.is_sparse
    if is_watched or settings.dropout or not is_dense or n <= p:
        return False
    return bool(column_factors(settings, p).all()) and suits_low_precision(problem.view)


def _is_wide_ridge(problem: Problem, has_l1: bool) -> bool:
    """Whether this is a plain L2 penalty on rows in memory, and XX' is the smaller product."""
    settings = problem.settings
    if has_l1 or not problem.has_rows_in_memory or settings.update != "auto":
        return False
    n, p = problem.data.design.shape
    is_plain = settings.penalty is None and problem.ridge is None
    return is_plain and p > n and has_room(settings, 5 * n * n)


def _can_span(problem: Problem, n_alphas: int, lowest: float | None) -> bool:
    settings, is_unpenalised = problem.settings, n_alphas == 1 and lowest == 0
    start_matters = settings.coef_init is not None and settings.max_iter < Settings.max_iter
    if start_matters or settings.lower is not None or settings.upper is not None:
        return False
    return _is_wide_ridge(problem, settings.l1_ratio > 0 and not is_unpenalised)


def _can_guide(problem: Problem, *_: object) -> bool:
    settings = problem.settings
    if not (_is_wide_ridge(problem, settings.l1_ratio > 0) and type(settings.family) is Gaussian):
        return False
    n, p = problem.data.design.shape
    is_started = settings.coef_init is not None or not settings.max_iter
    if p < 2 * n or len(problem.data.y) > 1 or is_started:
        return False
    return bool(column_bounds(settings, p) and column_factors(settings, p).all())


# When each pays.


def _span_pays(problem: Problem, n_alphas: int, lowest: float | None) -> bool:
    assert problem.design is not None
    design, n, tol = problem.design, problem.design.shape[0], problem.settings.tol
    curved = type(problem.settings.family) is not Gaussian
    factoring = 0.08 * n**3
    cost = row_products_cost(design) + factoring
    if is_worth_exactness(cost, 0, tol):
        # At this size a curved loss is not made exact, and a strong penalty takes few steps.
        large = curved and factoring > AFFORDABLE / 10
        return not (large and lowest and 4 * lowest > mean_eigenvalue(design))
    spared = max(product_cost(design) - 0.2 * n * n, 0) * len(problem.data.y)
    saving = (90 + 60 * n_alphas) * spared * share_of_digits(tol)
    if curved and 0.4 * saving <= cost < saving:  # only if correlated columns slow the steps
        return convergence_rate(design) > max(ideal_rate(design), 0.45)
    return cost < saving


def _cheapest_for_least_squares(problem: Problem, n_alphas: int, lowest: float) -> str:
    data, settings = problem.data, problem.settings
    route, cost = "gram", 0 if "gram" in problem.cache else gram_cost(data)
    # A `Design` that is fitted again would rather keep the exact matrix.
    is_first = not is_tiny(data.design) and "rounded" not in data.design.cache
    if (
        is_first
        and corrected_gram_cost(data) < 0.85 * cost
        and _can_round(problem, n_alphas, lowest)
    ):
        route, cost = "low-precision gram", corrected_gram_cost(data)
    if not full_gram_pays(data, settings, n_alphas, 1.0, cost):
        return "rows"
    entering = share_entering(problem.view, settings, lowest)
    return route if full_gram_pays(data, settings, n_alphas, entering, cost) else "rows"


def full_gram_pays(
    data: Data, settings: Settings, n_alphas: int, entering: float, cost: float
) -> bool:
    """Whether X'X at this cost beats passes over the rows, if this share of the columns enters."""
    (n, p), n_outputs = data.design.shape, len(data.y)
    pass_cost = row_cost(data.quickest) * n_outputs
    if p > n or not has_room(settings, 8 * p * p) or p * p * n_outputs > 20 * pass_cost:
        return False  # it is too large to hold, or to sweep over
    checks = min(n_alphas + 1, 4) * (0.2 + 0.8 / n_outputs)  # outputs share these passes
    passes = checks + entering * (12 - 6 * p / n + 0.6 * n_alphas)  # its own sweeps are not free
    # The working set would need a Gram matrix of its own too.
    by_rows = pass_cost * passes + 3 * n * n_alphas + entering**2 * gram_cost(data) / 2
    return by_rows > cost + 5e4


# How each starts.


def _on_gram(problem: Problem, _: object = None) -> Backend:
    if not problem.has_rows_in_memory:
        return CoordinateDescent(problem)
    if "gram" not in problem.cache:
        xx = gram_matrix(problem.data, problem.view, problem.settings)
        problem.cache["gram"] = xx, *target_products(problem)
    return CoordinateDescent(with_gram(problem, *problem.cache["gram"]))


def _guided(problem: Problem, _: object) -> Backend:
    assert problem.design is not None
    n_sweeps = row_products_cost(problem.design) / (2 * problem.design.matrix.pass_cost)
    return CoordinateDescent(problem, DualNewton(problem, DUAL_NEWTON_STEPS * n_sweeps))


ROUTES: dict[str, tuple[Callable[..., bool], Callable[[Problem, float | None], Backend]]] = {
    "rows": (_has_rows, lambda problem, _: CoordinateDescent(problem)),
    "gram": (_can_square, _on_gram),
    "low-precision gram": (_can_round, lambda problem, _: LowPrecisionGram(problem)),
    "row span": (
        _can_span,
        lambda problem, lowest: span_rows(problem, lowest) or CoordinateDescent(problem),
    ),
    "dual newton": (_can_guide, _guided),
    "orthogonal": (
        lambda problem, *_: problem.has_rows_in_memory and problem.ridge is None,
        lambda problem, _: OrthogonalNewton(problem),
    ),
    "gradient": (
        lambda problem, *_: problem.by_gradient,
        lambda problem, _: GradientSolver(problem),
    ),
    "dask": (
        lambda problem, *_: problem.data is None and problem.design is not None,
        lambda problem, _: CoordinateDescent(problem),
    ),
}


def more_stable(backend: Backend, problem: Problem) -> Backend | None:
    """The backend for what this one could not prove, if there is one. `problem` is the first form.

    A change of basis and a Gram matrix give way to the rows, and those to an orthogonal factor.
    """
    present = backend.problem
    if isinstance(backend, LowPrecisionGram):
        return _on_gram(problem)
    if isinstance(backend, RowSpan):
        return backend.more_stable() or CoordinateDescent(problem)
    if present.rows is None or isinstance(backend, OrthogonalNewton):
        return None
    if present.has_rows_in_memory:  # dropout leaves no dependence
        return OrthogonalNewton(present) if present.ridge is None else None
    if problem.has_rows_in_memory:
        return CoordinateDescent(problem)
    data = present.rows()
    if data.design.is_operator or data.design.is_remote:
        n, p = data.design.shape
        if not has_room(problem.settings, p * (n + p)):
            return None
        data = data.on(Design.of(data.design @ np.eye(p)), data.schema)
    return CoordinateDescent(build_problem(data, replace(problem.settings, solver="auto")))
