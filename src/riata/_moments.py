"""Second moments of X and y, from which least squares needs no rows."""

from dataclasses import dataclass
from functools import reduce

import numpy as np

from ._design import Design
from ._inputs import Floats
from ._threads import map_threads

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
