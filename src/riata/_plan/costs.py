"""Every estimate that a route is chosen by, in nanoseconds on one core, and the memory rule.

They come from shapes and counts, and never from a clock, so that a fit is reproducible.
"""

from math import log10
from typing import Any

import numpy as np

from .._inputs.arrays import Floats
from .._inputs.design import Design
from .._models.options import Settings
from .._problem.data import Data
from .._problem.views import Statistics
from ..core import IS_QUICK, View

PRODUCT_COST = 0.025  # for each entry of dense X and each side of its Gram matrix
AFFORDABLE = 4e7  # what an exact answer is worth, however quick iterating might be
USUAL_CORRECTIONS = 4  # of a low-precision Gram matrix, down to rounding
SAMPLE = 16  # pairs of rows, whose angles forecast the rate of a gradient method


def has_room(settings: Settings, n_floats: float) -> bool:
    """The memory rule: what a route holds beside X must fit `memory_budget`."""
    return 8 * n_floats <= settings.memory_budget


def spare_memory(design: Design, settings: Settings) -> float:
    """Bytes to spend on speed alone: on a copy of X, or on fitting several folds at once."""
    if settings.memory_budget != Settings.memory_budget:
        return settings.memory_budget
    return max(2**28, design.size * design.values.dtype.itemsize / 4)


def row_cost(design: Design) -> float:
    """Nanoseconds for a pass over all the columns, once they are gathered as float64."""
    return design.matrix.pass_cost * (1 if design.is_sparse else 8 / design.values.itemsize)


def gram_cost(data: Data) -> float:
    """Nanoseconds for the moments of X."""
    design, (n, p) = data.quickest, data.design.shape
    if "moments" in data.design.cache:
        return 0
    if design.is_sparse:
        return 2e5 + design.values.nnz * (20 + design.values.nnz / n) + 10 * p * p
    return 8e4 + n * p * (PRODUCT_COST * p + 0.5) + 5 * p * p


def row_products_cost(design: Design) -> float:
    n, p = design.shape
    if not design.is_sparse:
        return PRODUCT_COST * n * n * p
    X, step = design.values, 1 + design.size // 1000
    if X.format == "csc":
        counts = np.diff(X.indptr).astype(float)
        pairs = counts @ counts
    else:  # of entries in one column, from a sample
        counts = np.unique(X.indices[::step], return_counts=True)[1]
        pairs = max(design.size + step**2 * float(counts @ (counts - 1)), design.size**2 / p)
    return 5 * float(pairs) + 20 * n * n


def low_precision_cost(data: Data, n_corrections: int) -> float:
    """Nanoseconds for the smaller Gram matrix in low precision, and its corrections."""
    design, size = data.quickest, min(data.design.shape)
    if design.is_sparse or not IS_QUICK:
        return np.inf
    product = max(0.6 * design.matrix.pass_cost, 0.05 * design.size * len(data.y))
    return 2e5 + design.size * (0.0075 * size + 0.6) + 4 * size**2 + 2 * n_corrections * product


def corrected_gram_cost(data: Data) -> float:
    """Nanoseconds for a low-precision Gram matrix, its corrections, and the steps between them."""
    return low_precision_cost(data, USUAL_CORRECTIONS) + 20 * data.design.shape[1] ** 2


def share_entering(view: View, settings: Settings, alpha: Any, xy: Floats | None = None) -> float:
    """Of the columns, each on its own. `xy` defaults to their products with the null residual."""
    _, _, product, scale = Statistics.of(view)
    levels = abs((product if xy is None else xy) * scale)
    return np.count_nonzero(levels >= alpha * settings.l1_ratio) / levels.size


def share_of_digits(tol: float) -> float:
    """The accuracy asked for, as a share of the default's."""
    return -log10(min(max(tol, 1e-6), 1)) / 6


def is_worth_exactness(cost: float, usual_cost: float, tol: float) -> bool:
    """Whether to spend `cost` on a direct method, given that of iterating to the default tol."""
    return cost <= max(usual_cost * share_of_digits(tol), AFFORDABLE * share_of_digits(tol) ** 4)


def product_cost(design: Design) -> float:
    """Nanoseconds for each of many products with a vector. Sparse X can go by its longer lines."""
    return min(design.matrix.pass_cost, 2 * design.size + sum(design.shape))


def mean_eigenvalue(design: Design) -> float:
    """Roughly, for the smaller of X'X/n and XX'/n."""
    if design.is_sparse:
        sample = design.entries[:: 1 + design.size // 251].astype(np.float64)
    else:
        sample = _centred_rows(design, 2)
    mean_square = float(np.vdot(sample, sample)) / max(sample.size, 1)
    return mean_square * design.size / design.shape[0] / min(design.shape)


def ideal_rate(design: Design) -> float:
    """The share of an error that a gradient step leaves.

    For independent entries, by Marchenko and Pastur's law. Sparse X mostly manages 0.5.
    """
    return 0.5 if design.is_sparse else min(min(design.shape) / max(design.shape), 0.8) ** 0.5


def convergence_rate(design: Design) -> float:
    """From the spread of the eigenvalues, which the angles between a few dense rows give."""
    n, size = design.shape[0], min(design.shape)
    if design.is_sparse or n < 2 * SAMPLE:
        return ideal_rate(design)
    rows = _centred_rows(design, SAMPLE)
    with np.errstate(all="ignore"):
        squares = (rows @ rows.T) ** 2
        overlap = (squares.sum() / squares.trace() - 1) / (SAMPLE - 1)  # the mean cosine**2
        spread = np.sqrt(max(size * (1 / n + overlap) - 1, 0))  # over the mean eigenvalue
    return float(np.fmax(ideal_rate(design), np.fmin(spread / (1 + 0.8 * spread), 0.95)))


def _centred_rows(design: Design, count: int) -> Floats:
    """Differences of rows, scaled to have the covariance of one."""
    rows = design.values[np.arange(2 * count) * design.shape[0] // (2 * count)].astype(np.float64)
    with np.errstate(all="ignore"):  # X is not checked yet
        return (rows[::2] - rows[1::2]) * 0.5**0.5
