"""Many least-squares problems that share X or its Gram matrix."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from .._backends.protocol import STATUS
from .._inputs.arrays import Floats, as_array, as_floats, as_vector, as_weights
from .._inputs.design import Design
from .._inputs.frames import by_output
from .._inputs.labels import by_label, common_index, index_of
from .._models.families import Gaussian
from .._models.options import Options, Settings
from .._models.penalties import column_factors
from .._plan.costs import share_entering
from .._plan.many import batch_shares_gram
from .._plan.runner import PathRunner
from .._plan.storage import stored_for_speed
from .._problem.data import Data
from .._problem.moments import gram_matrix
from .._problem.problem import Problem, build_from_gram, build_problem, dropout_ridge
from .._problem.views import Statistics, centre_rows, correlate, view_of
from .._results.batch import Batch
from .._results.fits import Schema
from .._results.reporting import progress_bar, warn_if_short
from .._threads import map_threads, serial_blas, thread_count
from ..core import GaussianLoss, GramLoss, Loss, Monitor, Solver, Status, View, solve_range
from .gram import as_gram, gram_settings, least_yy, require_consistent

IN_DOUBT = Status.STALLED, Status.IMPRECISE, Status.DEPENDENT


def solve_many(
    X: Any, Y: Any, alpha: Any, *, leave_out: Any = None, **options: Unpack[Options]
) -> Batch:
    """Fit each column of Y by least squares on its own, in a compiled loop over `n_threads`.

    Parameters
    ----------
    X : array-like, data frame, sparse matrix or Design, of shape (n_samples, n_features)
    Y : array-like of shape (n_samples, n_problems)
    alpha : float or array of shape (n_problems,)
    leave_out : array of shape (n_problems,), optional
        For each problem, the number of a column to leave out, or -1 for none.
    **options
        See `Options`. `coef_init` may have shape (n_problems, n_features), and `sample_weight`
        (n_samples, n_problems).
    """
    settings = Settings.of(options)
    common_index(index_of(X), Y=Y, sample_weight=settings.sample_weight, offset=settings.offset)
    X = Design.of(X)
    if type(settings.family) is not Gaussian:
        raise ValueError("solve_many fits family='gaussian' only")
    if settings.solver == "gradient" or settings.batch_size:
        settings.refuse(
            "is not for solve_many, which needs coordinate descent", "batch_size", "solver"
        )
    if X.is_operator or X.is_remote:
        raise ValueError("solve_many needs coordinate descent, and X in memory")
    own_weights = np.ndim(settings.sample_weight) == 2
    data = Data.of(X, Y, replace(settings, sample_weight=None) if own_weights else settings)
    if own_weights:
        settings.align(X.feature_names, data.schema.output_names)
        settings.sample_weight = by_output(
            settings.sample_weight, "sample_weight", data.schema.output_names
        )
    if len(data.y) > 2 and not own_weights:
        data = stored_for_speed(data, settings)
    (n_problems, n_rows), p = data.y.shape, data.schema.n_features
    weight = _own_weights(settings.sample_weight, data.y.shape) if own_weights else data.weight
    y = data.y_less_offset
    y, y_shift = centre_rows(y, weight) if settings.fit_intercept else (y, 0.0)
    schema, alphas = replace(data.schema, n_outputs=None), _as_alphas(alpha, data.schema)

    def rows(k: int) -> Data:
        own = weight[k] if own_weights else weight
        is_uniform = bool(own.min() == own.max())
        return Data(data.design, schema, data.y_less_offset[k : k + 1], own, is_uniform, None)

    with serial_blas(data.design.size * n_problems):
        view, design, shift = view_of(data, settings, None)
        xy = None
        if not own_weights and batch_shares_gram(data, settings, 1):
            xy = correlate(view, y * weight)
        if xy is None or not batch_shares_gram(
            data, settings, share_entering(view, settings, alphas[:, None], xy)
        ):
            problem = Problem(schema, settings, view, None, y_shift, shift, data=data)
            problem.ridge = dropout_ridge(settings, view, shift)

            def parts(k: int) -> tuple[View, Loss, Floats | None]:
                if not own_weights:
                    return view, GaussianLoss(y[k : k + 1], weight, data.uniform), problem.ridge
                flags = settings.fit_intercept, settings.standardize
                own = View(design.matrix, weight[k], False, y[k] * weight[k], *flags, Monitor())
                ridge = dropout_ridge(settings, own, shift)
                return own, GaussianLoss(y[k : k + 1], weight[k], False), ridge

            return _run(problem, parts, alphas, leave_out, n_rows * p, rows)
        centre, yy = Statistics.of(view).centre, y * y @ weight
        problem = build_from_gram(schema, settings, gram_matrix(data, view, settings), xy, 0.0)
        problem.rows = partial(rows, 0)
        problem.y_shift, problem.x_shift = y_shift, centre if shift is None else centre + shift
        problem.ridge = dropout_ridge(settings, view, shift)
        return _run(problem, _gram_parts(problem, xy, yy), alphas, leave_out, p, rows)


def solve_many_gram(
    Q: Any, q: Any, alpha: Any, yy: Any = None, *, leave_out: Any = None, **options: Unpack[Options]
) -> Batch:
    """`solve_many` for the problem of `solve_gram`.

    `q` has shape (n_features, n_problems), and `yy`, if given, (n_problems,).
    """
    settings = gram_settings(options)
    xx, xy, schema = as_gram(Q, q, settings)
    squares = least_yy(xx, xy) if yy is None else _per_problem(yy, "yy", schema)
    problem = build_from_gram(replace(schema, n_outputs=None), settings, xx, xy, 0.0)
    problem.excess, alphas = 0.0 if yy is None else None, _as_alphas(alpha, schema)
    with serial_blas(xx.size):
        batch = _run(problem, _gram_parts(problem, xy, squares), alphas, leave_out, xx.shape[0])
    require_consistent(None if yy is None else squares, batch.objective)
    return batch if yy is not None else replace(batch, objective=batch.objective - squares / 2)


type Rows = Callable[[int], Data] | None
type Parts = Callable[[int], tuple[View, Loss, Floats | None]]


def _gram_parts(problem: Problem, xy: Floats, yy: Floats) -> Parts:
    view, squares = problem.view, yy.tolist()
    return lambda k: (view, GramLoss(view.matrix, xy[k : k + 1], squares[k]), problem.ridge)


def _as_alphas(value: Any, schema: Schema) -> Floats:
    alphas = _per_problem(value, "alpha", schema).copy()
    if alphas.min() < 0:
        raise ValueError("alpha has a negative entry")
    return alphas


def _own_weights(value: Any, shape: tuple[int, ...]) -> Floats:
    weights = as_floats(value, "sample_weight").T
    if weights.shape != shape:
        raise ValueError(f"sample_weight must have Y's shape {shape[::-1]}, or be a vector")
    return np.array([as_weights(weight, shape[1]) for weight in weights])


def _as_left_out(value: Any, problem: Problem, n_problems: int) -> np.ndarray:
    value = by_label(value, "leave_out", problem.schema.output_names, "the problems' columns")
    columns, p = as_array(value, "leave_out"), problem.schema.n_features
    if columns.shape != (n_problems,) or columns.dtype.kind not in "iu":
        raise ValueError(f"leave_out must hold one column number for each of {n_problems} problems")
    if columns.min() < -1 or columns.max() >= p:
        raise ValueError(f"leave_out has a column number out of range for {p} features")
    if problem.settings.feature_groups is not None:
        raise ValueError("leave_out cannot go with feature_groups")
    return np.ascontiguousarray(columns, np.intp)


def _alone(
    problem: Problem, parts: Parts, rows: Rows, k: int, left_out: Any, start: Floats
) -> Problem:
    """Problem k of a batch, in a form that can go to a more stable backend."""
    (view, _, ridge), p = parts(k), problem.schema.n_features
    settings = replace(problem.settings, coef_init=start, progress=False)
    if left_out is not None and left_out[k] >= 0:
        factor = np.where(np.arange(p) == left_out[k], np.inf, column_factors(settings, p))
        settings = replace(settings, penalty_factor=factor)
    if rows is not None:
        return build_problem(rows(k), settings)
    single: Any = dict(view=view, make_loss=lambda: parts(k)[1], ridge=ridge, settings=settings)
    return replace(problem, schema=replace(problem.schema, n_outputs=None), **single)


def _run(
    problem: Problem, parts: Parts, alphas: Floats, leave_out: Any, size: int, rows: Rows = None
) -> Batch:
    """`size` is about the numbers that one problem holds before it is solved."""
    settings, p, n_problems = problem.settings, problem.schema.n_features, len(alphas)
    if settings.joint:
        raise ValueError("joint=True ties the outputs together, which is a fit for solve")
    left_out = None if leave_out is None else _as_left_out(leave_out, problem, n_problems)
    coef, intercept = np.zeros((n_problems, p)), np.empty(n_problems)
    warm, summaries = settings.coef_init is not None, np.empty((n_problems, 6))
    if warm:
        start = as_floats(settings.coef_init, "coef_init")
        if start.shape not in ((p,), coef.shape):
            raise ValueError(f"coef_init must have shape {coef.shape}, not {start.shape}")
        coef[:] = start
    make_penalty = problem.penalty_maker()

    def solve_share(first: int) -> None:
        arguments = problem.solver_arguments()

        def make_solver(k: int) -> Solver:
            view, own_loss, arguments["ridge"] = parts(k)
            return Solver(view, own_loss, make_penalty(), **arguments)

        stop, group = min(first + step, n_problems), max(20_000 // size, 1)
        solve_range(
            make_solver, first, stop, alphas, left_out, warm, coef, intercept, summaries, group
        )
        if bar is not None:
            bar.update(stop - first)

    n_threads = thread_count(settings.n_threads) if n_problems * size > 5000 else 1
    step = -(-n_problems // (8 * n_threads))
    with progress_bar(n_problems, settings.progress) as bar:
        map_threads(solve_share, range(0, n_problems, step), n_threads)
    intercept += problem.y_shift
    if problem.x_shift is not None:
        intercept -= coef @ problem.x_shift
    for k in np.flatnonzero(np.isin(summaries[:, STATUS], IN_DOUBT)).tolist():
        runner = PathRunner(_alone(problem, parts, rows, k, left_out, coef[k]), alphas[k : k + 1])
        runner.advance(1)
        (coef[k],), (intercept[k],), (summaries[k],) = runner.dense()
    objective, _, gap, kkt_residual, n_iter, status = summaries.T.copy()
    warn_if_short(status.tolist(), settings.warn)
    outcome = objective, gap, kkt_residual, status == Status.CONVERGED, n_iter.astype(np.intp)
    return Batch(alphas, coef, intercept, *outcome, replace(problem.schema, n_outputs=n_problems))


def _per_problem(value: Any, name: str, schema: Schema) -> Floats:
    value = by_label(value, name, schema.output_names, "the problems' columns")
    return as_vector(value, name, schema.n_outputs or 1, "problem")
