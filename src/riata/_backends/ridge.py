"""Ridge regression from the smaller of X'X and XX', for any number of targets at once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from .._inputs.arrays import Floats
from .._inputs.design import Design
from .._models.options import Settings
from .._problem.data import Data
from .._problem.low_precision import LEAST_GAIN, low_precision_gram, suits_low_precision
from .._problem.moments import gram_matrix, gram_product, is_tiny, row_products
from .._problem.views import Statistics, centre_rows, correlate, monitor_for, view_of

type Solution = tuple[Floats, Floats, np.ndarray]  # each target's coefficients, intercept and steps

LEAST_CURVATURE = 1e-7  # of the Gram matrix's norm: a solution then has nine good digits
LEAST_ALPHA = 1e-9  # of the total variance, for conjugate gradients to be clear of rounding
EXACT = 1e-10  # the relative residual that stands in for a factor's
TINY = np.finfo(float).tiny


def lift_of(gram: Floats) -> float:
    """Centring leaves XX' singular along the root of the weights. A factor adds this there."""
    return float(np.trace(gram)) / len(gram)


class WeightedRows:
    """X and y, centred and times the square root of the weights.

    At any alpha, (gram + alpha) @ solution = right. The solution is the coefficients if X is
    `tall`, and otherwise the mixture of rows that makes them.
    """

    def __init__(self, data: Data, settings: Settings) -> None:
        if data.design.is_operator or data.design.is_remote:
            raise ValueError("leave-one-out errors need X in memory: cross-validate on a few folds")
        self.data, self.settings = data, settings
        self.view, self.design, shift = view_of(self.data, settings, None)
        self.centre, (n, p) = Statistics.of(self.view).centre, data.design.shape
        self.x_mean = self.centre if shift is None else self.centre + shift
        self.sqrt_weight, self.tall = np.sqrt(data.weight), p < n
        self.mean_leverage = settings.fit_intercept * data.weight
        y = data.y_less_offset
        if settings.fit_intercept:
            self.y, self.y_mean = centre_rows(y, data.weight)
        else:
            self.y, self.y_mean = y.copy(), np.zeros(len(y))
        self.y *= self.sqrt_weight

    @cached_property
    def gram(self) -> Floats:
        if (size := 24 * min(self.design.shape) ** 2) > self.settings.memory_budget:
            raise MemoryError(
                f"a Gram matrix of X and its factors need {size / 1e9:.3g} GB, which is over "
                "memory_budget: cross-validate on a few folds"
            )
        if self.tall:
            return gram_matrix(self.data, self.view, self.settings)
        gram = row_products(self.design, self.view, self.settings)
        if self.data.uniform:
            gram *= self.data.weight[0]
        else:
            gram *= np.outer(self.sqrt_weight, self.sqrt_weight)
        return gram

    @cached_property
    def right(self) -> Floats:
        return self.transposed_times(self.y) if self.tall else self.y

    def multiplier(self, band: slice) -> Callable[[Floats], Floats]:
        """Multiplies a matrix by these rows of X, centred but without their weights."""
        X, centre = self.design, self.centre
        if not self.view.can_centre_implicitly or is_tiny(X):
            return (X.values[band] - centre).__matmul__
        X = X if band == slice(None) else Design.of(X.rows[band], to_multiply=True)
        monitor = monitor_for(self.settings)

        def times(right: Floats) -> Floats:
            product = X.times(right, monitor)
            product -= centre @ right
            return product

        return times

    def times(self, coef: Floats) -> Floats:
        """coef @ X.T, if the view can centre implicitly."""
        product = self.design.times(coef.T, monitor_for(self.settings)).T
        product -= (coef @ self.centre)[:, None]
        product *= self.sqrt_weight
        return product

    def roughly_transposed_times(self, left: Floats) -> Floats:
        """left @ X in the precision of dense X, if the view can centre implicitly."""
        X, left = self.design.values, left * self.sqrt_weight
        unit = abs(left).max(axis=1, keepdims=True) + np.finfo(float).tiny
        return (left / unit).astype(X.dtype) @ X * unit - left.sum(axis=1)[:, None] * self.centre

    def transposed_times(self, left: Floats) -> Floats:
        """left @ X"""
        scale = self.sqrt_weight[0] if self.data.uniform else 1
        left = left if self.data.uniform else left * self.sqrt_weight
        are_few = len(left) <= max(self.design.matrix.most_vectors, 1)
        if are_few or not self.view.can_centre_implicitly:
            return correlate(self.view, left) * scale
        product = self.design.transposed.times(left.T, monitor_for(self.settings)).T
        product -= left.sum(axis=1, keepdims=True) * self.centre
        return np.multiply(product, scale, order="C")

    @cached_property
    def gram_size(self) -> float:
        return float(np.linalg.norm(self.gram))

    def resolves(self, alpha: float) -> bool:
        """Whether rounding in the Gram matrix is negligible beside alpha."""
        if alpha >= LEAST_CURVATURE * self.gram_size and alpha > 0:
            return True
        if not self.tall:
            return False
        # A Cholesky factor is as accurate as if every column had the same units.
        matrix = self.penalised(self.gram, np.array([alpha]))[0]
        scale = np.sqrt(matrix.diagonal() + np.finfo(float).tiny)
        factor, failure = lapack.dpotrf(matrix / scale / scale[:, None], overwrite_a=True)
        return not failure and lapack.dpocon(factor, len(factor) ** 0.5)[0] >= LEAST_CURVATURE

    def penalised(self, gram: Floats, alphas: Floats) -> Floats:
        """Upper triangles of gram + alpha, which is definite for an alpha that it resolves."""
        matrices = np.empty((len(alphas), *gram.shape))
        matrices[0] = gram
        if not self.tall:
            along = np.sqrt(lift_of(gram) * self.mean_leverage)
            blas.dsyr(1.0, along, lower=True, a=matrices[0].T, overwrite_a=True)
        matrices[1:] = matrices[0]
        matrices.reshape(len(alphas), -1)[:, :: len(gram) + 1] += alphas[:, None]
        return matrices

    def solve(self, alphas: Floats) -> Solution | None:
        """By factors, given an alpha for each target. None if rounding could matter."""
        if not self.resolves(alphas.min()):
            return None
        solution = np.empty_like(self.right)
        for alpha in set(alphas.tolist()):
            same = alphas == alpha
            matrix, right = self.penalised(self.gram, np.array([alpha]))[0].T, self.right[same].T
            _, solved, failure = lapack.dposv(matrix, right, lower=True, overwrite_a=True)
            if failure:
                return None
            solution[same] = solved.T
        return *self.expand(solution), np.ones(len(alphas), int)

    def expand(self, solution: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts."""
        coef = solution if self.tall else self.transposed_times(solution)
        return coef, self.y_mean - coef @ self.x_mean


def by_conjugate_gradients(
    rows: WeightedRows, alphas: Floats, exact: bool, most_steps: int
) -> Solution | None:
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
    inverse_diagonal = 1 / (variance + strength) if rows.tall else 1.0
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
        negative_gradient = residual * inverse_diagonal if rows.tall else residual
        slope = _dots(residual, negative_gradient) if rows.tall else square
        direction *= slope / before
        direction += negative_gradient
        image = times_gram(direction)
        image += strength * direction
        length = slope / np.maximum(_dots(direction, image), TINY)
        solution += length * direction
        residual -= length * image
        before = np.maximum(slope, TINY)
    return None


def by_refinement(rows: WeightedRows, alpha: float, accuracy: float) -> Solution | None:
    """Iterative refinement on a low-precision factor, to a relative `accuracy`. None if slow."""
    squares = _dots(rows.y, rows.y)[:, 0]
    is_in_range = squares.max() <= 1e200 and not rows.y[squares < 1e-200].any()
    if not (is_in_range and suits_low_precision(rows.view)):
        return None
    m, tail = min(rows.design.shape), rows.y if rows.tall else None
    rounded = low_precision_gram(rows.data, rows.view, rows.settings, tail)
    (matrix,) = rows.penalised(rounded[:m, :m], np.array([alpha]))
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
            step -= (step @ rows.sqrt_weight)[:, None] * rows.sqrt_weight
        return step, np.sqrt([_dots(step, step), abs(_dots(step, right))])

    solution, size = divide(rounded[m:, :m] if rows.tall else rows.y)
    before = 1.0
    while True:
        coef = solution if rows.tall else rows.transposed_times(solution)
        misfit = rows.times(coef)
        np.subtract(rows.y, misfit, out=misfit)
        negative_gradient = rows.transposed_times(misfit) if rows.tall else misfit
        step, length = divide(negative_gradient - alpha * solution)
        error = (length / np.maximum(size, length + TINY)).max()
        if error * max(error / before, 1e-6 * inflation) <= accuracy:  # what this step leaves
            coef = coef + (step if rows.tall else rows.roughly_transposed_times(step))
            return coef, rows.y_mean - coef @ rows.x_mean, np.ones(len(coef), int)
        if not error * LEAST_GAIN <= before:
            return None
        solution, before = solution + step, error


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)[:, None]
