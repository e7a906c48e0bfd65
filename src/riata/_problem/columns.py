"""The means and spreads of the columns, from the pass that a problem has made already."""

from dataclasses import replace

import numpy as np

from .._inputs.arrays import Floats
from .._results.fits import Columns, Fit, Path
from .problem import Problem
from .views import Statistics

N_PROBES = 64  # give each of an operator's spreads to about 9%


def column_means(problem: Problem, used: np.ndarray | slice = slice(None)) -> Floats:
    """Weighted, and 0 without an intercept."""
    if problem.view is None:
        data = problem.data
        return data.design.correlate(data.weight[None])[0, used] * problem.settings.fit_intercept
    centre = Statistics.of(problem.view).centre[used]
    return centre if problem.x_shift is None else centre + problem.x_shift[used]


def column_spreads(problem: Problem, used: np.ndarray | slice = slice(None)) -> Floats:
    """The weighted root mean square about `column_means`.

    For an operator it is estimated: E (x @ (z sqrt(weight)))**2 is its square, for random signs z.
    """
    if problem.view is not None:
        statistics = Statistics.of(problem.view)
        return statistics.norm[used] / statistics.scale[used]
    weight, rng = problem.data.weight, np.random.default_rng(0)
    squares = np.zeros(problem.schema.n_features)
    for _ in range(N_PROBES):
        signs = rng.choice([-1.0, 1.0], len(weight)) * np.sqrt(weight)
        signs -= problem.settings.fit_intercept * signs.sum() * weight
        squares += problem.data.design.correlate(signs[None])[0] ** 2
    return np.sqrt(squares[used] / N_PROBES)


def with_columns[Result: (Fit, Path)](result: Result, problem: Problem) -> Result:
    """The result, knowing the means and spreads of the columns that it uses."""
    used = result.used_features()
    spread = None if problem.view is None else column_spreads(problem, used)
    columns = Columns(used, column_means(problem, used), spread)
    return replace(result, schema=replace(result.schema, columns=columns))
