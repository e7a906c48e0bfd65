"""Forecasts for gradient methods on X. A rate is the share of an error that a step leaves."""

import numpy as np

from ._design import Design

SAMPLE = 32  # rows


def product_cost(design: Design) -> float:
    """Nanoseconds for each of many products with a vector. Sparse X can go by its longer lines."""
    return min(design.matrix.pass_cost, 2 * design.size + sum(design.shape))


def mean_eigenvalue(design: Design) -> float:
    """Roughly, for the smaller of X'X/n and XX'/n."""
    entries = design.entries.ravel("K")
    sample = entries[:: 1 + len(entries) // 251].astype(np.float64)
    mean_square = float(np.vdot(sample, sample)) / max(len(sample), 1)
    return mean_square * design.size / design.shape[0] / min(design.shape)


def ideal_rate(design: Design) -> float:
    """For independent entries, by Marchenko and Pastur's law. Sparse X mostly manages 0.5."""
    return 0.5 if design.is_sparse else min(min(design.shape) / max(design.shape), 0.8) ** 0.5


def convergence_rate(design: Design) -> float:
    """From the spread of the eigenvalues, which the angles between a few dense rows give."""
    n, size = design.shape[0], min(design.shape)
    if design.is_sparse or n < SAMPLE:
        return ideal_rate(design)
    rows = design.values[np.arange(SAMPLE) * n // SAMPLE].astype(np.float64)
    with np.errstate(all="ignore"):
        pairs = rows[::2] - rows[1::2]  # which need no centring
        squares = (pairs @ pairs.T) ** 2
        overlap = (squares.sum() / squares.trace() - 1) / (len(pairs) - 1)  # the mean cosine**2
        spread = np.sqrt(size * (1 / n + overlap) - 1)  # over the mean eigenvalue
    return float(np.fmax(ideal_rate(design), np.fmin(spread / (1 + 0.8 * spread), 0.95)))
