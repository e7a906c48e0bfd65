"""Newton's method on an orthogonal factor, for columns too nearly dependent for a Gram matrix.

A Gram matrix squares the columns' condition number. Here X = U R by Householder's method, so the
loss's Hessian U'HU is only as ill-conditioned as H. Each quadratic model is then a least-squares
problem in R, which an active-set method solves (Lawson and Hanson, 1974; Osborne, Presnell and
Turlach, 2000). It costs a dense copy of the columns, and a factor for each change of the support.
"""

from typing import Any

import numpy as np
import scipy.sparse as sp
from scipy.linalg import lapack, qr, solve_triangular

from .._inputs.arrays import Floats
from .._models.penalties import column_factors, column_groups
from .._problem.problem import Problem
from .._problem.views import Statistics, correlate
from ..core import Point, Status
from .coordinate import null_space_of
from .protocol import Fits, NullSpace

EPSILON = np.finfo(float).eps
MOST_NEWTON_STEPS = 100
MOST_IDLE_STEPS = 20  # in a row, that neither change the support nor halve the gradient
SMALL_GROUP = 0.01  # of a step's change to the fit
LEAST_GROWTH = 100  # variables that may join at once
MOST_VARIABLES = 3000  # each change of the support takes seconds with so many


class TooLarge(Exception):
    """The columns that a fit needs do not fit the memory budget as a dense matrix."""


class PivotedQR:
    """matrix / norms = U @ R, cut to the `rank` of the `basic` columns."""

    def __init__(self, matrix: Floats, n_rows: int, ridge: Floats | float = 0) -> None:
        self.norms = np.hypot(np.linalg.norm(matrix, axis=0), np.sqrt(ridge))
        self.norms[self.norms == 0] = 1
        U, R, self.order = qr(matrix / self.norms, mode="economic", pivoting=True)
        self.least = 4 * EPSILON * max(n_rows, 64) ** 0.5  # the factor's own rounding
        self.rank = rank = int(np.count_nonzero(abs(R.diagonal()) > self.least))
        self.U, self.R, self.basic = U[:, :rank], R[:rank], self.order[:rank]

    def divide(self, right: Floats, transposed: bool = False) -> Floats:
        return solve_triangular(self.R[:, : self.rank], right, trans=int(transposed))

    def null_basis(self) -> Floats:
        """A row for each dependent column, which combines the normalised columns to 0."""
        basic, dependent = self.R[:, : self.rank], self.R[:, self.rank :].T
        mixtures = self.divide(dependent.T).T
        # An entry that is only rounding would let a long null step move a penalised coefficient.
        errors = self.least * np.linalg.norm(self.divide(np.eye(self.rank)), axis=1)
        mixtures[abs(mixtures) <= self.least] = 0
        for mixture, column in zip(mixtures, dependent, strict=True):
            if mixture[~(kept := abs(mixture) > errors)].any():
                fewer = np.zeros(self.rank)
                fewer[kept] = np.linalg.lstsq(basic[:, kept], column, rcond=EPSILON)[0]
                if np.linalg.norm(basic @ fewer - column) <= self.least * (1 + abs(fewer).sum()):
                    mixture[:] = fewer
        return np.hstack([-mixtures, np.eye(len(mixtures))])[:, np.argsort(self.order)]


def newton_direction(
    R: Floats,
    residual: Floats,
    slope: Floats,
    hessian: Floats,
    shifts: Floats,
    n_rows: int,
    noise: float,
) -> tuple[Floats, Floats, float]:
    """Minimise |R d - residual|**2 / 2 + slope @ d + d @ hessian @ d / 2. Return d, R d and 1.

    If that falls without end, return a ray along which it does, and infinity. The rows of `shifts`
    are disjoint null vectors of R that are known exactly. Given the `noise` in a unit column's
    gradient, the step is one of iterative refinement, and leaves alone what is within that.
    """
    # In these coordinates R's dependent columns are exactly 0, so they see the penalty alone.
    others = np.delete(np.eye(len(slope)), shifts.argmax(axis=1), axis=0)
    factor = PivotedQR(R @ others.T, n_rows)
    if factor.rank < len(others):
        # A column that the penalty outweighs is best a late pivot, or it swamps every null vector.
        weighted = PivotedQR(R @ others.T, n_rows, others @ abs(hessian.diagonal()))
        factor = weighted if weighted.rank >= factor.rank else factor
    change = np.vstack([np.eye(len(others))[factor.basic], factor.null_basis()]) / factor.norms
    change = np.vstack([change @ others, shifts]).T
    images = R @ change
    images[:, factor.rank :] = 0
    stacked = PivotedQR(np.vstack([images, _root(hessian) @ change]), n_rows)
    change /= stacked.norms
    for ray in stacked.null_basis() @ change.T:
        if abs(slope @ ray) > 1e-10 * (abs(slope) @ abs(ray)):
            ray *= -np.sign(slope @ ray)
            return ray, R @ ray, np.inf
    change = change[:, stacked.basic]
    if noise:
        error = residual @ R - slope
        error[abs(error) <= noise * np.linalg.norm(R, axis=0)] = 0
        target = stacked.divide(error @ change, transposed=True)
    else:
        target = residual @ stacked.U[: len(R)] - stacked.divide(slope @ change, transposed=True)
    # R @ d would add the rounding of the step along the null space, which may be long.
    return change @ stacked.divide(target), stacked.U[: len(R)] @ target, 1.0


def _definite_root(hessian: Floats) -> Floats:
    """The Cholesky factor, once a ridge has outweighed the rounding of flat directions."""
    ridge = 2 * EPSILON * abs(hessian).max() + 1e-300
    while (factor := lapack.dpotrf(hessian + ridge * np.eye(len(hessian))))[1] and ridge < np.inf:
        ridge *= 10
    return factor[0]


def _root(matrix: Floats) -> Floats:
    """S with S.T @ S = matrix, which is semi-definite and may be in any units."""
    scale = np.sqrt(np.where(matrix.diagonal() > 0, matrix.diagonal(), 1))
    factor, pivots, rank, _ = lapack.dpstrf(matrix / scale / scale[:, None], tol=1e-12)
    return np.triu(factor[:rank])[:, np.argsort(pivots)] * scale


class Restriction:
    """A problem on some of its groups. Variables are a `Point`'s, for centred columns."""

    def __init__(self, problem: Problem, groups: np.ndarray) -> None:
        data, settings, statistics = problem.data, problem.settings, Statistics.of(problem.view)
        (K, n), scale = data.y.shape, statistics.scale.copy()
        self.settings, self.loss = settings, problem.make_loss()
        self.point = Point(problem.penalty_maker()(), groups, K, scale, settings.fit_intercept)
        self.columns, self.place = np.unique(self.point.column, return_inverse=True)
        m, features = len(self.columns), self.columns[self.columns >= 0]
        n_bytes = 8 * m * (n * (3 + 2 * K) + 12 * K * K * m)
        if not 0 < K * m <= MOST_VARIABLES or n_bytes > settings.memory_budget:
            raise TooLarge
        assert problem.design is not None
        X = problem.design.take(None, features)
        X = ((X.toarray() if sp.issparse(X) else X) - statistics.centre[features]) * scale[features]
        self.X = np.hstack([np.ones((n, m - len(features))), X])
        root = np.sqrt(data.weight)[:, None]
        self.factor = factor = PivotedQR(root * self.X, n)
        self.U = np.divide(factor.U, root, out=np.zeros_like(factor.U), where=root > 0)
        self.inflation = float(np.sum(factor.divide(np.eye(factor.rank)) ** 2))
        # Where only differences between outputs count, the loss is a function of those.
        self.contrasts = np.eye(K)
        if K > 1 and settings.family.ignores_shifts:
            self.contrasts = self.contrasts[1:] - self.contrasts[0]
        R = factor.R[:, np.argsort(factor.order)] * factor.norms
        self.R = np.kron(self.contrasts, R)[:, self.point.output * m + self.place]
        self.offset = np.zeros((K, n))
        if data.offset is not None and not self.loss.is_quadratic:  # or y has lost it already
            self.offset = data.offset

    def predict(self, w: Floats) -> Floats:
        coef = np.zeros((len(self.offset), len(self.columns)))
        coef[self.point.output, self.place] = w
        return coef @ self.X.T + self.offset

    def objective(self, alpha: float, w: Floats) -> float:
        return self.loss.value(self.predict(w)) + self.point.value(alpha, w)

    def times_hessian(self, output: int, steps: Floats) -> Floats:
        """H times each row of steps in one output's eta, as (n_steps, n_outputs, n_rows)."""
        whole = np.zeros((len(steps), *self.offset.shape))
        whole[:, output] = steps
        return self.loss.times_hessian(whole.reshape(len(steps), -1)).reshape(whole.shape)

    def minimise(self, alpha: float, w: Floats, null_loss: float) -> tuple[Floats, Floats, Any]:
        """Return the solution, its dual point and its summary."""
        outputs = range(len(self.offset) - len(self.contrasts), len(self.offset))
        residual, last_decrement = np.empty_like(self.offset), np.inf
        for n_steps in range(1, MOST_NEWTON_STEPS + 1):  # noqa: B007
            loss = self.loss.value(self.predict(w), residual)
            objective = loss + self.point.value(alpha, w)
            blocks = [self.times_hessian(k, self.U.T)[:, outputs] @ self.U for k in outputs]
            hessian = np.reshape(blocks, (len(self.R), len(self.R)))
            root = _definite_root(hessian)
            R = root @ self.R
            target = solve_triangular(root, (residual[outputs] @ self.U).ravel(), trans=1)
            noise = 16 * EPSILON * (np.sqrt(2 * abs(loss)) + np.linalg.norm(target))
            end, rest = self.minimise_model(alpha, w, R, target, noise)
            steps = solve_triangular(root, target - rest).reshape(len(outputs), -1) @ self.U.T
            changes = map(self.times_hessian, outputs, steps[:, None], strict=True)
            dual = residual - np.sum(list(changes), axis=0)[0]

            length = np.linalg.norm(R, axis=0)
            rounding = 4 * EPSILON * (length @ abs(w) + noise / EPSILON / 16)
            decrement = float(np.linalg.norm(target - rest))
            highest = objective + rounding * (np.sqrt(2 * abs(loss)) + rounding)
            share = 1.0
            while share > EPSILON and not self.objective(alpha, w + share * (end - w)) <= highest:
                share /= 2
            was_damped = self.loss.adapt_damping(share)  # then a short step proves nothing
            w = end if share == 1 else w + share * (end - w)
            is_stuck = last_decrement / 2 < decrement < 10 * rounding or share <= EPSILON
            is_exact = share == 1 and decrement**2 <= 1e-20 * objective
            if (is_stuck or is_exact) and not was_damped:
                break
            last_decrement = decrement
        arguments: Any = dict(null_loss=null_loss, tol=self.settings.tol, decrement=decrement)
        *summary, status = self.point.certify(
            alpha, w, self.loss, self.predict(w), dual, rest @ R, length,
            inflation=self.inflation, **arguments,
        )  # fmt: skip
        return w, dual, (*summary, n_steps, status)

    def minimise_model(
        self, alpha: float, w: Floats, R: Floats, residual: Floats, noise: float
    ) -> tuple[Floats, Floats]:
        """Minimise |residual - R @ (end - w)|**2 / 2 plus the penalty. Return end and the rest.

        The residual follows each step as it was meant, and not as large coefficients round it.
        """
        point, length = self.point, np.linalg.norm(R, axis=0)
        curvature = point.block_totals(length**2) + 1e-300
        n_idle, least_error = 0, np.inf
        for _ in range(MOST_NEWTON_STEPS * (1 + len(w))):
            smooth = point.is_smooth(alpha, w)
            if smooth.any():
                w, change = self.step_on_support(
                    alpha, w, R, residual, smooth, noise / 4 * (n_idle > 0)
                )
                residual = residual - change
                if not np.array_equal(point.is_smooth(alpha, w), smooth):
                    continue
            g = residual @ R
            errors = abs(g - point.subgradient(alpha, w, g)) / (length + 1e-300)
            violates = point.block_totals(errors > noise)
            is_idle = errors.max() > least_error / 2 and not violates[~smooth].any()
            n_idle, least_error = (n_idle + 1) * is_idle, min(least_error, errors.max())
            if n_idle > MOST_IDLE_STEPS or not violates.any():
                break
            # Newton steps neither leave a kink nor reach a group's: a proximal step does both.
            vanishes = point.block_totals(point.prox(alpha, w + g / curvature, curvature) != 0) == 0
            moving = (violates > 0) & (~smooth | vanishes)
            if moving.any():
                safe = curvature * np.sum(1 / point.block_totals(np.ones(len(w)))[moving])
                end = np.where(moving, point.prox(alpha, w + g / safe, safe), w)
                w, residual = end, residual - R @ (end - w)
        return w, residual

    def step_on_support(
        self, alpha: float, w: Floats, R: Floats, residual: Floats, smooth: np.ndarray, noise: float
    ) -> tuple[Floats, Floats]:
        """A Newton step, as far as the first kink. Return its end, and R times the step."""
        point, direction = self.point, np.zeros(len(w))
        slope = point.subgradient(alpha, w, residual @ R)[smooth]
        hessian = point.hessian(alpha, w)[np.ix_(smooth, smooth)]
        K, places = len(self.offset), self.place[smooth]
        complete = np.flatnonzero((np.bincount(places) == K) & (len(self.contrasts) < K))
        shifts = 1.0 * (complete[:, None] == places)  # of all the classes of one column
        direction[smooth], image, length = newton_direction(
            R[:, smooth], residual, slope, hessian, shifts, len(self.X), noise
        )
        lengths = np.linalg.norm(R, axis=0)
        if length == np.inf:
            if np.linalg.norm(image) <= self.factor.least * (lengths @ abs(direction)):
                image = 0 * image
            else:  # a stiff penalty hid the loss's curvature
                best = (residual @ image - slope @ direction[smooth]) / (image @ image)
                direction, image, length = best * direction, best * image, 1.0
        # A step seldom meets a group's kink, so a small group that is in its way leaves at once.
        is_small = point.block_totals(lengths * abs(w)) < SMALL_GROUP * np.linalg.norm(image)
        leaves = is_small & (point.block_totals(w * (w + direction)) < 0)
        leaves &= point.block_totals(np.ones(len(w))) > 1
        if leaves.any() and alpha * self.settings.l1_ratio:
            return w * ~leaves, -R @ (w * leaves)
        terms = lengths @ abs(direction) * np.linalg.norm(residual) * (length == 1)
        highest = point.value(alpha, w) * (1 + 1e-13) + 16 * EPSILON * terms
        while True:
            end, length = point.step(alpha, w, direction, length)
            fall = length * image @ (residual - length * image / 2)
            if not length or point.value(alpha, end) - fall <= highest + 1e-3 * abs(fall):
                return end, length * image
            length = length / 2 if length > EPSILON else 0


class OrthogonalNewton:
    """The backend. Its working set grows until no other group is within rounding of entering."""

    def __init__(self, problem: Problem) -> None:
        self.problem, solver = problem, problem.solver()
        self.top, self.null_loss = solver.alpha_max(), solver.null_loss
        (K, _), p = problem.data.y.shape, problem.schema.n_features
        self.statistics = Statistics.of(problem.view)
        self.group = column_groups(problem.settings, p)
        groups, scale = np.arange(self.group.max() + 1), self.statistics.scale.copy()
        self.whole = Point(problem.penalty_maker()(), groups, K, scale)
        self.is_free = column_factors(problem.settings, p) == 0
        self.coef = np.zeros((K, p + 1))  # in the penalty's units, with the intercepts last
        self.restriction: Restriction | None = None
        self.columns = np.empty(0, np.intp)  # those of the restriction

    def alpha_max(self) -> float:
        return self.top

    def warm_start(self, coef: Floats, intercept: Floats | None = None) -> None:
        problem = self.problem
        self.coef[:, :-1] = coef / self.statistics.scale
        if intercept is None:
            self.coef[:, -1] = problem.make_loss().first_guess()
        else:
            self.coef[:, -1] = intercept + coef @ problem.means - problem.y_shift
        self.coef[:, -1] *= problem.view.fit_intercept

    def advance(self, alphas: Floats, first: int, stop: int, max_nonzero: int) -> tuple[Fits, bool]:
        problem, alpha = self.problem, float(alphas[first])
        summary = self.solve(alpha)
        settings = problem.settings
        if settings.family.ignores_shifts and settings.lower is None is settings.upper:
            free = np.append(self.is_free | (alpha == 0), False) & (len(self.coef) > 1)
            self.coef[:, free] -= self.coef[:, free].mean(axis=0)
        coef = problem.within_bounds(self.coef[:, :-1] * self.statistics.scale)
        intercept = self.coef[:, -1] - coef @ problem.means + problem.y_shift
        return Fits.of_dense(coef.reshape(1, -1), [intercept], [summary]).within(max_nonzero)

    def solve(self, alpha: float) -> tuple[float, ...]:
        whole, coef = self.whole, self.coef
        wanted = self.is_free | coef[:, :-1].any(axis=0) | (alpha == 0)
        if not wanted.any():  # a restriction cannot be empty
            wanted[self.statistics.norm.argmax()] = True
        while True:
            if self.restriction is None or not np.isin(np.flatnonzero(wanted), self.columns).all():
                self.restriction = Restriction(self.problem, np.unique(self.group[wanted]))
                self.columns = np.flatnonzero(np.isin(self.group, self.group[wanted]))
            restriction, point = self.restriction, self.restriction.point
            rest = point.prox(0, np.zeros(len(point.column)), np.ones(len(point.column)))
            rest[point.column < 0] = coef[: np.count_nonzero(point.column < 0), -1]
            start = point.prox(0, coef[point.output, point.column], np.ones(len(rest)))
            is_better = restriction.objective(alpha, start) <= restriction.objective(alpha, rest)
            # Plain least squares takes one step from anywhere, and keeps its start's rounding.
            if not is_better or (alpha == 0 and restriction.loss.is_quadratic):
                start = rest
            w, dual, summary = restriction.minimise(alpha, start, self.null_loss)
            coef[point.output, point.column] = w

            g = correlate(self.problem.view, dual) * self.statistics.scale
            g = g[whole.output, whole.column]
            size = np.sqrt(len(dual.T) * restriction.inflation) * np.linalg.norm(dual)
            length = self.statistics.norm[whole.column]
            w, excess = coef[whole.output, whole.column], np.zeros(len(g))
            for sign in -1, 1:
                near = g + sign * np.copysign(4 * EPSILON * size * length, g)
                excess = np.maximum(excess, abs(near - whole.subgradient(alpha, w, near)))
            excess[np.isin(whole.column, self.columns) | (length == 0)] = 0
            if not excess.any():
                is_unique = restriction.factor.rank == len(restriction.columns)
                if summary[-1] == Status.CONVERGED and not is_unique:
                    return *summary[:-1], Status.DEPENDENT
                return summary
            count = min(np.count_nonzero(excess), max(len(self.columns), LEAST_GROWTH))
            wanted[self.columns] = True
            wanted[whole.column[np.argsort(-excess / (length + 1e-300))[:count]]] = True

    def null_space(self) -> NullSpace | None:
        assert self.restriction is not None
        factor, columns = self.restriction.factor, self.restriction.columns
        norms = factor.norms / self.statistics.scale[columns]
        return null_space_of(columns, norms, factor.null_basis(), 0)
