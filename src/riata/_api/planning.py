"""Shows and forces a plan, for tests and for people who work on riata.

>>> print(plan_of(np.eye(300)[:, :20] + np.arange(20), np.arange(300.0)))
gram, on X as given
"""

from typing import Any, Unpack

import numpy as np

from .._models.options import Options, Settings
from .._plan.routes import Plan, choose_route, plan_problem
from .._plan.runner import PathRunner
from .._plan.storage import stored_as
from .._problem.grid import Grid
from .._results.fits import Path
from .._tuning.huber import prepare


def plan_of(X: Any, y: Any, alphas: Any = None, **options: Unpack[Options]) -> Plan:
    """The plan of `path` for these arguments. That of `solve` is the one for ``[alpha]``."""
    settings = Settings.of(options)
    data = prepare(X, y, settings)
    grid = Grid(alphas, None, data.design.shape)
    problem = plan_problem(data, settings, grid.count, grid.lowest)
    return choose_route(problem, grid.count, None if grid.given is None else grid.lowest)


def path_by(plan: Plan, X: Any, y: Any, alphas: Any, **options: Unpack[Options]) -> Path:
    """`path` by a given plan. If that cannot take the problem, it is a ValueError."""
    settings = Settings.of(options)
    data = stored_as(plan.storage, prepare(X, y, settings))
    grid = Grid(np.atleast_1d(alphas), None, data.design.shape)
    runner = PathRunner(plan_problem(data, settings), grid, plan=plan)
    runner.run()
    return runner.path()[0]
