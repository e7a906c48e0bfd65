"""The automatic grid in any units, and patience on flat stretches."""

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from scipy.sparse.linalg import aslinearoperator
from scipy.special import expit

import riata


def problem(n=400, p=6):
    """The first three columns explain 84% of y."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p))
    eta = X[:, :3] @ [1, -0.5, 0.25]
    return X, eta + 0.5 * rng.standard_normal(n), rng


def by_gram(X, y, **options):
    X, y = X - X.mean(axis=0), y - y.mean()
    return riata.path_gram(X.T @ X / len(y), X.T @ y / len(y), yy=y @ y / len(y), **options)


PATHS = {
    "path": riata.path,
    "sparse": lambda X, y, **options: riata.path(sp.csr_array(X), y, **options),
    "gram": by_gram,
    "stream": lambda X, y, **options: riata.path_stream([(X, y)], **options),
    "criteria": lambda X, y, **options: riata.information_criteria(X, y, **options).path,
    "search": lambda X, y, **options: riata.cross_validate(X, y, **options).path,
    "dask": lambda X, y, **options: riata.path(da.from_array(X, (200, -1)), y, **options),
}
UNITS = {  # of the columns, and of y
    "a large column": ([1, 1, 1e6, 1, 1, 1], 1),
    "a large column of noise": ([1, 1, 1, 1, 1e6, 1], 1),
    "a small column": ([1e-6, 1, 1, 1, 1, 1], 1),
    "small columns": (1e-5, 1),
    "a large y": (1, 1e8),
    "a small y": (1, 1e-8),
}


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("units", UNITS)
@pytest.mark.parametrize("function", PATHS)
def test_the_grid_runs_from_the_empty_model_to_the_full_one(function, units, l1_ratio):
    X, y, _ = problem()
    explained = PATHS[function](
        X * UNITS[units][0], y * UNITS[units][1], l1_ratio=l1_ratio
    ).deviance_ratio
    assert explained[0] <= 0.005
    assert explained[-1] > riata.solve(X, y, 0).deviance_ratio - 0.002


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
@pytest.mark.parametrize("family", ["binomial", "poisson", "gamma", "huber", "cox", "multinomial"])
def test_the_grid_of_other_families(family, l1_ratio):
    X, z, rng = problem()
    y = {
        "binomial": z > 0,
        "poisson": 1e6 * rng.poisson(np.exp(z / 2)),
        "gamma": 1e-6 * np.exp(z),
        "huber": 1e6 * z,
        "cox": np.c_[np.exp(-z), np.ones(400)],
        "multinomial": np.digitize(z, [-0.5, 0.5]),
    }[family]
    full = riata.solve(X, y, 0, family=family).deviance_ratio
    path = riata.path(X * [1e-3, 1e-3, 1e-3, 1, 1e2, 1], y, family=family, l1_ratio=l1_ratio)
    assert path.deviance_ratio[0] < 0.01 and path.deviance_ratio[-1] > full - 0.002


@pytest.mark.parametrize("search", [riata.leave_one_out, riata.relaxed_lasso, riata.adaptive_lasso])
def test_other_searches_reach_columns_in_small_units(search):
    X, y, _ = problem()
    assert np.nanmin(search(X * [1, 1, 1, 1, 1e5, 1], y).mean_loss) < 0.3


def test_an_operator_in_mixed_units():
    X, y, _ = problem()
    path = riata.path(aslinearoperator(X * [1, 1, 60, 1, 1, 1]), y, l1_ratio=0)
    assert path.deviance_ratio[-1] > 0.8


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_a_wide_grid_goes_on_until_the_fit_saturates(l1_ratio):
    X, y, _ = problem(60, 200)
    X[:, 5] *= 1e5
    path = riata.path(X, y, l1_ratio=l1_ratio)
    assert path.deviance_ratio[-1] > 0.9 and path.deviance_ratio[-26] < 0.999


@pytest.mark.parametrize("l1_ratio", [0, 0.05, 0.5, 1])
@pytest.mark.parametrize("shape", [(400, 6), (60, 200)])
def test_well_scaled_data_and_shaped_grids_keep_their_alphas(shape, l1_ratio):
    X, y, rng = problem(*shape)
    mixed, ratio = X * 10 ** rng.uniform(-4, 4, shape[1]), 1e-2 if shape[1] > shape[0] else 1e-4
    for columns, options in (X, {}), (mixed, {"standardize": True}), (mixed, {"alphas": 100}):
        alphas = riata.path(columns, y, l1_ratio=l1_ratio, **options).alphas
        assert_allclose(alphas, np.geomspace(alphas[0], alphas[0] * ratio, 100))


@pytest.mark.parametrize("options", [{"upper": 0}, {"penalty_factor": [np.inf, 1, 1, 1, 1, 1]}])
def test_a_column_that_may_not_enter_does_not_lengthen_the_grid(options):
    X, y, _ = problem()
    X[:, 0] *= 1e-8
    assert len(riata.path(X, y, **options)) == 100 < len(riata.path(X, y))


def test_max_nonzero_ends_a_grid_that_grew():
    X, y, _ = problem()
    for function in "path", "search":
        path = PATHS[function](X * [1, 1, 1, 1, 1e8, 1], y, max_nonzero=3)
        assert path.n_nonzero[-1] == 3 and path.deviance_ratio[-1] > 0.6


@pytest.mark.parametrize("l1_ratio", [0, 0.5, 1])
def test_patience_outlasts_the_stretch_before_small_columns_enter(l1_ratio):
    X, y, _ = problem(400, 40)
    X[:, 5] *= 1e4
    options = dict(l1_ratio=l1_ratio, patience=3)
    cv = riata.cross_validate(X, y, **options)
    assert cv.mean_loss.min() < 0.33 and len(cv.alphas) == cv.index_min + 4
    path = riata.path(X[:300], y[:300], validation=(X[300:], y[300:]), **options)
    assert path.validation_loss.min() < 0.4


@pytest.mark.parametrize("scoring", ["error", "auc"])
def test_patience_outlasts_a_flat_score(scoring):
    X, _, rng = problem(1500, 30)
    y = rng.random(1500) < expit(3 * X[:, 0] + X[:, 1] - 4)
    options = dict(family="binomial", scoring=scoring)
    full, early = (riata.cross_validate(X, y, patience=k, **options) for k in (None, 3))
    assert early.mean_loss.min() < 1.15 * full.mean_loss.min() and len(early.alphas) < 70
    rows = dict(X=X[:1000], y=y[:1000], validation=(X[1000:], y[1000:]))
    full, early = (riata.path(**rows, patience=k, **options) for k in (None, 3))
    assert early.validation_loss.min() < 1.15 * full.validation_loss.min()
