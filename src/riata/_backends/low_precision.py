"""Least squares at one alpha from a low-precision Q in place of X'X, for tall dense X.

With q = X'y - (X'X - Q) w, the loss of Q and q has the true gradient at w. So it gives a true
certificate while w stays, and otherwise a step that gains about four digits.
"""

from dataclasses import replace

import numpy as np

from .._inputs.arrays import Floats
from .._problem.low_precision import LEAST_GAIN, low_precision_gram
from .._problem.moments import gram_product
from .._problem.problem import Problem, target_products, with_gram
from ..core import Status, exact_residual
from .coordinate import CoordinateDescent
from .protocol import KKT_RESIDUAL, N_ITER, STATUS, Fits

MOST_SWEEPS = 2000  # in a step; a problem that needs more is too ill-conditioned for this route


class LowPrecisionGram(CoordinateDescent):
    def __init__(self, problem: Problem) -> None:
        data, view, settings = problem.data, problem.view, problem.settings
        assert problem.design is not None
        self.xx = low_precision_gram(data, view, settings)
        self.xy, self.yy = target_products(problem)
        self.times_gram = gram_product(data, problem.design, view, settings)
        problem.design.cache["rounded"] = True
        self.q = self.xy.copy()
        rowless = with_gram(problem, self.xx, self.q, self.yy)
        self.loss = rowless.make_loss()
        super().__init__(replace(rowless, make_loss=lambda: self.loss))

    def advance(self, alphas: Floats, first: int, stop: int, max_nonzero: int) -> tuple[Fits, bool]:
        """The fit is IMPRECISE unless the steps converge quickly."""

        def step(max_iter: int) -> tuple[Fits, Floats]:
            self.solver.max_iter = max_iter
            fit = CoordinateDescent.advance(self, alphas[first : first + 1], 0, 1, self.q.size)[0]
            return fit, fit.summary[0]

        n_iter, errors, exact = 0, [np.inf, np.inf], exact_residual(self.problem.settings.tol)
        while True:
            fit, stepped = step(MOST_SWEEPS)
            if stepped[STATUS] != Status.CONVERGED:
                break
            w, n_iter = fit.dense(self.q.shape)[0], n_iter + stepped[N_ITER]
            shift = w @ self.xx - self.times_gram(w)
            self.q[:], self.loss.yy = self.xy + shift, self.yy + float(np.vdot(shift, w))
            self.solver.warm_start(w)
            fit, true = step(0)
            error, true[N_ITER] = true[KKT_RESIDUAL], n_iter
            if true[STATUS] == Status.CONVERGED and error <= max(2 * stepped[KKT_RESIDUAL], exact):
                return fit.within(max_nonzero)
            if not error * LEAST_GAIN < errors[-2]:  # one step may change the support
                break
            errors.append(error)
        fit.summary[0, STATUS] = Status.IMPRECISE
        return fit, True
