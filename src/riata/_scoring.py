"""Losses that judge predictions: lower is always better."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ._data import Data
from ._families import Family
from ._inputs import Floats, as_choice
from ._results import Path, linear_predictor, used_columns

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

    def average(self, values: np.ndarray) -> float:
        return float(np.mean(values @ self.weight))


def _deviance(rows: Rows, eta: Floats) -> float:
    return 2 * rows.loss.value(eta)


def _mse(rows: Rows, eta: Floats) -> float:
    return rows.average((rows.y - rows.family.mean(eta)) ** 2)


def _error(rows: Rows, eta: Floats) -> float:
    predicted = rows.family.classify(eta)
    if len(rows.y) == 1:
        return rows.average(abs(rows.y - predicted))
    return 1 - rows.average(rows.y[predicted, np.arange(len(predicted))])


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


SCORERS: dict[str, Callable[[Rows, Floats], float]] = {
    "deviance": _deviance,
    "mse": _mse,
    "rmse": lambda rows, eta: _mse(rows, eta) ** 0.5,
    "mae": lambda rows, eta: rows.average(abs(rows.y - rows.family.mean(eta))),
    "error": _error,
    "auc": _one_less_auc,
    "concordance": lambda rows, eta: rows.loss.discordance(
        np.unique(eta[0], return_inverse=True)[1]
    ),
}


class Scorer:
    """Scores paths on rows of some data."""

    def __init__(self, scoring: Any, data: Data, y: Any) -> None:
        self.scoring, self.data = scoring, data
        self.labels = np.asarray(y) if callable(scoring) else None
        self.function: Callable[[Rows, Floats], float]
        if callable(scoring):
            self.name, self.function = getattr(scoring, "__name__", "loss"), self._call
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

    def score(self, path: Path, numbers: np.ndarray) -> Floats:
        """The loss at each alpha on these rows; NaN if they have no weight."""
        data = self.data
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
            scores += [self.function(rows, eta) for eta in etas.swapaxes(0, 1).copy()]
        return np.array(scores, np.float64)
