"""Families for outliers, margins, claims and survival times."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from .._inputs.arrays import Floats, as_array, as_choice, as_floats, as_labels, as_real
from ..core import CoxLoss, HuberLoss, Loss, SquaredHingeLoss, TweedieLoss
from .families import Binomial, Family, NoFiniteIntercept, Poisson

# Times tie if they differ by less than this share of a typical one. That covers the rounding of a
# subtraction of calendar years, and is a sixth of a second in Unix time.
TIME_ROUNDING = 1e-10
MOST_TIME_ROUNDING = 1e-6  # of the time itself, since times may span many orders of magnitude
FEW_ALONE = 0.1  # of the rows, that may be alone in their strata however many strata those are


@dataclass(frozen=True)
class Huber(Family):
    """Squared error within `delta` of the fit, and absolute error beyond it.

    `delta` is in the units of y. By default it is 1.345 robust standard deviations of the residuals
    of a pilot fit, and ``fit.family.delta`` tells the value.
    """

    delta: float | None = None
    name = "huber"
    shifts_with_y = True

    def __post_init__(self) -> None:
        if self.delta is not None:
            as_real(self.delta, "delta", 1e-150, 1e150)

    def dispersion(self, y: Floats, eta: Floats, weight: Floats) -> float:
        """The mean squared slope of the loss over its mean curvature. Outliers barely move it."""
        assert self.delta is not None
        size = abs(y - eta)[0]
        inside = max(weight @ (size <= self.delta), weight[weight > 0].min())
        return weight @ np.minimum(size, self.delta) ** 2 / inside

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        if self.delta is None:
            raise ValueError("this Huber has no delta yet: use the family of a fit")
        return HuberLoss(y, weight, offset, self.delta)


class SquaredHinge(Binomial):
    """The linear support vector machine. Its response is the decision function."""

    name = "squared_hinge"
    distributable = False

    def encode(self, y: Any) -> tuple[Floats, np.ndarray]:
        encoded, classes = super().encode(y)
        if (encoded % 1).any():
            raise ValueError("y must hold two classes for squared_hinge, not proportions")
        return encoded, classes

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        return SquaredHingeLoss(np.sign(y - 0.5), weight, offset)

    def mean(self, eta: Floats) -> Floats:
        return eta


@dataclass(frozen=True)
class Tweedie(Poisson):
    """A log link with variance proportional to ``mean ** power``: 1 is Poisson, and 2 is gamma."""

    power: float = 1.5
    name = "tweedie"

    def __post_init__(self) -> None:
        as_real(self.power, "power", 1, 2)

    def encode(self, y: Any) -> tuple[Floats, None]:
        values = super().encode(y)[0]
        if self.power == 2 and not values.all():
            raise ValueError("y has a zero, outside the range of the gamma family")
        return values, None

    def dispersion(self, y: Floats, eta: Floats, weight: Floats) -> float | None:
        """Pearson's, which unlike the deviance's holds where most of y is 0."""
        if self.power == 1:
            return None
        rows = weight > 0
        mean = np.exp(eta[0, rows])
        return weight[rows] @ ((y[0, rows] - mean) ** 2 / mean**self.power)

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> Loss:
        if self.power == 1:
            return super().loss(y, weight, offset)
        return TweedieLoss(y, weight, offset, self.power)


@dataclass(frozen=True)
class Cox(Family):
    """Proportional hazards. The response is the hazard relative to the mean training row.

    y has the columns (time, event), and may have a third that labels the strata. The intercept
    is always 0.
    """

    ties: Literal["breslow", "efron"] = "breslow"
    name = "cox"
    ignores_shifts = True

    def __post_init__(self) -> None:
        as_choice(self.ties, "ties", ("breslow", "efron"))

    def encode(self, y: Any) -> tuple[Floats, None]:
        table = as_array(y, "y")
        keys = self.encode_as(table, None)
        if table.shape[1] == 3:
            _refuse_entry_times(table[:, 2])
        return keys, None

    def encode_as(self, y: Any, classes: np.ndarray | None) -> Floats:
        """One exact sort key for each row: stratum * 2**32 + falling time's rank * 2 + event."""
        table = as_array(y, "y")
        if table.ndim != 2 or table.shape[1] not in (2, 3):
            raise ValueError(f"y must have the columns (time, event) for cox; it is {table.shape}")
        time, event = as_floats(table[:, :2], "y").T
        if not np.isin(event, (0, 1)).all():
            raise ValueError("y's second column, the event, must be 0 or 1")
        strata, stratum = as_labels(table[:, 2] if table.shape[1] == 3 else 0 * time, "y")
        if len(strata) > 2**21:
            raise ValueError("y has more than 2**21 strata")
        return (stratum * 2.0**32 + _tied_ranks(-time) * 2 + event)[None]

    def require_finite_intercept(self, y: Floats, weight: Floats) -> None:
        if not y[0] % 2 @ weight > 0:
            raise NoFiniteIntercept("y has no event among the rows with weight")

    def soften(self, y: Floats) -> Floats:
        """Events so late that they tell nothing: each stratum's rows all tie."""
        return np.arange(y.size)[None] % 2**21 * 2.0**32 + 1

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> CoxLoss:
        order = np.argsort(y[0], kind="stable")
        keys = y[0, order] // 2
        tie_end = np.flatnonzero(np.diff(keys, prepend=-1, append=np.inf))
        stratum_end = np.flatnonzero(
            np.diff(keys[tie_end[:-1]] // 2**31, prepend=-1, append=np.inf)
        )
        return CoxLoss(y % 2, weight, offset, order, tie_end, stratum_end, self.ties == "efron")

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)


def _tied_ranks(time: Floats) -> np.ndarray:
    """Ranks from 0, the same for times that differ only by rounding."""
    distinct, rank = np.unique(time, return_inverse=True)
    if len(distinct) < 2:
        return rank
    size = abs(distinct[1:])
    typical = np.minimum(np.maximum(size, np.median(size)), np.ptp(distinct))
    rounding = np.clip(TIME_ROUNDING * typical, 2 * np.spacing(size), MOST_TIME_ROUNDING * size)
    return np.append(0, np.cumsum(np.diff(distinct) > rounding))[rank]


def _refuse_entry_times(strata: np.ndarray) -> None:
    labels, codes = as_labels(strata, "y")
    if not len(labels) or isinstance(labels[0], (str, bytes)):
        return
    n_alone = np.count_nonzero(np.bincount(codes) == 1)
    if any(isinstance(label, float) and label % 1 for label in labels.tolist()):
        flaw = "are fractional numbers"
    elif n_alone > max(len(labels) / 2, FEW_ALONE * len(codes)):
        flaw = "mostly hold one row"
    else:
        return
    raise ValueError(
        f"y's third column labels the strata, but they {flaw}. Entry times are not supported; "
        "if these are strata, give them as text"
    )
