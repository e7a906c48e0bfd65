"""Losses that judge predictions: lower is always better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from .._inputs.arrays import Floats, as_choice
from .._models.families import Family
from .._problem.data import Data
from .._results.fits import Path, linear_predictor, used_columns

CHUNK = 2**22  # predictions held at once


@dataclass
class Rows:
    """The rows being scored. `y` is encoded, `labels` as the caller gave it."""

    family: Family
    y: Floats
    weight: Floats
    labels: Any
    uniform: bool

    @cached_property
    def loss(self) -> Any:
        return self.family.loss(self.y, self.weight, None)

    def average(self, values: np.ndarray) -> Floats:
        """Over the outputs and rows of (n_outputs, n_fits, n_rows)."""
        return (values @ self.weight).mean(axis=0)

    def misses(self, etas: Floats) -> Floats:
        return self.y[:, None] - self.family.mean(etas)


# A loss for each fit, from linear predictors that are (n_outputs, n_fits, n_rows).
type Score = Callable[[Rows, Floats], Floats]


def _fit_by_fit(function: Callable[[Rows, Floats], float]) -> Score:
    return lambda rows, etas: np.array([function(rows, e) for e in etas.swapaxes(0, 1).copy()])


def _mse(rows: Rows, etas: Floats) -> Floats:
    return rows.average(rows.misses(etas) ** 2)


def _error(rows: Rows, etas: Floats) -> Floats:
    predicted = rows.family.classify(etas)
    if len(rows.y) == 1:
        return abs(rows.y - predicted) @ rows.weight
    return 1 - rows.y[predicted, np.arange(len(rows.weight))] @ rows.weight


def _discordance(rows: Rows, eta: Floats) -> float:
    return rows.loss.discordance(np.unique(eta[0], return_inverse=True)[1])


def _one_less_auc(rows: Rows, eta: Floats) -> float:
    """The weighted share of (positive, negative) pairs in the wrong order; ties count half.

    For several classes it is the mean over each class against the rest.
    """
    shares = []
    for y, score in zip(rows.y, eta if len(eta) == 1 else rows.family.mean(eta), strict=True):
        ranks = np.unique(score, return_inverse=True)[1]
        positive = np.bincount(ranks, rows.weight * y)
        negative = np.bincount(ranks, rows.weight * (1 - y))
        if positive.any() and negative.any():
            wrong = negative @ (positive.cumsum() - positive / 2)
            shares.append(wrong / (positive.sum() * negative.sum()))
    return float(np.mean(shares)) if shares else np.nan


SCORERS: dict[str, Score] = {
    "deviance": _fit_by_fit(lambda rows, eta: 2 * rows.loss.value(eta)),
    "mse": _mse,
    "rmse": lambda rows, etas: _mse(rows, etas) ** 0.5,
    "mae": lambda rows, etas: rows.average(abs(rows.misses(etas))),
    "error": _error,
    "auc": _fit_by_fit(_one_less_auc),
    "concordance": _fit_by_fit(_discordance),
}


class Scorer:
    """Scores paths on rows of some data."""

    def __init__(self, scoring: Any, data: Data, y: Any) -> None:
        self.scoring, self.data = scoring, data
        self.labels = np.asarray(y) if callable(scoring) else None
        self.function: Score
        if callable(scoring):
            self.name, self.function = getattr(scoring, "__name__", "loss"), _fit_by_fit(self._call)
            if str(getattr(scoring, "__module__", "")).startswith("sklearn") and (
                self.name.endswith("_score") or "Scorer" in type(scoring).__name__
            ):
                raise ValueError(
                    "scoring must be a loss(y, prediction), for which lower is better: not a "
                    "scikit-learn scorer or score. Negate the score, or use a name such as 'mse'"
                )
            return
        self.name = as_choice(scoring, "scoring", SCORERS)
        self.function = SCORERS[scoring]
        if scoring in ("error", "auc") and not data.schema.family.classifies:
            raise ValueError(f"scoring={scoring!r} needs a family with classes")
        if scoring != "deviance" and (scoring == "concordance") != (
            data.schema.family.name == "cox"
        ):
            raise ValueError("scoring='concordance' is for cox, whose only other one is 'deviance'")

    def _call(self, rows: Rows, eta: Floats) -> float:
        if rows.family.name == "cox":  # hazards relative to the mean row, which cannot overflow
            eta = eta - eta @ rows.weight
        mean = rows.family.mean(eta)
        weights = {} if rows.uniform else {"sample_weight": rows.weight}
        return self.scoring(
            rows.labels, mean.T if self.data.schema.n_outputs else mean[0], **weights
        )

    @property
    def follows_deviance(self) -> bool:
        """Whether the mean deviance determines the score."""
        is_gaussian = self.data.schema.family.name == "gaussian"
        return self.scoring == "deviance" or (self.scoring in ("mse", "rmse") and is_gaussian)

    def from_deviance(self, deviance: Floats) -> Floats:
        if self.scoring == "deviance":
            return deviance
        return (deviance / len(self.data.y)) ** (0.5 if self.scoring == "rmse" else 1)

    def require_defined(self, losses: Floats, where: str) -> None:
        if np.isnan(losses).all():
            needs = {"auc": "both classes", "concordance": "an event and a row that outlives it"}
            raise ValueError(
                f"scoring={self.name!r} is undefined {where}: the held-out rows need "
                + needs.get(self.name, "some weight, and a loss that is not NaN")
            )

    def held_out(self, path: Path, train: np.ndarray, test: np.ndarray) -> Floats:
        """The loss on a fold's test rows, of the path from its training rows.

        Cox's deviance is that of all the rows less that of the training rows, so that a test row
        meets its whole risk set (Verweij and van Houwelingen, 1993).
        """
        weight = self.data.weight
        if self.scoring != "deviance" or self.data.schema.family.name != "cox":
            return self.score(path, test)
        others = np.setdiff1d(train, test)
        if not weight[others].any() or not weight[test].any():
            return self.score(path, test)
        both, rest = self.score(path, np.append(others, test)), self.score(path, others)
        return both + (both - rest) * (weight[others].sum() / weight[test].sum())

    def score(self, path: Path, numbers: np.ndarray | None = None) -> Floats:
        """The loss at each alpha on these rows, or else on all; NaN if they have no weight."""
        data = self.data
        numbers = np.arange(len(data.weight)) if numbers is None else numbers
        numbers = numbers[data.weight[numbers] > 0]
        if not len(numbers):
            return np.full(len(path), np.nan)
        rows = Rows(
            data.schema.family,
            np.ascontiguousarray(data.y[:, numbers]),
            data.weight[numbers] / data.weight[numbers].sum(),
            None if self.labels is None else self.labels[numbers],
            data.uniform,
        )
        used, coef = used_columns(path.coef, data.schema.n_features)
        X = data.design.take(numbers, used)
        scores, step = [], max(CHUNK // (max(X.shape) * len(data.y)), 1)
        for first in range(0, len(path), step):
            chunk = slice(first, first + step)
            etas = linear_predictor(X, coef[chunk].toarray(), path.intercept[chunk])
            if data.offset is not None:
                etas += data.offset[:, None, numbers]
            scores.append(self.function(rows, etas))
        return np.concatenate(scores, dtype=np.float64)
