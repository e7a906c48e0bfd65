"""Columns that look dependent: whether they are, and the shortest of the fits they allow."""

import numpy as np
from scipy.linalg import lstsq, null_space

from .._inputs.arrays import Floats
from .._problem.data import Data
from .._problem.problem import amplification_of
from .protocol import NullSpace

DEPENDENT_BELOW = 1e-13  # of a combination's terms: about where `numpy.linalg.lstsq` draws the line
FREE_WEIGHT = 1e-7  # of the others, for unpenalised columns: they count only to break a tie
LONGEST_MOVE = 1e4  # times the fit's own terms, past which a null vector's rounding would show


def is_null(space: NullSpace, data: Data, means: Floats) -> bool:
    """Whether the rows bear out a null space that came from a Gram matrix."""
    X, vectors = data.design.take(None, space.columns), (space.basis / space.norms).T
    means = means[space.columns]
    images = (X - means) @ vectors if type(X) is np.ndarray else X @ vectors - means @ vectors
    lengths = np.sqrt(data.weight @ images**2)
    least = max(DEPENDENT_BELOW, 1e-14 * amplification_of(data.design))  # the vectors' own error
    return bool((lengths <= least * abs(space.basis).sum(axis=1)).all())


def shortest(w: Floats, space: NullSpace, weight: Floats, lower: Floats, upper: Floats) -> Floats:
    """The least `weight @ w**2` along the null space. All four cover its columns alone.

    A coefficient that meets a bound on the way stays there.
    """
    root = np.sqrt(weight)
    root[weight == 0] = FREE_WEIGHT * (root[weight > 0].min() if weight.any() else 1)
    vectors, start = (space.basis / space.norms).T, w
    while vectors.shape[1]:
        system = root[:, None] * vectors
        scale = np.linalg.norm(system, axis=0) + np.finfo(float).tiny
        mixture = lstsq(system / scale, -root * w, cond=1e-14, lapack_driver="gelsy")[0]
        move = vectors @ (mixture / scale)
        with np.errstate(divide="ignore", invalid="ignore"):
            max_step = np.where(move == 0, np.inf, (np.where(move > 0, upper, lower) - w) / move)
        j = max_step.argmin()
        w = np.clip(w + min(max_step[j], 1) * move, lower, upper)
        if max_step[j] >= 1:
            break
        vectors = vectors @ null_space(vectors[j : j + 1])
        vectors[j] = 0
    is_sound = abs(w - start) @ space.norms <= LONGEST_MOVE * (abs(start) @ space.norms)
    return w if is_sound else start
