"""Families for outliers, margins, claims and survival times."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from ._families import Binomial, Family, NoFiniteIntercept, Poisson
from ._inputs import Floats, as_array, as_choice, as_floats, as_labels, as_real
from .core import cox, loss, piecewise, tweedie


@dataclass(frozen=True)
class Huber(Family):
    """Squared error within `delta` of the fit, and absolute error beyond it.

    `delta` is in the units of y; the default suits noise with a standard deviation of about 1.
    """

    delta: float = 1.345
    name = "huber"
    shifts_with_y = True

    def __post_init__(self) -> None:
        as_real(self.delta, "delta", 1e-150, 1e150)

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> loss.Loss:
        return piecewise.Huber(y, weight, offset, self.delta)


class SquaredHinge(Binomial):
    """The linear support vector machine. Its response is the decision function."""

    name = "squared_hinge"
    distributable = False

    def encode(self, y: Any) -> tuple[Floats, np.ndarray]:
        encoded, classes = super().encode(y)
        if (encoded % 1).any():
            raise ValueError("y must hold two classes for squared_hinge, not proportions")
        return encoded, classes

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> loss.Loss:
        return piecewise.SquaredHinge(np.sign(y - 0.5), weight, offset)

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

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> loss.Loss:
        if self.power == 1:
            return super().loss(y, weight, offset)
        return tweedie.Tweedie(y, weight, offset, self.power)


@dataclass(frozen=True)
class Cox(Family):
    """Proportional hazards. The response is the relative hazard, and the intercept is always 0.

    y has the columns (time, event), and may have a third that labels the strata.
    """

    ties: Literal["breslow", "efron"] = "breslow"
    name = "cox"
    ignores_shifts = True

    def __post_init__(self) -> None:
        as_choice(self.ties, "ties", ("breslow", "efron"))

    def encode(self, y: Any) -> tuple[Floats, None]:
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
        rank = np.unique(-time, return_inverse=True)[1]
        return (stratum * 2.0**32 + rank * 2 + event)[None], None

    def require_finite_intercept(self, y: Floats, weight: Floats) -> None:
        if not y[0] % 2 @ weight > 0:
            raise NoFiniteIntercept("y has no event among the rows with weight")

    def soften(self, y: Floats) -> Floats:
        """Events so late that they tell nothing: each stratum's rows all tie."""
        return np.arange(y.size)[None] % 2**21 * 2.0**32 + 1

    def loss(self, y: Floats, weight: Floats, offset: Floats | None) -> cox.Cox:
        order = np.argsort(y[0], kind="stable")
        keys = y[0, order] // 2
        tie_end = np.flatnonzero(np.diff(keys, prepend=-1, append=np.inf))
        stratum_end = np.flatnonzero(
            np.diff(keys[tie_end[:-1]] // 2**31, prepend=-1, append=np.inf)
        )
        return cox.Cox(y % 2, weight, offset, order, tie_end, stratum_end, self.ties == "efron")

    def mean(self, eta: Floats) -> Floats:
        return np.exp(eta)
