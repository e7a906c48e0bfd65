"""Ridge regression from the smaller of X'X and XX', for any number of targets at once."""

from collections.abc import Iterator
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ._data import Data
from ._design import Design
from ._inputs import Floats
from ._moments import gram_cost, gram_matrix, row_products, row_products_cost
from ._options import Settings
from ._thinning import thinned
from ._views import LARGE_OFFSET, Statistics, centre_rows, monitor_for, view_of
from ._wide_ridge import AFFORDABLE, LEAST_ALPHA, is_worth_exactness
from .core.monitor import Monitor

Solution = tuple[Floats, Floats, np.ndarray]  # each target's coefficients, intercept and steps

USUAL_PASSES = 60  # over X, of an iterative fit
PATIENCE = 50  # times that cost, for a factor once conjugate gradients have proved slow
MOST_STEPS = 100  # of conjugate gradients, before a preconditioned method would be better


def solve_ridge(
    design: Design, targets: np.ndarray, alphas: Floats, settings: Settings
) -> Solution | None:
    """Without penalty factors or bounds. None where the general solver is the better way."""
    (n, p), size = design.shape, min(design.shape)
    if design.is_operator or design.is_remote:
        return None
    data = thinned(Data.of(design, targets, settings), settings)
    cost = gram_cost(data) if p < n else row_products_cost(data.lean)
    cost += len(set(alphas.tolist())) * 0.012 * size**3
    iterating = USUAL_PASSES * data.lean.matrix.pass_cost * len(alphas)
    has_room = 24 * size**2 <= settings.memory_budget
    direct = has_room and is_worth_exactness(cost, iterating, settings.tol)
    if direct and p < n and len(alphas) == 1 and not data.lean.is_sparse:
        return None  # the general solver finds X'y in the same pass as X'X
    rows = WeightedRows(data, settings)
    most_steps = min(settings.max_iter, MOST_STEPS, 1 + int(USUAL_PASSES / 2 * cost / iterating))
    if not direct and (solution := rows.iterate(alphas, settings.tol, most_steps)):
        return solution
    affordable = has_room and cost <= PATIENCE * max(iterating, AFFORDABLE)
    return rows.solve(alphas) if affordable and rows.resolves(alphas.min()) else None


class WeightedRows:
    """X and y, centred and times the `root` of the weights.

    At any alpha, (gram + alpha) @ solution = right. The solution is the coefficients if X is
    `tall`, and otherwise the mixture of rows that makes them.
    """

    def __init__(self, data: Data, settings: Settings) -> None:
        if data.design.is_operator or data.design.is_remote:
            raise ValueError("leave-one-out errors need X in memory: cross-validate on a few folds")
        self.data, self.settings = thinned(data, settings), settings
        self.view, self.design, shift = view_of(self.data, settings, None)
        self.centre, (n, p) = Statistics.of(self.view).centre, data.design.shape
        self.x_mean = self.centre if shift is None else self.centre + shift
        self.root, self.tall = np.sqrt(data.weight), p < n
        self.mean_leverage = settings.fit_intercept * data.weight
        y = data.y_less_offset
        if settings.fit_intercept:
            self.y, self.y_mean = centre_rows(y, data.weight)
        else:
            self.y, self.y_mean = y.copy(), np.zeros(len(y))
        self.y *= self.root

    @cached_property
    def monitor(self) -> Monitor:
        return monitor_for(self.settings)

    @cached_property
    def gram(self) -> Floats:
        if 3 * min(self.design.shape) ** 2 > self.settings.memory_budget:
            raise MemoryError("X is too large for a Gram matrix: cross-validate on a few folds")
        if self.tall:
            return gram_matrix(self.data, self.view, self.settings)
        gram = row_products(self.design, self.view)
        gram *= self.data.weight[0] if self.data.uniform else np.outer(self.root, self.root)
        return gram

    @property
    def lift(self) -> float:
        """Centring leaves XX' singular along the root of the weights. A factor adds this there."""
        return self.gram.trace() / len(self.gram)

    @cached_property
    def right(self) -> Floats:
        return self.transposed_times(self.y) if self.tall else self.y

    def times(self, right: Floats) -> Floats:
        """X @ right"""
        product = next(self.unweighted_bands(right, len(self.root)))
        product *= self.root[:, None]
        return product

    def unweighted_bands(self, right: Floats, height: int) -> Iterator[Floats]:
        """The same without the weights, for so many rows at a time."""
        n, right = len(self.root), np.ascontiguousarray(right)
        shift = self.centre @ right
        for top in range(0, n, height):
            X = self.design.values if height >= n else self.design.rows[top : top + height]
            if self.view.largest_offset > LARGE_OFFSET:
                yield (X - self.centre) @ right
                continue
            if self.design.is_sparse or (X.dtype != float and right.shape[1] == 1):
                # SciPy is slower, and NumPy would copy X.
                band = self.design if height >= n else Design.of(X, to_multiply=True)
                product = band.matrix.multiply(right, self.monitor)
            else:
                product = X @ right
            product -= shift
            yield product

    def transposed_times(self, left: Floats) -> Floats:
        """left @ X"""
        X, gain = self.design.values, self.root[0] if self.data.uniform else 1
        left = np.ascontiguousarray(left if self.data.uniform else left * self.root)
        alone = len(left) == 1 and self.design.is_sparse
        if alone or X.dtype != float or self.view.largest_offset > LARGE_OFFSET:
            return np.frombuffer(self.view.correlate(left)).reshape(len(left), -1) * gain
        product = left @ X
        product -= left.sum(axis=1, keepdims=True) * self.centre
        product *= gain
        return product

    @cached_property
    def gram_size(self) -> float:
        return float(np.vdot(self.gram, self.gram)) ** 0.5

    def resolves(self, alpha: float) -> bool:
        """Whether rounding in the Gram matrix is negligible beside alpha."""
        return bool(alpha >= 1e-7 * self.gram_size and alpha > 0)

    def factor(self, alpha: float) -> Floats:
        """The lower Cholesky factor of gram + alpha, for an alpha that it resolves."""
        matrix = self.gram.copy()
        if not self.tall:
            along = np.sqrt(self.lift * self.mean_leverage)
            matrix = blas.dsyr(1.0, along, lower=True, a=matrix.T, overwrite_a=True).T
        matrix.flat[:: len(matrix) + 1] += alpha
        return lapack.dpotrf(matrix.T, lower=True, overwrite_a=True)[0]

    def solve(self, alphas: Floats) -> Solution:
        """By factors, given an alpha for each target."""
        solution = np.empty_like(self.right)
        for alpha in set(alphas.tolist()):
            same = alphas == alpha
            solution[same] = lapack.dpotrs(self.factor(alpha), self.right[same].T, lower=True)[0].T
        return *self.expand(solution), np.ones(len(alphas), int)

    def iterate(self, alphas: Floats, tol: float, most_steps: int) -> Solution | None:
        """By conjugate gradients, without `gram`; if X is tall, preconditioned by its diagonal.

        If X is tall, the duality gap is the squared residual over 2 alpha. Otherwise it is half of
        it, and the dual's value is alpha * solution @ y / 2. The gap must also be small beside what
        the fit explains, or a strong penalty would leave the coefficients at 0.
        """
        variance, strength = Statistics.of(self.view).variance, alphas[:, None]
        if tol < 1e-13 or alphas.min() <= LEAST_ALPHA * variance.sum():
            return None  # rounding would matter
        compliance, yy = 1 / (variance + strength) if self.tall else 1.0, _dots(self.y, self.y)
        solution, residual = np.zeros_like(self.right), self.right.copy()
        direction, before = np.zeros_like(self.right), np.ones_like(strength)
        for step in range(most_steps):
            value = _dots(solution, self.right)
            size = np.minimum(yy - value, value) if self.tall else value
            if (_dots(residual, residual) <= tol * strength * size).all():
                return *self.expand(solution), np.full(len(alphas), step)
            downhill = residual * compliance
            slope = _dots(residual, downhill)
            direction = downhill + slope / before * direction
            if self.tall:
                image = self.transposed_times(self.times(direction.T).T)
            else:
                image = self.times(self.transposed_times(direction).T).T
            image += strength * direction
            length = slope / np.where(slope > 0, _dots(direction, image), 1)
            solution += length * direction
            residual -= length * image
            before = np.where(slope > 0, slope, 1)
        return None

    def expand(self, solution: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts."""
        coef = solution if self.tall else self.transposed_times(solution)
        return coef, self.y_mean - coef @ self.x_mean


def _dots(a: Floats, b: Floats) -> Floats:
    return np.einsum("ij,ij->i", a, b)[:, None]
