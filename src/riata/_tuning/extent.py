"""How far down the grid a path goes: the automatic grid's end in any units, and patience."""

from collections.abc import Callable
from functools import cached_property
from math import log
from typing import NamedTuple

import numpy as np

from .._inputs.arrays import Floats
from .._models.penalties import column_bounds, column_factors
from .._problem.columns import column_means, column_spreads
from .._problem.data import Data
from .._problem.grid import Grid
from .._problem.problem import Problem
from .._results.fits import Fit

WELL_SCALED = 16  # ratio of variances up to which the usual grid serves every column
MUCH = 1e-3  # a column's squared correlation with the residual, from which the grid goes on
CLEAR = 50  # or that times the rows: a z-score of 7 is no chance, however little it adds
LEFT_OVER = 0.01  # of those, where a grid that went on ends, since many small gains add up
ALL_EXPLAINED = 0.999  # of the deviance
SPARE_DEPTH = 100  # the grid goes no further than this factor beyond what the units account for
ROUNDING = 1e-14  # of a column's mean, a spread that is only rounding
STRETCH = 0.5  # decades that are added at a time
EDGE_DECADES = 2  # that a search adds while its last alpha wins
LEAST_EXTENSION = 10  # alphas; it doubles, since fits get expensive down there
TIED = 1e-9  # relative difference between held-out losses


class Residual(NamedTuple):
    """The loss's negative gradient in the coefficients, and the mean square of that in eta."""

    products: Floats  # (n_outputs, n_features)
    mean_square: float


type Residuals = Callable[[Fit], Residual]


def row_residuals(data: Data) -> Residuals:
    def at(fit: Fit) -> Residual:
        eta, residual = data.link(fit), np.empty(data.y.shape)
        fit.family.loss(data.y, data.weight, None).value(eta, residual)
        if fit.family.ignores_shifts or np.any(fit.intercept):
            # It sums to 0 but for rounding, which a column's large mean would magnify.
            residual -= residual.sum(axis=1, keepdims=True) * data.weight
        rows = data.weight > 0
        mean_square = (residual[:, rows] ** 2 / data.weight[rows]).sum()
        return Residual(data.design.correlate(residual), mean_square)

    return at


def gram_residuals(xx: Floats, xy: Floats, yy: float | None) -> Residuals:
    def at(fit: Fit) -> Residual:
        coef = np.atleast_2d(fit.coef)
        products = xy - coef @ xx
        explained = float(np.vdot(coef, xy + products))
        # Without y'y, the gains are set against what is explained so far.
        return Residual(products, explained if yy is None else yy - explained)

    return at


class Extent:
    """Decides, after each stretch of a path, whether to fit further. It may add to `alphas`.

    Where columns are alike in scale it costs nothing. Otherwise the fit can stay flat for decades
    before a column in small units enters, so the residual is asked what is left to explain.
    """

    def __init__(
        self,
        problem: Problem,
        grid: Grid,
        alphas: Floats,
        residuals: Residuals,
        patience: int | None = None,
        smooth_score: bool = True,
    ) -> None:
        self.problem, self.grid, self.alphas, self.residuals = problem, grid, alphas, residuals
        self.patience, self.smooth_score = patience, smooth_score
        self.waits_from = 0  # the place from which patience counts
        self.n_at_edge = 0  # alphas added because the last one won

    @property
    def stop(self) -> int:
        """How many alphas to fit before asking again."""
        count = len(self.alphas)
        return count if self.patience is None else min(self.waits_from + self.patience + 1, count)

    def review(self, done: int, fit: Fit, losses: Floats | None = None) -> None:
        """Move `stop` on, if the last of `done` fits or their held-out losses call for it."""
        if self.patience is not None and losses is not None:
            least = np.nanmin(losses)
            tied = np.flatnonzero(np.isclose(losses, least, rtol=TIED, atol=0))
            self.waits_from = max(self.waits_from, int(tied[-1]))
            if done > self.waits_from + self.patience:
                if not self._is_on_a_plateau(fit):
                    return
                self.waits_from = done - 1
        if done == len(self.alphas) and self.grid.is_default and self._has_much_to_add(fit):
            self.alphas = self.grid.extended(self.alphas, round(STRETCH * self.grid.per_decade))

    def pass_edge(self, losses: Floats) -> None:
        """Add a few alphas to the default grid if the last one has the least loss."""
        if self.grid.is_default and np.nanargmin(losses) == len(self.alphas) - 1:
            allowed = EDGE_DECADES * self.grid.per_decade - self.n_at_edge
            count = min(max(self.n_at_edge, LEAST_EXTENSION), allowed)
            self.alphas = self.grid.extended(self.alphas, count)
            self.n_at_edge += count

    def _is_on_a_plateau(self, fit: Fit) -> bool:
        """Whether the score may have stalled while a column explains more than chance would."""
        columns = self._held_back if self.smooth_score else self._penalised
        if not len(columns) or self._is_saturated(fit):
            return False
        chance = 2 * log(2 * fit.coef.size) / self.grid.n_rows  # about the largest of so many
        return self._largest_gain(fit, columns) > chance

    def _has_much_to_add(self, fit: Fit) -> bool:
        if not len(self._held_back) or self._is_saturated(fit):
            return False
        delay = np.maximum(self._delays(1.0), self._delays(self._factor[self._penalised])).max()
        if fit.alpha * delay * SPARE_DEPTH < self.alphas[self.grid.count - 1]:
            return False
        much = min(MUCH, CLEAR / self.grid.n_rows)
        if len(self.alphas) > self.grid.count + self.n_at_edge and not self.grid.is_wide:
            much *= LEFT_OVER
        return self._largest_gain(fit, self._penalised) > much

    def _is_saturated(self, fit: Fit) -> bool:
        is_wide_lasso = self.grid.is_wide and self.problem.settings.l1_ratio == 1
        is_full = is_wide_lasso and 2 * len(fit.used_features()) >= self.grid.n_rows
        return is_full or fit.deviance_ratio >= ALL_EXPLAINED

    @cached_property
    def _spread(self) -> Floats:
        return column_spreads(self.problem)

    @cached_property
    def _factor(self) -> Floats:
        return column_factors(self.problem.settings, len(self._spread))

    @cached_property
    def _penalised(self) -> np.ndarray:
        """The columns whose coefficients depend on alpha."""
        varies = self._spread > ROUNDING * abs(column_means(self.problem))
        return np.flatnonzero(varies & (self._factor > 0) & (self._factor < np.inf))

    @cached_property
    def _held_back(self) -> np.ndarray:
        """Those that the units of X or y keep out of the usual grid's fits."""
        if not len(self._penalised):
            return self._penalised
        return self._penalised[self._delays(1.0) > WELL_SCALED]

    def _delays(self, factor: Floats | float) -> Floats:
        """For each penalised column, by what factor of alpha, at most, units put off its entry."""
        settings, spread = self.problem.settings, self._spread[self._penalised]
        spread = np.ones_like(spread) if settings.standardize else spread
        with np.errstate(over="ignore", divide="ignore"):
            reach = spread / np.sqrt(factor) if settings.l1_ratio == 0 else spread / factor
            delays = (reach.max() / reach) ** 2
            if settings.l1_ratio in (0, 1):
                return delays
            # The L1 term sets alpha_max, in units of x times y, but the L2 term competes with the
            # variance of x. Under a link function, y's units cancel.
            gradient = self.alphas[0] * settings.l1_ratio
            top = gradient if settings.family.shifts_with_y else reach.max()
            return np.maximum(delays, top * factor / spread**2)

    def _largest_gain(self, fit: Fit, columns: np.ndarray) -> float:
        """The largest squared correlation of the residual with one of these, within its bounds."""
        (products, mean_square), coef = self.residuals(fit), np.atleast_2d(fit.coef)
        if self.problem.ridge is not None:  # dropout's share does not fall with alpha
            products = products - self.problem.ridge * coef
        if bounds := column_bounds(self.problem.settings, coef.shape[1]):
            products = products * np.where(products < 0, coef > bounds[0], coef < bounds[1])
        gains = ((products[:, columns] / self._spread[columns]) ** 2).sum(axis=0)
        return float(gains.max() / mean_square) if mean_square > 0 else 0.0
