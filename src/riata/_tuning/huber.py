"""Reads a call's rows, and settles what its options leave to the data: Huber's delta."""

from dataclasses import replace
from typing import Any
lazy from statistics import NormalDist

import numpy as np

from .._inputs.arrays import Floats
from .._models.more_families import Huber
from .._models.options import Settings
from .._models.penalties import column_factors
from .._plan.routes import plan_problem
from .._plan.runner import PathRunner
from .._problem.columns import column_spreads
from .._problem.data import Data
from .._threads import serial_blas

EFFICIENT_DELTA = 1.345  # standard deviations: 95% as efficient as least squares on normal noise
MEDIAN_DEVIATION = 0.6744897501960817  # of a standard normal
CHANCE_SHARE = 0.1  # of the rows: the columns that the pilot may take in by chance
COMMON_SHARE = 1 / 3  # of the weight on one value of y, from which it drags the median towards 0
SETTLED = 0.9  # a round that shrinks the scale less than this is the last
LEAST_SCALE = 1e-6  # of y's own, where the columns fit most rows exactly
PILOT_TOL = 1e-9  # keeps the solver's route, and so X's storage, from showing in delta
SAME_ROW = 1e-13  # relative rounding in a row's product


def prepare(X: Any, y: Any, settings: Settings) -> Data:
    """The rows. An automatic delta is set in both their schema and `settings`."""
    data = Data.of(X, y, settings)
    if isinstance(settings.family, Huber) and settings.family.delta is None:
        with serial_blas(data.design.size):
            settings.family = Huber(EFFICIENT_DELTA * _residual_scale(data, settings))
        data.schema = replace(data.schema, family=settings.family)
    return data


def _residual_scale(data: Data, settings: Settings) -> float:
    """A robust standard deviation of the noise, by a scaled Huber lasso.

    The scale sets the pilot's delta and alpha, and its residuals set the next scale. The pilot
    ignores the caller's penalty, so that every alpha of every function has the same loss.
    """
    y, weight = data.y_less_offset[0], data.weight
    centre = _median(y, weight) if settings.fit_intercept else 0.0
    counted = _without_common_value(y, weight)
    first = scale = _median(abs(y - centre), counted) / MEDIAN_DEVIATION
    if not scale:
        return 1.0  # a constant y, which any delta fits
    factor = np.where(np.isinf(column_factors(settings, data.schema.n_features)), np.inf, 1.0)
    pilot = Settings(
        Huber(scale),
        penalty_factor=factor,
        fit_intercept=settings.fit_intercept,
        standardize=not data.design.is_operator,
        tol=PILOT_TOL,
        n_threads=settings.n_threads,
        memory_budget=settings.memory_budget,
    )
    if data.design.is_operator:
        spread = column_spreads(plan_problem(data, pilot))
        pilot.penalty_factor = factor * np.where(spread > 0, spread, 1)
    # A column of noise enters if its z-score exceeds this quantile. At most half of them may.
    n, p = _distinct_rows(data, y / scale), max(np.isfinite(factor).sum(), 1)
    strength = -NormalDist().inv_cdf(min(CHANCE_SHARE * n / p, 0.5) / 2) / n**0.5
    while scale > LEAST_SCALE * first:
        pilot, alpha = replace(pilot, family=Huber(EFFICIENT_DELTA * scale)), strength * scale
        runner = PathRunner(plan_problem(data, pilot, 1, alpha), np.array([alpha]))
        runner.advance(1)
        fit = runner.fit()[0]
        residual = y - fit.predict(data.design, 0)
        # Each coefficient takes a degree of freedom from the residuals.
        left = max(1 - (fit.n_nonzero + settings.fit_intercept) / n, 0.5)
        last, scale = scale, _median(abs(residual), counted) / MEDIAN_DEVIATION / left**0.5
        if scale > SETTLED * last:
            break
        pilot.coef_init = fit.coef
    return max(scale, LEAST_SCALE * first)


def _median(values: Floats, weight: Floats) -> float:
    """As if each value were repeated by its weight."""
    order = np.argsort(values)
    below = weight[order].cumsum()
    middle = np.searchsorted(below, below[-1] * (0.5 + np.array([-1e-10, 1e-10])))
    return float(values[order[middle]].mean())


def _without_common_value(y: Floats, weight: Floats) -> Floats:
    """The weights, less the rows of a value that y takes very often, unless it has no other."""
    values = np.unique(y, return_inverse=True)[1]
    shares = np.bincount(values, weight).round(10)
    others = weight * (shares[values] <= COMMON_SHARE)
    return others if others.any() else weight


def _distinct_rows(data: Data, y: Floats) -> float:
    """Kish's effective number of rows, where copies of a row are one row with their weight."""
    mixture = np.cos(np.arange(data.schema.n_features))[:, None]
    keys = (data.design @ mixture)[:, 0] + y
    order = np.argsort(keys)
    is_new = np.diff(keys[order], prepend=-np.inf) > SAME_ROW * (abs(keys[order]) + 1)
    weight = np.add.reduceat(data.weight[order], np.flatnonzero(is_new))
    return 1 / float(weight @ weight)
