"""The result of many independent fits."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inputs.arrays import Floats
from .fits import Model, Schema


@dataclass(frozen=True, eq=False, repr=False)
class Batch(Model):
    """The solutions of independent problems.

    Attributes
    ----------
    coef : ndarray of shape (n_problems, n_features)
    alpha, intercept, objective, gap, kkt_residual, converged, n_iter : ndarray
        As in `Fit`, for each problem.
    """

    alpha: Floats
    coef: Floats
    intercept: Floats
    objective: Floats
    gap: Floats
    kkt_residual: Floats
    converged: NDArray[np.bool_]
    n_iter: NDArray[np.intp]
    schema: Schema

    def __len__(self) -> int:
        return len(self.coef)

    def predict(self, X: Any, offset: Any = None) -> Floats:
        """Predictions of shape (n_samples, n_problems). `offset` is as in `Fit.predict`."""
        return self.schema.predict(X, self.coef[None], self.intercept, offset, "response")[:, 0]

    def __repr__(self) -> str:
        return (
            f"Batch: {len(self)} problems, {self.converged.sum()} converged, on average "
            f"{np.count_nonzero(self.coef) / len(self):.3g} of {self.schema.n_features} features"
        )
