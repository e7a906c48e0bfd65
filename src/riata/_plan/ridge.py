"""Chooses how to solve plain ridge regression for many targets, and to leave one row out."""

from functools import cache, partial
from math import ceil, log, log10

import numpy as np

from .._backends.leave_one_out import RidgeFactors, RidgeSpectrum
from .._backends.ridge import (
    EXACT,
    TINY,
    Solution,
    WeightedRows,
    by_conjugate_gradients,
    by_refinement,
)
from .._inputs.arrays import Floats
from .._inputs.design import Design
from .._models.options import Settings
from .._problem.data import Data
from .costs import (
    PRODUCT_COST,
    gram_cost,
    has_room,
    ideal_rate,
    is_worth_exactness,
    low_precision_cost,
    mean_eigenvalue,
    product_cost,
    row_products_cost,
)
from .storage import dense_copy_pays, stored_for_speed

USUAL_PASSES = 60  # over X, of an iterative fit
STEP_OVERHEAD = 4e4  # nanoseconds in Python
MOST_STEPS = 3000  # of conjugate gradients, where there is no factor to turn to
COSTLIEST_FACTOR = 2e9  # nanoseconds, past which the general solver may be quicker


def solve_ridge(
    design: Design, targets: np.ndarray, alphas: Floats, settings: Settings, precision: float
) -> Solution | None:
    """None where the general solver is the better way. Results will be rounded to `precision`."""
    if design.is_operator or design.is_remote:
        return None
    data = Data.of(design, targets, settings)
    if not design.is_sparse:  # a dense copy of sparse X pays for a factor alone
        data = stored_for_speed(data, settings)
    rows, accuracy = cache(partial(WeightedRows, data, settings)), max(precision, EXACT)
    cost, rounds = _factor_cost(data, alphas, settings, accuracy)
    pass_cost = product_cost(data.quickest)
    exact = is_worth_exactness(cost, USUAL_PASSES * pass_cost * len(alphas), settings.tol)
    steps = cost / (STEP_OVERHEAD + pass_cost * (3 + len(alphas)) / 2)  # at the factor's price
    if _steps_suffice(data.quickest, alphas.min(), settings.tol, exact, steps):
        most_steps = int(min(steps, MOST_STEPS, settings.max_iter))
        if solution := by_conjugate_gradients(rows(), alphas, exact, most_steps):
            return solution
    if steps > MOST_STEPS / 2 and cost > COSTLIEST_FACTOR:
        return None
    if rounds and (solution := by_refinement(rows(), alphas[0], accuracy)):
        return solution
    stored = stored_for_speed(data, settings) if design.is_sparse else data
    direct = rows() if stored is data else WeightedRows(stored, settings)
    return direct.solve(alphas)


def _factor_cost(
    data: Data, alphas: Floats, settings: Settings, accuracy: float
) -> tuple[float, bool]:
    """Nanoseconds for a solution by factors, and whether that is in low precision."""
    whole = _gram_cost(data, settings)
    rounded = low_precision_cost(data, ceil(-log10(accuracy) / 4))
    can_refine = 0 < alphas.min() == alphas.max() and settings.tol >= 1e-13
    rounds = bool(can_refine and rounded < 0.9 * whole < np.inf)
    factors = len(set(alphas.tolist())) * 0.012 * min(data.design.shape) ** 3
    return (rounded if rounds else whole) + factors, rounds


def _gram_cost(data: Data, settings: Settings) -> float:
    """Nanoseconds for the smaller Gram matrix; infinite if there is no room."""
    (n, p), size = data.design.shape, min(data.design.shape)
    if not has_room(settings, 3 * size**2):
        return np.inf
    cost = gram_cost(data) if p < n else row_products_cost(data.quickest)
    if dense_copy_pays(data.design, settings):
        return min(cost, n * p * (3 + PRODUCT_COST * size))
    return cost


def _steps_suffice(design: Design, alpha: float, tol: float, exact: bool, steps: float) -> bool:
    """Whether so many steps of conjugate gradients are likely to be more than enough."""
    if steps < 8 or alpha == 0 or not design.is_sparse:
        return False
    share = alpha / (alpha + mean_eigenvalue(design))  # the penalty's, of the curvature
    fall = log(EXACT) if exact else log(max(min(tol, 1) * share, TINY)) / 2
    return fall > 0.7 * steps * log(max(ideal_rate(design) * (1 - share), 0.01))


def _forms_by_root(rows: WeightedRows) -> float:
    """Nanoseconds to multiply tall X by a triangle, and to sum the squares."""
    (n, p), design = rows.design.shape, rows.design
    return 0.25 * design.size * p + 1.5 * n * p if design.is_sparse else n * p * (0.027 * p + 0.7)


def _forms_by_entries(rows: WeightedRows) -> float:
    (n, p), design = rows.design.shape, rows.design
    if not design.is_sparse:
        return np.inf
    return 0.012 * p**3 + 3 * p * p + 30 * n + design.size * (8 + 2 * design.size / n)


def leave_one_out_fits(rows: WeightedRows, alphas: Floats) -> RidgeFactors | RidgeSpectrum:
    """Whichever takes fewer nanoseconds."""
    size, (n, p), design = len(rows.gram), rows.design.shape, rows.design
    forms = rows.tall * min(_forms_by_root(rows), _forms_by_entries(rows))
    basis = rows.tall * (design.size * p * (0.25 if design.is_sparse else 0.045) + 2.5 * n * p)
    cheap = len(alphas) * (forms + 0.025 * size**3) < basis + (0.2 * size + 50) * size**2
    cheap = cheap and has_room(rows.settings, (len(alphas) + 2) * size**2)
    if cheap and rows.resolves(alphas.min()):
        return RidgeFactors(rows, alphas, _forms_by_entries(rows) < _forms_by_root(rows))
    return RidgeSpectrum(rows, alphas)
