"""Choosing the penalty on scikit-learn's folds, with its scorers and its metadata routing."""

import warnings
from collections.abc import Callable
from inspect import Parameter, signature
from typing import Any, Literal

import numpy as np
from sklearn.base import is_classifier
from sklearn.metrics import get_scorer
from sklearn.model_selection import StratifiedKFold, check_cv
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping

from .._inputs.arrays import Floats, as_choice, as_count
from .._inputs.design import Design
from .._results.fits import Fit, Path
from .._results.reporting import PACKAGE_FOLDER
from .._tuning.folds import Split
from .._tuning.search import Search
from ._base import LinearModel, Penalised, parameters
from ._translate import as_grid, gap_of, route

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

    def _for_scorer(self, routed: Any, sample_weight: Any) -> Metadata:
        """The scorer's keywords: those routed to it, or else the weights if it takes them."""
        scorer = self._scorer()
        if scorer is not None and routed is not None:
            return routed.scorer.score
        if sample_weight is None:
            return {}
        if scorer is not None and not _takes_weights(scorer):
            message = f"scoring={scorer!r} takes no sample_weight, so its scores are unweighted"
            warnings.warn(message, skip_file_prefixes=(PACKAGE_FOLDER,))
            return {}
        return {"sample_weight": sample_weight}

    def _splits(self, design: Design, y: np.ndarray, routed: Any) -> list[Split]:
        splitter = check_cv(self.cv, y, classifier=is_classifier(self))
        if self.cv is None and isinstance(splitter, StratifiedKFold):
            largest = np.unique(y, return_counts=True)[1].max()  # it must reach every fold
            splitter = StratifiedKFold(largest.clip(2, splitter.n_splits))
        metadata = {} if routed is None else routed.splitter.split
        return list(splitter.split(design.values, y, **metadata))

    def _choose(self, scores: Floats, strengths: np.ndarray) -> tuple[int, int, float]:
        """The places of the chosen l1_ratio and strength, and their mean score.

        `scores` is (n_folds, n_l1_ratios, n_strengths), and higher is better. As in scikit-learn,
        folds count alike and a tie goes to the first strength. A fold with no score is left out.
        """
        if (undefined := np.isnan(scores)).any():
            scores = scores[~undefined.all(axis=(1, 2))]
        if not len(scores):
            raise ValueError("the score is undefined in every fold")
        mean = np.fmax(scores.sum(axis=0) / len(scores), -np.inf)  # NaN must not win
        best, ratio = divmod(int(mean.T.argmax()), len(mean))
        if as_choice(self.rule, "rule", ("min", "1se")) == "1se":
            error = scores[:, ratio, best].std() / np.sqrt(max(len(scores) - 1, 1))
            is_close = mean[ratio] >= mean[ratio, best] - error
            best = int(np.where(is_close, strengths, -np.inf).argmax())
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

    def _grid(self, y: np.ndarray) -> dict[str, Any]:
        if self.fit_intercept and not np.iterable(self.alphas) and (y == y[0]).all():
            count = as_count(100 if self.alphas is None else self.alphas, "alphas", 1)
            return {"alphas": np.full(count, np.finfo(float).resolution)}  # as in scikit-learn
        return as_grid(self.alphas, self.eps)

    def _search(
        self, X: Any, y: Any, scoring: Any, params: Metadata, **rows: Any
    ) -> tuple[Fit, Floats]:
        """Store and return the chosen fit, with losses as (n_l1_ratios, n_alphas, n_folds)."""
        routed = route(self, "fit", rows["sample_weight"], params)
        design, target, dtype = self._read(X, y)
        splits = self._splits(design, target, routed)
        X, y, options = self._arguments(X, y, design, target, **rows)
        search = Search(X, y, splits, scoring=scoring, options=options, **self._grid(target))
        winner = search.best()
        results = winner.alternatives or (winner,)
        loss = _stack_padded([result.loss for result in results])
        ratio, best, _ = self._choose(-loss.swapaxes(0, 1), -np.arange(loss.shape[2]))
        fit = results[ratio].path[best]
        self._store(fit.coef, fit.intercept, dtype)
        self.alpha_, self.l1_ratio_ = fit.alpha, results[ratio].l1_ratio
        self.dual_gap_, self.n_iter_ = gap_of(fit), max(fit.n_iter, 1)
        alphas = _stack_padded([result.alphas for result in results])
        self.alphas_ = alphas if len(results) > 1 and not np.iterable(self.alphas) else alphas[0]
        return fit, loss.swapaxes(1, 2).squeeze()


def _stack_padded(arrays: list[Floats]) -> Floats:
    """One array, in which NaN fills out the paths that are shorter."""
    longest = max(array.shape[-1] for array in arrays)
    stacked = np.full((len(arrays), *arrays[0].shape[:-1], longest), np.nan)
    for row, array in zip(stacked, arrays, strict=True):
        row[..., : array.shape[-1]] = array
    return stacked


def fold_paths(
    design: Design,
    y: np.ndarray,
    splits: list[Split],
    weight: Floats,
    strengths: Floats,
    options: dict[str, Any],
) -> tuple[list[list[Path]], np.ndarray]:
    """Each fold's path for each l1_ratio, where the penalty is set against the sum of the losses.

    The `strengths` then mean other alphas in every fold, as its weight differs. Paths run from the
    strongest down, so each strength's place in them is returned too.
    """
    order = np.argsort(-strengths, kind="stable")
    strengths = strengths[order]
    options = options | {"sample_weight": weight}
    search = Search(design, y, splits, alphas=strengths / weight.sum(), options=options)
    totals = [weight[train].sum() for train, _ in search.splits]
    if not all(totals):
        raise ValueError("cv has a fold whose training rows all have zero weight")
    return search.fold_paths([strengths / total for total in totals]), np.argsort(order)


def score_folds(
    scorer: Callable[..., float],
    as_model: Callable[[Any, Any], LinearModel],
    paths: list[list[Path]],
    places: np.ndarray,
    design: Design,
    y: np.ndarray,
    splits: list[Split],
    metadata: Metadata,
) -> Floats:
    """A scorer's verdicts, as (n_folds, n_l1_ratios, n_strengths); NaN where no row has weight."""
    scores = np.full((len(paths), len(paths[0]), len(places)), np.nan)
    for table, fold, (_, test) in zip(scores, paths, splits, strict=True):
        X = design.rows[test]
        keywords = {
            name: np.asarray(value)[test] if np.shape(value)[:1] == y.shape[:1] else value
            for name, value in metadata.items()
        }
        if not np.any(keywords.get("sample_weight", 1)):
            continue
        for row, path in zip(table, fold, strict=True):
            models = (as_model(fit.coef, fit.intercept) for fit in map(path.__getitem__, places))
            row[:] = [scorer(model, X, y[test], **keywords) for model in models]
    return scores


def _takes_weights(scorer: Callable[..., float]) -> bool:
    accepted = signature(getattr(scorer, "_score_func", scorer)).parameters.values()
    return any(p.name == "sample_weight" or p.kind is Parameter.VAR_KEYWORD for p in accepted)


def _fit_calls(method: str) -> MethodMapping:
    return MethodMapping().add(caller="fit", callee=method)
