"""The families beyond least squares, against peers and on real data."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import Reference, assert_optimal, real_data, run_glmnet, simulate
from scipy.sparse.linalg import aslinearoperator
from sklearn.linear_model import HuberRegressor, TweedieRegressor
from sklearn.svm import LinearSVC

import riata


@pytest.mark.parametrize("power", [1, 1.01, 1.3, 1.99, 2])
def test_tweedie_matches_scikit_learn(power):
    X, y, _ = simulate("gamma" if power == 2 else "tweedie", 200)
    peer = TweedieRegressor(power=power, alpha=0.1, solver="newton-cholesky", tol=1e-12).fit(X, y)
    fit = riata.solve(X, y, 0.1, family=riata.Tweedie(power), l1_ratio=0)
    assert_allclose([*fit.coef, fit.intercept], [*peer.coef_, peer.intercept_], atol=1e-8)


def test_squared_hinge_matches_liblinear():
    X, y, family = simulate("squared_hinge", 200)
    peer = LinearSVC(C=0.5, fit_intercept=False, dual=True, tol=1e-10, max_iter=10**6).fit(X, y)
    fit = riata.solve(X, y, 1 / 200, family=family, l1_ratio=0, fit_intercept=False)
    assert_allclose(fit.coef, peer.coef_[0], atol=1e-7)


def test_huber_lies_between_least_squares_and_the_median():
    X, y, _ = simulate("huber", 61)
    wide = riata.solve(X, y, 0.05, family=riata.Huber(1e6))
    assert_allclose(wide.coef, riata.solve(X, y, 0.05).coef, atol=1e-9)
    narrow = riata.solve(X, 1e6 * y, 10, family=riata.Huber(1))
    assert_allclose(narrow.intercept, 1e6 * np.median(y), atol=1)
    assert riata.path(X, 1e6 * y + 1e9, family="huber").converged.all()


@pytest.mark.parametrize("ties", ["breslow", "efron"])
@pytest.mark.parametrize("n_columns", [2, 3])
def test_cox_ties_and_strata(ties, n_columns):
    X, y, _ = simulate("cox", 100)
    y, options = (
        y[:, :n_columns],
        dict(family=riata.Cox(ties), sample_weight=1 + np.arange(100) % 3),
    )
    fit = riata.solve(X, y, 0.02, **options)
    assert_optimal(fit, X, y, **options)
    assert fit.intercept == 0
    assert_allclose(
        fit.predict(X), np.exp((X - np.average(X, 0, options["sample_weight"])) @ fit.coef)
    )


COX_GLMNET = """
y <- glmnet::stratifySurv(survival::Surv(d[, 1], d[, 2]), d[, 3])
fit <- glmnet::glmnet(d[, -(1:3)], y, family = "cox", cox.ties = "%s", lambda = 0.02,
                      standardize = FALSE, control = list(thresh = 1e-20, epsnr = 1e-14))
cat(format(as.vector(fit$beta), digits = 12))
"""


@pytest.mark.parametrize("ties", ["breslow", "efron"])
def test_cox_matches_glmnet(ties, tmp_path):
    X, y, _ = simulate("cox", 200)
    theirs = run_glmnet(COX_GLMNET % ties, np.c_[y, X], tmp_path)
    assert_allclose(riata.solve(X, y, 0.02, family=riata.Cox(ties)).coef, theirs, atol=1e-5)


def test_huber_matches_scikit_learn():
    X, y, _ = simulate("huber", 200)
    peer = HuberRegressor(alpha=10, tol=1e-12, max_iter=10_000).fit(X, y)
    # Its loss is a sum, in units of a scale that it fits too.
    family, alpha = riata.Huber(peer.epsilon * peer.scale_), 10 * peer.scale_ / 200
    assert_allclose(riata.solve(X, y, alpha, family=family, l1_ratio=0).coef, peer.coef_, atol=1e-4)


def test_concordance_counts_comparable_pairs():
    X, y, family = simulate("cox", 120)
    X, weight = X.round(), 1 + np.arange(120) % 3
    options = dict(family=family, sample_weight=weight, alphas=[0.05], scoring="concordance")
    cv = riata.cross_validate(X, y, [(np.arange(120), np.arange(120))], **options)
    risk, (time, event, stratum) = cv.best.predict(X, kind="link"), y.T
    outlives = (time > time[:, None]) | ((time == time[:, None]) & (event == 0))
    pairs = np.outer(weight * event, weight) * outlives * (stratum == stratum[:, None])
    wrong = (np.sign((risk - risk[:, None]).round(10)) + 1) / 2
    assert_allclose(cv.loss[0, 0], np.average(wrong, weights=pairs))


@pytest.mark.parametrize("kind", ["binomial", "poisson", "multinomial", "huber", "gamma", "cox"])
def test_the_objective_never_rises_from_a_wild_start(kind):
    X, y, named = simulate(kind)
    family = riata.Huber(1.345) if kind == "huber" else named  # the reference's delta
    start = 5 * np.random.default_rng(0).standard_normal(
        riata.solve(X, y, 1, family=family).coef.shape
    )
    steps = []
    fit = riata.solve(X, y, 0.01, family=family, coef_init=start, callback=steps.append)
    assert_optimal(fit, X, y, family=named)
    options = dict(family=family, coef_init=start, warn=False)
    cut_short = [riata.solve(X, y, 0.01, max_iter=k, **options).objective for k in range(30)]
    assert np.isfinite(cut_short).all() and max(cut_short) <= cut_short[0] * (1 + 1e-12)
    objectives = np.array([cut_short[0], *(step.objective for step in steps)])
    assert (np.diff(objectives) <= 1e-12 * objectives[1:]).all()


@pytest.mark.parametrize(
    ("name", "target", "options"),
    [
        ("riboflavin", "y", {}),
        ("kc_house", "y", {}),
        ("imdb_reviews", "y", {"alpha_min_ratio": 0.1}),
        ("leukemia_golub", "y", {"family": "binomial"}),
        ("khan_srbct", "y", {"family": "multinomial"}),
        ("khan_srbct", "y", {"family": "multinomial", "joint": True}),
        ("mnist5k", "y", {"family": "multinomial", "alpha_min_ratio": 0.1}),
        ("mice_snp", "Y_multi", {"alpha_min_ratio": 0.3}),
        ("insurance_bemtpl97", "y", {"family": "poisson", "alpha_min_ratio": 0.01}),
        ("insurance_bemtpl97", "amount", {"family": "tweedie", "alpha_min_ratio": 0.01}),
        ("cox_flchain", "y", {"family": "cox", "alpha_min_ratio": 0.01}),
    ],
)
def test_real_data(name, target, options):
    data = real_data(name)
    X, y, options = data["X"], data[target], {**options, "standardize": True}
    if "offset" in data:
        options["offset"] = data["offset"]
    path = riata.path(X, y, 10, options.pop("alpha_min_ratio", None), **options)
    fit, reference = path[-1], Reference(X, y.astype(float), **options)
    assert path.converged.all()
    tight = riata.solve(X, y, fit.alpha, tol=1e-13, coef_init=fit.coef, **options)
    assert reference.violation(tight.coef, tight.intercept, fit.alpha) < 1e-3 * fit.alpha
    assert fit.objective - tight.objective <= fit.gap + 1e-12 * fit.objective
    assert_allclose(reference.objective(fit.coef, fit.intercept, fit.alpha), fit.objective)


@pytest.mark.parametrize("layout", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("fit_intercept", [True, False])
@pytest.mark.parametrize("n_classes", [3, 12])
def test_multinomial_ridge_is_not_slowed_by_correlated_columns(layout, fit_intercept, n_classes):
    rng = np.random.default_rng(0)
    X = np.cumsum(rng.standard_normal((3000, 120)), axis=1) / 5 + 0.5
    X[:, 7], X[:, 8] = 0, X[:, 9]
    scores = X[:, ::12] @ rng.standard_normal((10, n_classes)) / 4
    y = (scores + rng.gumbel(size=scores.shape)).argmax(axis=1)
    options = {"family": "multinomial", "l1_ratio": 0, "fit_intercept": fit_intercept}
    fit = riata.solve(layout(X), y, 1e-3, **options)
    assert_optimal(fit, X, y, 1e-3, **options)
    assert fit.n_iter < 90


@pytest.mark.parametrize("storage", [np.asarray, sp.csr_array])
@pytest.mark.parametrize("shape", [(600, 200), (150, 450)])
def test_squared_hinge_converges_on_separable_classes_under_a_weak_ridge(storage, shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * np.exp(rng.standard_normal(shape[1]))
    y = (X @ rng.standard_normal(shape[1]) > 0) * 1.0
    options = {"family": "squared_hinge", "l1_ratio": 0}
    assert_optimal(riata.solve(storage(X), y, 1e-6, max_iter=2000, **options), X, y, **options)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_a_strong_ridge_still_ranks_the_columns(family):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((3000, 600))
    y = (X[:, 0] + rng.standard_normal(3000) > 0) * 1.0
    fit = riata.solve(X, y, 1e7, family=family, l1_ratio=0)
    assert_allclose(fit.coef * 1e7, (y - y.mean()) @ X / 3000, atol=1e-4)


def survival(n=120):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, 4))
    return X, np.c_[np.ceil(10 * rng.exponential(np.exp(-X[:, 0]))) / 10, rng.random(n) < 0.8], rng


COX_RISK = """
f <- data.frame(d)
fit <- survival::coxph(survival::Surv(V1, V2) ~ V4 + V5 + V6 + V7 + offset(V3), f, ties = "breslow")
cat(format(predict(fit, f, type = "risk"), digits = 12))
"""


def test_the_relative_hazard_matches_coxph(tmp_path):
    X, y, rng = survival()
    X[:, 0], offset = X[:, 0] + 2010, rng.uniform(3, 4, 120)
    theirs = run_glmnet(COX_RISK, np.c_[y, offset, X], tmp_path)
    fit = riata.solve(X, y, 0, family="cox", offset=offset)
    assert_allclose(fit.predict(X, offset), theirs, rtol=1e-5)


@pytest.mark.parametrize("storage", [np.array, sp.csr_array, aslinearoperator])
def test_the_mean_training_row_has_a_hazard_of_one(storage):
    X, y, rng = survival()
    X[:, 0] += 2010
    weight, offset = rng.integers(0, 3, 120), rng.uniform(3, 4, 120)
    options = dict(family="cox", sample_weight=weight, offset=offset, alphas=[0.2, 0.02])
    row = np.average(X, 0, weight)[None]
    for path in riata.path(storage(X), y, **options), riata.cross_validate(X, y, **options).path:
        assert_allclose(path.predict(row, 0), 1, rtol=1e-9)
        assert_allclose(path[-1].predict(row, 0), 1, rtol=1e-9)
        assert_allclose(path[-1].predict(X, 0, kind="link"), X @ path[-1].coef)
        assert path[-1].coef[0] > 0.5 and not path.intercept.any()


def test_only_rounding_ties_times():
    X, y, rng = survival()
    entry, rank = rng.uniform(1990, 2020, 120), np.unique(y[:, 0], return_inverse=True)[1]
    unix = 1.7e9 + rank - 3e8 * (rank == 0)
    right = riata.solve(X, y, 0.01, family="cox").coef
    for time in (entry + y[:, 0]) - entry, unix, 1e-12 * y[:, 0], 10.0 ** (rank - 30):
        assert_allclose(riata.solve(X, np.c_[time, y[:, 1]], 0.01, family="cox").coef, right)


def test_entry_times_are_not_taken_for_strata():
    X, y, rng = survival()
    for third, cause in (np.arange(120) % 4 / 8, "fractional"), (rng.permutation(120), "one row"):
        with pytest.raises(ValueError, match=f"strata.*{cause}"):
            riata.solve(X, np.c_[y, third], 0.01, family="cox")
    pairs = np.arange(120) // 2
    named = pd.DataFrame(y).assign(pair=(pairs / 8).astype(str))
    fits = [riata.solve(X, table, 0.01, family="cox") for table in (np.c_[y, pairs], named)]
    assert_allclose(fits[0].coef, fits[1].coef)


def with_outliers(n=400, p=6):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    y = X[:, :3] @ [3, -2, 1] + 0.3 * rng.standard_normal(n) + 1e3 * (rng.random(n) < 0.05)
    return X, y, rng


@pytest.mark.parametrize("shape", [(400, 6), (400, 200), (100, 600)])
def test_the_automatic_delta_follows_the_noise_in_any_units(shape):
    X, y, rng = with_outliers(*shape)
    delta = riata.solve(X, y, 1, family="huber").family.delta
    assert 0.8 < delta / (1.345 * 0.3) < 1.6
    for other in X * 10 ** rng.uniform(-3, 3, shape[1]), sp.csr_array(X):
        fit = riata.solve(other, 1e5 * y + 7, 1e9, family=riata.Huber())
        assert_allclose(fit.family.delta, 1e5 * delta, rtol=1e-4)
    assert_allclose(
        riata.solve(aslinearoperator(X), y, 1, family="huber").family.delta, delta, rtol=0.2
    )


def test_every_function_has_the_same_delta():
    X, y, _ = with_outliers()
    fit = riata.solve(X, y, 0.01, family="huber")
    path = riata.path(X, y, 4, family="huber", validation=(X[:50], y[:50]), l1_ratio=0.5)
    given = riata.path(X, y, 4, family=fit.family, validation=(X[:50], y[:50]), l1_ratio=0.5)
    assert_allclose(path.validation_loss, given.validation_loss)
    searches = riata.cross_validate, riata.adaptive_lasso, riata.information_criteria
    assert {search(X, y, family="huber", alphas=3).path.family for search in searches} == {
        fit.family
    }
    assert riata.alpha_max(X, y, family="huber") == riata.alpha_max(X, y, family=fit.family)
    assert riata.duality_gap(X, y, fit.coef, fit.intercept, 0.01, family="huber") < 1e-9
    assert riata.solve(X, y, 0.01, family=riata.Huber(7)).family.delta == 7


def test_weights_give_the_delta_of_repeated_rows():
    X, y, rng = with_outliers(30, 40)
    counts = rng.integers(0, 4, 30)
    weighted = riata.solve(X, y, 0.1, family="huber", sample_weight=counts)
    repeated = riata.solve(X.repeat(counts, 0), y.repeat(counts), 0.1, family="huber")
    assert_allclose(weighted.family.delta, repeated.family.delta, rtol=1e-8)


def test_delta_where_y_is_mostly_one_value():
    X, _, rng = with_outliers()
    y = np.maximum(X[:, 0] + rng.standard_normal(400) - 1, 0)
    fit = riata.solve(X, y, 0.01, family="huber")
    assert 0.3 < fit.family.delta < 3 and fit.coef[0] > 0.1
    assert riata.solve(X, 0 * y + 5, 0.01, family="huber").intercept == 5


def test_multinomial_counts_equal_repeated_rows():
    X, rng = simulate()[0], np.random.default_rng(0)
    counts = rng.poisson(np.exp(X[:, :3] / 2))
    counts[0] = 0
    rows, labels = (np.repeat(place.ravel(), counts.ravel()) for place in np.indices(counts.shape))
    right = riata.solve(X[rows], labels, 0.02, family="multinomial")
    table = pd.DataFrame(counts, columns=["z", "y", "x"])
    path = riata.path(
        X, table, [0.1, 0.02], family="multinomial", validation=(X, table[["x", "y", "z"]])
    )
    assert_allclose(path[1].coef, right.coef, atol=1e-7)
    assert path.classes.tolist() == ["z", "y", "x"]
    expanded = riata.path(
        X, table, [0.1, 0.02], family="multinomial", validation=(X[rows], path.classes[labels])
    )
    assert_allclose(np.diff(path.validation_loss), np.diff(expanded.validation_loss))
    with pytest.raises(ValueError, match="negative"):
        riata.solve(X, -counts, 0.02, family="multinomial")
