"""Ridge regression without penalty factors or bounds: by a factor, or by conjugate gradients."""

from collections.abc import Callable
from math import log

import numpy as np

from ._data import Data
from ._design import Design
from ._direct_ridge import Solution, WeightedRows
from ._inputs import Floats
from ._moments import gram_cost, row_products_cost
from ._options import Settings
from ._spectrum import convergence_rate, ideal_rate, mean_eigenvalue, product_cost
from ._storage import is_worth_filling, stored_for_speed
from ._views import LARGE_OFFSET, Statistics, monitor_for
from ._wide_ridge import LEAST_ALPHA, is_worth_exactness

USUAL_PASSES = 60  # over X, of an iterative fit
STEP_OVERHEAD = 4e4  # nanoseconds in Python
MOST_STEPS = 3000  # of conjugate gradients, where there is no factor to turn to
DEAREST_FACTOR = 2e9  # nanoseconds, past which the general solver may be quicker
EXACT = 1e-10  # the relative residual that stands in for a factor's
SHORT = 16  # entries of a column, below which passes by rows are several times quicker
TINY = np.finfo(float).tiny


def solve_ridge(
    design: Design, targets: np.ndarray, alphas: Floats, settings: Settings
) -> Solution | None:
    """None where the general solver is the better way."""
    if design.is_operator or design.is_remote:
        return None
    data, (n, p) = Data.of(design, targets, settings), design.shape
    if not design.is_sparse:  # a dense copy of sparse X pays for a factor alone
        data = stored_for_speed(data, settings)
    cost, pass_cost = _factor_cost(data, alphas, settings), product_cost(data.lean)
    exact = is_worth_exactness(cost, USUAL_PASSES * pass_cost * len(alphas), settings.tol)
    steps = cost / (STEP_OVERHEAD + pass_cost * (3 + len(alphas)) / 2)  # at the factor's price
    rows = None
    if _steps_suffice(data.lean, alphas.min(), settings.tol, exact, steps):
        rows, most_steps = WeightedRows(data, settings), min(steps, MOST_STEPS, settings.max_iter)
        if solution := _iterate(rows, alphas, exact, int(most_steps)):
            return solution
    elif exact and p < min(n, (40 * n) ** 0.5) and len(alphas) == 1 and not data.lean.is_sparse:
        return None  # X'X is the main cost, and the general solver finds X'y in the same pass
    if steps > MOST_STEPS / 2 and cost > DEAREST_FACTOR:
        return None
    if rows is None or is_worth_filling(design, settings):
        rows = WeightedRows(stored_for_speed(data, settings), settings)
    return rows.solve(alphas) if rows.resolves(alphas.min()) else None


def _factor_cost(data: Data, alphas: Floats, settings: Settings) -> float:
    """Nanoseconds for the Gram matrix and a factor for each alpha; infinite if there is no room."""
    (n, p), size = data.design.shape, min(data.design.shape)
    if 24 * size**2 > settings.memory_budget:
        return np.inf
    cost = gram_cost(data) if p < n else row_products_cost(data.lean)
    if is_worth_filling(data.design, settings):
        cost = min(cost, n * p * (3 + 0.025 * size))
    return cost + len(set(alphas.tolist())) * 0.012 * size**3


def _steps_suffice(design: Design, alpha: float, tol: float, exact: bool, steps: float) -> bool:
    """Whether so many steps of conjugate gradients are likely to be more than enough."""
    if steps < 8 or alpha == 0:
        return False
    share = alpha / (alpha + mean_eigenvalue(design))  # the penalty's, of the curvature
    fall = log(EXACT) if exact else log(max(min(tol, 1) * share, TINY)) / 2
    return all(  # the first is the quicker to find
        fall > 0.7 * steps * log(max(rate(design) * (1 - share), 0.01))
        for rate in (ideal_rate, convergence_rate)
    )


def _iterate(rows: WeightedRows, alphas: Floats, exact: bool, most_steps: int) -> Solution | None:
    """Conjugate gradients; if X is tall, preconditioned by the diagonal. None if they are slow.

    If X is tall, the duality gap is the squared residual over 2 alpha. Otherwise it is half of it,
    and the dual's value is alpha * solution @ y / 2. The gap must also be small beside what the fit
    explains, or a strong penalty would leave the coefficients at 0.
    """
    variance, strength, tol = Statistics.of(rows.view).variance, alphas[:, None], rows.settings.tol
    if tol < 1e-13 or alphas.min() <= LEAST_ALPHA * variance.sum():
        return None  # rounding would matter
    if rows.view.largest_offset > LARGE_OFFSET:
        return None
    times_gram, right = _gram_product(rows), rows.right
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


def _gram_product(rows: WeightedRows) -> Callable[[Floats], Floats]:
    """vectors @ rows.gram, from X. Only the short side is centred, or changes its layout."""
    X, weight, root, centre = rows.design, rows.data.weight, rows.root, rows.centre
    if X.is_sparse and not rows.tall and X.size < SHORT * X.shape[1]:
        X = X if X.rows is X.values else Design.of(X.rows, to_multiply=True)
    transposed, monitor = Design.of(X.values.T, to_multiply=True), monitor_for(rows.settings)

    def tall(vectors: Floats) -> Floats:
        fitted = X.times(vectors.T, monitor)
        if not rows.data.uniform:
            fitted *= weight[:, None]
        gain = weight[0] if rows.data.uniform else 1
        image = np.multiply(transposed.times(fitted, monitor).T, gain, order="C")
        image -= (vectors @ centre)[:, None] * centre
        return image

    def wide(vectors: Floats) -> Floats:
        coef = transposed.times((vectors * root).T, monitor)
        image = np.ascontiguousarray(X.times(coef, monitor).T)
        image -= (image @ rows.mean_leverage)[:, None]
        image *= root
        return image

    return tall if rows.tall else wide


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)[:, None]
