"""Known answers on data that strains the proof: near dependence, far points, and large shapes."""

import subprocess
import sys

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import Reference, assert_optimal, real_data, simulate
from scipy.sparse.linalg import aslinearoperator
from scipy.special import softmax

import riata


def trips(n=300):
    """Start and end times in Unix seconds, where y depends on the few seconds between them."""
    rng = np.random.default_rng(0)
    start, seconds, other = 1.7e9 + 3e8 * rng.random(n), rng.uniform(0, 6, n), rng.random(n)
    return np.c_[start, start + seconds, other], seconds / 4 + other + 0.2 * rng.standard_normal(n)


def polynomial(degree, n=300):
    rng = np.random.default_rng(0)
    year = rng.integers(1990, 2025, n).astype(float)
    y = np.cos((year - 2007) / 5) + 0.1 * rng.standard_normal(n)
    return year[:, None] ** np.arange(1, degree + 1), y


def least_squares(X, y, alpha=0):
    """Ridge by `lstsq` on centred, scaled columns. Returns the coefficients and the intercept."""
    centre, scale = X.mean(axis=0), X.std(axis=0)
    rows = np.vstack([(X - centre) / scale, np.diag(np.sqrt(alpha * len(y)) / scale)])
    coef = np.linalg.lstsq(rows, np.r_[y - y.mean(), 0 * scale], rcond=1e-14)[0] / scale
    return coef, y.mean() - centre @ coef


def half_mse(X, y, coef, intercept):
    return float(np.mean((y - X.astype(np.longdouble) @ coef - intercept) ** 2) / 2)


def of_estimator(model):
    return model.coef_, model.intercept_


def of_fit(fit):
    assert np.all(fit.converged)
    return np.ravel(fit.coef), np.ravel(fit.intercept)[0]


WITH_ROWS = {
    "solve": lambda X, y: of_fit(riata.solve(X, y, 0)),
    "sparse": lambda X, y: of_fit(riata.solve(sp.csc_array(X), y, 0)),
    "path": lambda X, y: of_fit(riata.path(X, y, [1, 1e-3, 0])[-1]),
    "search": lambda X, y: of_fit(riata.cross_validate(X, y, alphas=[1, 0]).path[-1]),
    "batch": lambda X, y: of_fit(riata.solve_many(X, y[:, None], 0)),
    "dask": lambda X, y: of_fit(riata.solve(da.from_array(X, (20, -1)), y, 0)),
    "Ridge": lambda X, y: of_estimator(riata.Ridge(0).fit(X, y)),
    "Lasso": lambda X, y: of_estimator(riata.Lasso(0).fit(X, y)),
}


@pytest.mark.parametrize("route", WITH_ROWS)
@pytest.mark.parametrize("data", [trips(), polynomial(4), polynomial(5)], ids=["trips", "4", "5"])
def test_whatever_lstsq_solves_is_solved(data, route):
    best = half_mse(*data, *least_squares(*data))
    assert half_mse(*data, *WITH_ROWS[route](*data)) <= best * (1 + 1e-4)


def test_an_operator_is_not_taken_in_by_a_small_gradient():
    X, y = trips()
    fit = riata.solve(aslinearoperator(X), y, 0, max_iter=300, warn=False)
    assert not fit.converged or half_mse(X, y, fit.coef, fit.intercept) < 0.03


@pytest.mark.parametrize("alpha", [0, 1e-9])
def test_without_rows_such_a_fit_is_not_called_converged(alpha):
    X, y = trips()
    with pytest.warns(riata.ConvergenceWarning, match="rounding"):
        fit = riata.solve_stream([(X, y)], alpha)
    excess = half_mse(X, y, fit.coef, fit.intercept) - half_mse(X, y, *least_squares(X, y))
    assert not fit.converged and not fit.gap < excess - 1e-8


def test_held_out_losses_are_those_of_the_rows():
    X, y = trips()
    folds = np.arange(300) % 3
    fits = [least_squares(X[folds != k], y[folds != k]) for k in range(3)]
    losses = [2 * half_mse(X[folds == k], y[folds == k], *fits[k]) for k in range(3)]
    assert_allclose(riata.cross_validate(X, y, folds, alphas=[1, 0]).loss[:, 1], losses, 1e-5)


@pytest.mark.parametrize("noise", [1e-6, 1e-9])
def test_the_objective_of_a_nearly_exact_fit(noise):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((5000, 20))
    y = X[:, :3].sum(axis=1) + noise * rng.standard_normal(5000)
    for fit in riata.solve(X, y, 0), riata.path(X, y, [1e-3, 0], l1_ratio=0)[1]:
        assert_allclose(fit.objective, half_mse(X, y, fit.coef, fit.intercept), rtol=1e-6)
    assert 0 <= riata.solve_stream([(X, y)], 0).objective < noise**2 + 1e-14


@pytest.mark.parametrize("shape", [(60, 5), (20, 50)])
@pytest.mark.parametrize("unit", [1e6, 1e12])
@pytest.mark.parametrize("alphas", [[0.1], np.geomspace(10, 1e-3, 20)], ids=["one", "many"])
def test_leaving_one_out_beside_a_column_in_large_units(shape, unit, alphas):
    X, y, _ = simulate("gaussian", *shape)
    X[:, 1] = unit * (X[:, 1] + 5)
    n, alpha, rest = len(y), alphas[-1], [np.arange(len(y)) != i for i in range(len(y))]
    fits = [least_squares(X[rows], y[rows], alpha / (n - 1)) for rows in rest]
    errors = [2 * half_mse(X[[i]], y[i], *fit) for i, fit in enumerate(fits)]
    model = riata.RidgeCV(alphas, store_cv_results=True).fit(X, y)
    assert_allclose(model.cv_results_[:, -1], errors, rtol=1e-5)
    assert_allclose(model.coef_, least_squares(X, y, model.alpha_ / n)[0], rtol=1e-4, atol=1e-9)
    assert_allclose(riata.leave_one_out(X, y, np.divide(alphas, n - 1)).loss[:, -1], errors, 1e-5)


@pytest.mark.parametrize("kind", ["binomial", "poisson", "gamma", "tweedie", "multinomial"])
@pytest.mark.parametrize("shift", [-2000, -650, 650, 2000])
def test_the_gap_of_a_far_point_bounds_its_excess(kind, shift):
    X, y, family = simulate(kind)
    best = riata.solve(X, y, 0.01, family=family)
    intercept = shift * np.eye(np.size(best.intercept))[0]
    with np.errstate(all="ignore"):
        objective = Reference(X, y, family=family).objective(best.coef, intercept, 0.01)
    excess = np.nan_to_num(objective, nan=np.inf, posinf=np.inf) - best.objective
    assert riata.duality_gap(X, y, best.coef, intercept, 0.01, family=family) >= excess * (1 - 1e-9)


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "poisson", "gamma", "multinomial", "cox"])
@pytest.mark.parametrize("l1_ratio", [0, 1])
@pytest.mark.parametrize("change", ["sentinel", "units"])
def test_a_start_from_before_the_data_changed_costs_only_time(kind, l1_ratio, change):
    X, y, family = simulate(kind, 200, 6)
    options = dict(family=family, l1_ratio=l1_ratio)
    start = riata.solve(X, y, 1e-3, **options).coef
    X[:, 0] = (
        np.where(np.arange(200) % 20, X[:, 0], 99999) if change == "sentinel" else 1e5 * X[:, 0]
    )
    warm, cold = (riata.solve(X, y, 1e-3, coef_init=s, **options) for s in (start, None))
    reference = Reference(X, y, **options)
    assert_allclose(reference.objective(warm.coef, warm.intercept, 1e-3), cold.objective, 2e-6)


def dependent(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((40, 70 if shape == "wide" else 4)) + 1
    extra = {"wide": X[:, :0], "repeated": X[:, 0], "levels": np.eye(4)[np.arange(40) % 4]}
    X = np.c_[X, extra.get(shape, 3 * X[:, 0] - X[:, 1] + 2)]
    return X, X[:, 0] + rng.standard_normal(40)


@pytest.mark.parametrize("route", [*WITH_ROWS, "stream", "weak ridge", "gradient"])
@pytest.mark.parametrize("shape", ["wide", "repeated", "levels", "sum"])
def test_of_many_minimisers_the_shortest_is_returned(shape, route):
    X, y = dependent(shape)
    routes = WITH_ROWS | {
        "stream": lambda X, y: of_fit(riata.solve_stream([(X, y)], 0)),
        "weak ridge": lambda X, y: of_fit(riata.solve(X, y, 1e-14, l1_ratio=0)),
        "gradient": lambda X, y: of_fit(riata.solve(X, y, 0, solver="gradient")),
    }
    shortest = np.linalg.pinv(X - X.mean(axis=0), rcond=1e-10) @ y
    coef, intercept = routes[route](X, y)
    assert_allclose([*coef, intercept], [*shortest, np.mean(y - X @ shortest)], atol=1e-6)


@pytest.mark.parametrize("kind", ["gaussian", "multitask", "binomial", "multinomial", "cox"])
def test_the_shortest_is_in_the_penaltys_own_scale(kind):
    X, y, family = simulate(kind, 300, 3)
    X = np.c_[X, 2 * X[:, 0]]
    for options, ratio in (
        ({}, 2),
        ({"standardize": True}, 1 / 2),
        ({"penalty_factor": [1, 1, 1, 8]}, 1 / 4),
        ({"penalty_factor": [0, 1, 1, 0], "l1_ratio": 0, "alpha": 0.1}, 2),
    ):
        coef = riata.solve(X, y, family=family, **{"alpha": 0} | options).coef
        assert_allclose(coef[..., 3], ratio * coef[..., 0], rtol=1e-6, atol=1e-9)


def test_repeated_columns_within_bounds_get_equal_coefficients():
    X, y = dependent("repeated")
    coef = riata.solve(X, y, 0, lower=0).coef
    assert coef[0] > 0.1 and coef[0] == pytest.approx(coef[-1])


def words(n_rows):
    data = real_data("wordnet_glosses")
    rows = np.random.default_rng(0).permutation(len(data["y"]))[:n_rows]
    return data["X"].tocsr()[rows], data["y"][rows]


def test_rare_classes_with_balanced_weights():
    X, labels = words(1500)
    X, y = X[:, np.flatnonzero((X > 0).sum(axis=0) >= 3)], np.unique(labels, return_inverse=True)[1]
    weight, alpha = 1 / np.bincount(y)[y], 1 / (5 * len(y))
    fit = riata.solve(X, y, alpha, family="multinomial", sample_weight=weight)
    error = (softmax(X @ fit.coef.T + fit.intercept, axis=1) - np.eye(y.max() + 1)[y]).T * weight
    assert abs(error @ X).max() / weight.sum() < 1.1 * alpha


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "squared_hinge"])
@pytest.mark.parametrize(("alpha", "l1_ratio"), [(10, 0), (0.1, 0), (1e-4, 0), (1e-3, 0.1)])
def test_default_predictions_with_an_l2_term_are_within_a_hundredth(family, alpha, l1_ratio):
    X, labels = words(20_000)
    X, y = X[:, np.unique(X.indices)], 1.0 * (labels == np.bincount(labels).argmax())
    default, exact = (
        riata.solve(X[:18_000], y[:18_000], alpha, family=family, l1_ratio=l1_ratio, tol=tol)
        for tol in (1e-6, 1e-12)
    )
    eta = exact.predict(X, kind="link")
    assert abs(default.predict(X, kind="link") - eta).max() < 0.01 * eta.std()


@pytest.mark.parametrize("kind", ["gaussian", "multitask", "binomial"])
@pytest.mark.parametrize("share", [0.9, 0.1])
@pytest.mark.parametrize("budget", [0, 2**31])
def test_groups_too_wide_for_an_eigenbasis(kind, share, budget):
    X, y, family = simulate(kind, 80, 620)
    options = dict(
        family=family, feature_groups=np.r_[np.arange(600) // 200, 3 + np.arange(20) // 2]
    )
    alpha = share * riata.alpha_max(X, y, **options)
    fit = riata.solve(X, y, alpha, memory_budget=budget, tol=1e-10, **options)
    assert_optimal(fit, X, y, within=1e-3 * alpha, **options)


@pytest.mark.parametrize("n_outputs", [(), (3,)])
@pytest.mark.parametrize("options", [{}, {"l1_ratio": 0, "standardize": True}, {"dropout": 0.2}])
def test_a_sparse_gram_matrix_gives_the_fit_of_its_dense_copy(n_outputs, options):
    rng = np.random.default_rng(0)
    X = sp.random_array((900, 400), density=0.003, rng=rng) + sp.eye_array(900, 400)
    y = rng.standard_normal((900, *n_outputs))
    Q, q, yy = X.T @ X, X.T @ y, np.vdot(y, y)
    sparse, dense = (riata.path_gram(G, q, 5, 0.01, yy=yy, **options) for G in (Q, Q.toarray()))
    assert_allclose(sparse.coef.toarray(), dense.coef.toarray(), atol=1e-5)
    assert_allclose(sparse.objective, dense.objective, rtol=1e-9)
    with pytest.raises(ValueError, match="symmetric"):
        riata.solve_gram(sp.triu(Q), q, 0.1)


LARGE = {
    "group": "X = normal((100, 6000)); solve(X, X[:, 0], 0.003, feature_groups=np.zeros(6000))",
    "empty columns": "X = sp.random_array((200, 2**22), density=2e-6, rng=0, format='csr')\n"
    "riata.path(X, normal(200), l1_ratio=0)",
    "folds": "X = normal((12_000, 2)); riata.cross_validate(X, X[:, 0] + 1, 12_000, alphas=2)",
    "classes": "y = np.arange(3000) % 1500\n"
    "solve(normal((3000, 4)), y, 1, family='multinomial', l1_ratio=0)",
    "sparse Q": "Q = sp.diags_array([-1, 2.5, -1.0], offsets=[-1, 0, 1], shape=(60_000, 60_000))\n"
    "riata.solve_gram(Q, normal(60_000), 1.0)",
}


@pytest.mark.skipif(sys.platform != "linux", reason="needs a limit on the heap")
@pytest.mark.parametrize("job", LARGE)
def test_memory_is_linear_in_the_job(job):
    prelude = (
        "import resource, numpy as np, scipy.sparse as sp, riata\n"
        "normal, solve = np.random.default_rng(0).standard_normal, riata.solve\n"
        "resource.setrlimit(resource.RLIMIT_DATA, (1 << 30, 1 << 30))\n"
    )
    subprocess.run([sys.executable, "-W", "error", "-c", prelude + LARGE[job]], check=True)


def test_a_direct_ridge_over_the_budget_says_what_it_needs():
    X = sp.eye_array(10_000, format="csr")
    with pytest.raises(MemoryError, match=r"2\.4 GB.*cross-validate"):
        riata.RidgeCV().fit(X, np.arange(10_000))


def test_a_false_dependence_is_not_certified_where_no_orthogonal_factor_fits():
    rng = np.random.default_rng(0)
    start, z = 1.7e9 + 3e8 * rng.random(5000), rng.standard_normal(5000)
    X, y = np.c_[start, start + 1e-3 * z], 1e-2 * z + rng.standard_normal(5000)
    best = riata.solve(X, y, 1e-12, l1_ratio=0)
    with pytest.warns(riata.ConvergenceWarning):
        fit = riata.solve(X, y, 1e-12, l1_ratio=0, memory_budget=10_000)
    assert best.converged
    assert fit.objective - best.objective <= fit.gap


@pytest.mark.parametrize("n", [3000, 300_000])
def test_whole_one_hot_sets_are_proved_without_an_orthogonal_factor(n):
    rng = np.random.default_rng(0)
    X = sp.hstack([sp.eye_array(k, format="csr")[rng.zipf(1.3, n) % k] for k in (50, 100, 7)])
    y = X @ rng.standard_normal(157) + rng.standard_normal(n)
    fit = riata.solve(X, y, 0, memory_budget=1e7)
    assert fit.converged
    assert_allclose(X.T @ (y - fit.predict(X)) / n, 0, atol=1e-10)
    assert_allclose(np.add.reduceat(fit.coef, [0, 50, 150]), 0, atol=1e-8)  # the shortest
