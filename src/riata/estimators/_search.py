"""Choosing the penalty on scikit-learn's folds, with its scorers and its metadata routing."""

from collections.abc import Callable
from typing import Any, Literal

import numpy as np
from sklearn import get_config
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing

from .._design import Design
from .._folds import Split
from .._inputs import Floats, as_choice
from .._results import Path
from .._threads import map_threads, serial_blas
from .._tracing import Tracer, warn_if_short
from .._validation import Search
from ._base import LinearModel, Penalised, parameters
from ._translate import as_grid, gap_of

type Metadata = dict[str, Any]


@parameters
class CrossValidated(LinearModel):
    """Hands metadata to the splitter, and to the scorer if there is one."""

    cv: Any = None
    rule: Literal["min", "1se"] = "min"

    def _scorer(self) -> Callable[..., float] | None:
        return None

    def get_metadata_routing(self) -> MetadataRouter:
        """Where `fit` sends its metadata."""
        router = MetadataRouter(owner=self).add_self_request(self)
        router.add(splitter=self.cv, method_mapping=_fit_calls("split"))
        if (scorer := self._scorer()) is not None:
            router.add(scorer=scorer, method_mapping=_fit_calls("score"))
        return router

    def _route(self, sample_weight: Any, params: Metadata) -> tuple[Metadata, Metadata]:
        """The keywords for the splitter, and for the scorer."""
        as_choice(self.rule, "rule", ("min", "1se"))
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        if get_config()["enable_metadata_routing"] and (weights or params):
            routed = process_routing(self, "fit", **weights, **params)
            return routed.splitter.split, routed.scorer.score if self._scorer() else weights
        if params:
            raise ValueError(
                f"{', '.join(params)} in fit is only supported if enable_metadata_routing=True: "
                "see sklearn.set_config"
            )
        return {}, weights

    def _splits(self, design: Design, y: np.ndarray, metadata: Metadata) -> list[Split]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        if self.cv is None and isinstance(splitter, StratifiedKFold):
            largest = np.unique(y, return_counts=True)[1].max()  # it must reach every fold
            splitter = StratifiedKFold(largest.clip(2, splitter.n_splits))
        return list(splitter.split(design.values, y, **metadata))

    def _choose(self, scores: Floats) -> tuple[int, int, float]:
        """The places of the chosen l1_ratio and strength, and their mean score.

        `scores` is (n_folds, n_l1_ratios, n_strengths); higher is better, and the strongest penalty
        comes first. As in scikit-learn, folds count alike. One with no score is left out.
        """
        if (undefined := np.isnan(scores)).any():
            scores = scores[~undefined.all(axis=(1, 2))]
        if not len(scores):
            raise ValueError("the score is undefined in every fold")
        mean = np.fmax(scores.sum(axis=0) / len(scores), -np.inf)  # NaN must not win
        ratio, best = divmod(int(mean.argmax()), mean.shape[1])
        if self.rule == "1se":
            error = scores[:, ratio, best].std() / np.sqrt(max(len(scores) - 1, 1))
            best = int(np.argmax(mean[ratio] >= mean[ratio, best] - error))
        return ratio, best, mean[ratio, best]


@parameters
class Scored(CrossValidated):
    """Judges by a scikit-learn scorer, or by a quicker default of its own."""

    scoring: Any = None

    def _scorer(self) -> Callable[..., float] | None:
        return None if self.scoring is None else get_scorer(self.scoring)


@parameters
class AlphaSearch(CrossValidated, Penalised):
    """Chooses alpha and l1_ratio by riata's own cross-validation."""

    alphas: Any = 100
    eps: float | None = 1e-3
    n_jobs: int | None = None

    def _search(self, X: Any, y: Any, scoring: Any, params: Metadata, **rows: Any) -> Floats:
        """Store the chosen fit. Return the losses, (n_l1_ratios, n_alphas, n_folds) squeezed."""
        for_splitter, _ = self._route(rows["sample_weight"], params)
        design, y, dtype = self._read(X, y)
        splits = self._splits(design, y, for_splitter)
        grid, options = as_grid(self.alphas, self.eps), self._options(**rows)
        search = Search(design, y, splits, scoring=scoring, options=options, **grid)
        winner = search.best()
        results = winner.alternatives or (winner,)
        loss = np.stack([result.loss for result in results], axis=1)
        ratio, best, _ = self._choose(-loss)
        fit = results[ratio].path[best]
        self._store(fit.coef, fit.intercept, dtype)
        self.alpha_, self.l1_ratio_ = fit.alpha, results[ratio].l1_ratio
        self.dual_gap_, self.n_iter_ = gap_of(fit), max(fit.n_iter, 1)
        own_grids = len(results) > 1 and not np.iterable(self.alphas)
        self.alphas_ = np.array([r.alphas for r in results] if own_grids else winner.alphas)
        return loss.transpose(1, 2, 0).squeeze()


def fold_paths(
    design: Design,
    y: np.ndarray,
    splits: list[Split],
    weight: Floats,
    strengths: Floats,
    options: dict[str, Any],
) -> list[list[Path]]:
    """Each fold's path for each l1_ratio, where the penalty is set against the sum of the losses.

    A descending list of `strengths` then means other alphas in every fold, as its weight differs.
    """
    options = options | {"sample_weight": weight}
    search = Search(design, y, splits, alphas=strengths / weight.sum(), options=options)
    totals = [weight[train].sum() for train, _ in search.splits]
    if not all(totals):
        raise ValueError("cv has a fold whose training rows all have zero weight")
    statuses: list[float] = []

    def trace(fold: int) -> list[Path]:
        paths = []
        for settings in search.candidates:
            tracer = Tracer(search.pose(settings, fold), strengths / totals[fold])
            tracer.run()
            path, status = tracer.path()
            paths.append(path)
            statuses.extend(status)
        return paths

    with serial_blas(design.size):
        paths = map_threads(trace, range(len(splits)), search.n_parallel_fits())
    warn_if_short(statuses, search.settings.warn)
    return paths


def score_folds(
    scorer: Callable[..., float],
    as_model: Callable[[Any, Any], LinearModel],
    paths: list[list[Path]],
    design: Design,
    y: np.ndarray,
    splits: list[Split],
    metadata: Metadata,
) -> Floats:
    """A scorer's verdicts, as (n_folds, n_l1_ratios, n_strengths)."""
    scores = []
    for fold, (_, test) in zip(paths, splits, strict=True):
        X = design.rows[test]
        keywords = {
            name: np.asarray(value)[test] if np.shape(value)[:1] == y.shape[:1] else value
            for name, value in metadata.items()
        }
        for path in fold:
            models = (as_model(fit.coef, fit.intercept) for fit in path)
            scores.append([scorer(model, X, y[test], **keywords) for model in models])
    return np.reshape(scores, (len(paths), len(paths[0]), -1))


def _fit_calls(method: str) -> MethodMapping:
    return MethodMapping().add(caller="fit", callee=method)
