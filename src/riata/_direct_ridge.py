"""Ridge regression from the smaller of X'X and XX', for any number of targets at once."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from scipy.linalg import blas, lapack

from ._data import Data
from ._design import Design
from ._inputs import Floats
from ._moments import gram_matrix, is_tiny, row_products
from ._options import Settings
from ._views import Statistics, centre_rows, correlate, monitor_for, view_of

type Solution = tuple[Floats, Floats, np.ndarray]  # each target's coefficients, intercept and steps

LEAST_CURVATURE = 1e-7  # of the Gram matrix's norm: a solution then has nine good digits


def lift_of(gram: Floats) -> float:
    """Centring leaves XX' singular along the root of the weights. A factor adds this there."""
    return gram.trace() / len(gram)


class WeightedRows:
    """X and y, centred and times the `root` of the weights.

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
        self.root, self.tall = np.sqrt(data.weight), p < n
        self.mean_leverage = settings.fit_intercept * data.weight
        y = data.y_less_offset
        if settings.fit_intercept:
            self.y, self.y_mean = centre_rows(y, data.weight)
        else:
            self.y, self.y_mean = y.copy(), np.zeros(len(y))
        self.y *= self.root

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
        gram *= self.data.weight[0] if self.data.uniform else np.outer(self.root, self.root)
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
        """coef @ X.T, for a mild view."""
        product = self.design.times(coef.T, monitor_for(self.settings)).T
        product -= (coef @ self.centre)[:, None]
        product *= self.root
        return product

    def roughly_transposed_times(self, left: Floats) -> Floats:
        """left @ X in the precision of dense X, for a mild view."""
        X, left = self.design.values, left * self.root
        unit = abs(left).max(axis=1, keepdims=True) + np.finfo(float).tiny
        return (left / unit).astype(X.dtype) @ X * unit - left.sum(axis=1)[:, None] * self.centre

    def transposed_times(self, left: Floats) -> Floats:
        """left @ X"""
        gain = self.root[0] if self.data.uniform else 1
        left = left if self.data.uniform else left * self.root
        if not self.view.can_centre_implicitly or len(left) <= max(
            self.design.matrix.most_vectors, 1
        ):
            return correlate(self.view, left) * gain
        product = self.design.transposed.times(left.T, monitor_for(self.settings)).T
        product -= left.sum(axis=1, keepdims=True) * self.centre
        return np.multiply(product, gain, order="C")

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
