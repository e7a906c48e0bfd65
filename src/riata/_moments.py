"""Second moments of X and y, from which least squares needs no rows."""

from dataclasses import dataclass, replace
from functools import reduce

import numpy as np
import scipy.sparse as sp

from ._data import Data
from ._design import Design
from ._inputs import Floats
from ._options import Settings
from ._results import Path
from ._threads import map_threads
from ._views import Statistics, view_of
from .core.matrix import View

CHUNK_FLOPS = 2e9  # keeps Ctrl-C quick
CHUNK_ENTRIES = 2**19  # of a centred copy, so that it stays in the cache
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

    def __add__(self, other: "Moments") -> "Moments":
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
    def of_sums(cls, sums: Floats, origin: Floats, n_features: int) -> "Moments":
        """From the weighted sums of products of the rows [x, y, 1], x and y less `origin`."""
        total, p = sums[-1, -1], n_features
        mean = sums[-1, :-1] / (total or np.nan)
        spread = sums[:-1, :-1] / (total or np.nan)
        spread -= np.outer(mean, mean)
        constant = spread.diagonal() <= 1e-13 * mean * mean  # all that is left is rounding
        spread[constant] = spread[:, constant] = 0
        mean += origin
        mean[constant & (abs(mean) <= 1e-13 * abs(origin))] = 0
        products = spread[:p, :p].copy(), spread[p:, :p].copy(), spread[p:, p:].trace()
        return cls(total, mean[:p], mean[p:], *products)

    def squared_error(self, path: Path) -> Floats:
        """The mean over these rows at each alpha, summed over the outputs."""
        coef = path.coef.toarray().reshape(len(path), *self.xy.shape)
        bias = self.y_mean - coef @ self.x_mean - path.intercept.reshape(len(path), -1)
        fitted = (coef.reshape(-1, len(self.xx)) @ self.xx).reshape(coef.shape)
        spread = self.yy + ((fitted - 2 * self.xy) * coef).sum(axis=(1, 2))
        return np.maximum(spread, 0) + (bias * bias).sum(axis=1)

    def about_zero(self) -> "Moments":
        """The moments of a model with no intercept."""
        x, y = self.x_mean, self.y_mean
        products = self.xx + np.outer(x, x), self.xy + np.outer(y, x), self.yy + float(y @ y)
        return Moments(self.total, 0 * x, 0 * y, *products)


def gram_cost(design: Design) -> float:
    """Nanoseconds for `covariance`."""
    n, p = design.shape
    if "covariance" in design.cache:
        return 0
    if design.is_sparse:
        return 3e5 + design.values.nnz * (25 + 5 * design.values.nnz / n) + 10 * p * p
    return 5e4 + n * p * (0.025 * p + 0.5) + 5 * p * p


def gram_matrix(design: Design, view: View, data: Data, settings: Settings) -> Floats:
    """The weighted X'X of the view's centred, but unscaled, columns."""
    mean, variance, *_ = Statistics.of(view)
    xx = covariance(
        design, None if data.uniform else data.weight, mean, variance, settings.n_threads
    )
    return xx if settings.fit_intercept else xx + np.outer(mean, mean)


def covariance(
    design: Design, weight: Floats | None, mean: Floats, variance: Floats, n_threads: int | None
) -> Floats:
    """(X - mean).T @ diag(weight) @ (X - mean); None stands for equal weights that sum to 1."""
    if weight is None and "covariance" in design.cache:
        return design.cache["covariance"]
    n, p = design.shape
    # Small means can be subtracted afterwards, and then BLAS reads X where it is.
    afterwards = design.is_sparse or bool((mean * mean <= variance).all())
    in_place = afterwards and weight is None and design.values.dtype == np.float64
    if design.is_sparse:
        step = int(CHUNK_FLOPS / 200 / (1 + design.values.nnz / n) ** 2)
    else:
        step = min(int(CHUNK_FLOPS / p**2), n // N_SUMS if in_place else CHUNK_ENTRIES // p)
    step = max(step, 256)
    rows = design.rows

    def product(first: int) -> Floats:
        chunk = rows[first : first + step]
        if not in_place:
            chunk = chunk.astype(np.float64) if afterwards else chunk - mean
            if weight is not None:
                chunk *= np.sqrt(weight[first : first + step, None])
        return (chunk.T @ chunk).toarray() if design.is_sparse else chunk.T @ chunk

    def add_up(starts: range) -> Floats:
        return reduce(lambda a, b: np.add(a, b, out=a), map(product, starts))

    starts = range(0, n, step)
    shares = [starts[i::N_SUMS] for i in range(min(N_SUMS, len(starts)))]
    result = reduce(np.add, map_threads(add_up, shares, n_threads if n * p * p > 5e7 else 1))
    if weight is None:
        result /= n
    if afterwards:
        result -= np.outer(mean, mean)
    if weight is None:
        design.cache["covariance"] = result
    return result


def row_products(design: Design, centre: Floats, gain: Floats | None = None) -> Floats:
    """Z @ Z.T, for Z = (X - centre) * gain."""
    X, n = design.values, design.shape[0]
    if design.is_sparse:
        X, centre = (X.astype(np.float64), centre) if gain is None else (X * gain, centre * gain)
        overlap = X @ centre - centre @ centre / 2
        return (X @ X.T).toarray() - overlap - overlap[:, None]
    result, step = np.zeros((n, n)), max(min(int(CHUNK_FLOPS / n**2), CHUNK_ENTRIES // 8 // n), 512)
    for first in range(0, len(centre), step):
        chunk = X[:, first : first + step] - centre[first : first + step]
        if gain is not None:
            chunk *= gain[first : first + step]
        result += chunk @ chunk.T
    return result


def part_sums(
    data: Data, x_origin: Floats, labels: np.ndarray, n_parts: int, n_threads: int | None
) -> tuple[Floats, Floats]:
    """In one pass, the argument of `Moments.of_sums` for the rows with each label; and the origin."""
    design, (n, p) = data.design, data.design.shape
    y = (data.y if data.offset is None else data.y - data.offset).T
    y_origin = y[data.weight.argmax()]
    y_origin = y_origin + data.weight @ (y - y_origin)
    tail = np.column_stack([y - y_origin, np.ones(n)])
    width, rows = p + tail.shape[1], design.rows
    step = n_parts * max(min(int(CHUNK_FLOPS / n_parts / p**2), 2 * CHUNK_ENTRIES // width), 256)

    def add_up(starts: range) -> Floats:
        sums = np.zeros((n_parts, width, width))
        for first in starts:
            here = slice(first, first + step)
            order = np.argsort(labels[here], kind="stable")
            if design.is_sparse:
                chunk = sp.hstack([rows[here], tail[here]], format="csr")[order]
            else:
                chunk = np.empty((len(order), width), order="F" if np.isfortran(rows) else "C")
                for j in range(0, p, 32) if np.isfortran(rows) else ():  # shuffled within the cache
                    band = slice(j, min(j + 32, p))
                    shuffled = rows[here, band].T.take(order, axis=1).T
                    np.subtract(shuffled, x_origin[band], out=chunk[:, band])
                if not np.isfortran(rows):
                    np.subtract(rows[here][order], x_origin, out=chunk[:, :p])
                chunk[:, p:] = tail[here][order]
            if not data.uniform:
                chunk *= np.sqrt(data.weight[here][order, None] * n)
            ends = np.append(0, np.bincount(labels[here], minlength=n_parts).cumsum())
            for part in np.flatnonzero(np.diff(ends)):
                block = chunk[ends[part] : ends[part + 1]]
                sums[part] += (block.T @ block).toarray() if design.is_sparse else block.T @ block
        return sums

    starts = range(0, n, step)
    shares = map_threads(add_up, [starts[i::2] for i in range(min(2, len(starts)))], n_threads)
    return reduce(np.add, shares) / n, np.append(x_origin, y_origin)


def moments_of(data: Data, settings: Settings) -> Moments:
    view, design, shift = view_of(data, replace(settings, fit_intercept=True), None)
    labels = np.zeros(design.shape[0], np.intp)
    return part_moments(replace(data, design=design), view, shift, labels, 0, settings)[0][0]


def part_moments(
    data: Data,
    view: View,
    shift: Floats | None,
    labels: np.ndarray,
    n_folds: int,
    settings: Settings,
) -> list[tuple[Moments, Moments]]:
    """The moments outside and inside each fold, and last those of all the rows."""
    p = data.design.shape[1]
    x_origin = Statistics.of(view).mean * (not data.design.is_sparse)
    sums, origin = part_sums(data, x_origin, labels, n_folds + 1, settings.n_threads)
    origin[:p] += 0 if shift is None else shift
    others = 1 - np.diag(np.arange(n_folds + 1) < n_folds)  # added up, since subtracting may cancel
    return [
        (Moments.of_sums(outside, origin, p), Moments.of_sums(inside, origin, p))
        for outside, inside in zip(np.tensordot(others, sums, 1), sums, strict=True)
    ]
