"""Dispersion, trials and degrees of freedom in information criteria."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import run_glmnet, simulate
from scipy.sparse.linalg import aslinearoperator
from scipy.special import expit, softmax

import riata


def sparse_signal(n=400, p=30):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    return X, X[:, :3] @ [1, -0.7, 0.5], rng


@pytest.mark.parametrize("family", ["gamma", "tweedie", "huber"])
def test_the_dispersion_is_estimated(family):
    X, eta, rng = sparse_signal()
    y = {
        "gamma": np.exp(0.03 * eta) * rng.gamma(2000, 1 / 2000, 400),
        "tweedie": rng.gamma(rng.poisson(np.exp(eta / 2)), np.exp(eta / 2)),
        "huber": eta + rng.standard_normal(400) + 1e5 * (rng.random(400) < 0.05),
    }[family]
    small, large = (
        riata.information_criteria(X, unit * y, family=family, sample_weight=unit)
        for unit in (1e-3, 1e4)
    )
    assert_allclose(small.bic, large.bic, rtol=1e-6)
    assert {0, 1, 2} <= set(small.best().selected) and len(small.best().selected) < 10


GLM_CRITERIA = """
fits <- list(glm(d[, 1] ~ 1, %s, weights = d[, 2]), glm(d[, 1] ~ d[, -(1:2)], %s, weights = d[, 2]))
cat(format(c(diff(sapply(fits, AIC)), diff(sapply(fits, BIC))), digits = 12))
"""


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_weights_count_as_in_glm(family, tmp_path):
    X, eta, rng = sparse_signal(60, 4)
    weight = rng.integers(1, 50, 60)
    y = (
        rng.binomial(weight, expit(eta)) / weight
        if family == "binomial"
        else rng.poisson(np.exp(eta))
    )
    theirs = run_glmnet(GLM_CRITERIA % (family, family), np.c_[y, weight, X], tmp_path)
    rated = riata.information_criteria(X, y, [1e3, 0], family=family, sample_weight=weight)
    assert_allclose(np.r_[np.diff(rated.aic), np.diff(rated.bic)], theirs, rtol=1e-7)


def test_counts_of_classes_are_trials():
    X, eta, rng = sparse_signal(60, 4)
    counts = rng.multinomial(20, softmax(np.c_[eta, -eta, 0 * eta], axis=1))
    rows, labels = (np.repeat(place.ravel(), counts.ravel()) for place in np.indices(counts.shape))
    table, long = (
        riata.information_criteria(*data, [1, 0.1, 0.01], family="multinomial").aic
        for data in ((X, counts), (X[rows], labels))
    )
    assert_allclose(np.diff(table), np.diff(long))


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("kind", ["gaussian", "binomial", "multinomial", "multitask"])
def test_degrees_of_freedom_are_a_rank(kind, storage):
    X, y, family = simulate(kind, 300, 4)
    X = np.c_[X * [1e-6, 1, 1, 1e6], X[:, 1] + X[:, 2] + 1e4, np.eye(3)[np.arange(300) % 3]]
    outputs = {"multinomial": 2, "multitask": 3}.get(kind, 1)
    rated = riata.information_criteria(storage(X), y, [0.0], family=family, warn=False)
    assert rated.df[0] == outputs * (1 + 4 + 2)


@pytest.mark.parametrize("storage", [np.array, sp.csc_array])
@pytest.mark.parametrize("p", [5, 30])
@pytest.mark.parametrize("options", [{"l1_ratio": 0}, {"l1_ratio": 0.5}, {"l1_ratio": 1}])
def test_multinomial_degrees_of_freedom_are_the_divergence(options, p, storage):
    X = simulate(n=20, p=p)[0]
    y = np.random.default_rng(0).dirichlet([1, 1, 1], 20)
    options = dict(options, family="multinomial", standardize=True, tol=1e-14)
    fitted, divergence = riata.solve(X, y, 0.02, **options).predict(X), 0
    for i, k in np.ndindex(20, 2):  # a step towards class k, from the last
        nudged = y.copy()
        nudged[i, [k, 2]] += 1e-6, -1e-6
        divergence += (riata.solve(X, nudged, 0.02, **options).predict(X) - fitted)[i, k] / 1e-6
    assert_allclose(
        riata.information_criteria(storage(X), y, [0.02], **options).df, divergence, rtol=1e-3
    )


@pytest.mark.parametrize("p", [5, 40])
@pytest.mark.parametrize("intercept", [True, False])
def test_dropout_takes_degrees_of_freedom(intercept, p):
    X, y, _ = simulate(n=25, p=p)
    options = dict(dropout=0.3, fit_intercept=intercept, standardize=True)
    fitted = riata.solve(X, y, 0.01, **options).predict(X)
    nudged = [riata.solve(X, y + 1e-6 * e, 0.01, **options).predict(X) @ e for e in np.eye(25)]
    rated = riata.information_criteria(X, y, [0.01], **options)
    assert_allclose(rated.df, (nudged - fitted).sum() / 1e-6, rtol=1e-4)


def test_wide_data_does_not_choose_the_interpolating_end():
    X, eta, rng = sparse_signal(80, 400)
    rated = riata.information_criteria(X, 2 * eta + rng.standard_normal(80))
    assert {0, 1, 2} <= set(rated.best().selected) and rated.best().n_nonzero < 15
    assert (np.isinf(rated.aic) == (rated.df > 40)).all() and rated.df[-1] > 60


@pytest.mark.parametrize("l1_ratio", [0.5, 1])
@pytest.mark.parametrize("storage", [aslinearoperator, lambda X: da.from_array(X, (30, -1))])
def test_operators_and_dask_arrays(storage, l1_ratio):
    X, y, _ = simulate()
    options = dict(alphas=[10, 0.3, 0.05], l1_ratio=l1_ratio, tol=1e-12)
    ours, right = (riata.information_criteria(Z, y, **options) for Z in (storage(X), X))
    assert_allclose([ours.df, ours.bic], [right.df, right.bic], rtol=1e-5)
    with pytest.raises(MemoryError, match="selected columns"):
        riata.information_criteria(storage(X), y, memory_budget=100, **options)
