"""Ridge regression without penalty factors or bounds: by a factor, or by conjugate gradients."""

from functools import cache, partial
from math import ceil, log, log10

import numpy as np
from scipy.linalg import lapack

from ._data import Data
from ._design import Design
from ._direct_ridge import Solution, WeightedRows
from ._draft import LEAST_GAIN, can_draft, draft_cost, draft_gram
from ._inputs import Floats
from ._moments import PRODUCT_COST, gram_cost, gram_product, row_products_cost
from ._options import Settings
from ._spectrum import ideal_rate, mean_eigenvalue, product_cost
from ._storage import is_worth_filling, stored_for_speed
from ._views import Statistics
from ._wide_ridge import LEAST_ALPHA, is_worth_exactness

USUAL_PASSES = 60  # over X, of an iterative fit
STEP_OVERHEAD = 4e4  # nanoseconds in Python
MOST_STEPS = 3000  # of conjugate gradients, where there is no factor to turn to
DEAREST_FACTOR = 2e9  # nanoseconds, past which the general solver may be quicker
EXACT = 1e-10  # the relative residual that stands in for a factor's
TINY = np.finfo(float).tiny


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
    cost, drafts = _factor_cost(data, alphas, settings, accuracy)
    pass_cost = product_cost(data.lean)
    exact = is_worth_exactness(cost, USUAL_PASSES * pass_cost * len(alphas), settings.tol)
    steps = cost / (STEP_OVERHEAD + pass_cost * (3 + len(alphas)) / 2)  # at the factor's price
    if _steps_suffice(data.lean, alphas.min(), settings.tol, exact, steps):
        most_steps = int(min(steps, MOST_STEPS, settings.max_iter))
        if solution := _iterate(rows(), alphas, exact, most_steps):
            return solution
    if steps > MOST_STEPS / 2 and cost > DEAREST_FACTOR:
        return None
    if drafts and (solution := _refine(rows(), alphas[0], accuracy)):
        return solution
    stored = stored_for_speed(data, settings) if design.is_sparse else data
    direct = rows() if stored is data else WeightedRows(stored, settings)
    return direct.solve(alphas)


def _factor_cost(
    data: Data, alphas: Floats, settings: Settings, accuracy: float
) -> tuple[float, bool]:
    """Nanoseconds for a solution by factors, and whether that is by a draft's."""
    whole, drafted = _gram_cost(data, settings), draft_cost(data, ceil(-log10(accuracy) / 4))
    can_refine = 0 < alphas.min() == alphas.max() and settings.tol >= 1e-13
    drafts = can_refine and drafted < 0.9 * whole < np.inf
    factors = len(set(alphas.tolist())) * 0.012 * min(data.design.shape) ** 3
    return (drafted if drafts else whole) + factors, drafts


def _gram_cost(data: Data, settings: Settings) -> float:
    """Nanoseconds for the smaller Gram matrix; infinite if there is no room."""
    (n, p), size = data.design.shape, min(data.design.shape)
    if 24 * size**2 > settings.memory_budget:
        return np.inf
    cost = gram_cost(data) if p < n else row_products_cost(data.lean)
    if is_worth_filling(data.design, settings):
        return min(cost, n * p * (3 + PRODUCT_COST * size))
    return cost


def _steps_suffice(design: Design, alpha: float, tol: float, exact: bool, steps: float) -> bool:
    """Whether so many steps of conjugate gradients are likely to be more than enough."""
    if steps < 8 or alpha == 0 or not design.is_sparse:
        return False
    share = alpha / (alpha + mean_eigenvalue(design))  # the penalty's, of the curvature
    fall = log(EXACT) if exact else log(max(min(tol, 1) * share, TINY)) / 2
    return fall > 0.7 * steps * log(max(ideal_rate(design) * (1 - share), 0.01))


def _iterate(rows: WeightedRows, alphas: Floats, exact: bool, most_steps: int) -> Solution | None:
    """Conjugate gradients; if X is tall, preconditioned by the diagonal. None if they are slow.

    If X is tall, the duality gap is the squared residual over 2 alpha. Otherwise it is half of it,
    and the dual's value is alpha * solution @ y / 2. The gap must also be small beside what the fit
    explains, or a strong penalty would leave the coefficients at 0.
    """
    variance, strength, tol = Statistics.of(rows.view).variance, alphas[:, None], rows.settings.tol
    if tol < 1e-13 or alphas.min() <= LEAST_ALPHA * variance.sum():
        return None  # rounding would matter
    if not rows.view.can_centre_implicitly:
        return None
    times_gram, right = gram_product(rows.data, rows.design, rows.view, rows.settings), rows.right
    compliance = 1 / (variance + strength) if rows.tall else 1.0
    solution, residual, direction = np.zeros_like(right), right.copy(), np.zeros_like(right)
    yy, first, before = _dots(rows.y, rows.y), _dots(right, right), np.ones_like(strength)
    for step in range(most_steps):
        square = _dots(residual, residual)
        if not exact or (square <= EXACT**2 * first).all():
            value = _dots(solution, right)
            size = np.minimum(yy - value, value) if rows.tall else value
            if (square <= tol * strength * size).all():
                return *rows.expand(solution), np.full(len(alphas), step)
        if step == max(most_steps // 3, 8) and square.sum() > 1e-2 * first.sum():
            break
        downhill = residual * compliance if rows.tall else residual
        slope = _dots(residual, downhill) if rows.tall else square
        direction *= slope / before
        direction += downhill
        image = times_gram(direction)
        image += strength * direction
        length = slope / np.maximum(_dots(direction, image), TINY)
        solution += length * direction
        residual -= length * image
        before = np.maximum(slope, TINY)
    return None


def _refine(rows: WeightedRows, alpha: float, accuracy: float) -> Solution | None:
    """Iterative refinement on a draft's factor, to a relative error in the fit. None if slow."""
    squares = _dots(rows.y, rows.y)[:, 0]
    if not can_draft(rows.view) or squares.max() > 1e200 or rows.y[squares < 1e-200].any():
        return None
    m, tail = min(rows.design.shape), rows.y if rows.tall else None
    draft = draft_gram(rows.data, rows.view, rows.settings, tail)
    (matrix,) = rows.penalised(draft[:m, :m], np.array([alpha]))
    diagonal = matrix.diagonal().copy()
    factor, failure = lapack.dpotrf(matrix.T, lower=True, clean=False, overwrite_a=True)
    if failure:
        return None
    # Errors last longest along nearly dependent lines, where the first steps hardly show them.
    inflation = (diagonal / factor.diagonal() ** 2).max()
    accuracy = max(accuracy / inflation, EXACT)

    def divide(right: Floats) -> tuple[Floats, Floats]:
        """The step for a residual, with its length and the length of its change to the fit."""
        step = lapack.dpotrs(factor, right.T, lower=True)[0].T
        if rows.settings.fit_intercept and not rows.tall:
            step -= (step @ rows.root)[:, None] * rows.root
        return step, np.sqrt([_dots(step, step), abs(_dots(step, right))])

    solution, size = divide(draft[m:, :m] if rows.tall else rows.y)
    before = 1.0
    while True:
        coef = solution if rows.tall else rows.transposed_times(solution)
        misfit = rows.times(coef)
        np.subtract(rows.y, misfit, out=misfit)
        downhill = rows.transposed_times(misfit) if rows.tall else misfit
        step, length = divide(downhill - alpha * solution)
        error = (length / np.maximum(size, length + TINY)).max()
        if error * max(error / before, 1e-6 * inflation) <= accuracy:  # what this step leaves
            coef = coef + (step if rows.tall else rows.roughly_transposed_times(step))
            return coef, rows.y_mean - coef @ rows.x_mean, np.ones(len(coef), int)
        if not error * LEAST_GAIN <= before:
            return None
        solution, before = solution + step, error


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)[:, None]
