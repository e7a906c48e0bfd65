"""Exact leave-one-out errors of ridge regression, from one eigendecomposition."""

from typing import Any

import numpy as np
import scipy.linalg

from ._data import Data
from ._fit import path as fit_path
from ._inputs import Floats
from ._moments import gram_matrix, row_products
from ._options import Settings
from ._selection import CrossValidation
from ._views import Statistics, centre_rows, view_of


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
    spectrum = RidgeSpectrum(data, settings)
    # A fold's loss is a mean over less weight, which is the same as a weaker penalty.
    kept = 1 - (data.weight[:1] if data.uniform else data.weight[:, None])
    loss = np.transpose([(spectrum.held_out(a * kept) ** 2).sum(axis=0) for a in path.alphas])
    training = spectrum.null_deviance * (1 - path.deviance_ratio)
    return CrossValidation(
        path, loss, np.broadcast_to(training, loss.shape), data.weight, "deviance", 0.0
    )


class RidgeSpectrum:
    """The left singular vectors and squared singular values of the centred, weighted X."""

    def __init__(self, data: Data, settings: Settings) -> None:
        view, design, shift = view_of(data, settings, None)
        statistics, weight, (n, p) = Statistics.of(view), data.weight, design.shape
        self.root, centre = np.sqrt(weight), statistics.centre
        if n * min(n, p) * 24 > 8 * settings.memory_budget:
            raise MemoryError("X is too large for leave-one-out errors: use a few folds instead")
        if p < n:
            gram = gram_matrix(data, view, settings)
        else:
            gram = row_products(design, view) * np.outer(self.root, self.root)
        values, vectors = scipy.linalg.eigh(gram, driver="evd", check_finite=False)
        kept = values > values[-1] * 1e-15 * len(values)
        self.values, self.basis = values[kept], vectors[:, kept]
        self.view, self.right = view, None
        self.x_mean = centre if shift is None else centre + shift
        if p < n:
            self.right = self.basis / np.sqrt(self.values)
            if view.largest_offset > 10:
                self.basis = (design.values - centre) @ self.right
            else:
                self.basis = design.values @ self.right
                self.basis -= centre @ self.right
            self.basis *= self.root[:, None]
        y = data.y if data.offset is None else data.y - data.offset
        y, self.y_mean = centre_rows(y, weight) if settings.fit_intercept else (y, np.zeros(len(y)))
        y = y * self.root
        self.null_deviance = float(np.vdot(y, y))
        self.squares, self.loadings = self.basis**2, y @ self.basis
        # What no amount of fitting explains. It is 0 where the columns span the row.
        self.free_leverage = (
            1 - settings.fit_intercept * weight - self.squares @ np.ones(kept.sum())
        )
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
        scale = np.where(self.root > 0, (self.free_leverage + leverage) * self.root, np.nan)
        return (self.free_residual + residual) / scale

    def is_accurate(self, alpha: float) -> bool:
        """Whether rounding in the small eigenvalues is negligible beside alpha."""
        return bool(alpha >= 1e-7 * self.values.max(initial=0))

    def fit(self, alpha: Any) -> tuple[Floats, Floats]:
        """The coefficients and intercepts on all rows, for one alpha or a column of them."""
        shrunk = self.loadings / (self.values + alpha)
        if self.right is not None:
            coef = shrunk * self.values @ self.right.T
        else:
            mixture = np.ascontiguousarray(shrunk @ self.basis.T * self.root)
            coef = np.frombuffer(self.view.correlate(mixture)).reshape(len(shrunk), -1)
        return coef, self.y_mean - coef @ self.x_mean
