"""Small inputs that other solvers get wrong, with right values from closed forms."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import Reference, assert_optimal, generic, orthogonal, real_data, simulate

import riata


def by_solve(X, y, alpha, **options):
    return riata.solve(X, y, alpha, **options)


def by_path(X, y, alpha, **options):
    return riata.path(X, y, alphas=alpha * np.geomspace(1, 1000, 200), **options)[-1]


def by_sparse(X, y, alpha, **options):
    return riata.solve(sp.csr_array(X), y, alpha, **options)


def by_design(X, y, alpha, **options):
    return riata.solve(riata.Design(np.asfortranarray(X)), y, alpha, **options)


@pytest.fixture(params=[by_solve, by_path, by_sparse, by_design])
def fit(request):
    return request.param


def assert_close(actual, expected):
    assert_allclose(actual, expected, atol=1e-6)
    assert ((np.asarray(actual) == 0) == (np.asarray(expected) == 0)).all()


@pytest.mark.parametrize("c", [1e-100, 1e-8, 1, 1e8, 1e100])
def test_units_of_y(fit, c):
    X, y, _ = generic(0)
    assert_close(fit(X, y * c, 0.1 * c).coef / c, [1.924837, -1.010875, 0.499037, 0, 0, 0])


@pytest.mark.parametrize("order", [[0, 1, 2, 3], [3, 1, 0, 2], [2, 3, 1, 0]])
def test_nearly_equal_columns(fit, order):
    rng = np.random.default_rng(1)
    X = rng.standard_normal((40, 1)) + 0.02 * rng.standard_normal((40, 4))
    y = X @ [3, -2, 1, 0] + 0.01 * rng.standard_normal(40)
    right = np.array([2.928177, -1.990992, 1.065171, -0.002121])
    assert_close(fit(X[:, order], y, 1e-5).coef, right[order])


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("ratio", [1e-6, 1e-9])
def test_tiny_alpha_on_wide_data(fit, seed, ratio):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((50, 100)), rng.standard_normal(50)
    alpha = riata.alpha_max(X, y) * ratio
    result = fit(X, y, alpha)
    assert result.n_nonzero <= 49
    assert Reference(X, y).violation(result.coef, result.intercept, alpha) < max(
        1e-4 * alpha, 1e-12
    )


def test_no_penalty_and_ridge(fit):
    X, y, _ = generic(2)
    assert_close(fit(X, y, 0).coef, [2.021046, -0.930689, 0.603758, 0.032625, 0.064233, -0.104537])
    ridge = [1.266693, -0.681120, 0.350702, 0.018698, 0.148922, -0.181478]
    assert_close(fit(X, y, 0.5, l1_ratio=0).coef, ridge)


def test_ridge_grid_starts_near_the_null_model_in_any_units():
    X, y, _ = generic(2)
    path = riata.path(X, y, l1_ratio=0)
    assert 0 < path.deviance_ratio[0] <= 0.005 and path.deviance_ratio[-1] > 0.9
    assert_allclose(riata.path(X, 1e6 * y, l1_ratio=0).alphas, path.alphas)


def test_uncentred_orthogonal_columns(fit):
    X, y = orthogonal()
    result = fit(X + 1, y, 0.25)
    assert_close([*result.coef, result.intercept], [1.75, -0.75, 0.25, 0, 1.75])


@pytest.mark.parametrize("scale", [1, 1e12])
def test_whole_weights_are_repeated_rows(fit, scale):
    X, y, rng = generic(4)
    s = rng.integers(0, 4, 40)
    for result in fit(X, y, 0.1, sample_weight=s * scale), fit(X.repeat(s, 0), y.repeat(s), 0.1):
        assert_close(
            [*result.coef[:4], result.intercept], [1.845286, -0.718077, 0.435573, 0, 0.093206]
        )
    assert_close(riata.alpha_max(X, y, sample_weight=s * scale), 1.726121)


def test_factors_of_zero_and_infinity(fit):
    result = fit(*orthogonal(), 0.25, penalty_factor=[1, 0, np.inf, 1])
    assert_close([*result.coef, result.intercept], [1.75, -1, 0, 0, 3])


def test_logistic_intercept_is_free(fit):
    X, y = np.random.default_rng(5).standard_normal((50, 3)) + 2, np.arange(50) < 5
    assert_close(riata.alpha_max(X, y, family="binomial"), 0.023475)
    result = fit(X, y, 0.0235, family="binomial")
    assert_close([*result.coef, result.intercept], [0, 0, 0, np.log(1 / 9)])


def test_very_unequal_counts(fit):
    x = np.repeat([0.0, 1.0], 20)
    y = np.where(x, 2e5, 2)
    result = fit(x[:, None], y, 0.5, family="poisson")
    assert_close([*result.coef, result.intercept], [11.107455, np.log(3)])
    X = np.c_[x, np.random.default_rng(0).standard_normal(40)]
    result = fit(X, y, 0.5, family="poisson")
    assert_allclose(result.intercept, np.log(3), atol=1e-5)
    assert_optimal(result, X, y, within=1e-6, family="poisson")


@pytest.mark.parametrize("alpha", [1e-2, 1e-6, 1e-10])
def test_separation_with_a_penalty(fit, alpha):
    x = np.tile([-1.0, 1.0], 10)
    assert_close(fit(x[:, None], x > 0, alpha, family="binomial").coef, [np.log(1 / alpha - 1)])


@pytest.mark.parametrize(
    ("x", "y", "options"),
    [
        ([-1, 1] * 10, [0, 1] * 10, {"family": "binomial", "alpha": 0}),
        ([-1, 1, 0, 0, 0], [0, 1, 0, 1, 1], {"family": "binomial", "alpha": 0}),
        ([-1, 1] * 10, [0, 1] * 10, {"family": "binomial", "alpha": 1, "penalty_factor": [0]}),
        ([-1, 0, 1] * 4, [0, 1, 2] * 4, {"family": "multinomial", "alpha": 0}),
        ([0, 0, 1, 1], [3, 4, 0, 0], {"family": "poisson", "alpha": 0}),
    ],
)
def test_separation_without_a_penalty_has_no_minimiser(x, y, options):
    with pytest.warns(riata.ConvergenceWarning, match="separate") as caught:
        result = riata.solve(np.c_[x], y, **options)
    assert len(caught) == 1 and not result.converged and np.isfinite(result.coef).all()


def test_degenerate_shapes(fit):
    one_row = fit(np.array([[1.0, 2.0]]), [3.0], 0.1)
    assert one_row.intercept == 3 and not one_row.coef.any()
    x = np.array([-1.0, 1.0, -1.0, 1.0])
    assert_close(fit(x[:, None], 2 * x, 0.5).coef, [1.5])


@pytest.mark.parametrize("standardize", [False, True])
@pytest.mark.parametrize("alpha", [0, 0.1])
def test_constant_and_duplicate_columns(fit, alpha, standardize):
    X, y, _ = generic(0)
    padded = np.c_[X, np.full(40, 0.1), np.zeros(40), X[:, 0]]
    result, plain = (fit(Z, y, alpha, standardize=standardize) for Z in (padded, X))
    assert result.converged and not result.coef[6:8].any()
    assert_allclose(result.predict(padded), plain.predict(X), atol=1e-9)


def test_constant_y():
    X, y = generic(0)[0], np.full(40, 0.1)
    path = riata.path(X, y)
    assert riata.alpha_max(X, y) == 0 and path.coef.nnz == 0 and path.converged.all()
    assert (path.alphas > 0).all() and (path.intercept == 0.1).all()


def test_huge_means(fit):
    X, y, _ = generic(0)
    right = [1.924837, -1.010875, 0.499037, 0, 0, 0]
    assert_close(fit(X, y + 1e9, 0.1).coef, right)
    shifted = X + np.array([1e9, 0, 0, 1e9, 0, 0])
    result = fit(shifted, y, 0.1)
    assert_close(result.coef, right)
    assert_allclose(result.predict(shifted), fit(X, y, 0.1).predict(X), atol=1e-5)


def test_column_scales(fit):
    X, y, _ = generic(0)
    scales = np.geomspace(1e-6, 1e6, 6)
    for alpha, options in (0, {}), (0.1, {"standardize": True}):
        assert_close(
            fit(X * scales, y, alpha, **options).coef * scales, fit(X, y, alpha, **options).coef
        )
    assert_close(
        fit(X * scales, y, 1e-7).coef * scales, fit(X, y, 1e-7, penalty_factor=1 / scales).coef
    )


def test_a_convex_solvers_answer():
    data = real_data("glmnet_quickstart")
    result = riata.solve(data["X"], data["y"], 0.04, fit_intercept=False)
    assert_allclose(result.coef, data["beta_cvx"].ravel(), atol=1e-4)
    assert_optimal(result, data["X"], data["y"], within=1e-12, fit_intercept=False)


def test_prostate_least_squares_of_the_elements_of_statistical_learning():
    data = real_data("prostate_esl")
    X, y, train = data["X"], data["y"], data["train"].astype(bool)
    X = (X - X.mean(axis=0)) / X.std(axis=0, ddof=1)
    result = riata.solve(X[train], y[train], 0)
    book = [2.465, 0.680, 0.263, -0.141, 0.210, 0.305, -0.288, -0.021, 0.267]
    assert_allclose([result.intercept, *result.coef], book, atol=5e-4)
    assert_allclose(np.mean((result.predict(X[~train]) - y[~train]) ** 2), 0.521, atol=5e-4)


def test_cox_whose_risks_span_more_than_float64():
    x = np.arange(300.0)
    X, y = x[:, None], np.c_[300 - x, np.ones(300)]
    fit = riata.solve(X, y, 1e-3, family="cox")
    gaps = x[:, None] - x  # each row dies before all those with a smaller x
    shares = np.tril(np.exp(-fit.coef[0] * gaps.clip(0)))
    assert fit.converged and np.ptp(X @ fit.coef) > 2000
    assert np.mean((shares * gaps).sum(axis=1) / shares.sum(axis=1)) == pytest.approx(1e-3)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
@pytest.mark.parametrize("seed", range(5))
def test_a_duplicate_column_gets_no_speck_of_rounding(family, seed):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (2000, 4))[:, [0, 1, 0, 2, 3, 0]] / 0.7
    sizes = abs(riata.path(X, X[:, 0] > 1, 30, 0.05, family=family).coef.data)
    assert sizes.min() > 1e-6


@pytest.mark.parametrize("apart", [1, 1e-3, 0])
def test_wide_ridge_with_a_tiny_alpha(apart):
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((30, 400)), rng.standard_normal(30)
    X[1] = X[0] + apart * X[1]
    fit = riata.solve(X, y, 1e-16, l1_ratio=0)
    least_norm = np.linalg.lstsq(X - X.mean(axis=0), y - y.mean(), 1e-10)[0]
    assert_allclose(fit.coef, least_norm, atol=1e-8)


def test_a_start_that_overflows_is_given_up():
    rng = np.random.default_rng(0)
    X, y = rng.standard_normal((60, 20)), rng.poisson(2, 60)
    options = dict(family="poisson", l1_ratio=0, update="residual", max_iter=300)
    fit = riata.solve(X, y, 0.1, coef_init=100 * rng.standard_normal(20), **options)
    assert_allclose(fit.coef, riata.solve(X, y, 0.1, **options).coef, atol=1e-8)


@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("late", [0, 1])
def test_tall_data_whose_first_rows_hide_a_huge_mean(order, late):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((6000, 12))
    X[:, 0] = late * (np.arange(6000) > 3000)
    y = X[:, :3].sum(axis=1) + rng.standard_normal(6000)
    shifted = np.array(X + 1e7 * (np.arange(12) == 0), order=order)
    exact = np.linalg.lstsq(X - X.mean(axis=0), y)[0]
    assert_allclose(riata.path(shifted, y, [0.1, 0.01, 0])[-1].coef, exact, atol=1e-10)


@pytest.mark.parametrize("seed", [53, 670, 680, 692])
def test_a_duplicate_block_gets_no_speck_of_rounding(seed):
    X, y, family = simulate("multinomial", 19, 6, seed)
    X[:, 5] = X[:, 0]
    options = dict(family=family, joint=True)
    fit = riata.solve(X, y, riata.alpha_max(X, y, **options) / 1000, **options)
    assert_optimal(fit, X, y, **options)


@pytest.mark.parametrize("n_tasks", [2, 12])
@pytest.mark.parametrize("options", [{}, {"update": "residual"}, {"fit_intercept": False}])
def test_tasks_on_nearly_equal_columns_take_few_sweeps(n_tasks, options):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 1)) + 0.05 * rng.standard_normal((40, 100))
    Y = rng.standard_normal((40, n_tasks))
    fit = riata.solve(X, Y, 1e-4, **options)
    assert_optimal(fit, X, Y, fit_intercept=options.get("fit_intercept", True))
    assert fit.n_iter < 300


@pytest.mark.parametrize("seed", range(6))
def test_a_block_that_barely_enters_is_not_taken_for_rounding(seed):
    X, Y, _ = simulate("multitask", 50, 120, seed)
    assert riata.path(X + 1e3 * X[:, :1], Y, 40, 1e-6, max_iter=3000).converged.all()


def test_tasks_share_one_gram_matrix():
    rng = np.random.default_rng(0)
    X, Y = rng.standard_normal((30, 40)), rng.standard_normal((30, 100))
    fit = riata.solve(X, Y, 0.01, update="covariance", memory_budget=1e5)  # 4000**2 would not fit
    assert_optimal(fit, X, Y)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize(
    "options",
    [
        {"lower": 0},
        {"lower": -1e-3, "upper": 0.01, "standardize": True, "sample_weight": np.arange(20) % 3},
        {"upper": 0, "fit_intercept": False, "penalty_factor": [np.inf, 1, 4] * 2000},
    ],
)
def test_very_wide_ridge_within_bounds_takes_few_sweeps(storage, options):
    X, y, _ = simulate("gaussian", 20, 6000)
    for fit in riata.path(storage(X), y, [0.1, 0.01], l1_ratio=0, max_iter=20, **options):
        assert_optimal(fit, X, y, l1_ratio=0, **options)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
def test_multinomial_ridge_on_uncentred_columns_takes_few_steps(storage):
    rng = np.random.default_rng(0)
    X = (rng.random((3000, 300)) < 0.2) * 1.0
    y = (X @ rng.standard_normal((300, 5)) / 7 + rng.gumbel(size=(3000, 5))).argmax(axis=1)
    options = dict(family="multinomial", l1_ratio=0)
    fit = riata.solve(storage(X), y, 1e-3, **options)
    assert_optimal(fit, X, y, within=1e-4, **options)
    assert fit.n_iter < 35


@pytest.mark.parametrize("update", ["auto", "covariance"])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("shape", [(20,), (20, 3)])
@pytest.mark.parametrize("seed", range(6))
def test_more_unpenalised_columns_than_rows(seed, shape, l1_ratio, update):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((20, 100)), rng.standard_normal(shape)
    options = dict(penalty_factor=np.arange(100) >= 25, l1_ratio=l1_ratio, update=update)
    fit = riata.solve(X, y, 0.1, max_iter=100, **options)
    assert_allclose(fit.predict(X), y, atol=1e-9)
    assert abs(fit.coef[..., 25:]).max() < 1e-9 and abs(fit.coef).max() < 100


@pytest.mark.parametrize("alpha", [0, 1e-18, 1e-14])
@pytest.mark.parametrize("l1_ratio", [0, 0.5])
@pytest.mark.parametrize("shape", [(20,), (20, 3)])
def test_dependent_columns_without_a_noticeable_penalty(shape, l1_ratio, alpha):
    for rng in map(np.random.default_rng, range(25)):
        X, y = np.tile(rng.standard_normal((20, 10)) + 2, 2), rng.standard_normal(shape)
        Z = np.c_[X, np.ones(20)]
        fit = riata.solve(X, y, alpha, l1_ratio=l1_ratio, max_iter=2000)
        assert_allclose(fit.predict(X), Z @ np.linalg.lstsq(Z, y)[0], atol=1e-7)


def test_leave_one_out_with_constant_columns_predicts_the_others_mean():
    y = np.arange(20.0)
    loss = riata.leave_one_out(np.ones((20, 2)), y, [1, 0.1]).loss
    assert_allclose(loss.T, [(y - (y.sum() - y) / 19) ** 2] * 2)


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
def test_sweeps_that_spare_a_factor_still_reach_rounding_level(l1_ratio):
    rng = np.random.default_rng(0)
    X = sp.csc_array(rng.standard_normal((3000, 900)) * (rng.random((3000, 900)) < 0.004))
    y = rng.standard_normal(3000)
    fit = riata.solve(X, y, 0.03 * riata.alpha_max(X, y), l1_ratio=l1_ratio)
    assert fit.n_nonzero > 600
    assert_optimal(fit, X, y, within=1e-10, l1_ratio=l1_ratio)


@pytest.mark.parametrize("seed", range(4))
def test_separable_classes_under_a_weak_ridge_take_few_iterations(seed):
    rng = np.random.default_rng(seed)
    X = sp.csr_array(7 * rng.random((1000, 9000)) * (rng.random((1000, 9000)) < 0.02))
    y = (X[:, :40] @ rng.standard_normal((40, 3)) + rng.gumbel(size=(1000, 3))).argmax(axis=1)
    fit = riata.solve(X, y, 1e-3, family="multinomial", l1_ratio=0, memory_budget=3e7)
    assert fit.converged
    assert fit.n_iter < 55


@pytest.mark.parametrize("family", ["binomial", "multinomial", "poisson"])
def test_a_ridge_path_over_many_decades_keeps_its_predictions_true(family):
    X, y, _ = simulate(family, 3000, 500)
    options = dict(family=family, l1_ratio=0, tol=1e-9)
    path = riata.path(X, y, np.geomspace(1e9, 1e-3, 25), **options)
    for fit in path[20], path[-1]:
        best = riata.solve(X, y, fit.alpha, **options)
        assert fit.objective == pytest.approx(best.objective, rel=2e-9)
        assert_optimal(fit, X, y, within=1e-4, family=family, l1_ratio=0)


def test_a_lone_multitask_fit_near_interpolation():
    X, Y, _ = simulate("multitask", 60, 500)
    alpha = 1e-4 * riata.alpha_max(X, Y)
    fit, path = riata.solve(X, Y, alpha), riata.path(X, Y, alpha * np.geomspace(1e4, 1, 40))
    assert fit.converged
    assert fit.objective == pytest.approx(path.objective[-1], rel=2e-6)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("update", ["auto", "covariance"])
@pytest.mark.parametrize("penalty", ["tasks", "groups"])
def test_small_blocks_turn_until_they_are_exact(penalty, update, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((400, 1000))
    Y = X[:, :500] @ rng.standard_normal((500, 5)) / 1000**0.5 + rng.standard_normal((400, 5))
    options = dict(tol=0, max_iter=1000, update=update)
    if penalty == "tasks":
        fit = riata.solve(X, Y, 0.1, **options)
    else:
        fit = riata.solve(X, Y[:, 0], 0.03, feature_groups=np.arange(1000) // 4, **options)
    assert fit.converged
    assert fit.kkt_residual == 0 and fit.gap < 1e-11 * fit.objective  # its allowance for rounding


@pytest.mark.parametrize("seed", range(12))
def test_groups_of_one_column_give_the_lasso(seed):
    rng = np.random.default_rng(seed)
    X = (rng.normal(size=(30, 100)) + 3 * rng.normal(size=(30, 1))) * (rng.random((30, 100)) < 0.3)
    y = X @ rng.normal(size=100)
    grouped = riata.solve(X, y, 0.003, feature_groups=np.arange(100))
    assert_allclose(grouped.coef, riata.solve(X, y, 0.003).coef, atol=1e-7)
    # With an idle second task, each block lies along an axis.
    Y = np.column_stack([y, np.zeros(30)])
    tasks = riata.solve(X, Y, 0.003, feature_groups=np.arange(100))
    assert tasks.objective == pytest.approx(grouped.objective, rel=2e-6)


@pytest.mark.parametrize("update", ["auto", "residual", "covariance"])
@pytest.mark.parametrize("family", ["multinomial", "gaussian"])
def test_a_working_set_that_stays_empty(family, update):
    X, y = np.random.default_rng(0).normal(size=(30, 1)), np.arange(30) % 3
    y = y if family == "multinomial" else np.eye(3)[y]
    fit = riata.solve(X, y, 10.0, family=family, joint=True, fit_intercept=False, update=update)
    assert fit.converged
    assert not fit.coef.any()
