"""Each of the methods behind `Ridge` and `RidgeCV` gives the same model."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal
from reference import simulate
from sklearn import linear_model

import riata
from riata._backends import row_span


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("shape", [(150, 120), (60, 200), (60, 60)])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ridge_cv_is_the_same_for_few_alphas_and_for_many(shape, storage, fit_intercept):
    X, Y, _ = simulate("multitask", *shape)
    X = X * (np.random.default_rng(0).random(shape) < 0.05)
    weight, few = np.arange(len(Y)) % 4, [0.3, 30.0]
    options = dict(fit_intercept=fit_intercept, store_cv_results=True, alpha_per_target=True)
    short, long = (
        riata.RidgeCV(alphas, **options).fit(storage(X), Y, weight) for alphas in (few, few * 500)
    )
    assert_allclose(short.cv_results_, long.cv_results_[..., :2], rtol=1e-7, atol=1e-10)
    assert_allclose(short.coef_, long.coef_, atol=1e-9)
    assert_allclose(short.intercept_, long.intercept_, atol=1e-9)


@pytest.mark.parametrize("storage", [np.array, np.float32, sp.csr_array])
@pytest.mark.parametrize("shape", [(80, 12), (30, 90)])
@pytest.mark.parametrize("alpha", [2.0, [0.5, 3.0, 0.5], [1e-7, 1.0, 1.0]])
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ridge_targets_are_separate_fits(storage, shape, alpha, fit_intercept):
    X, Y, _ = simulate("multitask", *shape)
    Y, weight = Y * [1e-6, 1, 1e6], np.arange(len(Y)) % 4
    model = riata.Ridge(alpha, fit_intercept=fit_intercept).fit(storage(X), Y, weight)
    options = dict(l1_ratio=0, sample_weight=weight, fit_intercept=fit_intercept, tol=1e-12)
    for k, strength in enumerate(np.broadcast_to(alpha, 3)):
        fit = riata.solve(X, Y[:, k], strength / weight.sum(), **options)
        assert_allclose(model.coef_[k], fit.coef, atol=1e-6 * abs(fit.coef).max())
        assert_allclose(model.predict(X)[:, k], fit.predict(X), atol=1e-5 * Y[:, k].std())


@pytest.mark.parametrize("storage", [np.array, sp.csc_array])
@pytest.mark.parametrize("alphas", [[5.0], np.geomspace(0.1, 1000, 9)])
def test_ridge_cv_over_several_bands_of_rows(storage, alphas):
    X, Y, _ = simulate("multitask", 3000, 60)
    weight = 1.0 + np.arange(len(Y)) % 3
    theirs = linear_model.RidgeCV(alphas, store_cv_results=True).fit(X, Y, weight)
    kept, lean = (
        riata.RidgeCV(alphas, store_cv_results=store).fit(storage(X), Y, weight)
        for store in (True, False)
    )
    assert_allclose(kept.cv_results_, theirs.cv_results_, rtol=1e-6, atol=1e-10)
    assert lean.alpha_ == theirs.alpha_
    assert lean.best_score_ == pytest.approx(theirs.best_score_, rel=1e-9)


@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_array, np.asfortranarray])
@pytest.mark.parametrize("size", [1, 60])  # large entries cancel in an inverse
@pytest.mark.parametrize("fit_intercept", [False, True])
def test_ridge_cv_on_indicators_with_rare_levels(storage, size, fit_intercept):
    rng = np.random.default_rng(0)
    codes = np.minimum(rng.zipf(1.3, (1500, 3)), 80) - 1 + [160, 0, 80]  # not sorted in a row
    X = sp.csr_array((np.full(4500, 1.0 * size), codes.flatten(), np.arange(0, 4501, 3)))
    y, weight = X @ rng.standard_normal(X.shape[1]) + rng.standard_normal(1500), rng.random(1500)
    given = X.toarray(order="F") if storage is np.asfortranarray else storage(X)
    options = dict(fit_intercept=fit_intercept, store_cv_results=True)
    ours = riata.RidgeCV([0.5, 5.0], **options).fit(given, y, weight)
    assert_array_equal(X.indices, codes.ravel())
    theirs = linear_model.RidgeCV([0.5, 5.0], gcv_mode="svd", **options).fit(X.toarray(), y, weight)
    assert_allclose(ours.cv_results_, theirs.cv_results_, rtol=1e-6, atol=1e-9)


@pytest.mark.parametrize("kind", ["plain", "shifted", "outlying", "heavy", "huge", "dependent"])
def test_ridge_cv_scores_large_data_as_it_would_with_stored_results(kind):
    X, Y, _ = simulate("multitask", 12_000, 100)
    weight, alphas = np.arange(len(Y)) % 3, np.array([1.0, 1e2, 1e4])
    if kind == "shifted":
        X = X + 1e5
    elif kind == "outlying":
        X[::1000] *= 300
    elif kind == "heavy":
        weight[1] = 10**6
    elif kind == "huge":
        X, alphas = X * 1e50, alphas * 1e100
    elif kind == "dependent":
        X[:, 0] = X[:, 1] + 1e-5 * X[:, 0]
    kept, lean = (
        riata.RidgeCV(alphas, alpha_per_target=True, store_cv_results=store).fit(X, Y, weight)
        for store in (True, False)
    )
    assert_array_equal(lean.alpha_, kept.alpha_)
    assert_allclose(lean.best_score_, kept.best_score_, rtol=1e-9)
    assert_array_equal(lean.coef_, kept.coef_)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("alpha", [1.0, [0.1, 30.0, 1.0]])
def test_wide_sparse_ridge_meets_the_tolerance(alpha, fit_intercept):
    rng = np.random.default_rng(0)
    X = sp.random_array((3000, 9000), density=0.002, format="csr", rng=rng)
    Y, weight = rng.standard_normal((3000, 3)) * [1e-5, 1, 0] + 2, 1.0 + np.arange(3000) % 3
    model = riata.Ridge(alpha, fit_intercept=fit_intercept).fit(X, Y, weight)
    options = dict(l1_ratio=0, sample_weight=weight, fit_intercept=fit_intercept)
    for k, strength in enumerate(np.broadcast_to(alpha, 3) / weight.sum()):
        best = riata.solve(X, Y[:, k], strength, tol=1e-12, **options)
        there = np.average((Y[:, k] - model.predict(X)[:, k]) ** 2, weights=weight) / 2
        there += strength * model.coef_[k] @ model.coef_[k] / 2
        assert there <= best.objective * (1 + 1e-6) + 1e-30


def test_ridge_by_conjugate_gradients_is_accurate_under_a_strong_penalty():
    rng = np.random.default_rng(0)
    X = 1e-5 * rng.standard_normal((3000, 1000))
    y = rng.standard_normal(3000)
    expected = linear_model.Ridge().fit(X, y).coef_
    assert_allclose(riata.Ridge().fit(X, y).coef_, expected, atol=1e-5 * abs(expected).max())


@pytest.mark.parametrize("shape", [(700, 1400), (1400, 700)])
def test_ridge_turns_to_a_factor_when_conjugate_gradients_are_slow(shape):
    rng = np.random.default_rng(0)
    left = rng.standard_normal((shape[0], 700)) * np.logspace(0, -3, 700)
    X, y = left @ rng.standard_normal((700, shape[1])), rng.standard_normal(shape[0])
    model = riata.Ridge(tol=1e-2).fit(X, y)
    assert model.n_iter_ == 1
    assert_allclose(model.coef_, linear_model.Ridge().fit(X, y).coef_, atol=1e-8)


def closed_form(X, Y, weight, alpha, fit_intercept):
    X = X - fit_intercept * np.average(X, 0, weight)
    Y = Y - fit_intercept * np.average(Y, 0, weight)
    gram = X.T * weight @ X + alpha * np.eye(X.shape[1])
    return np.linalg.solve(gram, X.T * weight @ Y).T


@pytest.mark.parametrize("storage", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("shape", [(900, 1500), (2500, 1000)])
@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("weights", [[1.0], [0.0, 1.0, 2.0]])
def test_conjugate_gradients_are_as_good_as_a_cheap_factor(storage, shape, fit_intercept, weights):
    rng = np.random.default_rng(0)
    X = rng.random(shape) * (rng.random(shape) < 0.004)
    Y, weight = rng.standard_normal((len(X), 3)) + 5, np.resize(weights, len(X))
    model = riata.Ridge(3.0, fit_intercept=fit_intercept).fit(storage(X), Y, weight)
    assert model.n_iter_.min() > 10
    assert_allclose(model.coef_, closed_form(X, Y, weight, 3.0, fit_intercept), atol=1e-8)


@pytest.mark.parametrize("shape", [(4000, 150), (420, 1000), (700, 690)])
@pytest.mark.parametrize("offset", [0, 100])
def test_leave_one_out_is_the_same_on_any_number_of_threads(shape, offset):
    X, y, _ = simulate("gaussian", *shape)
    one, two = (riata.leave_one_out(X + offset, y, [0.5, 0.05], n_threads=k) for k in (1, 2))
    assert_array_equal(one.loss, two.loss)
    theirs = linear_model.RidgeCV(one.alphas * (len(y) - 1), store_cv_results=True).fit(X, y)
    assert_allclose(one.loss, theirs.cv_results_, rtol=1e-6, atol=1e-10)
    ours = riata.RidgeCV(theirs.alphas, store_cv_results=True).fit(X + offset, y)
    assert_allclose(ours.cv_results_, theirs.cv_results_, rtol=1e-6, atol=1e-10)


@pytest.mark.parametrize("seed", range(4))
def test_a_strong_ridge_on_uncentred_columns_loses_no_accuracy(seed):
    rng = np.random.default_rng(seed)
    X, y = rng.standard_normal((6000, 600)) + 9, rng.standard_normal((6000, 1))
    model = riata.Ridge(1e5).fit(X, y)
    expected = closed_form(X, y, np.ones(6000), 1e5, True)[0]
    assert_allclose(model.coef_, expected, atol=1e-8 * abs(expected).max())


def test_rounding_in_the_last_pivot_does_not_send_wide_ridge_to_an_svd(monkeypatch):
    monkeypatch.setattr(row_span, "by_singular_values", lambda *_: pytest.fail("took an SVD"))
    for seed in range(30):
        rng = np.random.default_rng(seed)
        X = rng.standard_normal((160, 3000)) + 0.5 * rng.standard_normal((160, 1))
        y = rng.standard_normal(160)
        assert_allclose(riata.solve(X, y, 1e-6, l1_ratio=0).predict(X), y, atol=1e-5)
