"""A draft of X'X or XX' to about four digits, which exact products with X then correct."""

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from ._data import Data
from ._inputs import Floats
from ._options import Settings
from ._threads import WORTH_THREADS, map_threads
from ._views import Statistics, monitor_for
from .core import IS_QUICK, View, low_precision_sums, mirror

LEAST_GAIN = 20  # by which corrections must cut the error, or the exact matrix is quicker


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
    return (
        view.can_centre_implicitly
        and variance.max() < 1e20
        and not variance[variance < 1e-20].any()
    )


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
        return low_precision_sums(A, origin, shift, gain, tail, first, stop, monitor_for(settings))

    sums = reduce(iadd, map_threads(add_up, range(n_shares), settings.n_threads))
    if not tall:
        return mirror(sums, root)
    # `standardize` reads the diagonal, so scale that to be exact.
    stretch = np.sqrt(Statistics.of(view).variance / (sums.diagonal()[:p] + 1e-300))
    return mirror(sums, np.append(stretch, np.ones(len(tail))))
