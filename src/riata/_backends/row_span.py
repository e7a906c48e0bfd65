"""Ridge with more columns than rows, solved in the span of the rows.

The penalised coefficients are a combination of the rows of X. If X X' = Z Z', with Z square, the
same fit on Z has the same predictions, penalty and gap, for any loss (Hastie and Tibshirani's
reduction).
"""

import sys
from collections.abc import Callable
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack, solve_triangular, svd

from .._inputs.arrays import Floats
from .._inputs.design import Design
from .._models.penalties import column_factors
from .._problem.moments import row_products
from .._problem.problem import Problem, build_problem
from .._problem.views import Statistics, correlate
from ..core import Status
from .coordinate import CoordinateDescent
from .protocol import STATUS, Fits

ROUNDING = 4 * np.finfo(float).eps  # of a factor, relative to the matrix's norm
MOST_ERROR = 1e-8  # of the objective, that a basis is planned to cost


def span_rows(problem: Problem, lowest: float | None) -> RowSpan | None:
    """The reduced problem, if it keeps its digits down to `lowest`: None on an automatic grid."""
    settings, (n, p) = problem.settings, problem.data.design.shape
    problem.penalty_maker()  # checks the options
    statistics, factor = Statistics.of(problem.view), column_factors(settings, p)
    free = np.flatnonzero(factor == 0)
    share = np.divide(statistics.norm > 0, factor, out=np.zeros(p), where=factor > 0)
    variance = share @ statistics.norm**2
    if len(free) > n or not variance or (len(free) and lowest == 0):
        return None
    root = share**0.5 * statistics.scale
    span: Any = RowSpan(problem, root, free, variance, by_cholesky(problem, root))
    if lowest is not None and not span.error_at(lowest) <= MOST_ERROR:
        span = span.more_stable()
    return span if span and (lowest is None or span.error_at(lowest) <= MOST_ERROR) else None


class Basis(NamedTuple):
    """(X - centre) * root = Z @ V, where V has orthonormal rows.

    `expand(w)` is w @ V, on the columns whose root is not 0. `least` is a lower bound on the
    eigenvalues of Z'Z / n, or 0 if the rows are dependent. If `squared`, Z came from X X'.
    """

    Z: Floats
    expand: Callable[[Floats], Floats]
    least: float
    squared: bool


def by_cholesky(problem: Problem, root: Floats) -> Basis:
    view, design, n = problem.view, problem.design, problem.view.matrix.n_rows
    assert design is not None
    kernel = row_products(design, view, problem.settings, None if (root == 1).all() else root)
    factor, pivots, rank, _ = lapack.dpstrf(kernel.T, lower=1, overwrite_a=1)
    full_rank = n - problem.settings.fit_intercept
    rank = min(rank, full_rank)  # of centred rows, the last pivot is rounding
    factor, pivots, used = np.tril(factor[:, :rank]), pivots - 1, np.flatnonzero(root)
    least = lapack.dpocon(factor[:rank], 1.0, uplo="L")[0] / n if 0 < rank == full_rank else 0.0

    def expand(w: Floats) -> Floats:
        mixture = np.zeros((len(w), n))
        mixture[:, pivots[:rank]] = solve_triangular(
            factor[:rank], w.T, trans="T", lower=True, check_finite=False
        ).T
        if 2 * len(used) > len(root) or not design.is_sparse:
            return correlate(view, mixture).take(used, axis=1) * root[used]
        centring = np.outer(mixture.sum(axis=1), Statistics.of(view).centre[used])
        return (mixture @ design.take(None, used) - centring) * root[used]

    return Basis(factor[np.argsort(pivots)], expand, least, True)


def by_singular_values(problem: Problem, root: Floats) -> Basis:
    """Several times the work, and nothing is squared."""
    assert problem.design is not None
    X, used = problem.design.take(None, np.flatnonzero(root)), root != 0
    X = (X.toarray() if sp.issparse(X) else X) - Statistics.of(problem.view).centre[used]
    U, values, V = svd(X * root[used], full_matrices=False, overwrite_a=True, check_finite=False)
    full_rank = min(len(X) - problem.settings.fit_intercept, len(values))
    rank = min(np.count_nonzero(values > ROUNDING * values[0]), full_rank)
    least = values[rank - 1] ** 2 / len(X) if rank == full_rank else 0.0
    return Basis(U[:, :rank] * values[:rank], lambda w: w @ V[:rank], least, False)


class RowSpan:
    """The backend. `root` scales the columns to a penalty weight of 1, and a total `variance`."""

    def __init__(
        self, problem: Problem, root: Floats, free: np.ndarray, variance: float, basis: Basis
    ) -> None:
        design, data = problem.design, problem.data
        assert design is not None and data is not None
        self.problem, self.root, self.free = problem, root, free
        self.variance, self.basis, (n, rank) = variance, basis, basis.Z.shape
        Z = np.empty((n, rank + len(free)), order="F")
        Z[:, :rank] = basis.Z
        if len(free):
            centre = Statistics.of(problem.view).centre[free]
            Z[:, rank:] = design.take(None, free) @ np.eye(len(free)) - centre
        factors = np.arange(Z.shape[1]) < rank if len(free) else None
        plain: Any = dict(feature_groups=None, standardize=False, coef_init=None)
        settings = replace(problem.settings, penalty_factor=factors, **plain)
        schema = replace(data.schema, n_features=Z.shape[1], feature_names=None)
        self.inner = CoordinateDescent(build_problem(data.on(Design.of(Z), schema), settings))
        loss, curvature = problem.make_loss(), np.empty(data.y.shape)
        loss.value(np.full(data.y.shape, loss.first_guess()), None, curvature)
        self.curvature = n * curvature.max()  # of the null model, relative to least squares

    @property
    def null_loss(self) -> float:
        return self.inner.null_loss

    def alpha_max(self) -> float:
        return self.inner.alpha_max()

    def warm_start(self, coef: Floats) -> None:
        """The reduced problem is too small to need one."""

    def null_space(self) -> None:
        """A dependence that the reduced problem shows is left to the general solver."""

    def error_at(self, alpha: float) -> float:
        """Of the objective: the basis's rounding, times the condition number that it meets."""
        least = alpha / self.curvature + self.basis.least
        condition = self.variance / least if least else np.inf
        return ROUNDING * (condition if self.basis.squared else condition**0.5)

    def more_stable(self) -> RowSpan | None:
        problem, n_entries = self.problem, len(self.basis.Z) * np.count_nonzero(self.root)
        if not self.basis.squared or 32 * n_entries > problem.settings.memory_budget:
            return None
        basis = by_singular_values(problem, self.root)
        return RowSpan(problem, self.root, self.free, self.variance, basis)

    def advance(self, alphas: Floats, first: int, stop: int, max_nonzero: int) -> tuple[Fits, bool]:
        K, (used, rank) = (
            len(self.problem.data.y),
            (np.flatnonzero(self.root), self.basis.Z.shape[1]),
        )
        columns = np.append(used, self.free)
        if K * len(columns) > max_nonzero:
            return Fits.of_dense(np.zeros((0, 0)), np.zeros((0, K)), np.zeros((0, 6))), False
        # Those alphas go together for which the error is slight, and the others one by one.
        n_slight = sum(self.error_at(alpha) <= MOST_ERROR for alpha in alphas[first:stop].tolist())
        stop = first + max(n_slight, 1)
        self.inner.solver.inherit_error(self.error_at(alphas[stop - 1]))
        fits, goes_on = self.inner.advance(alphas, first, stop, sys.maxsize)
        status = fits.summary[:, STATUS]
        status[status == Status.DEPENDENT] = Status.IMPRECISE
        reduced = fits.dense((K, rank + len(self.free))).reshape(K * fits.size, -1)
        coef = self.basis.expand(reduced[:, :rank]) * self.root[used]
        if len(self.free):
            order = np.argsort(columns)
            coef, columns = np.hstack([coef, reduced[:, rank:]])[:, order], columns[order]
        intercept = fits.intercept - (coef @ self.problem.means[columns]).reshape(-1, K)
        places = (columns + len(self.root) * np.arange(K)[:, None]).ravel()
        return Fits.of_dense(coef.reshape(fits.size, -1), intercept, fits.summary, places), goes_on
