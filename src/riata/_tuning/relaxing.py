"""Blends of a path with unpenalised refits on its supports."""

from dataclasses import replace

import numpy as np
import scipy.sparse as sp

from .._models.penalties import column_groups
from .._plan.runner import PathRunner
from .._results.fits import Fit, Path


def relax(runner: PathRunner, path: Path, blends: tuple[float, ...]) -> list[Path]:
    """For each blend: blend * path + (1 - blend) * refit. A blend minimises no objective.

    It has not converged where the refit has no minimiser.
    """
    if blends == (1.0,):
        return [path]
    problem = runner.problem
    group = column_groups(problem.settings, path.schema.n_features)
    refits: dict[bytes, Fit] = {}
    rows, intercepts, has_minimiser = [], [], []
    for fit in path:
        factor = np.full(group.max() + 1, np.inf)
        factor[group[np.atleast_2d(fit.coef).any(axis=0)]] = 0
        key = np.flatnonzero(factor == 0).tobytes()
        if key not in refits:
            settings = replace(
                problem.settings, penalty_factor=factor, coef_init=fit.coef, callback=None
            )
            refit = PathRunner(replace(problem, settings=settings), np.zeros(1))
            refit.advance(1)
            refits = {key: refit.fit()[0]}
        rows.append(sp.csr_array(refits[key].coef.reshape(1, -1)))
        intercepts.append(refits[key].intercept)
        has_minimiser.append(refits[key].converged)
    coef, intercept, unknown = sp.vstack(rows), np.array(intercepts), np.full(len(path), np.nan)
    return [
        path
        if blend == 1
        else replace(
            path,
            coef=sp.csr_array(blend * path.coef + (1 - blend) * coef),
            intercept=blend * path.intercept + (1 - blend) * intercept,
            objective=unknown,
            converged=path.converged & has_minimiser,
            gap=unknown,
            kkt_residual=unknown,
            deviance_ratio=unknown,
        )
        for blend in blends
    ]
