"""Gram input, batches, and the controls that embedding needs."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import generic, simulate

import riata


def products(X, y):
    return X.T @ X / len(y), X.T @ y / len(y), (y**2).sum() / len(y)


@pytest.mark.parametrize("kind", ["gaussian", "multitask"])
@pytest.mark.parametrize("shape", [(60, 12), (20, 50)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0.3, "standardize": True}, {"dropout": 0.2}])
def test_gram_input_gives_the_fit_of_the_rows(kind, shape, options):
    X, y, _ = simulate(kind, *shape)
    (Q, q, yy), rows = products(X, y), riata.solve(X, y, 0.05, fit_intercept=False, **options)
    certified, bare = (riata.solve_gram(Q, q, 0.05, square, **options) for square in (yy, None))
    for fit in certified, bare, riata.path_gram(Q, q, [1, 0.05], **options)[-1]:
        assert fit.converged and fit.kkt_residual < 1e-10
        assert_allclose(fit.coef, rows.coef, atol=1e-9)
    assert certified.gap < 1e-10 and np.isnan(bare.gap)
    assert_allclose([certified.objective, bare.objective + yy / 2], rows.objective)
    top = riata.alpha_max(X, y, fit_intercept=False, **options)
    assert_allclose(riata.path_gram(Q, q, 3, 0.1, **options).alphas[0], top)


def test_a_singular_float32_gram_matrix_is_accepted():
    X, y, _ = simulate(n=20, p=50)
    Q, q, yy = products(X.astype("f4"), y.astype("f4"))
    right = riata.solve(X, y, 0.01, fit_intercept=False).coef
    assert_allclose(riata.solve_gram(Q, q, 0.01, yy).coef, right, atol=1e-3)


@pytest.mark.parametrize(
    ("Q", "q", "arguments", "cause"),
    [
        ([[1, 0.5], [0.2, 1]], [1, 1], {}, "not symmetric"),
        ([[1, 2], [2, 1]], [1, -1], {}, "semi-definite"),
        ([[1, 2], [2, 1]], [1, -1], {"yy": 5}, "semi-definite"),
        ([[1, -1.001], [-1.001, 1]], [1, 1], {}, "semi-definite"),
        ([[-1, 0], [0, 1]], [1, 1], {}, "semi-definite"),
        ([[1, 1], [1, 1]], [1, -1], {}, "unbounded"),
        ([[1, 1], [1, 1]], [1, -1], {"yy": 1}, "unbounded"),
        ([[0, 0], [0, 1]], [1, 1], {}, "unbounded"),
        ([[1, 0], [0, 1]], [1, 1], {"yy": 0.1}, "yy is too small"),
        ([[1, 0], [0, np.nan]], [1, 1], {}, "NaN"),
        ([[1, 0]], [1], {}, "square"),
        ([[1]], [1, 1], {}, "one row per row"),
        ([[1]], [1], {"sample_weight": [1]}, "needs the rows"),
    ],
)
def test_bad_gram_input(Q, q, arguments, cause):
    with pytest.raises(ValueError, match=cause):
        riata.solve_gram(Q, q, 0.1, **arguments)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("weights", [None, (60,), (60, 40)])
@pytest.mark.parametrize(
    "options",
    [{}, {"update": "residual", "dropout": 0.1}, {"fit_intercept": False, "standardize": True}],
)
def test_a_batch_equals_separate_fits(storage, weights, options):
    X, rng = simulate()[0], np.random.default_rng(0)
    X[:, 2] += 100
    Y, alphas = X[:, :2] @ rng.random((2, 40)) + rng.random((60, 40)), rng.uniform(0.01, 0.2, 40)
    weight, left_out = weights and rng.random(weights), np.arange(40) % 13 - 1
    each = dict(leave_out=left_out, sample_weight=weight, coef_init=rng.random((40, 12)))
    batch = riata.solve_many(storage(X), Y, alphas, **each, **options)
    assert batch.converged.all()
    for k in range(40):
        own = weight[:, k] if weights == (60, 40) else weight
        factor = np.where(np.arange(12) == left_out[k], np.inf, 1)
        fit = riata.solve(
            X, Y[:, k], alphas[k], sample_weight=own, penalty_factor=factor, **options
        )
        assert_allclose(batch.coef[k], fit.coef, atol=1e-8)
        assert_allclose(batch.predict(X)[:, k], fit.predict(X), atol=1e-7)
        assert_allclose(batch.objective[k], fit.objective)


def test_a_batch_from_a_gram_matrix_on_any_number_of_threads():
    X, Y = simulate()[0], np.random.default_rng(0).standard_normal((60, 999))
    Q, q, _ = products(X, Y)
    one, three = (riata.solve_many_gram(Q, q, 0.1, n_threads=n) for n in (1, 3))
    assert_array_equal(one.coef, three.coef)
    rows = riata.solve_many(X, Y, 0.1, fit_intercept=False)
    assert_allclose(one.coef, rows.coef, atol=1e-10)
    assert_allclose(one.objective + (Y**2).mean(axis=0) / 2, rows.objective)


@pytest.mark.parametrize("kind", ["gaussian", "binomial"])
def test_no_iterations_return_the_start(kind):
    X, y, family = simulate(kind)
    start = np.linspace(-0.1, 0.1, 12)
    with pytest.warns(riata.ConvergenceWarning, match="max_iter") as caught:
        fit = riata.solve(X, y, 0.01, family=family, coef_init=start, max_iter=0)
    assert len(caught) == 1 and caught[0].filename == __file__
    assert_allclose(fit.coef, start)
    assert not fit.converged and fit.n_iter == 0


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "multitask"])
def test_zero_tolerance_stops_at_rounding_level(kind):
    X, y, family = simulate(kind)
    fit = riata.solve(X, y, 0.01, family=family, tol=0)
    assert fit.converged and fit.gap < 1e-14 and fit.n_iter < 100


def test_a_short_path_warns_once():
    X, y, _ = generic(0)
    with pytest.warns(riata.ConvergenceWarning, match="99 of 100") as caught:
        riata.path(X, y, max_iter=0)
    assert len(caught) == 1


@pytest.mark.parametrize("kind", ["gaussian", "poisson"])
def test_callback_reports_true_gaps_and_can_stop(kind):
    X, y, family = simulate(kind, 200, 900)
    steps, options = [], dict(family=family, memory_budget=0)
    fit = riata.solve(X, y, 0.02, callback=steps.append, **options)
    times, _, objectives, gaps = np.array(steps).T
    assert len(steps) > 2 and (np.diff(times) > 0).all() and gaps[-1] == fit.gap
    assert (objectives - fit.objective <= gaps).all()
    stopped = riata.solve(X, y, 0.02, callback=lambda step: True, **options)
    assert not stopped.converged and stopped.objective == objectives[0]
    with pytest.raises(ZeroDivisionError):
        riata.solve(X, y, 0.02, callback=lambda step: 1 / 0, **options)


@pytest.mark.parametrize("solver", ["coordinate", "gradient"])
def test_a_callback_ends_a_path_at_a_converged_fit_too(solver):
    path = riata.path(*generic(0)[:2], solver=solver, callback=lambda step: True)
    assert path.converged.tolist() == [True]


def test_a_caller_can_name_the_warning_and_is_blamed_for_it():
    X, y, _ = simulate()
    for fit in riata.solve, riata.path, lambda *a, **k: riata.cross_validate(*a[:2], **k):
        with pytest.warns(BytesWarning, match="max_iter") as caught:
            fit(X, y, 0.01, max_iter=0, warn=BytesWarning)
        assert [warning.filename for warning in caught] == [__file__]
