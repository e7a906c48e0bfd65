"""X'X or XX' to about four digits, which exact products with X then correct."""

from functools import reduce
from operator import iadd
from typing import Any

import numpy as np

from .._inputs.arrays import Floats
from .._models.options import Settings
from .._threads import WORTH_THREADS, map_threads
from ..core import View, low_precision_sums, mirror
from .data import Data
from .views import Statistics, monitor_for

LEAST_GAIN = 20  # by which corrections must cut the error, or the exact matrix is quicker


def suits_low_precision(view: View) -> bool:
    """Whether no column is far off centre, or near the ends of float32's range when squared."""
    variance = Statistics.of(view).variance
    return bool(
        view.can_centre_implicitly
        and variance.max() < 1e20
        and not variance[variance < 1e-20].any()
    )


def low_precision_gram(
    data: Data, view: View, settings: Settings, tail: Floats | None = None
) -> Floats:
    """The smaller Gram matrix of the centred and weighted rows, to about four digits.

    If X is tall, the rows of `tail` count as further columns.
    """
    X, (n, p), centre = data.design.values, data.design.shape, Statistics.of(view).centre
    root, tall, (size, length) = np.sqrt(data.weight), p < n, sorted((n, p))
    lines: Any = (X.T, centre, 0, root) if tall else (X, 0, centre, 1)
    (A, origin, shift, scale), tail = lines, np.empty((0, length)) if tail is None else tail
    n_shares = 2 if length > 2 * size and size * X.size > 6 * WORTH_THREADS else 1

    def add_up(share: int) -> Floats:
        first, stop = length * share // n_shares, length * (share + 1) // n_shares
        return low_precision_sums(A, origin, shift, scale, tail, first, stop, monitor_for(settings))

    sums = reduce(iadd, map_threads(add_up, range(n_shares), settings.n_threads))
    if not tall:
        return mirror(sums, root)
    # `standardize` reads the diagonal, so scale that to be exact.
    stretch = np.sqrt(Statistics.of(view).variance / (sums.diagonal()[:p] + 1e-300))
    return mirror(sums, np.append(stretch, np.ones(len(tail))))
