"""Ridge regression from the smaller of X'X and XX', for any number of targets at once."""

from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from ._data import Data
from ._design import Design
from ._inputs import Floats
from ._moments import gram_cost, gram_matrix, row_products, row_products_cost
from ._options import Settings
from ._views import LARGE_OFFSET, Statistics, centre_rows, view_of
from ._wide_ridge import AFFORDABLE


class WeightedRows:
    """X and y, centred and times the `root` of the weights.

    At any alpha, (gram + alpha) @ solution = right. The solution is the coefficients if X is
    `tall`, and otherwise the mixture of rows that makes them.
    """

    def __init__(self, data: Data, settings: Settings) -> None:
        if 3 * min(data.design.shape) ** 2 > settings.memory_budget:
            raise MemoryError("X is too large for a Gram matrix: cross-validate on a few folds")
        self.view, design, shift = view_of(data, settings, None)
        self.design, self.centre, (n, p) = design, Statistics.of(self.view).centre, design.shape
        self.x_mean = self.centre if shift is None else self.centre + shift
        self.root, self.tall = np.sqrt(data.weight), p < n
        self.mean_leverage = settings.fit_intercept * data.weight
        if self.tall:
            self.gram = gram_matrix(data, self.view, settings)
        else:
            self.gram = row_products(design, self.view)
            self.gram *= data.weight[0] if data.uniform else np.outer(self.root, self.root)
        # Centring leaves XX' singular along the root of the weights. A factor lifts that direction.
        self.lift = self.gram.trace() / len(self.gram)
        y = data.y if data.offset is None else data.y - data.offset
        if settings.fit_intercept:
            self.y, self.y_mean = centre_rows(y, data.weight)
        else:
            self.y, self.y_mean = y.copy(), np.zeros(len(y))
        self.y *= self.root

    @cached_property
    def right(self) -> Floats:
        return self.transposed_times(self.y) if self.tall else self.y

    def times(self, right: Floats, rows: slice) -> Floats:
        """X[rows] @ right"""
        X = self.design.values if rows == slice(None) else self.design.rows[rows]
        if self.view.largest_offset > LARGE_OFFSET:
            product = (X - self.centre) @ right
        else:
            product = X @ right
            product -= self.centre @ right
        product *= self.root[rows, None]
        return product

    def transposed_times(self, left: Floats) -> Floats:
        """left @ X"""
        X, left = self.design.values, np.multiply(left, self.root, order="C")
        if len(left) > 2 and X.dtype == float and self.view.largest_offset <= LARGE_OFFSET:
            return left @ X - np.outer(left.sum(axis=1), self.centre)
        return np.frombuffer(self.view.correlate(left)).reshape(len(left), -1)

    def resolves(self, alpha: float) -> bool:
        """Whether rounding in the Gram matrix is negligible beside alpha."""
        return bool(alpha >= 1e-7 * np.linalg.norm(self.gram) and alpha > 0)

    def factor(self, alpha: float) -> Floats:
        """The upper Cholesky factor of gram + alpha, for an alpha that it resolves."""
        if self.tall:
            matrix = self.gram.copy()
        else:
            along = np.sqrt(self.lift * self.mean_leverage)
            matrix = np.outer(along, along)
            matrix += self.gram
        matrix.flat[:: len(matrix) + 1] += alpha
        return lapack.dpotrf(matrix.T, overwrite_a=True)[0]

    def solve(self, alphas: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts, given an alpha for each target."""
        solution = np.empty_like(self.right)
        for alpha in set(alphas.tolist()):
            same = alphas == alpha
            solution[same] = lapack.dpotrs(self.factor(alpha), self.right[same].T)[0].T
        return self.expand(solution)

    def expand(self, solution: Floats) -> tuple[Floats, Floats]:
        coef = solution if self.tall else self.transposed_times(solution)
        return coef, self.y_mean - coef @ self.x_mean


def direct_ridge_pays(design: Design, alphas: Floats) -> bool:
    """Whether `WeightedRows.solve` beats a fit for each target. One tall fit is no slower."""
    (n, p), size = design.shape, min(design.shape)
    if design.is_operator or design.is_remote or (p < n and len(alphas) == 1):
        return False
    products = gram_cost(design) if p < n else row_products_cost(design)
    cost = products + len(set(alphas.tolist())) * 0.012 * size**3
    iterating = 60 * design.matrix.pass_cost * len(alphas)
    return 24 * size**2 <= Settings.memory_budget and cost <= max(iterating, AFFORDABLE)
