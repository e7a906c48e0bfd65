"""Ridge with more columns than rows, solved in the span of the rows.

The penalised coefficients are a combination of the rows of X. If X X' = Z Z', with Z square, the
same fit on Z has the same predictions, penalty and gap, for any loss (Hastie and Tibshirani's
reduction).
"""

from collections.abc import Callable
from dataclasses import replace
from math import log10
from typing import Any, NamedTuple

import numpy as np
from scipy.linalg import lapack, solve_triangular, svd

from ._design import Design
from ._families import Gaussian
from ._inputs import Floats
from ._moments import row_products, row_products_cost
from ._penalties import column_factors
from ._problem import Problem, pose
from ._spectrum import convergence_rate, ideal_rate, mean_eigenvalue, product_cost
from ._views import Statistics, correlate
from .core.stored import spread_rows

AFFORDABLE = 4e7  # nanoseconds that an exact answer is worth, however quick iterating might be
LEAST_ALPHA = 1e-9  # of the total variance; with less curvature, rounding in X X' could matter


def _digits(tol: float) -> float:
    """The accuracy asked for, as a share of the default's."""
    return -log10(min(max(tol, 1e-6), 1)) / 6


def is_worth_exactness(cost: float, usual_cost: float, tol: float) -> bool:
    """Whether to spend `cost` on a direct method, given that of iterating to the default tol."""
    return cost <= max(usual_cost * _digits(tol), AFFORDABLE * _digits(tol) ** 4)


def _reduction_pays(problem: Problem, design: Design, n_alphas: int, lowest: float | None) -> bool:
    n, tol = design.shape[0], problem.settings.tol
    curved = type(problem.settings.family) is not Gaussian
    factoring = 0.08 * n**3
    cost = row_products_cost(design) + factoring
    if is_worth_exactness(cost, 0, tol):
        # At this size a curved loss is not made exact, and a strong penalty takes few steps.
        large = curved and factoring > AFFORDABLE / 10
        return not (large and lowest and 4 * lowest > mean_eigenvalue(design))
    spared = max(product_cost(design) - 0.2 * n * n, 0) * len(problem.data.y)
    saving = (90 + 60 * n_alphas) * spared * _digits(tol)
    if curved and 0.4 * saving <= cost < saving:  # only if correlated columns slow the steps
        return convergence_rate(design) > max(ideal_rate(design), 0.45)
    return cost < saving


def reduce_ridge(problem: Problem, n_alphas: int, lowest: float | None) -> RowSpan | None:
    """The reduced problem, if it applies and pays. `lowest` is None on an automatic grid."""
    settings, design = problem.settings, problem.design
    if not problem.is_wide_ridge() or settings.lower is not None or settings.upper is not None:
        return None
    assert design is not None
    n, p = design.shape
    if settings.coef_init is not None and settings.max_iter < type(settings).max_iter:
        return None  # the start matters
    if not _reduction_pays(problem, design, n_alphas, lowest):
        return None
    problem.penalty_maker()  # checks the options
    statistics, factor = Statistics.of(problem.view), column_factors(settings, p)
    free = np.flatnonzero(factor == 0)
    share = np.divide(statistics.norm > 0, factor, out=np.zeros(p), where=factor > 0)
    variance = share @ statistics.norm**2
    if len(free) > n or not variance or lowest == 0:
        return None
    root, centre = share**0.5 * statistics.gain, statistics.centre
    basis = by_cholesky(problem, root, 0 if lowest is None else LEAST_ALPHA * variance - lowest)
    if basis is None and not problem.data.design.is_sparse and 32 * n * p <= settings.memory_budget:
        X = design.values.toarray() if design.is_sparse else design.values  # it was thinned
        basis = by_singular_values((X - centre) * root)
    return basis and RowSpan(problem, centre, root, free, basis)


class Basis(NamedTuple):
    """(X - centre) * root = Z @ V, where V has orthonormal rows, and `expand(w)` is w @ V."""

    Z: Floats
    expand: Callable[[Floats], Floats]


def by_cholesky(problem: Problem, root: Floats, least_curvature: float) -> Basis | None:
    """From X X', unless its rounding could matter because the loss curves less than this."""
    view, n = problem.view, problem.view.matrix.n_rows
    assert problem.design is not None
    kernel = row_products(
        problem.design, view, problem.settings, None if (root == 1).all() else root
    )
    factor, pivots, rank, _ = lapack.dpstrf(kernel.T, lower=1, overwrite_a=1)
    full_rank = n - problem.settings.fit_intercept
    rank = min(rank, full_rank)  # of centred rows, the last pivot is rounding
    factor, pivots = np.tril(factor[:, :rank]), pivots - 1
    independent = rank and rank == full_rank
    if ((factor[rank - 1, -1] / n) ** 2 if independent else 0) < least_curvature:
        return None

    def expand(w: Floats) -> Floats:
        mixture = np.zeros((len(w), n))
        mixture[:, pivots[:rank]] = solve_triangular(
            factor[:rank], w.T, trans="T", lower=True, check_finite=False
        ).T
        return correlate(view, mixture) * root

    return Basis(factor[np.argsort(pivots)], expand)


def by_singular_values(X: Floats) -> Basis:
    """Several times the work, and nothing is squared."""
    U, values, V = svd(X, full_matrices=False, overwrite_a=True, check_finite=False)
    kept = values > values[0] * 1e-16 * max(X.shape)
    return Basis(U[:, kept] * values[kept], lambda w: w @ V[kept])


class RowSpan:
    """Stands in for the compiled path. `root` scales the columns to a penalty weight of 1."""

    def __init__(
        self, problem: Problem, centre: Floats, root: Floats, free: np.ndarray, basis: Basis
    ) -> None:
        design, data = problem.design, problem.data
        assert design is not None and data is not None
        self.centre, self.root, self.free, self.basis = centre, root, free, basis
        self.n_outputs, (n, rank) = len(data.y), basis.Z.shape
        Z = np.empty((n, rank + len(free)), order="F")
        Z[:, :rank] = basis.Z
        if len(free):
            Z[:, rank:] = design.take(None, free) @ np.eye(len(free)) - centre[free]
        factors = np.arange(Z.shape[1]) < rank if len(free) else None
        plain: Any = dict(feature_groups=None, standardize=False, coef_init=None)
        settings = replace(problem.settings, penalty_factor=factors, **plain)
        schema = replace(data.schema, n_features=Z.shape[1], feature_names=None)
        inner = pose(data.on(Design.of(Z), schema), settings)
        self.solver = inner.solver()
        self.path = inner.new_path(self.solver)

    @property
    def size(self) -> int:
        return self.path.size

    def advance(self, alphas: Floats, stop: int, max_nonzero: int) -> bool:
        n_nonzero = self.n_outputs * (np.count_nonzero(self.root) + len(self.free))
        return int(n_nonzero) <= max_nonzero and self.path.advance(alphas, stop, max_nonzero)

    def results(self, first: int) -> tuple[Any, ...]:
        values, columns, ends, intercepts, summaries = self.path.results(first)
        ends, rank = np.frombuffer(ends, np.intp), self.basis.Z.shape[1]
        reduced = np.zeros((len(ends) - 1, self.n_outputs * (rank + len(self.free))))
        spread_rows(np.frombuffer(values), np.frombuffer(columns, np.intp), ends, reduced)
        reduced = reduced.reshape(-1, rank + len(self.free))
        coef = self.basis.expand(reduced[:, :rank]) * self.root
        coef[:, self.free] = reduced[:, rank:]
        intercepts = np.frombuffer(intercepts) - coef @ self.centre
        return (
            *sparse_rows(coef.reshape(len(ends) - 1, self.n_outputs * len(self.root))),
            intercepts,
            summaries,
        )


def sparse_rows(coef: Floats) -> tuple[np.ndarray, ...]:
    """CSR's three arrays, as a compiled path gives them."""
    used = coef != 0
    columns = np.broadcast_to(np.arange(coef.shape[1]), coef.shape)[used]
    return coef[used], columns, np.append(0, used.sum(axis=1).cumsum())
