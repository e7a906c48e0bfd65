"""Families: how y is read, which compiled loss fits it, and how predictions are scored."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from .._inputs.arrays import Floats, as_array, as_floats, as_labels, as_numbers, has_fractions
from .._inputs.frames import by_output, column_names
from ..core import BinomialLoss, GaussianLoss, Loss, MultinomialLoss, PoissonLoss


class NoFiniteIntercept(ValueError):
    """y is so one-sided that the intercept would have to be infinite."""


@dataclass(frozen=True)
class Family:
    """Base of the objects that `family=` accepts. Arrays are (n_outputs, n_rows) throughout."""

    name: ClassVar[str]
    classifies: ClassVar[bool] = False
    shifts_with_y: ClassVar[bool] = False  # a constant added to y is added to the intercept
    ignores_shifts: ClassVar[bool] = False  # a constant added to eta changes nothing
    distributable: ClassVar[bool] = False  # smooth, and a sum over rows

    def encode(self, y: Any) -> tuple[Floats, np.ndarray | None]:
        """The response as the loss wants it, and the class labels if it has any."""
        values = as_floats(y, "y")
        if values.ndim != 1 and values.shape[1:] != (1,):
            raise ValueError(f"y must be 1-dimensional for {self.name}; it is {values.shape}")
        return np.array(values.reshape(1, -1)), None

    def trials(self, y: Any) -> Floats | None:
        """For each row, how many observations y says that it holds, if y says so."""
        return None

    def dispersion(self, y: Floats, eta: Floats, weight: Floats) -> float | None:
        """An estimate from these fitted values, or None where the family fixes it at 1."""
        return None

    def require_finite_intercept(self, y: Floats, weight: Floats) -> None:
        """Raise NoFiniteIntercept if need be."""

    def encode_as(self, y: Any, classes: np.ndarray | None) -> Floats:
        """Encode new rows, which need not show every one of the fitted classes."""
        if classes is None:
            return self.encode(y)[0]
        labels, codes = as_labels(y, "y")
        known = {label: place for place, label in enumerate(classes.tolist())}
        if not known.keys() >= set(labels.tolist()):
            encoded, found = self.encode(y)  # proportions pass here
            if found is not None and found.tolist() == list(known):
                return encoded
            raise ValueError(f"y has labels other than the fitted classes, {list(known)}")
        places = np.array([known[label] for label in labels.tolist()])[codes]
        indicators = (places == np.arange(len(classes))[:, None]).astype(np.float64)
        return indicators if self.name == "multinomial" else indicators[1:]

    def soften(self, y: Floats) -> Floats:
        """Move y just inside its range, so that a one-sided y has a finite intercept."""
        return y + 1e-6 * (1 / max(len(y), 2) - y)

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        """A new compiled loss, for one fit."""
        raise NotImplementedError

    def mean(self, eta: Floats) -> Floats:
        """The inverse link."""
        return eta

    def classify(self, eta: Floats) -> np.ndarray:
        """The place in `classes` of each row's likeliest class."""
        return (eta[0] > 0).astype(np.intp)

    def __repr__(self) -> str:
        return repr(self.name)


class Gaussian(Family):
    name = "gaussian"
    shifts_with_y = distributable = True

    def encode(self, y: Any) -> tuple[Floats, None]:
        values = as_numbers(y, "y")
        if values.ndim not in (1, 2) or 0 in values.shape[1:]:
            raise ValueError(f"y must be a vector or a matrix; its shape is {values.shape}")
        return as_floats(np.array(values.T, np.float64, order="C", ndmin=2), "y"), None

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        return GaussianLoss(y if offset is None else y - offset, weight, False)


class Binomial(Family):
    name = "binomial"
    classifies = distributable = True

    def encode(self, y: Any) -> tuple[Floats, np.ndarray]:
        values = as_array(y, "y")
        if values.dtype.kind == "O" and has_fractions(values):
            values = as_floats(values, "y")
        if values.dtype.kind in "fiub":
            shares = super().encode(values)[0]
            if shares.size and shares.min() >= 0 and shares.max() <= 1:
                return shares, np.array([0, 1], values.dtype)
        classes, codes = _classes(values)
        if len(classes) != 2:
            raise ValueError(
                f"y must hold two classes, or proportions between 0 and 1; it has {len(classes)} "
                + ("class" if len(classes) == 1 else "classes, so use family='multinomial'")
            )
        return codes[None].astype(np.float64), classes

    def require_finite_intercept(self, y: Floats, weight: Floats) -> None:
        if not (y[0] @ weight > 0 and (1 - y[0]) @ weight > 0):
            raise NoFiniteIntercept("y has only one class among the rows with weight")

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        return BinomialLoss(y, weight, offset)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(-np.logaddexp(0, -eta))


class Multinomial(Family):
    name = "multinomial"
    classifies = ignores_shifts = True

    def trials(self, y: Any) -> Floats | None:
        """The row totals of a matrix of counts or shares, which has a column for each class."""
        table = as_array(y, "y")
        if table.ndim != 2 or table.shape[1] < 2:
            return None
        counts = as_floats(table, "y")
        if (counts < 0).any() or not counts.any():
            raise ValueError("y's counts or shares of the classes must not be negative, or all 0")
        return counts.sum(axis=1)

    def encode_as(self, y: Any, classes: np.ndarray | None) -> Floats:
        if classes is None or self.trials(y) is None:
            return super().encode_as(y, classes)
        return self.encode(by_output(y, "y", classes.tolist()))[0]

    def encode(self, y: Any) -> tuple[Floats, np.ndarray]:
        if (totals := self.trials(y)) is not None:
            counts = as_floats(y, "y").T
            shares = np.full(counts.shape, 1 / len(counts))  # for empty rows, which get no weight
            np.divide(counts, totals, out=shares, where=totals > 0)
            return shares, np.array(column_names(y, "y") or range(len(counts)))
        classes, codes = _classes(y)
        if len(classes) < 2:
            raise ValueError("y has only one class")
        return (codes == np.arange(len(classes))[:, None]).astype(np.float64), classes

    def require_finite_intercept(self, y: Floats, weight: Floats) -> None:
        if not (y @ weight).all():
            raise NoFiniteIntercept(
                "y has an empty class, or one whose rows all have zero sample_weight"
            )

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        return MultinomialLoss(y, weight, offset)

    def mean(self, eta: Floats) -> Floats:
        odds = np.exp(eta - eta.max(axis=0))
        return odds / odds.sum(axis=0)

    def classify(self, eta: Floats) -> np.ndarray:
        return eta.argmax(axis=0)


class Poisson(Family):
    name = "poisson"
    distributable = True

    def encode(self, y: Any) -> tuple[Floats, None]:
        values = super().encode(y)[0]
        if (values < 0).any():
            raise ValueError(f"y has a negative value, outside the range of the {self.name} family")
        return values, None

    def require_finite_intercept(self, y: Floats, weight: Floats) -> None:
        if not y[0] @ weight > 0:
            raise NoFiniteIntercept("y is zero in all the rows with weight")

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        return PoissonLoss(y, weight, offset)

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)


def _classes(y: Any) -> tuple[np.ndarray, np.ndarray]:
    classes, codes = as_labels(y, "y")
    if has_fractions(classes):
        raise ValueError("y has continuous values: neither class labels nor proportions in [0, 1]")
    return classes, codes
