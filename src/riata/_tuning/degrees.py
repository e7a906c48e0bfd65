"""Degrees of freedom along a path: the trace of the hat matrix on the free coefficients.

With H the loss's Hessian in them and P the diagonal L2 penalty, it is trace(H (H + P)^+), and
without P the rank of H (Tibshirani and Taylor, 2012).
"""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
lazy from scipy.linalg import lapack

from .._inputs.arrays import Floats
from .._inputs.design import subtract_from_rows
from .._models.families import Gaussian, Multinomial
from .._models.options import Settings
from .._models.penalties import column_bounds, column_factors
from .._problem.data import Data
from .._results.fits import Fit, Path

DEPENDENT = 1e-11  # of a column's square, what others leave of it if only rounding tells them apart


class Degrees:
    """`X` holds the columns that the path uses, and last the intercept's."""

    def __init__(self, path: Path, data: Data, settings: Settings) -> None:
        assert path.schema.columns is not None
        (self.used, mean, spread), p = path.schema.columns, data.schema.n_features
        self.data, self.settings, self.X = data, settings, _centred(data, settings, self.used, mean)
        self.bounds = [bound[self.used] for bound in column_bounds(settings, p)]
        self.l2 = (1 - settings.l1_ratio) * column_factors(settings, p)[self.used]
        self.dropout: Any = 0.0
        if spread is not None:  # an operator takes neither option
            self.l2 *= spread**2 if settings.standardize else 1
            self.dropout = settings.dropout / (1 - settings.dropout) * (spread**2 + mean**2)
        self.ranks: dict[bytes, float] = {}

    def of(self, fit: Fit) -> float:
        coef, family = np.atleast_2d(fit.coef)[:, self.used], fit.family
        free = np.all([coef != value for value in (0, *self.bounds)], axis=0)
        free = np.column_stack([free, np.full(len(coef), self.settings.fit_intercept)])
        ridge = np.append(fit.alpha * self.l2 + self.dropout, 0)
        is_short = len(ridge) <= self.X.shape[0]
        if not (ridge * free).any():
            df = self._rank(free, isinstance(family, Multinomial))
        elif isinstance(family, Gaussian) and is_short:
            df = sum(_trace(self._gram[np.ix_(own, own)], ridge[own]) for own in free)
        else:
            df = self._weighted_trace(fit, free, ridge)
        return df - (family.name == "cox")  # whose intercept only centres the columns

    @cached_property
    def _gram(self) -> Floats:
        return _product(self.X, self.data.weight, self.X)

    def _rank(self, free: np.ndarray, is_redundant: bool) -> float:
        """Positive curvatures do not change a rank, so one Gram matrix serves the whole path."""
        if len(free) > 1 and not is_redundant:
            return sum(self._rank(own[None], False) for own in free)
        outputs, columns = np.nonzero(free)
        if 16 * max(len(columns), free.shape[1]) ** 2 > self.settings.memory_budget:
            return float(len(columns) - is_redundant * free.all(axis=0).sum())  # an upper bound
        if (key := free.tobytes()) not in self.ranks:
            hessian = self._gram[np.ix_(columns, columns)]
            if is_redundant:  # what is added to every class changes nothing
                hessian *= (outputs == outputs[:, None]) - 1 / len(free)
            self.ranks[key] = _trace(hessian, np.zeros(len(columns)))
        return self.ranks[key]

    def _weighted_trace(self, fit: Fit, free: np.ndarray, ridge: Floats) -> float:
        data, eta = self.data, self.data.link(fit)
        curvature = np.empty_like(eta)
        fit.family.loss(data.y, data.weight, None).value(eta, None, curvature)
        bases, ridges = zip(*(_narrowed(self.X[:, own], ridge[own]) for own in free), strict=True)
        if not isinstance(fit.family, Multinomial):
            outputs = zip(bases, curvature, ridges, strict=True)
            return sum(_trace(_product(X, weight, X), own) for X, weight, own in outputs)
        if 24 * sum(map(len, ridges)) ** 2 > self.settings.memory_budget:
            raise MemoryError("the Hessian that gives the degrees of freedom exceeds memory_budget")
        mean = fit.family.mean(eta)  # a row's Hessian is weight * (diag(mean) - outer(mean, mean))
        blocks = [
            [_product(a, curvature[j] * ((j == k) - mean[k]), b) for k, b in enumerate(bases)]
            for j, a in enumerate(bases)
        ]
        return _trace(np.block(blocks), np.concatenate(ridges))


def _centred(data: Data, settings: Settings, used: np.ndarray, mean: Floats) -> Any:
    design, (n, p) = data.design, data.design.shape
    X, ones = design.take(None, used), np.ones((n, 1))
    if design.is_operator or design.is_remote:
        if 8 * len(used) * max(n, p * design.is_operator) > settings.memory_budget:
            raise MemoryError(
                f"information criteria need the {len(used)} selected columns of an operator or a "
                "Dask array in memory, and they exceed memory_budget: raise it, or set max_nonzero"
            )
        X = X @ np.eye(len(used)) if len(used) else np.zeros((n, 0))
    if not sp.issparse(X):
        return np.hstack([X - mean, ones])
    is_full = data.weight @ (X != 0) > 0.5  # the others' means are within their spreads
    return sp.hstack([subtract_from_rows(X, mean * is_full), ones], format="csc")


def _dense(matrix: Any) -> Floats:
    return matrix.toarray() if sp.issparse(matrix) else matrix


def _product(left: Any, weight: Floats, right: Any) -> Floats:
    return _dense(left.T @ (right * weight[:, None]))


def _narrowed(X: Any, ridge: Floats) -> tuple[Any, Floats]:
    """Columns and their ridge with the same hat matrix, and no more penalised ones than rows."""
    shrunk = ridge > 0
    if shrunk.sum() <= X.shape[0]:
        return X, ridge
    scaled = X[:, shrunk] * ridge[shrunk] ** -0.5
    if sp.issparse(X):
        values, vectors = np.linalg.eigh(_dense(scaled @ scaled.T))
        root = vectors * np.sqrt(values.clip(0))
    else:
        root = np.linalg.qr(scaled.T, "r").T  # nothing is squared, so columns in small units last
    return np.hstack([root, _dense(X[:, ~shrunk])]), np.append(np.ones(len(root)), ridge[~shrunk])


def _trace(hessian: Floats, ridge: Floats) -> float:
    """rank(H + P) - trace(P (H + P)^-1), on the columns that a pivoted Cholesky factor keeps."""
    if not len(ridge):
        return 0.0
    diagonal = hessian.diagonal() + ridge
    scale = np.where(diagonal > 0, diagonal, np.inf) ** -0.5
    scaled = (hessian + np.diag(ridge)) * scale * scale[:, None]
    factor, pivots, rank, _ = lapack.dpstrf(scaled.T, DEPENDENT, overwrite_a=1)
    if not ridge.any():
        return float(rank)
    inverse = lapack.dtrtri(np.triu(factor[:rank, :rank]))[0]
    return float(rank - (ridge * scale**2)[pivots[:rank] - 1] @ (inverse**2).sum(axis=1))
