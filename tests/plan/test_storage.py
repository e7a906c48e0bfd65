"""X that is read through a copy in other storage gives the answers that it would give as it is."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose, assert_array_equal

import riata
from riata._plan import storage

TIGHT = {"tol": 1e-12}


def indicators(n=2400, n_factors=3, n_levels=20, standardised=True):
    """One-hot columns, a constant one, and a measurement far from zero."""
    rng = np.random.default_rng(0)
    levels = rng.integers(n_levels, size=(n, n_factors))
    X = (levels[..., None] == np.arange(1, n_levels)).reshape(n, -1).astype(float)
    eta = X @ rng.standard_normal(X.shape[1]) / n_factors**0.5
    if standardised:
        X = (X - X.mean(axis=0)) / X.std(axis=0)
    year = rng.standard_normal(n)
    return np.c_[X, np.full(n, 7.0), 2000 + year], eta + year / 2 + rng.standard_normal(n)


@pytest.fixture
def both_ways(monkeypatch):
    """Runs a job with the sparse copy, checking that one was made, and then without."""

    def run(job):
        made, compress = [], storage.compress
        monkeypatch.setattr(storage, "compress", lambda *a: made.append(compress(*a)) or made[-1])
        copied = job()
        assert made and None not in made
        monkeypatch.setattr(storage, "_sparse_copy", lambda *_: None)
        return copied, job()

    return run


def assert_same_path(a, b):
    assert_allclose(a.alphas, b.alphas, rtol=1e-9)
    assert_allclose(a.objective, b.objective, rtol=1e-9)
    assert_allclose(a.coef.toarray(), b.coef.toarray(), atol=1e-6)
    assert_allclose(a.intercept, b.intercept, atol=1e-3)  # it cancels 2000 times a coefficient


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"update": "residual", "standardize": True},
        {"dropout": 0.2},
        {"lower": 0.01},
        {"family": "binomial", "l1_ratio": 0.5},
        {"family": "binomial", "l1_ratio": 0},
        {"family": "poisson", "sample_weight": np.arange(2400) % 3},
    ],
    ids=str,
)
def test_paths(both_ways, order, dtype, options):
    X, y = indicators()
    X, y = X.astype(dtype, order), y > 0 if "family" in options else y
    original = X.copy()
    assert_same_path(*both_ways(lambda: riata.path(X, y, 5, 0.01, **TIGHT, **options)))
    assert_array_equal(X, original)


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_without_an_intercept_nothing_is_subtracted(both_ways, family):
    X, y = indicators(standardised=False)
    X[:, -1] -= 2000
    options = {"family": family, "fit_intercept": False, **TIGHT}
    assert_same_path(*both_ways(lambda: riata.path(X, y > 0, 5, 0.01, **options)))


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_cross_validation(both_ways, family):
    X, y = indicators()
    a, b = both_ways(lambda: riata.cross_validate(X, y > 0, 3, alphas=5, family=family, **TIGHT))
    assert_allclose(a.loss, b.loss, rtol=1e-6)
    assert_same_path(a.path, b.path)


def test_a_long_lone_fit(both_ways):
    X, y = indicators(n=20_000)
    a, b = both_ways(lambda: riata.solve(X, y > 0, 1e-3, family="binomial", **TIGHT))
    assert_allclose(a.predict(X), b.predict(X), atol=1e-7)


@pytest.mark.parametrize("alpha", [1, 1e-13])
@pytest.mark.parametrize("shape", [(2400, 3), (250, 30)])
def test_ridge(both_ways, shape, alpha):
    X, y = indicators(*shape)
    a, b = both_ways(lambda: riata.solve(X, y, alpha, l1_ratio=0))
    assert_allclose(a.coef, b.coef, atol=1e-7)
    assert_allclose(a.predict(X), b.predict(X), atol=1e-7)


@pytest.mark.parametrize("shape", [(2400, 3), (250, 30)])
def test_leave_one_out(both_ways, shape):
    X, y = indicators(*shape)
    a, b = both_ways(lambda: riata.leave_one_out(X, y, [1, 0.01]))
    assert_allclose(a.loss, b.loss, rtol=1e-6)


def test_batches(both_ways):
    X, y = indicators()
    a, b = both_ways(lambda: riata.solve_many(X, np.c_[y, -y, y * y], 0.02, **TIGHT))
    assert_allclose(a.predict(X), b.predict(X), atol=1e-7)


@pytest.mark.parametrize("update", ["auto", "residual"])
def test_a_huge_commonest_value_on_rows_without_weight_costs_no_digits(both_ways, update):
    X, y = indicators()
    kept = np.arange(len(y)) % 7 == 0
    X[:, -1] = np.where(kept, X[:, -1], 1e17)
    options = {"update": update, **TIGHT}
    copied, _ = both_ways(lambda: riata.path(X, y, 5, 0.01, sample_weight=kept, **options))
    assert_same_path(copied, riata.path(X[kept], y[kept], 5, 0.01, **options))


def test_a_sample_that_misleads_leaves_x_dense():
    X, y = indicators()
    unseen = np.setdiff1d(np.arange(2400), [800, 1600, *(2400 * storage.SCATTERED).astype(int)])
    X[unseen] += np.random.default_rng(1).standard_normal(X[unseen].shape)
    assert storage._sparse_copy(X, True, storage.SPARSE_BELOW_SHARE) is None
    assert_same_path(riata.path(X, y, 5, 0.01), riata.path(X[::-1], y[::-1], 5, 0.01))


@pytest.mark.parametrize("flaw", [np.nan, np.inf])
@pytest.mark.parametrize("rows", [slice(5, 6), slice(None)])
def test_a_flaw_is_named(flaw, rows):
    X, y = indicators()
    X[rows, 3] = flaw
    with pytest.raises(ValueError, match="column 'x3'"):
        riata.path(pd.DataFrame(X).add_prefix("x"), y)


@pytest.mark.parametrize("container", [sp.csr_array, sp.csc_array])
@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_sparse_x_with_few_zeros_is_read_through_a_dense_copy(container, family):
    rng = np.random.default_rng(0)
    X = container(rng.standard_normal((3000, 90)) * (rng.random((3000, 90)) < 0.5))
    y = X[:, :9].sum(axis=1) + rng.standard_normal(3000) > 0
    design, options = riata.Design(X), dict(family=family, standardize=True, **TIGHT)
    as_it_is = riata.path(design, y, 5, 0.01, memory_budget=2e6, **options)
    assert "dense" not in design.cache
    assert_same_path(riata.path(design, y, 5, 0.01, **options), as_it_is)
    assert "dense" in design.cache


@pytest.mark.parametrize("shape", [(120, 400), (203, 1100)])
def test_small_wide_ridge_is_exact_in_any_storage(shape):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * (rng.random(shape) < 0.3) * 10 ** rng.uniform(-2, 2, shape[1])
    y, options = rng.poisson(1.5, len(X)), dict(family="poisson", l1_ratio=0)
    sparse, dense = (riata.solve(form, y, 0.01, **options) for form in (sp.csc_array(X), X))
    assert_allclose(sparse.coef, dense.coef, atol=1e-9)
