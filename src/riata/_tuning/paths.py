"""Fits a problem down its grid a stretch at a time, for every function that returns a path."""

from dataclasses import replace

import numpy as np

from .._plan.runner import PathRunner
from .._problem.columns import with_columns
from .._problem.grid import Grid
from .._problem.problem import Problem
from .._results.fits import Path, join_paths
from .._results.reporting import progress_bar, warn_if_short
from .extent import Extent, Residuals
from .scoring import Scorer


def fit_path(
    problem: Problem,
    grid: Grid,
    max_nonzero: int | None,
    residuals: Residuals,
    scorer: Scorer | None = None,
    patience: int | None = None,
) -> Path:
    """The path, with its losses on the rows of `scorer` if there is one."""
    runner = PathRunner(problem, grid, max_nonzero)
    smooth = scorer is None or scorer.follows_deviance
    extent = Extent(problem, grid, runner.alphas, residuals, patience, smooth)
    paths: list[Path] = []
    statuses, losses, done = [], np.zeros(0), 0
    with progress_bar(grid.count, problem.settings.progress) as bar:
        while extent.stop > done:
            if runner.size == len(runner.alphas):  # the grid grew, and may need another route
                resumed = replace(problem.settings, coef_init=paths[-1][-1].coef)
                alphas = extent.alphas[done:]
                runner = PathRunner(replace(problem, settings=resumed), alphas, max_nonzero)
            if bar is not None:
                bar.total = len(extent.alphas)
            known = runner.size
            runner.advance(known + extent.stop - done, bar)
            path, status = runner.path(known)
            paths.append(path)
            statuses += status.tolist()
            done += len(path)
            if scorer is not None and len(path):
                losses = np.append(losses, scorer.score(path))
                scorer.require_defined(losses, "on the validation data")
            if runner.ended:
                break
            if grid.is_default or patience is not None:
                extent.review(done, path[-1], losses)
    warn_if_short(statuses, problem.settings.warn)
    result = with_columns(join_paths(paths, done), problem)
    return result if scorer is None else replace(result, validation_loss=losses)
