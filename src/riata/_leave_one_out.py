"""Exact leave-one-out errors of ridge regression, from one eigendecomposition or a few factors."""

from typing import Any

import numpy as np
import scipy.linalg

from ._data import Data
from ._fit import path as fit_path
from ._inputs import Floats
from ._moments import gram_matrix, row_products
from ._options import Settings
from ._selection import CrossValidation
from ._views import LARGE_OFFSET, Statistics, centre_rows, view_of


def leave_one_out(
    X: Any,
    y: Any,
    alphas: Any = None,
    alpha_min_ratio: float | None = None,
    *,
    sample_weight: Any = None,
    offset: Any = None,
    fit_intercept: bool = True,
    n_threads: int | None = None,
) -> CrossValidation:
    """Ridge regression's cross-validation with one fold per row, at the cost of about one fit.

    The held-out losses equal those of ``cross_validate(X, y, cv=np.arange(len(y)), l1_ratio=0)``.
    The training losses are those of the fit on all rows. It needs memory for
    ``n_samples * min(X.shape)`` numbers.
    """
    options: Any = dict(sample_weight=sample_weight, offset=offset, fit_intercept=fit_intercept)
    options.update(l1_ratio=0.0, n_threads=n_threads)
    settings = Settings.of(options)
    data = Data.of(X, y, settings)
    if np.count_nonzero(data.weight) < 2:
        raise ValueError("leave_one_out needs at least two rows with weight")
    path = fit_path(data.design, y, alphas, alpha_min_ratio, **options)
    if path.alphas[-1] == 0:
        raise ValueError("leave_one_out needs every alpha to be positive")
    spectrum = RidgeSpectrum(WeightedRows(data, settings))
    # A fold's loss is a mean over less weight, which is the same as a weaker penalty.
    kept = 1 - (data.weight[:1] if data.uniform else data.weight[:, None])
    loss = np.transpose([(spectrum.held_out(a * kept) ** 2).sum(axis=0) for a in path.alphas])
    training = spectrum.null_deviance * (1 - path.deviance_ratio)
    return CrossValidation(
        path, loss, np.broadcast_to(training, loss.shape), data.weight, "deviance", 0.0
    )


class WeightedRows:
    """Ridge regression on X and y, centred and times the `root` of the weights.

    `gram` is the smaller of X'X and XX'.
    """

    def __init__(self, data: Data, settings: Settings) -> None:
        self.view, design, shift = view_of(data, settings, None)
        self.X, self.centre, (n, p) = design.values, Statistics.of(self.view).centre, design.shape
        self.x_mean = self.centre if shift is None else self.centre + shift
        self.root, self.tall = np.sqrt(data.weight), p < n
        self.mean_leverage = settings.fit_intercept * data.weight
        if n * min(n, p) * 24 > 8 * settings.memory_budget:
            raise MemoryError("X is too large for leave-one-out errors: use a few folds instead")
        if self.tall:
            self.gram = gram_matrix(data, self.view, settings)
        else:
            self.gram = row_products(design, self.view) * np.outer(self.root, self.root)
        y, self.y_mean = data.y if data.offset is None else data.y - data.offset, 0 * data.y[:, 0]
        if settings.fit_intercept:
            y, self.y_mean = centre_rows(y, data.weight)
        self.y = y * self.root

    def times(self, right: Floats) -> Floats:
        """X @ right"""
        if self.view.largest_offset > LARGE_OFFSET:
            product = (self.X - self.centre) @ right
        else:
            product = self.X @ right
            product -= self.centre @ right
        product *= self.root[:, None]
        return product

    def transposed_times(self, left: Floats) -> Floats:
        """left @ X"""
        products = self.view.correlate(np.ascontiguousarray(left * self.root))
        return np.frombuffer(products).reshape(len(left), -1)

    def held_out(self, residual: Floats, free_leverage: Floats) -> Floats:
        return residual / np.where(self.root > 0, free_leverage * self.root, np.nan)

    def with_intercept(self, coef: Floats) -> tuple[Floats, Floats]:
        return coef, self.y_mean - coef @ self.x_mean

    def resolves(self, alpha: float) -> bool:
        """Whether rounding in the Gram matrix is negligible beside alpha."""
        return bool(alpha >= 1e-7 * np.linalg.norm(self.gram))


class RidgeFactors:
    """`RidgeSpectrum` for a few alphas that the rows resolve, by a Cholesky factor for each."""

    def __init__(self, rows: WeightedRows) -> None:
        self.rows = rows
        self.right = rows.transposed_times(rows.y) if rows.tall else rows.y
        self.solutions: dict[float, Floats] = {}

    def held_out(self, alpha: float) -> Floats:
        rows, matrix = self.rows, self.rows.gram.copy()
        matrix.flat[:: len(matrix) + 1] += alpha
        # Centring leaves XX' singular along the root of the weights. Lift that direction.
        lift, along = matrix.diagonal().mean(), np.sqrt(rows.mean_leverage)
        if not rows.tall:
            matrix += np.outer(lift * along, along)
        factor = scipy.linalg.cholesky(matrix.T, overwrite_a=True, check_finite=False)
        inverse = scipy.linalg.lapack.dtrtri(factor, overwrite_c=True)[0]
        solution = self.solutions[alpha] = self.right @ inverse @ inverse.T
        spread = rows.times(inverse) if rows.tall else inverse
        squares = np.einsum("ij,ij->i", spread, spread)
        if rows.tall:
            return rows.held_out(
                rows.y - rows.times(solution.T).T, 1 - rows.mean_leverage - squares
            )
        return rows.held_out(solution, squares - rows.mean_leverage / (alpha + lift))

    def fit(self, alpha: Floats) -> tuple[Floats, Floats]:
        alphas = np.broadcast_to(alpha.ravel(), len(self.right))
        solution = np.array([self.solutions[a][k] for k, a in enumerate(alphas)])
        coef = solution if self.rows.tall else self.rows.transposed_times(solution)
        return self.rows.with_intercept(coef)


class RidgeSpectrum:
    """The left singular vectors and squared singular values of the weighted rows."""

    def __init__(self, rows: WeightedRows) -> None:
        values, vectors = scipy.linalg.eigh(rows.gram, driver="evd", check_finite=False)
        kept = values > values[-1] * 1e-15 * len(values)
        self.rows, self.values, self.basis, y = rows, values[kept], vectors[:, kept], rows.y
        if rows.tall:
            self.right = self.basis / np.sqrt(self.values)
            self.basis = rows.times(self.right)
        self.null_deviance = float(np.vdot(y, y))
        self.squares, self.loadings = self.basis**2, y @ self.basis
        # What no amount of fitting explains. It is 0 where the columns span the row.
        self.free_leverage = 1 - rows.mean_leverage - self.squares @ np.ones(kept.sum())
        self.free_residual = y - self.loadings @ self.basis.T
        spanned = self.free_leverage < 1e-11
        self.free_leverage[spanned] = self.free_residual[:, spanned] = 0

    def held_out(self, alpha: Any) -> Floats:
        """Each row's residual when it is left out of the sum: (n_outputs, n_rows).

        `alpha` is a number, or a column with one for each row. Rows without weight get NaN.
        """
        left = alpha / (self.values + alpha)  # the share of each component that stays unfitted
        if left.ndim == 1:
            residual, leverage = (self.loadings * left) @ self.basis.T, self.squares @ left
        else:
            residual = self.loadings @ (self.basis * left).T
            leverage = np.einsum("ik,ik->i", self.squares, left)
        return self.rows.held_out(self.free_residual + residual, self.free_leverage + leverage)

    def fit(self, alpha: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts on all rows, for one alpha or a column of them."""
        shrunk = self.loadings / (self.values + alpha)
        if self.rows.tall:
            return self.rows.with_intercept(shrunk * self.values @ self.right.T)
        return self.rows.with_intercept(self.rows.transposed_times(shrunk @ self.basis.T))


def leave_one_out_fits(rows: WeightedRows, alphas: Floats) -> RidgeFactors | RidgeSpectrum:
    """Whichever takes fewer nanoseconds. Either multiplies a tall X by a square matrix."""
    size = len(rows.gram)
    product = rows.tall * rows.X.size * size * (0.045 if type(rows.X) is np.ndarray else 1.0)
    cheap = len(alphas) * (product + 0.025 * size**3) < product + (0.2 * size + 50) * size**2
    return (RidgeFactors if cheap and rows.resolves(alphas.min()) else RidgeSpectrum)(rows)
