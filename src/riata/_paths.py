"""Fits a problem down its grid a stretch at a time, for every function that returns a path."""

from dataclasses import replace

import numpy as np

from ._columns import with_columns
from ._descent import Descent, Residuals
from ._grid import Grid
from ._problem import Problem
from ._results import Path, join_paths
from ._scoring import Scorer
from ._tracing import Tracer, progress_bar, warn_if_short


def fit_path(
    problem: Problem,
    grid: Grid,
    max_nonzero: int | None,
    residuals: Residuals,
    scorer: Scorer | None = None,
    patience: int | None = None,
) -> Path:
    """The path, with its losses on the rows of `scorer` if there is one."""
    tracer = Tracer(problem, grid, max_nonzero)
    smooth = scorer is None or scorer.follows_deviance
    descent = Descent(problem, grid, tracer.alphas, residuals, patience, smooth)
    paths: list[Path] = []
    statuses, losses, done = [], np.zeros(0), 0
    with progress_bar(grid.count, problem.settings.progress) as bar:
        while descent.stop > done:
            if tracer.size == len(tracer.alphas):  # the grid grew, and may need another route
                resumed = replace(problem.settings, coef_init=paths[-1][-1].coef)
                alphas = descent.alphas[done:]
                tracer = Tracer(replace(problem, settings=resumed), alphas, max_nonzero)
            if bar is not None:
                bar.total = len(descent.alphas)
            known = tracer.size
            tracer.advance(known + descent.stop - done, bar)
            path, status = tracer.path(known)
            paths.append(path)
            statuses += status.tolist()
            done += len(path)
            if scorer is not None and len(path):
                losses = np.append(losses, scorer.score(path))
                scorer.require_defined(losses, "on the validation data")
            if tracer.ended:
                break
            if grid.is_default or patience is not None:
                descent.review(done, path[-1], losses)
    warn_if_short(statuses, problem.settings.warn)
    result = with_columns(join_paths(paths, done), problem)
    return result if scorer is None else replace(result, validation_loss=losses)
