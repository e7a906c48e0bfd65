"""A draft of X'X or XX' to about four digits, and the exact products with X that correct it."""

from collections.abc import Callable
from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from ._data import Data
from ._design import Design
from ._inputs import Floats
from ._options import Settings
from ._threads import WORTH_THREADS, map_threads
from ._views import Statistics, monitor_for
from .core.draft import IS_QUICK, draft_sums, mirror
from .core.matrix import View

LEAST_GAIN = 20  # by which corrections must cut the error, or the exact matrix is quicker
SHORT = 16  # entries of a column, below which passes by rows are several times quicker


def draft_cost(data: Data, n_corrections: int) -> float:
    """Nanoseconds for the smaller draft and its corrections."""
    design, size = data.lean, min(data.design.shape)
    if design.is_sparse or not IS_QUICK:
        return np.inf
    product = max(0.6 * design.matrix.pass_cost, 0.05 * design.size * len(data.y))
    return 2e5 + design.size * (0.0075 * size + 0.6) + 4 * size**2 + 2 * n_corrections * product


def can_draft(view: View) -> bool:
    """Whether no column is far off centre, or near the ends of float32's range when squared."""
    variance = Statistics.of(view).variance
    return view.mild and variance.max() < 1e20 and not variance[variance < 1e-20].any()


def draft_gram(data: Data, view: View, settings: Settings, tail: Floats | None = None) -> Floats:
    """The smaller Gram matrix of the centred and weighted rows, to about four digits.

    If X is tall, the rows of `tail` count as further columns.
    """
    X, (n, p), centre = data.design.values, data.design.shape, Statistics.of(view).centre
    root, tall, (size, length) = np.sqrt(data.weight), p < n, sorted((n, p))
    lines: Any = (X.T, centre, 0, root) if tall else (X, 0, centre, 1)
    (A, origin, shift, gain), tail = lines, np.empty((0, length)) if tail is None else tail
    n_shares = 2 if length > 2 * size and size * X.size > 6 * WORTH_THREADS else 1

    def add_up(share: int) -> Floats:
        first, stop = length * share // n_shares, length * (share + 1) // n_shares
        return draft_sums(A, origin, shift, gain, tail, first, stop, monitor_for(settings))

    sums = reduce(iadd, map_threads(add_up, range(n_shares), settings.n_threads))
    if not tall:
        return mirror(sums, root)
    # `standardize` reads the diagonal, so scale that to be exact.
    stretch = np.sqrt(Statistics.of(view).variance / (sums.diagonal()[:p] + 1e-300))
    return mirror(sums, np.append(stretch, np.ones(len(tail))))


def gram_product(
    data: Data, X: Design, view: View, settings: Settings
) -> Callable[[Floats], Floats]:
    """vectors @ that Gram matrix, from a mild view. Only the short side is centred or transposed.

    If X is wide and centred, the vectors must be orthogonal to the root of the weights.
    """
    (n, p), weight, centre = X.shape, data.weight, Statistics.of(view).centre
    if X.is_sparse and n <= p and X.size < SHORT * p and X.rows is not X.values:
        X = Design.of(X.rows, to_multiply=True)
    root, transposed, monitor = np.sqrt(weight), X.transposed, monitor_for(settings)

    def tall(vectors: Floats) -> Floats:
        fitted = X.times(vectors.T, monitor)
        if not data.uniform:
            fitted *= weight[:, None]
        gain = weight[0] if data.uniform else 1
        image = np.multiply(transposed.times(fitted, monitor).T, gain, order="C")
        image -= (vectors @ centre)[:, None] * centre
        return image

    def wide(vectors: Floats) -> Floats:
        coef = transposed.times((vectors * root).T, monitor)
        image = np.ascontiguousarray(X.times(coef, monitor).T)
        image -= (image @ weight)[:, None] * settings.fit_intercept
        image *= root
        return image

    return tall if p < n else wide
