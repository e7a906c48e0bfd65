"""Cross-validation: all folds go down one grid together."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from .._inputs.arrays import Floats, as_count, as_floats, as_real
from .._models.families import NoFiniteIntercept
from .._models.options import Settings
from .._plan.many import copies_folds, folds_share_gram, n_parallel_fits
from .._plan.routes import plan_problem
from .._plan.runner import PathRunner
from .._plan.storage import stored_for_speed
from .._problem.columns import with_columns
from .._problem.data import Data
from .._problem.grid import Grid
from .._problem.moments import Moments, fold_moments
from .._problem.problem import Problem, build_from_moments
from .._results.fits import Fit, Path, join_paths
from .._results.reporting import progress_bar, warn_if_short
from .._results.selection import CrossValidation, mean_over_folds
from .._threads import map_threads, serial_blas
from .extent import Extent, row_residuals
from .folds import make_splits
from .huber import prepare
from .relaxing import relax
from .scoring import Scorer


class Search:
    """The checked arguments of a cross-validation, and what its runs share."""

    def __init__(
        self,
        X: Any,
        y: Any,
        cv: Any = 5,
        groups: Any = None,
        scoring: Any = "deviance",
        alphas: Any = None,
        alpha_min_ratio: float | None = None,
        max_nonzero: int | None = None,
        patience: int | None = None,
        options: Any = (),
    ) -> None:
        options = dict(options)
        ratios = as_floats(options.pop("l1_ratio", 1.0), "l1_ratio").ravel().tolist()
        if not ratios:
            raise ValueError("l1_ratio is an empty list")
        self.settings = settings = Settings.of(options)
        self.data = data = stored_for_speed(prepare(X, y, settings), settings)
        self.candidates = [replace(settings, l1_ratio=as_real(r, "l1_ratio", 0, 1)) for r in ratios]
        self.grid = Grid(alphas, alpha_min_ratio, data.design.shape)
        self.max_nonzero = max_nonzero
        self.patience = None if patience is None else as_count(patience, "patience", 1)
        self.scorer = Scorer(scoring, data, y)
        self.splits = make_splits(cv, groups, data, y, settings.random_state)
        self.weights = np.array([data.weight[test].sum() for test in self.splits.tests])
        self.trainable = self.splits.trainable(data.weight)
        self.statuses: list[float] = []
        with serial_blas(data.design.size):
            self.moments = self._fold_moments()

    def _fold_moments(self) -> list[tuple[Moments, Moments]] | None:
        """(Training, held-out) moments for each fold and then for all rows, where they pay."""
        n_folds, n_alphas = len(self.splits), self.grid.count * len(self.candidates)
        if not (
            all(self.trainable) and folds_share_gram(self.data, self.settings, n_folds, n_alphas)
        ):
            return None
        labels = self.splits.partition()
        return None if labels is None else fold_moments(self.data, labels, n_folds, self.settings)

    def build(self, settings: Settings, fold: int) -> Problem:
        """A fold's problem; -1 gives the one on all rows."""
        data = self.data
        if self.moments is not None:
            rows = partial(self._training_rows, fold)
            return build_from_moments(data.schema, settings, self.moments[fold][0], rows)
        if fold < 0:
            return plan_problem(data, settings, self.grid.count, self.grid.lowest)
        data = self._training_rows(fold)
        if copies_folds(self.data, settings):
            data = data.of_weighted_rows()
        try:
            return plan_problem(data, settings, self.grid.count, self.grid.lowest)
        except NoFiniteIntercept:
            return plan_problem(replace(data, y=settings.family.soften(data.y)), settings)

    def _training_rows(self, fold: int) -> Data:
        if fold < 0:
            return self.data
        counts = np.bincount(self.splits[fold][0], minlength=len(self.data.weight))
        return self.data.reweighted(counts)

    def fold_paths(self, grids: list[Floats]) -> list[list[Path]]:
        """Each fold's path for each l1_ratio, on that fold's own grid."""

        def run(fold: int) -> list[Path]:
            paths = []
            for settings in self.candidates:
                runner = PathRunner(self.build(settings, fold), grids[fold])
                runner.run()
                path, statuses = runner.path()
                paths.append(path)
                self.statuses.extend(statuses)
            return paths

        with serial_blas(self.data.design.size):
            paths = map_threads(run, range(len(grids)), n_parallel_fits(self.data, self.settings))
        warn_if_short(self.statuses, self.settings.warn)
        return paths

    def best(
        self, blends: tuple[float, ...] = (1.0,), adapt: Callable[[Problem], Problem] | None = None
    ) -> CrossValidation:
        """Run every l1_ratio with every blend, and warn once for all of their fits."""
        with serial_blas(self.data.design.size):
            results = [r for s in self.candidates for r in self.run(s, blends, adapt)]
        warn_if_short(self.statuses, self.settings.warn)
        if n_rounds := self.data.design.n_rounds:
            results = [replace(r, path=replace(r.path, n_rounds=n_rounds)) for r in results]
        if not results:
            raise ValueError(
                "no refit converged, as when columns separate the classes: add 1 to blends"
            )
        if len(results) == 1:
            return results[0]
        winner = min(results, key=lambda result: result.mean_loss[result.index_min])
        return replace(winner, alternatives=tuple(results))

    def run(
        self,
        settings: Settings,
        blends: tuple[float, ...] = (1.0,),
        adapt: Callable[[Problem], Problem] | None = None,
    ) -> list[CrossValidation]:
        n_threads = n_parallel_fits(self.data, self.settings)
        each = settings if n_threads == 1 else replace(settings, n_threads=1)
        runs = [Run(self, each, k, blends, adapt) for k in range(-1, len(self.splits))]
        whole, *folds = runs
        problem = whole.build()
        whole.runner = PathRunner(problem, self.grid, self.max_nonzero)
        patience = self.patience, self.scorer.follows_deviance
        extent = Extent(
            problem, self.grid, whole.runner.alphas, row_residuals(self.data), *patience
        )
        done = 0
        with progress_bar(0, settings.progress) as bar:
            while (stop := extent.stop) > done:
                if bar is not None:
                    bar.total = len(extent.alphas) * len(runs)
                if self.max_nonzero is not None:  # it decides how far the folds go
                    whole.advance(extent.alphas, stop, bar)
                    stop = whole.done
                advance = partial(Run.advance, alphas=extent.alphas, stop=stop, bar=bar)
                map_threads(advance, runs, n_threads)
                if (done := min(run.done for run in runs)) == 0:
                    raise ValueError("max_nonzero is exceeded at the first alpha")
                losses = np.array([np.concatenate(fold.losses, -1)[..., :done] for fold in folds])
                self.scorer.require_defined(losses[:, 0], "in every fold")
                for blend, place in {pair for run in runs for pair in run.without_refit}:
                    losses[..., blend, place : place + 1] = np.nan
                least = np.fmin.reduce(mean_over_folds(losses[:, 0], self.weights))
                if any(run.ended for run in runs) or np.isnan(least).all():
                    break
                extent.review(done, whole.last_fit, least)
                extent.pass_edge(least)
        self.statuses += [status for run in runs for status in run.statuses]
        return [
            CrossValidation(
                with_columns(join_paths([paths[b] for paths in whole.paths], done), problem),
                losses[:, 0, b].copy(),
                losses[:, 1, b].copy(),
                self.weights,
                self.scorer.name,
                settings.l1_ratio,
                blend,
            )
            for b, blend in enumerate(blends)
            if not np.isnan(losses[:, 0, b]).all()
        ]


@dataclass
class Run:
    """One fold's way down the grid. Fold -1 has all the rows: it keeps paths, not losses."""

    search: Search
    settings: Settings
    fold: int
    blends: tuple[float, ...]
    adapt: Callable[[Problem], Problem] | None

    def __post_init__(self) -> None:
        self.runner: PathRunner | None = None
        self.last_coef: Callable[[], Floats] | None = None
        self.last_fit: Fit  # of the run on all rows
        self.without_refit: list[tuple[int, int]] = []  # places among the blends and the alphas
        self.done, self.ended = 0, False
        self.paths: list[list[Path]] = []
        self.losses: list[Floats] = []  # each is (held-out or training, blend, alpha)
        self.statuses: list[float] = []

    def build(self) -> Problem:
        settings = self.settings
        if self.last_coef is not None:
            settings = replace(settings, coef_init=self.last_coef())
        problem = self.search.build(settings, self.fold)
        return self.adapt(problem) if self.adapt else problem

    def advance(self, alphas: Floats, stop: int, bar: Any) -> None:
        if stop <= self.done or self.ended:
            return
        search, first = self.search, self.done
        if self.fold >= 0 and not search.trainable[self.fold]:
            self.losses.append(np.full((2, len(self.blends), stop - first), np.nan))
            self.done = stop
            return
        runner = self.runner or PathRunner(
            self.build(), alphas[first:], search.max_nonzero if self.fold < 0 else None
        )
        known = runner.size
        runner.alphas = alphas[first - known :]
        runner.advance(known + stop - first, bar)
        self.done, self.ended = first + runner.size - known, runner.ended
        # At the grid's end, free the solver's memory. If the grid grows, resume from `last_coef`.
        pauses = search.patience is not None and self.done < len(alphas)
        self.runner = runner if pauses or self.done == first else None
        by_moments = search.moments is not None and search.scorer.follows_deviance
        by_moments = (
            by_moments and runner.backend.problem is runner.problem
        )  # or they lost their digits
        if by_moments and self.fold >= 0 and self.blends == (1.0,) and self.done > first:
            self._score_by_moments(*runner.dense(known))
            return
        path, statuses = runner.path(known)
        self.statuses += statuses.tolist()
        self.last_coef = lambda: path[-1].coef
        paths, null_loss = relax(runner, path, self.blends), runner.backend.null_loss
        del runner
        for b, blended in enumerate(paths):
            if self.blends[b] < 1:
                self.without_refit += [
                    (b, first + k) for k in np.flatnonzero(~blended.converged).tolist()
                ]
        if self.fold < 0:
            self.paths.append(paths)
            if len(path):
                self.last_fit = path[-1]
        else:
            train, test = search.splits[self.fold]
            scores = [self._score(path, train, test, null_loss) for path in paths]
            self.losses.append(np.stack(scores, axis=1))

    def _score(self, path: Path, train: np.ndarray, test: np.ndarray, null_loss: float) -> Floats:
        scorer, deviance = self.search.scorer, 2 * null_loss * (1 - path.deviance_ratio)
        is_known = scorer.follows_deviance and not np.isnan(deviance).any()
        training = scorer.from_deviance(deviance) if is_known else scorer.score(path, train)
        return np.array([scorer.held_out(path, train, test), training])

    def _score_by_moments(self, coef: Floats, intercept: Floats, summary: Floats) -> None:
        assert self.search.moments is not None
        _, loss, *_, status = summary.T
        held_out = self.search.moments[self.fold][1].squared_error(coef, intercept)
        self.losses.append(self.search.scorer.from_deviance(np.array([[held_out], [2 * loss]])))
        self.statuses += status.tolist()
        last = coef[-1].copy()
        self.last_coef = lambda: last
