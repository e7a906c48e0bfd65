"""The `precompute` parameter, when it is a Gram matrix of the caller's."""

import warnings
from typing import Any, NamedTuple

import numpy as np

from .._inputs.arrays import Floats, as_choice, as_flag, as_floats, as_numbers, as_weights
from .._inputs.design import Design
from .._results.reporting import PACKAGE_FOLDER


class GramProblem(NamedTuple):
    """The arguments of `solve_gram`, and the means that give the intercept."""

    Q: Floats
    q: Floats
    yy: float
    x_mean: Floats
    y_mean: float


def gram_problem(
    precompute: Any, design: Design, y: Any, sample_weight: Any = None, centre: bool = False
) -> GramProblem | None:
    """The problem that the caller's X'X defines, or None where the rows should be used instead.

    A flag is only checked, because the solver chooses its updates by their cost. With weights, the
    matrix is X'WX for weights that average 1.
    """
    if isinstance(precompute, str):
        as_choice(precompute, "precompute", ("auto",))
        return None
    if not np.iterable(precompute):
        as_flag(precompute, "precompute")
        return None
    gram, (n_rows, n_features), X = (
        as_numbers(precompute, "precompute"),
        design.shape,
        design.values,
    )
    if gram.shape != (n_features, n_features):
        raise ValueError(f"precompute must be {n_features} x {n_features}; it is {gram.shape}")
    Q, y = as_floats(gram, "precompute") / n_rows, as_floats(y, "y")
    weight = as_weights(1.0 if sample_weight is None else sample_weight, n_rows)
    targets = y.reshape(n_rows, -1)[:, 0]
    y_mean = centre * float(weight @ targets)
    targets, scale = targets - y_mean, np.sqrt(abs(Q.diagonal()))
    # One pass gives the means, X'y, and a column of X'X to hold against the caller's.
    j = int(scale.argmax())
    column = design.take(np.arange(n_rows), np.array([j])) @ np.ones(1)
    x_mean, q, expected = (weight * np.array([np.ones(n_rows), targets, column])) @ X
    if not np.isfinite(x_mean).all():
        return None
    if centre and (abs(x_mean) > 1e-6 * scale).any():
        message = "precompute is not used: to fit an intercept, X must be centred before X'X"
        warnings.warn(message, skip_file_prefixes=(PACKAGE_FOLDER,))
        return None
    if (abs(Q[j] - expected) > 1e-3 * scale * scale[j]).any():
        raise ValueError(f"precompute is not the Gram matrix of X: its row {j} differs from X'X")
    if y.ndim > 1 or np.float32 in (gram.dtype, X.dtype):  # too coarse to certify a solution
        return None
    if design.feature_names is not None:  # options may be matched to them
        return None
    return GramProblem(Q, q, float(weight @ targets**2), centre * x_mean, y_mean)
