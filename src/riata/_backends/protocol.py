"""Consecutive fits of a path, as every backend hands them over."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from .._inputs.arrays import Floats

OBJECTIVE, LOSS, GAP, KKT_RESIDUAL, N_ITER, STATUS = range(6)  # the columns of a summary


class Fits(NamedTuple):
    """The coefficients are CSR's three arrays, with a row for each fit, output by output."""

    values: Floats
    columns: np.ndarray
    ends: np.ndarray
    intercept: Floats  # (n_fits, n_outputs)
    summary: Floats  # (n_fits, 6)

    @classmethod
    def of_buffers(cls, buffers: Sequence[bytearray], n_outputs: int) -> Self:
        """From a compiled path's results."""
        values, columns, ends, intercept, summary = buffers
        return cls(
            np.frombuffer(values),
            np.frombuffer(columns, np.intp),
            np.frombuffer(ends, np.intp),
            np.frombuffer(intercept).reshape(-1, n_outputs),
            np.frombuffer(summary).reshape(-1, 6),
        )

    @classmethod
    def of_dense(cls, coef: Floats, intercept: Any, summary: Any, columns: Any = None) -> Self:
        """From a row of coefficients for each fit, which may be those of some `columns` alone."""
        used = coef != 0
        columns = np.arange(coef.shape[1]) if columns is None else columns
        ends = np.append(0, used.sum(axis=1).cumsum())
        places = np.broadcast_to(columns, coef.shape)[used]
        return cls(coef[used], places, ends, np.array(intercept), np.array(summary, np.float64))

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        values, columns, _, intercept, summary = map(np.concatenate, zip(*parts, strict=True))
        counts = np.concatenate([np.diff(part.ends) for part in parts])
        return cls(values, columns, np.append(0, counts.cumsum()), intercept, summary)

    @property
    def size(self) -> int:
        return len(self.summary)

    def part(self, first: int, stop: int) -> Self:
        ends, fits = self.ends[first : stop + 1], slice(first, stop)
        entries = slice(ends[0], ends[-1])
        rows = self.values[entries], self.columns[entries], ends - ends[0]
        return type(self)(*rows, self.intercept[fits], self.summary[fits])

    def within(self, max_nonzero: int) -> tuple[Self, bool]:
        """A lone fit, or none if it has too many coefficients; and whether a path can go on."""
        goes_on = len(self.values) <= max_nonzero
        return self.part(0, int(goes_on)), goes_on

    def dense(self, shape: tuple[int, ...]) -> Floats:
        """The coefficients, as (n_fits, *shape)."""
        coef, places = np.zeros((self.size, *shape)), self.columns
        if self.size > 1:
            places = places + np.repeat(np.arange(self.size) * coef[0].size, np.diff(self.ends))
        coef.put(places, self.values)
        return coef


class Backend(Protocol):
    """A way to solve a problem down a grid. Its fits are in the units of the caller's X and y."""

    problem: Any  # in the form that it solves

    @property
    def null_loss(self) -> float: ...

    def alpha_max(self) -> float: ...

    def warm_start(self, coef: Floats) -> None: ...

    def advance(self, alphas: Floats, first: int, stop: int, max_nonzero: int) -> tuple[Fits, bool]:
        """Fit alphas[first:stop], or fewer, and tell whether the path can go on.

        Only the last fit returned may have a Status other than CONVERGED.
        """

    def null_space(self) -> NullSpace | None:
        """The dependence that the last fit's proof assumed, if it is known."""


class NullSpace(NamedTuple):
    """Each row of `basis` combines these rising `columns`, centred and over their `norms`, to 0."""

    columns: np.ndarray
    norms: Floats
    basis: Floats
