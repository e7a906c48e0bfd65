"""Starts for least-squares ridge within bounds, on many more columns than rows.

There sweeps crawl along the null space of X, and the support is too large to factorise. But the
dual has only one variable for each row, and is smooth. With Z the weighted, centred rows, it is

    minimise theta @ (theta / 2 - y) + sum(g * w - l2 * w**2 / 2),  g = theta @ Z,  w = clip(g / l2)
"""

import numpy as np
from scipy.linalg import lapack

from ._families import Gaussian
from ._inputs import Floats
from ._moments import row_products, row_products_cost
from ._penalties import column_bounds, column_factors
from ._problem import Problem
from ._views import Statistics, centre_rows, correlate, monitor_for

USUAL_STEPS, MOST_STEPS = 15, 60


class DualNewton:
    """Newton's method on that dual. Each alpha starts at the last one's `theta`."""

    def __init__(self, problem: Problem, bounds: tuple[Floats, ...], factor: Floats) -> None:
        data, statistics = problem.data, Statistics.of(problem.view)
        assert problem.design is not None
        self.view, self.design, self.centre = problem.view, problem.design, statistics.centre
        self.settings, self.monitor = problem.settings, monitor_for(problem.settings)
        self.lower, self.upper = bounds
        self.reach = statistics.gain**2 * (statistics.norm > 0) / factor  # 1 / l2 at alpha = 1
        self.root, self.variance = np.sqrt(data.weight), self.reach @ statistics.variance
        y = data.y_less_offset
        self.y = (centre_rows(y, data.weight)[0] if self.view.fit_intercept else y)[0] * self.root
        self.theta = np.zeros(len(self.y))

    @classmethod
    def of(cls, problem: Problem) -> DualNewton | None:
        settings = problem.settings
        if not problem.is_wide_ridge() or type(settings.family) is not Gaussian:
            return None
        n, p = problem.data.design.shape
        is_started = settings.coef_init is not None or not settings.max_iter
        if p < 2 * n or len(problem.data.y) > 1 or is_started:
            return None
        bounds, factor = column_bounds(settings, p), column_factors(settings, p)
        return cls(problem, bounds, factor) if bounds and factor.all() else None

    def start(self, alpha: float) -> Floats | None:
        """The solution, unless sweeps would find it sooner or rounding hides it."""
        n_sweeps = self.variance / len(self.y) / alpha if alpha else 0  # the condition number
        sweeping = 2 * n_sweeps * self.design.matrix.pass_cost
        if sweeping < USUAL_STEPS * row_products_cost(self.design) or n_sweeps > 1e10:
            return None
        reach, theta, g = self.reach / alpha, self.theta, self.correlate(self.theta)
        for _ in range(MOST_STEPS):
            coef = np.clip(g * reach, self.lower, self.upper)
            free = coef == g * reach
            fitted = self.design.matrix.multiply(coef[:, None], self.monitor)[:, 0]
            downhill = self.y - theta - (fitted - self.centre @ coef) * self.root
            hessian = row_products(self.design, self.view, self.settings, np.sqrt(reach * free))
            hessian = hessian * np.outer(self.root, self.root) + np.eye(len(theta))
            _, step, failure = lapack.dposv(hessian, downhill)
            if failure:
                break
            change, length = self.correlate(step), 1.0
            if np.array_equal(self.sides(g * reach), self.sides((g + change) * reach)):
                self.theta = theta + step
                return np.clip((g + change) * reach, self.lower, self.upper)
            before, slope = self.value(theta, g, reach), downhill @ step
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
        return correlate(self.view, (theta * self.root)[None])[0]

    def sides(self, unclipped: Floats) -> np.ndarray:
        return (unclipped > self.upper).astype(int) - (unclipped < self.lower)

    def value(self, theta: Floats, g: Floats, reach: Floats) -> float:
        coef = np.clip(g * reach, self.lower, self.upper)
        penalty = np.divide(coef * coef, reach, out=np.zeros(len(g)), where=reach > 0).sum() / 2
        return theta @ (theta / 2 - self.y) + g @ coef - penalty
