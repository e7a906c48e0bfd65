"""Second moments of X and y, from which least squares needs no rows."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from .._inputs.arrays import Floats
from .._inputs.design import Design
from .._models.options import Settings
from .._threads import WORTH_THREADS, is_cancelled, map_threads
from ..core import RowProducts, View, centre_sums
from .data import Data
from .views import SMALL_OFFSET, Statistics, centre_rows, monitor_for, view_of

CHUNK_FLOPS = 3.5e9  # keeps Ctrl-C quick
CHUNK_ENTRIES = 2**19  # of a centred copy, so that it stays in the cache
SHORT = 16  # entries of a column, below which passes by rows are several times quicker
N_SUMS = 4  # fixed, so that rounding does not depend on the number of threads


@dataclass
class Moments:
    """Weighted means, and the mean products of deviations from them."""

    total: float  # of the weights
    x_mean: Floats  # (n_features,)
    y_mean: Floats  # (n_outputs,)
    xx: Floats  # (n_features, n_features)
    xy: Floats  # (n_outputs, n_features)
    yy: float  # summed over the outputs

    def __add__(self, other: Moments) -> Moments:
        """Pool two sets of rows. Only differences of means are squared, so nothing cancels."""
        if not self.total or not other.total:
            return self if self.total else other
        total = self.total + other.total
        a, b = self.total / total, other.total / total
        dx, dy = other.x_mean - self.x_mean, other.y_mean - self.y_mean
        return Moments(
            total,
            self.x_mean + b * dx,
            self.y_mean + b * dy,
            a * self.xx + b * other.xx + np.outer(dx, dx) * (a * b),
            a * self.xy + b * other.xy + np.outer(dy, dx) * (a * b),
            a * self.yy + b * other.yy + a * b * float(dy @ dy),
        )

    @classmethod
    def of_sums(cls, sums: Floats, origin: Floats, n_features: int) -> Moments:
        """From the `RowProducts` of the rows [x, y, 1], x and y less `origin`."""
        p, n_outputs = n_features, len(origin) - n_features
        mean, xx, xy = origin.copy(), np.empty((p, p)), np.empty((n_outputs, p))
        yy = centre_sums(sums, mean, xx, xy)
        return cls(sums[-1, -1], mean[:p], mean[p:], xx, xy, yy)

    def squared_error(self, coef: Floats, intercept: Floats) -> Floats:
        """The mean over these rows for each of several fits, summed over the outputs."""
        count, coef = len(coef), coef.reshape(-1, len(self.xx))
        bias = (coef @ self.x_mean + intercept.ravel()).reshape(count, -1) - self.y_mean
        slope, coef = (coef @ self.xx).reshape(count, -1), coef.reshape(count, -1)
        slope -= 2 * self.xy.ravel()
        spread = np.maximum(self.yy + np.einsum("ij,ij->i", slope, coef), 0)
        return spread + np.einsum("ij,ij->i", bias, bias)

    def about_zero(self) -> Moments:
        """The moments of a model with no intercept."""
        x, y = self.x_mean, self.y_mean
        products = self.xx + np.outer(x, x), self.xy + np.outer(y, x), self.yy + float(y @ y)
        return Moments(self.total, 0 * x, 0 * y, *products)


def gram_matrix(data: Data, view: View, settings: Settings) -> Floats:
    """The weighted X'X of the view's centred, but unscaled, columns."""
    design = data.design
    moments = design.cache.get("moments") if data.uniform else None
    if moments is None and is_tiny(design):
        Z = (design.values - Statistics.of(view).centre) * np.sqrt(data.weight)[:, None]
        return Z.T @ Z
    moments = moments or moments_of(replace(data, y=data.y[:0], offset=None), settings)
    return (moments if settings.fit_intercept else moments.about_zero()).xx


def is_tiny(design: Design) -> bool:
    """Whether X is dense, and so small that setting up a pass would cost more than a copy."""
    return not design.is_sparse and design.size < 50_000


def row_products(
    design: Design, view: View, settings: Settings, scale: Floats | None = None
) -> Floats:
    """Z @ Z.T, for Z = (X - centre) * scale."""
    X, (n, p), centre = design.values, design.shape, Statistics.of(view).centre
    if design.is_sparse:
        X = X.astype(np.float64, copy=False)
        X, centre = (X, centre) if scale is None else (X * scale, centre * scale)
        return _centre_products((X @ X.T).toarray(), X, centre)
    in_place = scale is None and X.dtype == float and view.largest_offset < SMALL_OFFSET
    n_shares = 1 if n * n * p < 2 * WORTH_THREADS or 64 * n * n > settings.memory_budget else 2
    step = max(min(int(CHUNK_FLOPS / n**2), p if in_place else CHUNK_ENTRIES // n), 512)

    def chunk_products(columns: slice) -> Floats:
        if is_cancelled():
            raise KeyboardInterrupt
        chunk = X[:, columns] if in_place else X[:, columns] - centre[columns]
        if scale is not None:
            chunk *= scale[columns]
        return chunk @ chunk.T

    def add_up(share: int) -> Floats:
        first, stop = p * share // n_shares, p * (share + 1) // n_shares
        chunks = (slice(left, min(left + step, stop)) for left in range(first, stop, step))
        return reduce(iadd, map(chunk_products, chunks))

    result = reduce(iadd, map_threads(add_up, range(n_shares), settings.n_threads))
    return _centre_products(result, X, centre) if in_place else result


def _centre_products(products: Floats, X: Any, centre: Floats) -> Floats:
    overlap = X @ centre - centre @ centre / 2
    products -= overlap
    products -= overlap[:, None]
    return products


def gram_product(
    data: Data, X: Design, view: View, settings: Settings
) -> Callable[[Floats], Floats]:
    """vectors @ the smaller Gram matrix, by two passes over X, centred implicitly.

    Only the short side is centred. If X is wide and centred, the vectors must be orthogonal to the
    root of the weights.
    """
    (n, p), weight, centre = X.shape, data.weight, Statistics.of(view).centre
    if X.is_sparse and n <= p and X.size < SHORT * p and X.rows is not X.values:
        X = Design.of(X.rows, to_multiply=True)
    root, transposed, monitor = np.sqrt(weight), X.transposed, monitor_for(settings)

    def tall(vectors: Floats) -> Floats:
        fitted = X.times(vectors.T, monitor)
        if not data.uniform:
            fitted *= weight[:, None]
        scale = weight[0] if data.uniform else 1
        image = np.multiply(transposed.times(fitted, monitor).T, scale, order="C")
        image -= (vectors @ centre)[:, None] * centre
        return image

    def wide(vectors: Floats) -> Floats:
        coef = transposed.times((vectors * root).T, monitor)
        image = np.ascontiguousarray(X.times(coef, monitor).T)
        image -= (image @ weight)[:, None] * settings.fit_intercept
        image *= root
        return image

    return tall if p < n else wide


def moments_of(data: Data, settings: Settings) -> Moments:
    sums, origin = _part_sums(data, None, 1, settings)
    moments = Moments.of_sums(sums[0], origin, data.design.shape[1])
    if data.uniform:
        data.design.cache["moments"] = moments
    return moments


def fold_moments(
    data: Data, labels: np.ndarray, n_folds: int, settings: Settings
) -> list[tuple[Moments, Moments]]:
    """The moments outside and inside each fold, and last those of all the rows."""
    p, (sums, origin) = data.design.shape[1], _part_sums(data, labels, n_folds + 1, settings)
    others = np.zeros_like(sums)  # added up, since subtracting a fold from the total may cancel
    others[1:] = sums[:-1].cumsum(axis=0)
    others[:-1] += sums[:0:-1].cumsum(axis=0)[::-1]
    others[-1] += sums[-1]
    return [
        (Moments.of_sums(outside, origin, p), Moments.of_sums(inside, origin, p))
        for outside, inside in zip(others, sums, strict=True)
    ]


def _part_sums(
    data: Data, labels: np.ndarray | None, n_parts: int, settings: Settings
) -> tuple[Floats, Floats]:
    """In one pass, the sums of `Moments.of_sums` for the rows with each label; and the origin."""
    design, (n, p) = data.design, data.design.shape
    y, y_origin = centre_rows(data.y_less_offset, data.weight)
    tail, weight = np.vstack([y, np.ones(n)]), None if data.uniform else data.weight * n
    if data.quickest.is_sparse:
        _, design, shift = view_of(data, replace(settings, fit_intercept=True), None)
    if design.is_sparse:
        x_origin = np.zeros(p) if shift is None else shift
    else:  # any typical values keep the sums from cancelling
        heavy = np.flatnonzero(data.weight >= data.weight.max() / 1e3)
        sample = np.sort(design.values[heavy[np.arange(9) * len(heavy) // 9]], axis=0)
        x_origin = sample[4].astype(np.float64)
    n_shares = 1 if design.size**2 < 5e7 * n or n < 2048 else 2 if n_parts > 1 else N_SUMS
    if 8 * (n_shares + 2) * n_parts * p * p > settings.memory_budget:
        n_shares = 1
    rows, sums = design.rows, np.zeros((n_shares, n_parts, p + len(tail), p + len(tail)))

    def add_up(share: int) -> None:
        products = RowProducts(rows, x_origin, tail, weight, labels, sums[share])
        products.add(n * share // n_shares, n * (share + 1) // n_shares, monitor_for(settings))

    map_threads(add_up, range(n_shares), settings.n_threads)
    with np.errstate(invalid="ignore", over="ignore"):
        total = reduce(iadd, sums)
    if not np.isfinite(total.diagonal(0, 1, 2)).all():
        view_of(data, settings, None)  # names the column, if X is at fault
        raise ValueError("X or y has a value too large to square")
    return total, np.append(x_origin, y_origin)
