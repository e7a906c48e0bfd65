"""A least-squares fit from a draft Q of X'X.

With q = X'y - (X'X - Q) w, the loss of Q and q has the true gradient at w. So it gives a true
certificate while w stays, and otherwise a step that gains about four digits.
"""

import sys
from dataclasses import replace

import numpy as np

from ._coordinate import CoordinateDescent
from ._draft import LEAST_GAIN
from ._problem import Draft, Problem
from ._results import Fit
from ._tracing import Tracer
from .core import GramLoss, exact_residual

MOST_SWEEPS = 2000  # in a step; a problem that needs more is too ill-conditioned for a draft


def correct_draft(problem: Problem, draft: Draft, alpha: float) -> Fit | None:
    """None unless the steps converge quickly."""
    q = draft.xy.copy()
    loss = GramLoss(problem.view.matrix, q, draft.yy)
    backend = CoordinateDescent(replace(problem, make_loss=lambda: loss))
    tracer = Tracer(problem, np.array([alpha]))

    def step(max_iter: int) -> Fit:
        backend.solver.max_iter = max_iter
        tracer.parts = [backend.advance(tracer.alphas, 0, 1, sys.maxsize)[0]]
        tracer.size, tracer.solver = 1, backend
        return tracer.fit()[0]

    n_iter, errors, exact = 0, [np.inf, np.inf], exact_residual(problem.settings.tol)
    while (stepped := step(MOST_SWEEPS)).converged:
        w, n_iter = np.atleast_2d(stepped.coef), n_iter + stepped.n_iter
        shift = w @ draft.xx - draft.times_gram(w)
        q[:], loss.yy = draft.xy + shift, draft.yy + float(np.vdot(shift, w))
        tracer.solver.warm_start(w)
        fit = step(0)
        if fit.converged and fit.kkt_residual <= max(2 * stepped.kkt_residual, exact):
            return replace(fit, n_iter=n_iter)
        if not fit.kkt_residual * LEAST_GAIN < errors[-2]:  # one step may change the support
            break
        errors.append(fit.kkt_residual)
    return None
