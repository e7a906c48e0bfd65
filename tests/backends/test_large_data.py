"""Threads within a fit, streams of chunks, and Dask."""

import os
import signal

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose, assert_array_equal
from reference import Reference, simulate

import riata


@pytest.mark.parametrize("storage", [np.array, np.asfortranarray, sp.csc_array, sp.csr_array])
@pytest.mark.parametrize("kind", ["gaussian", "binomial"])
def test_threads_do_not_change_a_fit(storage, kind):
    X, y, family = simulate(kind, 900, 2500)
    one, three = (riata.path(storage(X), y, 8, 0.1, family=family, n_threads=n) for n in (1, 3))
    assert_array_equal(one.coef.toarray(), three.coef.toarray())
    assert (
        Reference(X, y, family=family).violation(one[-1].coef, one[-1].intercept, one.alphas[-1])
        < 1e-4
    )


@pytest.mark.parametrize("storage", [np.array, sp.csr_array])
@pytest.mark.parametrize("kind", ["gaussian", "multitask"])
def test_a_stream_gives_the_fit_of_its_rows(storage, kind):
    X, y, _ = simulate(kind, 500)
    X[:, 0] += 1e8
    X[:, 5] = 0.1
    weight = np.r_[np.zeros(50), np.arange(450) % 4]
    parts = np.split(np.arange(500), [50, 50, 52, 300])
    chunks = [(storage(X[rows]), y[rows], weight[rows]) for rows in parts]
    whole = riata.path(X, y, 5, sample_weight=weight, standardize=True)
    path = riata.path_stream(iter(chunks), 5, standardize=True)
    assert_allclose(path.coef.toarray(), whole.coef.toarray(), atol=1e-7)
    fit = riata.solve_stream((chunk[:2] for chunk in chunks), 0.1)
    assert_allclose(fit.predict(X), riata.solve(X, y, 0.1).predict(X), atol=1e-6)
    with pytest.raises(ValueError, match="features"):
        riata.solve_stream([(X, y), (X[:, 1:], y)], 0.1)


def chunked(X, sparse, height=70):
    array = da.from_array(X, chunks=(height, -1))
    return array.map_blocks(sp.csr_array, meta=sp.csr_array((0, 0))) if sparse else array


def assert_same_path(path, local):
    assert path.converged.all() and (path.gap <= 1e-6 * path.objective).all()
    assert_allclose(path.alphas, local.alphas, rtol=1e-6)
    assert_allclose(path.objective, local.objective, rtol=1e-6)
    assert_allclose(path.coef.toarray(), local.coef.toarray(), atol=2e-3)


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("extra", ["none", "many", "origin"])
@pytest.mark.parametrize(
    ("kind", "p"), [("gaussian", 12), ("gaussian", 1100), ("binomial", 40), ("poisson", 12)]
)
def test_dask_matches_memory_on_the_local_scheduler(kind, p, extra, sparse):
    X, y, family = simulate(kind, 200, p)
    options = {"family": family, "fit_intercept": extra != "origin"}
    if extra == "many":
        X[:, 1] += 1e6
        options.update(sample_weight=np.arange(200) // 75, offset=np.cos(np.arange(200)), upper=0.5)
        options.update(penalty_factor=np.arange(p) > 0, standardize=True, l1_ratio=0.8)
    array = chunked(X, sparse)
    path = riata.path(array, da.from_array(y, 70), 4, 0.1, **options)
    assert_same_path(path, riata.path(X, y, 4, 0.1, **options))
    assert_allclose(path.predict(array, 0), path.predict(X, 0))
    objective = Reference(X, y, **options).objective(
        path[-1].coef, path[-1].intercept, path.alphas[-1]
    )
    assert_allclose(path.objective[-1], objective, rtol=1e-4)


def test_dask_least_squares_past_the_memory_budget():
    X, y, _ = simulate(n=200, p=1100)
    assert_same_path(
        riata.path(chunked(X, False), y, 3, 0.2, memory_budget=0), riata.path(X, y, 3, 0.2)
    )


def test_dask_refuses_bad_blocks():
    X, y, _ = simulate()
    X[5, 5] = np.nan
    with pytest.raises(ValueError, match="NaN"):
        riata.solve(chunked(X, False), y, 0.1)


@pytest.fixture(scope="module")
def client():
    options = dict(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
    with LocalCluster(**options) as cluster, Client(cluster) as client:
        yield client


@pytest.mark.parametrize("p", [30, 1500])
def test_a_least_squares_path_takes_few_rounds(client, p):
    X, y, _ = simulate(n=400, p=p)
    path = riata.path(chunked(X, True, 100).persist(), y)
    assert_same_path(path, riata.path(X, y))
    assert 0 < path.n_rounds < 30


def test_cross_validation_on_a_cluster(client):
    X, y, family = simulate("binomial", 200)
    options = dict(cv=2, alphas=[0.1, 0.03], family=family, scoring="mse")
    cv = riata.cross_validate(chunked(X, False, 100).persist(), y, **options)
    local = riata.cross_validate(X, y, **options)
    assert_allclose([cv.loss, cv.train_loss], [local.loss, local.train_loss], rtol=1e-5)


def test_a_fit_survives_the_death_of_a_worker(client):
    X, y, family = simulate("poisson", 200)
    victims = list(client.run(os.getpid).values())

    def kill_one(step):
        if len(victims) == 2:
            os.kill(victims.pop(), signal.SIGKILL)

    path = riata.path(chunked(X, False, 50).persist(), y, 4, 0.1, family=family, callback=kill_one)
    assert len(victims) == 1
    assert_same_path(path, riata.path(X, y, 4, 0.1, family=family))


def test_a_narrow_logistic_fit_takes_few_rounds():
    X, y, family = simulate("binomial", 400, 60)
    fit = riata.solve(chunked(X, False), y, 0.01, family=family)
    assert fit.objective == pytest.approx(riata.solve(X, y, 0.01, family=family).objective)
    assert fit.n_rounds < 20


@pytest.fixture(scope="module")
def words():
    """More rows and columns than the solver reads at once, at word-like frequencies."""
    rng, n, p = np.random.default_rng(0), 140_000, 150_000
    columns = (5 * (p / 5) ** rng.random(4 * n) - 5).astype(int)
    X = sp.csr_array((rng.uniform(1, 2, 4 * n), (np.arange(4 * n) // 4, columns)), (n, p))
    X = sp.csr_array(X * (1 + np.arange(p) ** 0.4))  # rare columns matter too
    return X, X @ (rng.random(p) < 0.002) + rng.standard_t(3, n), rng.integers(0, 3, n)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("layout", ["csc", "csr"])
def test_no_large_sparse_column_is_overlooked(words, layout, weighted):
    X, y, weight = words
    weight = weight if weighted else np.ones(len(y))
    options = dict(sample_weight=weight, memory_budget=1e6, tol=1e-9)
    path = riata.path(X.asformat(layout), y, 12, 0.05, **options)
    residuals = (y[:, None] - path.predict(X)) * weight[:, None] / weight.sum()
    assert path.n_nonzero[-1] > 100
    assert_allclose(abs(X.T @ residuals).max(axis=0), path.alphas, rtol=1e-7)


@pytest.mark.parametrize("fit_intercept", [False, True])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "gamma"])
def test_passes_that_skip_rows_of_csr_find_what_csc_does(words, family, fit_intercept):
    X, y = words[0][:20_000], words[1][:20_000]
    y = {"gaussian": y, "binomial": y > 0, "gamma": 1 + 1e12 * (y > 3)}[family]
    options = dict(family=family, fit_intercept=fit_intercept, memory_budget=1e5, tol=1e-10)
    by_rows, by_columns = (riata.path(Z, y, 6, 0.3, **options) for Z in (X, X.tocsc()))
    assert_allclose(by_rows.alphas, by_columns.alphas, rtol=1e-12)
    assert_allclose(by_rows.objective, by_columns.objective, rtol=1e-9)


def test_folds_short_of_memory_give_the_same_losses(words):
    X, y = words[0][:20_000], words[1][:20_000]
    free, short = (
        riata.cross_validate(X, y, 3, alphas=5, alpha_min_ratio=0.2, tol=1e-10, **budget)
        for budget in ({}, {"memory_budget": 1e6})
    )
    assert_allclose(short.loss, free.loss, rtol=1e-6)


@pytest.mark.parametrize("layout", ["csc", "csr"])
def test_a_sparse_memory_map_is_read_in_place(words, layout, tmp_path):
    X, y = words[0].asformat(layout), words[1]
    mapped = type(X)(X.shape)
    for part in "data", "indices", "indptr":
        np.save(tmp_path / part, getattr(X, part))
        setattr(mapped, part, np.load(tmp_path / f"{part}.npy", "r"))
    held = riata.Design(mapped).values
    assert np.shares_memory(held.data, mapped.data)
    assert np.shares_memory(held.indices, mapped.indices)
    alpha = riata.alpha_max(X, y) / 3
    assert_array_equal(riata.solve(mapped, y, alpha).coef, riata.solve(X, y, alpha).coef)
