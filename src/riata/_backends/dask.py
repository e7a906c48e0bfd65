"""Problems on Dask arrays. Workers sum gradients and Hessian blocks; the client runs the loops."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import scipy.sparse as sp

from .._inputs.arrays import Floats
from .._inputs.design import DaskDesign, Design, subtract_from_rows
from .._models.families import Family, Gaussian
from .._models.options import Settings
from .._problem.data import Data
from .._problem.moments import moments_of
from .._problem.problem import Problem, amplification_of, build_from_moments, dropout_ridge
from .._problem.views import Statistics, centre_rows, view_of
from .._results.fits import Schema
from ..core import Monitor, RemoteLoss, RemoteMatrix, View

ROUND_COST = 2e7  # nanoseconds of latency
TASK_COST = 5e6  # and more for each block
MOST_FEATURES_AT_ONCE = 1000  # least squares this narrow takes its whole Gram matrix in one round
LEAST_PREFETCH = 128


def build_on_dask(data: Data, settings: Settings) -> Problem:
    design, family, (n, p) = data.design, settings.family, data.design.shape
    assert isinstance(design, DaskDesign)
    if not family.distributable or len(data.y) > 1:
        raise ValueError(
            "a Dask array needs one output, and gaussian, binomial, poisson or Tweedie"
        )
    if settings.update == "residual":
        raise ValueError("update='residual' needs X in memory, not a Dask array")
    least_squares, y = type(family) is Gaussian, data.y
    y_shift: Any = 0.0
    offset = np.zeros_like(y) if data.offset is None else data.offset
    if least_squares:
        y, offset = y - offset, 0 * offset
    if settings.fit_intercept:
        family.require_finite_intercept(y, data.weight)
        y, y_shift = centre_rows(y, data.weight) if least_squares else (y, 0.0)
    shares = design.blocks.scatter(y, data.weight, offset)
    if least_squares and p <= MOST_FEATURES_AT_ONCE:
        problem = build_from_moments(data.schema, settings, *design.blocks.total(_moments, shares))
        problem.rows, problem.amplification = lambda: data, amplification_of(data.design)
        return replace(problem, y_shift=problem.y_shift + y_shift, design=design)

    spread, n_entries = design.blocks.total(_spread, shares)
    # Centring after the products would cancel in these columns, so the workers shift them first.
    loud = settings.fit_intercept & (spread.mean**2 > 1e3 * spread.variance) & (spread.variance > 0)
    shift = spread.mean * loud if loud.any() else None
    mean = spread.mean * ~loud
    round_cost = ROUND_COST + TASK_COST * len(design.blocks)
    entry_cost = 0.06 * n * (n_entries / n / p) ** 0.5 / len(design.blocks) ** 0.5
    free_width = 0 if least_squares else (2 * round_cost / max(entry_cost, 100)) ** 0.5
    kind = LeastSquaresOracle if least_squares else Oracle
    oracle = kind(design, shares, settings, mean * settings.fit_intercept, shift, free_width)
    matrix = RemoteMatrix(oracle, mean, spread.variance, round_cost, entry_cost)
    view = View(matrix, None, True, None, settings.fit_intercept, settings.standardize, Monitor())
    start = 0.0 if least_squares else family.loss(y, data.weight, None).first_guess()
    make_loss = partial(RemoteLoss, matrix, least_squares, start)
    ridge = dropout_ridge(settings, view, shift)
    problem = Problem(data.schema, settings, view, make_loss, y_shift, shift, ridge, design=design)
    return replace(problem, rows=lambda: data, amplification=amplification_of(data.design))


@dataclass
class Oracle:
    """The loss and its derivatives in the coefficients of X - centre, and last the intercept."""

    design: DaskDesign
    shares: list[Any]
    settings: Settings
    centre: Floats
    shift: Floats | None
    free_width: float
    watched: Any = None  # the columns whose `block` of the Hessian comes with each evaluation
    block: Any = None
    asked: Any = None  # the last point, whose `answer` is kept

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        if not np.array_equal(point, self.asked):
            self.asked, self.answer = point, self._ask(point)
        return self.answer

    def _ask(self, point: Floats) -> tuple[float, Floats]:
        used = np.flatnonzero(point[:-1])
        self.point = used, point[used], point[-1] - point[used] @ self.centre[used]
        family = self.settings.family
        loss, sums, self.block = self._total(_derivatives, family, self.point, self.watched)
        sums[:-1] -= np.outer(self.centre, sums[-1])
        residual, curvature = sums.T
        if self.settings.fit_intercept and abs(residual[-1]) < 1e-7 * curvature[-1]:
            # A dual point must sum to 0. This close, a Newton step in the intercept gives one
            # whose gap differs by rounding alone, and saves several rounds.
            residual = residual - curvature * (residual[-1] / curvature[-1])
            residual[-1] = 0
        return loss, residual

    def hessian(self, columns: np.ndarray, first: int, refreshed: bool) -> Floats:
        if refreshed or not hasattr(self, "expanded_at"):
            self.expanded_at = self.point
        features = columns[columns < len(self.centre)]
        n_new = min(len(columns) - first, len(features))
        family, n_old = self.settings.family, len(features) - n_new
        block = self.block
        if not (refreshed and np.ndim(block) and len(block) == 1 + len(features)):
            (block,) = self._total(_hessian, family, self.expanded_at, features, n_old)
        self.watched = features if len(columns) <= self.free_width else None
        centre = np.append(0, self.centre[features])  # the block leads with the constant column
        block = block - np.outer(centre, block[0])
        block -= np.outer(block[:, 0], np.append(0, centre[1 + n_old :]))
        return block[-len(columns) :, first - len(columns) :]

    def _total(self, function: Any, *arguments: Any) -> Any:
        return self.design.blocks.total(function, self.shares, self.shift, *arguments)


class LeastSquaresOracle(Oracle):
    """Keeps the columns of X'X that it has needed, so that a gradient takes no round.

    Each fetch doubles them, with those most correlated with the residual. Past the memory budget
    it asks the workers every time.
    """

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        p = len(self.centre)
        self.null_loss, self.null_residual = super().evaluate(np.zeros(p + 1))
        self.urgency, self.place = abs(self.null_residual[:-1]), np.full(p, -1)
        self.products: Any = None  # of the uncentred X

    def _fetch(self, columns: np.ndarray) -> bool:
        """Return whether these columns are at hand."""
        missing, n_held = self.place[columns] < 0, self.place.max() + 1
        if not missing.any():
            return True
        held = 0 if self.products is None else 12 * self.products.size
        if max(2 * held, 12 * len(self.place) * (n_held == 0) * 16) > self.settings.memory_budget:
            return False
        urgency = np.where(self.place < 0, self.urgency, -1)
        urgency[columns[missing]] = np.inf
        count = min(max(missing.sum(), n_held, LEAST_PREFETCH), len(urgency) - n_held)
        wanted = np.argpartition(-urgency, count - 1)[:count]
        (new,) = self._total(_products, wanted)
        parts = [new] if self.products is None else [self.products, new]
        self.products = sp.hstack(parts, format="csc") if sp.issparse(new) else np.hstack(parts)
        self.place[wanted] = n_held + np.arange(count)
        return True

    def evaluate(self, point: Floats) -> tuple[float, Floats]:
        used = np.flatnonzero(point[:-1])
        if not self._fetch(used):
            return super().evaluate(point)
        residual = self.null_residual.copy()
        residual[-1] -= point[-1]
        if len(used):
            coef = np.zeros(self.products.shape[1])
            coef[self.place[used]] = point[used]
            residual[:-1] -= self.products @ coef - self.centre * (self.centre[used] @ point[used])
        self.urgency = abs(residual[:-1])
        return self.null_loss - float(point @ (self.null_residual + residual)) / 2, residual

    def hessian(self, columns: np.ndarray, first: int, refreshed: bool) -> Floats:
        is_feature = columns < len(self.centre)
        features, new = columns[is_feature], columns[first:][is_feature[first:]]
        if not self._fetch(features):
            return super().hessian(columns, first, refreshed)
        block = np.eye(len(columns), len(columns) - first, -first)
        if len(new):
            raw = self.products[:, self.place[new]][features]
            raw = raw.toarray() if sp.issparse(raw) else raw
            block[-len(features) :, -len(new) :] = raw - np.outer(
                self.centre[features], self.centre[new]
            )
        return block


@dataclass
class Spread:
    """Weighted column means and variances, which pool without cancellation."""

    total: float
    mean: Any
    variance: Any

    def __add__(self, other: Spread) -> Spread:
        if not self.total or not other.total:
            return self if self.total else other
        total, apart = self.total + other.total, other.mean - self.mean
        a, b = self.total / total, other.total / total
        variance = a * self.variance + b * other.variance + a * b * apart**2
        return Spread(total, self.mean + b * apart, variance)


# What follows runs on the workers. A share is one block's (y, weight, offset).


def _block_data(block: Any, y: Floats, weight: Floats) -> Data:
    design = Design(block)
    weight = weight / weight.sum() if weight.any() else np.full(len(weight), 1 / len(weight))
    schema = Schema(Gaussian(), design.shape[1])
    return Data(design, schema, y, weight, weight.min() == weight.max(), None)


def _moments(block: Any, share: Any) -> tuple[Any]:
    moments = moments_of(_block_data(block, *share[:2]), Settings(n_threads=1))
    return (replace(moments, total=share[1].sum()),)


def _spread(block: Any, share: Any) -> tuple[Spread, int]:
    data = _block_data(block, *share[:2])
    view, _, shift = view_of(data, Settings(n_threads=1), None)
    statistics = Statistics.of(view)
    mean = statistics.centre if shift is None else statistics.centre + shift
    return Spread(share[1].sum(), mean, statistics.variance), data.design.size


def _shifted(block: Any, shift: Floats | None) -> Any:
    if shift is None:
        return block.astype(np.float64, copy=False)
    return subtract_from_rows(block, shift) if sp.issparse(block) else block - shift


def _expand(X: Any, share: Any, family: Family, point: Any) -> tuple[float, Floats]:
    """The block's loss, and a row each for its residual and curvature."""
    (y, weight, offset), (used, values, intercept) = share, point
    coef, rows = np.zeros(X.shape[1]), np.empty((2, X.shape[0]))
    coef[used] = values
    return family.loss(y, weight, None).value(X @ coef + intercept + offset, *rows), rows


def _derivatives(
    block: Any, share: Any, shift: Any, family: Family, point: Any, columns: Any
) -> tuple[Any, ...]:
    """The loss; [X, 1].T times the residual and the curvature; and any columns' Hessian."""
    X = _shifted(block, shift)
    loss, rows = _expand(X, share, family, point)
    sums = np.vstack([np.transpose([row @ X for row in rows]), rows.sum(axis=1)])
    return loss, sums, 0 if columns is None else _weighted_products(X, rows[1], columns, 0)


def _hessian(
    block: Any, share: Any, shift: Any, family: Family, point: Any, columns: Any, n_old: int
) -> tuple[Floats]:
    X = _shifted(block, shift)
    return (_weighted_products(X, _expand(X, share, family, point)[1][1], columns, n_old),)


def _weighted_products(X: Any, curvature: Floats, columns: Any, n_old: int) -> Floats:
    """[1, X[:, columns]].T @ diag(curvature) @ [1, X[:, columns[n_old:]]]"""
    left = X.take(columns, axis=1) if type(X) is np.ndarray and X.flags.carray else X[:, columns]
    sums, root = curvature @ left, np.sqrt(curvature)[:, None]
    left = sp.csc_array(left * root) if sp.issparse(left) else np.multiply(left, root, out=left)
    inner = left.T @ left[:, n_old:]
    inner = inner.toarray() if sp.issparse(inner) else inner
    return np.block([[curvature.sum(), sums[n_old:]], [sums[:, None], inner]])


def _products(block: Any, share: Any, shift: Any, columns: Any) -> tuple[Any]:
    X = _shifted(block, shift)
    return (X.T @ (X[:, columns] * share[1][:, None]),)
