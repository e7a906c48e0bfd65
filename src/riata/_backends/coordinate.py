"""The compiled solver as a backend."""

import numpy as np

from .._inputs.arrays import Floats
from .._problem.problem import Problem
from ..core import PathLoop
from .dual_newton import DualNewton
from .protocol import Fits, NullSpace

LEAST_MIXTURE = 1e-9  # a smaller entry of a null vector from a Gram matrix is its rounding


class CoordinateDescent:
    """On the rows or a Gram matrix, whichever the problem has. A `guide` gives it starts."""

    def __init__(self, problem: Problem, guide: DualNewton | None = None) -> None:
        self.problem, self.solver = problem, problem.solver()
        self.path, self.guide = PathLoop(self.solver, problem.x_shift), guide

    @property
    def null_loss(self) -> float:
        return self.solver.null_loss

    def alpha_max(self) -> float:
        return self.solver.alpha_max()

    def warm_start(self, coef: Floats) -> None:
        self.solver.warm_start(coef)

    def advance(self, alphas: Floats, first: int, stop: int, max_nonzero: int) -> tuple[Fits, bool]:
        if self.guide:
            stop = first + 1
            if (start := self.guide.start(alphas[first])) is not None:
                self.solver.warm_start(start)
        buffers, goes_on = self.path.advance(alphas, first, stop, max_nonzero)
        fits = Fits.of_buffers(buffers, self.problem.schema.n_outputs or 1)
        np.add(fits.intercept, self.problem.y_shift, out=fits.intercept)
        return fits, goes_on

    def null_space(self) -> NullSpace | None:
        columns, norms, basis = self.solver.null_space()
        return null_space_of(columns, norms, basis, LEAST_MIXTURE)


def null_space_of(
    columns: np.ndarray, norms: Floats, basis: Floats, least: float
) -> NullSpace | None:
    """Without the intercept, and entries below `least`: small units would magnify those."""
    basis = np.where(abs(basis) > least, basis, 0)
    used = np.flatnonzero(basis.any(axis=0) & (columns >= 0))
    used = used[columns[used].argsort()]
    return NullSpace(columns[used], norms[used], basis[:, used]) if len(used) else None
