"""Every option, in every function that takes options, has its effect or is refused by name."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import simulate
from scipy.sparse.linalg import aslinearoperator

import riata
from riata.core.penalty import ElasticNet

X, Y, _ = simulate(n=80, p=8)
Y = abs(Y)
Q, ALPHA, QUIET = X.T @ X / 80, 0.05, {"warn": False}
GRID = {"alphas": [ALPHA]}


def moments(y):
    return Q, X.T @ y / 80


FITS = {  # each returns one fit, or a batch of one
    "solve": lambda y, **o: riata.solve(X, y, ALPHA, **o),
    "path": lambda y, **o: riata.path(X, y, **GRID, **o)[0],
    "cross_validate": lambda y, **o: riata.cross_validate(X, y, **GRID, **o).best,
    "relaxed_lasso": lambda y, **o: riata.relaxed_lasso(X, y, [1], **GRID, **o).best,
    "adaptive_lasso": lambda y, **o: riata.adaptive_lasso(X, y, 0, **GRID, **o).best,
    "information_criteria": lambda y, **o: riata.information_criteria(X, y, **GRID, **o).best(),
    "solve_stream": lambda y, **o: riata.solve_stream([(X, y)], ALPHA, **o),
    "path_stream": lambda y, **o: riata.path_stream([(X, y)], **GRID, **o)[0],
    "solve_gram": lambda y, **o: riata.solve_gram(*moments(y), ALPHA, **o),
    "path_gram": lambda y, **o: riata.path_gram(*moments(y), **GRID, **o)[0],
    "solve_many": lambda y, **o: riata.solve_many(X, y, ALPHA, **o),
    "solve_many_gram": lambda y, **o: riata.solve_many_gram(*moments(y), ALPHA, **o),
}


def doubled(n_groups, l1_ratio, factor, *rest):
    return ElasticNet(n_groups, l1_ratio, np.full(n_groups, 2.0), *rest)


MODEL = {  # the options that change the minimiser
    "family": "poisson",
    "l1_ratio": 0.3,
    "sample_weight": 1 + np.arange(80) % 4,
    "offset": X[:, 0] / 2,
    "penalty_factor": 1 + np.arange(8),
    "lower": 0.1,
    "upper": 0.0,
    "feature_groups": np.arange(8) // 4,
    "penalty": doubled,
    "dropout": 0.3,
    "standardize": True,
}
ROW_OPTIONS = {"family", "sample_weight", "offset", "solver", "batch_size"}


def is_refused(function, option):
    if "gram" in function or "stream" in function:
        return option in ROW_OPTIONS or (option == "fit_intercept" and "gram" in function)
    return function == "solve_many" and option in ("family", "solver", "batch_size")


def test_no_function_or_option_is_left_out():
    steering = "coef_init tol max_iter solver batch_size selection random_state update n_threads"
    others = f"{steering} memory_budget progress warn callback joint fit_intercept".split()
    assert {*MODEL, *others} == set(riata.Options.__annotations__)
    functions = {name for name in riata.__all__ if name.islower()}
    assert functions - FITS.keys() == {"alpha_max", "duality_gap", "leave_one_out", "get_include"}


@pytest.mark.parametrize("option", [*MODEL, "fit_intercept"])
@pytest.mark.parametrize("function", FITS)
def test_options_of_the_model(function, option):
    usual = {"fit_intercept": "gram" not in function}
    given = {option: MODEL.get(option, not usual["fit_intercept"])}
    if is_refused(function, option):
        with pytest.raises(ValueError, match=option):
            FITS[function](Y, **given)
        return
    coef = FITS[function](Y, **given).coef.ravel()
    assert_allclose(coef, riata.solve(X, Y, ALPHA, **usual | given).coef, atol=1e-7)
    assert abs(coef - FITS[function](Y).coef).max() > 1e-3


@pytest.mark.parametrize("option", [*MODEL, "fit_intercept"])
def test_alpha_max_and_duality_gap_judge_the_same_model(option):
    given = {option: MODEL.get(option, False)}
    fit, plain = riata.solve(X, Y, ALPHA, **given), riata.solve(X, Y, ALPHA)
    assert riata.duality_gap(X, Y, fit.coef, fit.intercept, ALPHA, **given) < 1e-9
    assert riata.duality_gap(X, Y, plain.coef, fit.intercept, ALPHA, **given) > 1e-6
    top = riata.alpha_max(X, Y, **given)
    above, at, below = riata.path(X, Y, [2 * top, top, 0.9 * top], **given)
    assert_allclose(at.coef, above.coef, atol=1e-9)
    assert abs(below.coef - at.coef).max() > 1e-6


@pytest.mark.parametrize("option", ["sample_weight", "offset", "fit_intercept", "standardize"])
def test_leave_one_out_takes_its_own_options_only(option):
    given = {option: MODEL.get(option, False)}
    if option == "standardize":
        with pytest.raises(TypeError, match=option):
            riata.leave_one_out(X, Y, **given)
    else:
        right = riata.solve(X, Y, ALPHA, l1_ratio=0, **given).coef
        assert_allclose(riata.leave_one_out(X, Y, **GRID, **given).best.coef, right)


@pytest.mark.parametrize("function", FITS)
def test_joint(function):
    fit, tasks = FITS[function], np.c_[Y, X[:, 5]]
    assert_allclose(fit(tasks, joint=False).coef, [fit(y).coef.ravel() for y in tasks.T], atol=1e-7)
    if "many" in function:
        with pytest.raises(ValueError, match="joint"):
            fit(tasks, joint=True)
    else:
        assert_allclose(fit(tasks).coef, fit(tasks, joint=True).coef)
        assert abs(fit(tasks).coef - fit(tasks, joint=False).coef).max() > 1e-3


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("shape", [(3000, 20), (40, 300)])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"lower": 0, "l1_ratio": 0.5},
        {"l1_ratio": 0},
        {"lower": 0, "l1_ratio": 0},
        {"solver": "gradient"},
    ],
)
def test_outputs_that_are_not_joint_are_fitted_apart(options, shape, storage):
    X, tasks, _ = simulate("multitask", *shape)
    fit = riata.solve(storage(X), tasks, 0.02, joint=False, tol=1e-12, **options)
    apart = [riata.solve(X, y, 0.02, tol=1e-12, **options).coef for y in tasks.T]
    assert_allclose(fit.coef, apart, atol=1e-5)


@pytest.mark.parametrize("function", FITS)
def test_options_that_watch_or_stop_the_solver(function, capsys):
    fit, start, steps = FITS[function], np.arange(8) / 10, []
    assert_allclose(fit(Y, coef_init=start, max_iter=0, **QUIET).coef.ravel(), start)
    assert np.all(fit(Y, coef_init=start, max_iter=0, tol=1e9).converged)
    with pytest.warns(BytesWarning):
        fit(Y, max_iter=0, warn=BytesWarning)
    fit(Y, callback=steps.append, progress=True)
    assert steps[-1].alpha == ALPHA and "100%" in capsys.readouterr().err


@pytest.mark.parametrize("function", FITS)
def test_options_that_choose_the_method(function):
    def first_step(**options):
        return FITS[function](Y, max_iter=1, **QUIET, **options).coef

    seeded = [first_step(selection="random", random_state=seed) for seed in (1, 1, 2)]
    assert (seeded[0] == seeded[1]).all() and (seeded[0] != seeded[2]).any()
    for option, value in ("solver", "gradient"), ("batch_size", 10):
        if is_refused(function, option):
            with pytest.raises(ValueError, match=option):
                first_step(**{option: value})
        else:
            assert abs(first_step(**{option: value}) - first_step()).max() > 1e-3


@pytest.mark.parametrize(
    "options",
    [{"update": "residual"}, {"update": "covariance"}, {"n_threads": 2}, {"memory_budget": 1e4}],
)
@pytest.mark.parametrize("function", FITS)
def test_options_that_change_only_the_cost(function, options):
    if is_refused(function, "offset") and options == {"update": "residual"}:
        with pytest.raises(ValueError, match="update"):
            FITS[function](Y, **options)
    else:
        assert_allclose(FITS[function](Y, **options).coef, FITS[function](Y).coef, atol=1e-8)


@pytest.mark.parametrize("option", ["l1_ratio", "family", "fit_intercept", "standardize", "tol"])
@pytest.mark.parametrize("function", FITS)
def test_none_is_not_a_silent_default(function, option):
    with pytest.raises(ValueError, match=option):
        FITS[function](Y, **{option: None})


@pytest.mark.parametrize("given", [{"selection": "random"}, {"update": "residual"}])
def test_gradient_methods_refuse_the_options_of_sweeps(given):
    for columns, method in (
        (X, {"solver": "gradient"}),
        (X, {"batch_size": 9}),
        (aslinearoperator(X), {}),
    ):
        with pytest.raises(ValueError, match=next(iter(given))):
            riata.solve(columns, Y, ALPHA, **method, **given)


def test_scoring_needs_rows_to_score():
    with pytest.raises(ValueError, match="scoring needs validation"):
        riata.path(X, Y, scoring="mae")


def test_a_stream_reads_the_whole_of_each_chunk():
    fit = riata.solve_stream([(X[:20], Y[:20], 3.0), (X[20:], Y[20:], None)], ALPHA)
    right = riata.solve(X, Y, ALPHA, sample_weight=np.where(np.arange(80) < 20, 3, 1))
    assert_allclose(fit.coef, right.coef, atol=1e-9)
    with pytest.raises(ValueError, match="each chunk"):
        riata.solve_stream([(X, Y, Y, Y)], ALPHA)
