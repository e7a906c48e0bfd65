"""Exact leave-one-out errors of ridge regression, from one eigendecomposition or a few factors."""

from typing import Any

import numpy as np
import scipy.linalg

from ._data import Data
from ._direct_ridge import WeightedRows
from ._fit import path as fit_path
from ._inputs import Floats
from ._options import Settings
from ._selection import CrossValidation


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
    spectrum = RidgeSpectrum(rows_to_leave_out(data, settings))
    # A fold's loss is a mean over less weight, which is the same as a weaker penalty.
    kept = 1 - (data.weight[:1] if data.uniform else data.weight[:, None])
    loss = np.transpose([(spectrum.held_out(a * kept) ** 2).sum(axis=0) for a in path.alphas])
    training = spectrum.null_deviance * (1 - path.deviance_ratio)
    return CrossValidation(
        path, loss, np.broadcast_to(training, loss.shape), data.weight, "deviance", 0.0
    )


def rows_to_leave_out(data: Data, settings: Settings) -> WeightedRows:
    if data.design.shape[0] * min(data.design.shape) * 3 > settings.memory_budget:
        raise MemoryError("X is too large for leave-one-out errors: use a few folds instead")
    return WeightedRows(data, settings)


def _held_out(rows: WeightedRows, residual: Floats, free_leverage: Floats) -> Floats:
    return residual / np.where(rows.root > 0, free_leverage * rows.root, np.nan)


class RidgeFactors:
    """`RidgeSpectrum` for a few alphas that the rows resolve, by a Cholesky factor for each."""

    def __init__(self, rows: WeightedRows) -> None:
        self.rows = rows
        self.solutions: dict[float, Floats] = {}

    def held_out(self, alpha: float) -> Floats:
        rows = self.rows
        inverse = scipy.linalg.lapack.dtrtri(rows.factor(alpha), overwrite_c=True)[0]
        solution = self.solutions[alpha] = rows.right @ inverse @ inverse.T
        spread = rows.times(inverse) if rows.tall else inverse
        squares = np.einsum("ij,ij->i", spread, spread)
        if rows.tall:
            residual = rows.y - rows.times(solution.T).T
            return _held_out(rows, residual, 1 - rows.mean_leverage - squares)
        return _held_out(rows, solution, squares - rows.mean_leverage / (alpha + rows.lift))

    def fit(self, alpha: Floats) -> tuple[Floats, Floats]:
        alphas = np.broadcast_to(alpha.ravel(), len(self.rows.y))
        return self.rows.expand(np.array([self.solutions[a][k] for k, a in enumerate(alphas)]))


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
        return _held_out(self.rows, self.free_residual + residual, self.free_leverage + leverage)

    def fit(self, alpha: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts on all rows, for one alpha or a column of them."""
        shrunk = self.loadings / (self.values + alpha)
        if self.rows.tall:
            return self.rows.expand(shrunk * self.values @ self.right.T)
        return self.rows.expand(shrunk @ self.basis.T)


def leave_one_out_fits(rows: WeightedRows, alphas: Floats) -> RidgeFactors | RidgeSpectrum:
    """Whichever takes fewer nanoseconds. Either multiplies a tall X by a square matrix."""
    size = len(rows.gram)
    product = rows.tall * rows.X.size * size * (0.045 if type(rows.X) is np.ndarray else 1.0)
    cheap = len(alphas) * (product + 0.025 * size**3) < product + (0.2 * size + 50) * size**2
    return (RidgeFactors if cheap and rows.resolves(alphas.min()) else RidgeSpectrum)(rows)
