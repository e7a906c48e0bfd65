"""Forecasts for gradient methods on X. A rate is the share of an error that a step leaves."""

import numpy as np

from ._design import Design
from ._inputs import Floats

SAMPLE = 16  # pairs of rows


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
    """For independent entries, by Marchenko and Pastur's law. Sparse X mostly manages 0.5."""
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
