"""Starts for least-squares ridge within bounds, on many more columns than rows.

There sweeps crawl along the null space of X, and the support is too large to factorise. But the
dual has only one variable for each row, and is smooth. With Z the weighted, centred rows, it is

    minimise theta @ (theta / 2 - y) + sum(g * w - l2 * w**2 / 2),  g = theta @ Z,  w = clip(g / l2)
"""

import numpy as np
from scipy.linalg import lapack

from .._inputs.arrays import Floats
from .._models.penalties import column_bounds, column_factors
from .._problem.moments import row_products
from .._problem.problem import Problem
from .._problem.views import Statistics, centre_rows, correlate, monitor_for

MOST_STEPS = 60


class DualNewton:
    """Newton's method on that dual. Each alpha starts at the last one's `theta`.

    Sweeps are left the alphas whose condition number is below `least_condition`.
    """

    def __init__(self, problem: Problem, least_condition: float) -> None:
        p, self.least_condition = problem.schema.n_features, least_condition
        bounds, factor = column_bounds(problem.settings, p), column_factors(problem.settings, p)
        data, statistics = problem.data, Statistics.of(problem.view)
        assert problem.design is not None
        self.view, self.design, self.centre = problem.view, problem.design, statistics.centre
        self.settings, self.monitor = problem.settings, monitor_for(problem.settings)
        self.lower, self.upper = bounds
        self.reach = statistics.scale**2 * (statistics.norm > 0) / factor  # 1 / l2 at alpha = 1
        self.sqrt_weight, self.variance = np.sqrt(data.weight), self.reach @ statistics.variance
        y = data.y_less_offset
        self.y = (centre_rows(y, data.weight)[0] if self.view.fit_intercept else y)[
            0
        ] * self.sqrt_weight
        self.theta = np.zeros(len(self.y))

    def start(self, alpha: float) -> Floats | None:
        """The solution, unless sweeps would find it sooner or rounding hides it."""
        condition = self.variance / len(self.y) / alpha if alpha else np.inf
        if not self.least_condition <= condition <= 1e10:
            return None
        reach, theta, g = self.reach / alpha, self.theta, self.correlate(self.theta)
        for _ in range(MOST_STEPS):
            coef = np.clip(g * reach, self.lower, self.upper)
            free = coef == g * reach
            fitted = self.design.matrix.multiply(coef[:, None], self.monitor)[:, 0]
            negative_gradient = self.y - theta - (fitted - self.centre @ coef) * self.sqrt_weight
            hessian = row_products(self.design, self.view, self.settings, np.sqrt(reach * free))
            hessian = hessian * np.outer(self.sqrt_weight, self.sqrt_weight) + np.eye(len(theta))
            _, step, failure = lapack.dposv(hessian, negative_gradient)
            if failure:
                break
            change, length = self.correlate(step), 1.0
            if np.array_equal(self.sides(g * reach), self.sides((g + change) * reach)):
                self.theta = theta + step
                return np.clip((g + change) * reach, self.lower, self.upper)
            before, slope = self.value(theta, g, reach), negative_gradient @ step
            while length > 1e-12 and not (
                self.value(theta + length * step, g + length * change, reach)
                <= before - length * slope / 10
            ):
                length /= 2
            if length <= 1e-12:
                break
            self.theta = theta = theta + length * step
            g = g + length * change
        return None

    def correlate(self, theta: Floats) -> Floats:
        return correlate(self.view, (theta * self.sqrt_weight)[None])[0]

    def sides(self, unclipped: Floats) -> np.ndarray:
        return (unclipped > self.upper).astype(int) - (unclipped < self.lower)

    def value(self, theta: Floats, g: Floats, reach: Floats) -> float:
        coef = np.clip(g * reach, self.lower, self.upper)
        penalty = np.divide(coef * coef, reach, out=np.zeros(len(g)), where=reach > 0).sum() / 2
        return theta @ (theta / 2 - self.y) + g @ coef - penalty
