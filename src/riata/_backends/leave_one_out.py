"""Exact leave-one-out errors of ridge regression, from one eigendecomposition or a few factors."""

from collections.abc import Callable, Iterable

import numpy as np
import scipy.sparse as sp
from scipy.linalg import eigh, lapack

from .._inputs.arrays import Floats
from .._problem.views import Statistics, monitor_for
from .._threads import WORTH_THREADS, map_threads
from ..core import dense_forms, invert_root, multiply_out, sparse_forms
from .dependence import DEPENDENT_BELOW
from .ridge import WeightedRows, lift_of

type Condense = Callable[[Floats], Floats]

BAND = 2**17  # entries of a product with X that stay in the cache
MOST_CANCELLING = 1e6  # of a sum's terms, over what it leaves of 1
LEAST_EIGENVALUE = 1e-9  # of the largest, with alpha added, for a Gram matrix's to be of use


class RidgeFactors:
    """`RidgeSpectrum` for a few alphas that the rows resolve, by a Cholesky factor for each."""

    def __init__(self, rows: WeightedRows, alphas: Floats, by_entries: bool) -> None:
        self.by_entries = by_entries  # sparse rows read the inverses' entries, and not their roots
        self.rows, self.alphas, self.roots = rows, alphas, rows.penalised(rows.gram, alphas)
        n_threads = _threads_for(rows, len(rows.gram) ** 3 / 5)
        map_threads(lambda R: invert_root(R, monitor_for(rows.settings)), self.roots, n_threads)
        self.solutions = rows.right @ self.roots @ self.roots.swapaxes(1, 2)

    def held_out(self, condense: Condense) -> Floats:
        rows, solutions = self.rows, self.solutions.T
        if not rows.tall:
            lifted = rows.mean_leverage[:, None] / (self.alphas + lift_of(rows.gram))
            return condense(_divide(solutions, _row_squares(self.roots) - lifted, rows.sqrt_weight))
        stacked = solutions.reshape(len(solutions), -1)
        forms = self._sparse_forms() if self.by_entries else None

        def errors(band: slice) -> Floats:
            times, root = rows.multiplier(band), rows.sqrt_weight[band]
            fitted = np.asfortranarray(times(stacked)) * root[:, None]
            fitted = fitted.reshape(-1, *solutions.shape[1:])
            if forms is not None:
                squares = forms[band]
            elif rows.design.is_sparse:
                squares = _row_squares(map(times, self.roots))
            else:
                squares = self._dense_forms(band)
            free_leverage = (
                1 - rows.mean_leverage[band, None] - squares * rows.data.weight[band, None]
            )
            return condense(_divide(rows.y.T[band, :, None] - fitted, free_leverage, root))

        return _by_bands(errors, rows, len(stacked.T) if forms is not None else len(rows.gram))

    def _dense_forms(self, band: slice) -> Floats:
        """x @ inv(gram + alpha) @ x, for each centred row and each alpha."""
        centred = np.subtract(self.rows.design.values[band], self.rows.centre, order="C")
        forms = np.empty((len(self.roots), len(centred)))
        for root, out in zip(self.roots, forms, strict=True):
            dense_forms(centred, root, out)
        return forms.T

    def _sparse_forms(self) -> Floats | None:
        """The same from the inverses' entries. None if their terms cancel too far."""
        rows, X, centre = self.rows, self.rows.design.rows, self.rows.centre
        sizes = sp.csr_array((abs(X.data), X.indices, X.indptr), X.shape)  # abs(X) would sort X
        forms = np.empty((len(self.roots), X.shape[0]))

        def fill(k: int) -> bool:
            inverse, monitor = self.roots[k].copy(), monitor_for(rows.settings)
            multiply_out(inverse, monitor)
            sparse_forms(X, inverse, forms[k], monitor)
            pull, reach = inverse @ centre, np.sqrt(inverse.diagonal())
            forms[k] += centre @ pull - 2 * (X @ pull)
            terms = (sizes @ reach + abs(centre) @ reach) ** 2 * rows.data.weight
            free_leverage = 1 - rows.mean_leverage - forms[k] * rows.data.weight
            return bool((terms <= MOST_CANCELLING * free_leverage).all())

        n_threads = _threads_for(rows, len(centre) ** 3 / 5)
        return forms.T if all(map_threads(fill, range(len(forms)), n_threads)) else None

    def fit(self, alpha: Floats) -> tuple[Floats, Floats]:
        places = (alpha == self.alphas).argmax(axis=1)
        return self.rows.expand(self.solutions[places, np.arange(len(self.rows.y))])


class RidgeSpectrum:
    """From the squared singular values of the weighted rows, and their singular vectors."""

    def __init__(self, rows: WeightedRows, alphas: Floats) -> None:
        values, vectors = eigh(rows.gram, driver="evd", check_finite=False)
        n_centred = int(rows.settings.fit_intercept and not rows.tall)  # eigenvalues that are 0
        if values[n_centred] + alphas.min() >= LEAST_EIGENVALUE * values[-1]:
            kept = values > values[-1] * 1e-15 * len(values)
            kept[:n_centred] = False
            values, vectors = values[kept], vectors[:, kept]
        else:
            values, vectors = _accurate_spectrum(rows)
        self.rows, self.alphas, self.values = rows, alphas, values
        # The left singular vectors or, if the rows are tall, what X turns into them.
        self.vectors = np.ascontiguousarray(vectors / (np.sqrt(values) if rows.tall else 1))
        self.loadings = rows.right @ self.vectors

    def held_out(self, condense: Condense, shrink: Floats | None = None) -> Floats:
        """Each row's residual when it is left out of the sum, as (n_rows, n_outputs, n_alphas).

        They go through `condense` a band of rows at a time. `shrink` multiplies each row's alphas.
        """
        rows, unfitted = self.rows, self.alphas / (self.values[:, None] + self.alphas)
        K = len(rows.y)
        # Each product with the basis gives its whole, and then what each alpha leaves unfitted.
        shares = np.column_stack([np.ones(len(unfitted)), unfitted])
        loadings = np.hstack([self.loadings.T, *(w[:, None] * unfitted for w in self.loadings)])

        def errors(band: slice) -> Floats:
            root, by_row = rows.sqrt_weight[band, None] if rows.tall else 1.0, None
            basis = self._basis(band)
            if shrink is not None:
                by_row = self._by_row(basis * root, np.outer(shrink[band], self.alphas))
            # In column-major order, NumPy's loops run along the rows, which are many.
            parts = (loadings.T @ basis.T).T * root
            leverages = (shares.T @ np.square(basis, out=basis).T).T * root**2
            # What no amount of fitting explains. It is 0 where the columns span the row.
            free_leverage = 1 - rows.mean_leverage[band] - leverages[:, 0]
            free_residual = rows.y.T[band] - parts[:, :K]
            spanned = free_leverage < 1e-11
            free_leverage[spanned] = free_residual[spanned] = 0
            residual, leverage = by_row or (
                parts[:, K:].reshape(len(parts), K, len(self.alphas)),
                leverages[:, 1:],
            )
            residual += free_residual[..., None]
            return condense(
                _divide(residual, leverage + free_leverage[:, None], rows.sqrt_weight[band])
            )

        return _by_bands(errors, rows, len(rows.gram))

    def _basis(self, band: slice) -> Floats:
        rows = self.rows
        return rows.multiplier(band)(self.vectors) if rows.tall else self.vectors[band].copy()

    def _by_row(self, basis: Floats, alphas: Floats) -> tuple[Floats, Floats]:
        """The unfitted residual and leverage, if each row has alphas of its own."""
        residuals, leverages = [], []
        for alpha in alphas.T[..., None]:
            unfitted = basis * (alpha / (self.values + alpha))
            residuals.append(unfitted @ self.loadings.T)
            leverages.append(np.einsum("ij,ij->i", unfitted, basis))
        return np.stack(residuals, axis=-1), np.stack(leverages, axis=-1)

    def fit(self, alpha: Floats) -> tuple[Floats, Floats]:
        """The coefficients and intercepts on all rows, for a column of one or n_outputs alphas."""
        shrunk = self.loadings / (self.values + alpha) * (self.values if self.rows.tall else 1)
        return self.rows.expand(shrunk @ self.vectors.T)


def _accurate_spectrum(rows: WeightedRows) -> tuple[Floats, Floats]:
    """The Gram matrix's eigenvalues and vectors, each to its own relative accuracy.

    A QR factor does not square the rows, and Jacobi's method on it is unharmed by the columns'
    units (Demmel and Veselic, 1992).
    """
    X, size, norms = rows.design, len(rows.gram), np.sqrt(Statistics.of(rows.view).variance)
    lines = np.arange(X.shape[0]) if rows.tall else np.argsort(-norms)[: np.count_nonzero(norms)]
    is_lifted = rows.settings.fit_intercept and not rows.tall
    # Centring leaves wide rows a null vector. As the first singular vector, it is easily dropped.
    R = np.zeros((size, size))
    R[0] = is_lifted * 2 * np.sqrt(rows.gram.trace()) * (0 if rows.tall else rows.sqrt_weight)
    for band in np.array_split(lines, 1 + len(lines) // max(4 * size, 4096)):
        part = X.rows[band] if rows.tall else X.values[:, band]
        part = part.toarray() if sp.issparse(part) else part
        if rows.tall:
            part = (part - rows.centre) * rows.sqrt_weight[band, None]
        else:
            part = (part - rows.centre[band]).T * rows.sqrt_weight
        R = np.linalg.qr(np.vstack([R, part]), mode="r")
    values, _, vectors, scales, _, failure = lapack.dgejsv(R, joba=2, jobu=3, jobr=0, jobp=0)
    if failure:
        raise ArithmeticError("the singular values of X did not converge")
    values *= scales[0] / scales[1]
    kept = values > (DEPENDENT_BELOW * norms @ abs(vectors) if rows.tall else 0)
    kept[0] &= not is_lifted
    return values[kept] ** 2, vectors[:, kept]


def _threads_for(rows: WeightedRows, n_products: float) -> int | None:
    return rows.settings.n_threads if n_products > WORTH_THREADS else 1


def _by_bands(function: Callable[[slice], Floats], rows: WeightedRows, width: int) -> Floats:
    """`function` holds about `width` numbers for each row."""
    n, height = len(rows.sqrt_weight), max(BAND // (width + len(rows.y)), 256)
    if n <= height:
        return function(slice(None))
    bands = [slice(top, top + height) for top in range(0, n, height)]
    n_threads = _threads_for(rows, rows.design.size * width)
    return np.concatenate(map_threads(function, bands, n_threads))


def _row_squares(matrices: Iterable[Floats]) -> Floats:
    return np.array([np.einsum("ij,ij->i", matrix, matrix) for matrix in matrices]).T


def _divide(residual: Floats, free_leverage: Floats, root: Floats) -> Floats:
    """Held-out residuals in the units of y. Rows without weight get 0."""
    scale = free_leverage * root[:, None]
    scale[root == 0] = np.inf
    return residual / scale[:, None]
