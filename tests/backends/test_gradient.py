import numpy as np
import pytest
import scipy.sparse as sp
from cases import CASES, case
from numpy.testing import assert_allclose
from reference import Reference, simulate
from scipy.fft import dct, idct
from scipy.sparse.linalg import LinearOperator, aslinearoperator

import riata

NAMES = ("plain", "ridge", "origin", "factors", "group-enet", "joint", "everything")


@pytest.mark.parametrize(("kind", "name"), [c for c in CASES if c[1] in NAMES])
def test_accelerated_gradient_reaches_the_same_optimum(kind, name):
    X, y, options = case(kind, name)
    exact = riata.path(X, y, 3, 0.05, **options)
    path = riata.path(sp.csr_array(X), y, 3, 0.05, solver="gradient", **options)
    assert_allclose(path.alphas, exact.alphas)
    assert_allclose(path.deviance_ratio, exact.deviance_ratio, atol=1e-3)
    for fit, best in zip(path, exact, strict=True):
        objective = Reference(X, y, **options).objective(fit.coef, fit.intercept, fit.alpha)
        assert objective - best.objective - 1e-13 <= fit.gap <= 1e-6 * objective


def test_compressed_sensing_with_an_implicit_dct():
    rng = np.random.default_rng(0)
    signal, seen = np.zeros(4096), rng.choice(4096, 400, replace=False)
    signal[rng.choice(4096, 15)] = rng.choice([-1, 1], 15)
    X = LinearOperator(
        (400, 4096),
        matvec=lambda w: idct(w.ravel(), norm="ortho")[seen],
        rmatvec=lambda r: dct(np.bincount(seen, r.ravel(), 4096), norm="ortho"),
    )
    y = X @ signal
    fit = riata.solve(X, y, riata.alpha_max(X, y) / 1000)
    assert_allclose(fit.coef, signal, atol=5e-3)
    assert_allclose(
        riata.duality_gap(X, y, fit.coef, fit.intercept, fit.alpha), fit.gap, atol=1e-14
    )


def test_an_operator_can_be_cross_validated_and_fitted_without_a_penalty():
    X, y, _ = simulate()
    implicit, plain = (
        riata.cross_validate(Z, y, alphas=[0.2, 0]) for Z in (aslinearoperator(X), X)
    )
    assert_allclose(implicit.loss, plain.loss, rtol=1e-3)
    assert_allclose(implicit.best.predict(aslinearoperator(X)), plain.best.predict(X), atol=1e-3)


@pytest.mark.parametrize("kind", ["gaussian", "binomial", "poisson", "multinomial"])
def test_sgd_approaches_the_optimum_and_reports_a_true_gap(kind):
    X, y, family = simulate(kind, 300)
    best = riata.solve(X, y, 0.02, family=family)
    options = dict(family=family, batch_size=30, warn=False)
    early, late = (riata.solve(X, y, 0.02, max_iter=epochs, **options) for epochs in (2, 200))
    for fit in early, late:
        assert 0 < fit.objective - best.objective <= fit.gap
    assert late.objective - best.objective < min(1e-3, (early.objective - best.objective) / 10)


def test_weight_decay_is_ridge():
    X, y, _ = simulate(n=300)
    X, y = X - X.mean(axis=0), y - y.mean()
    ridge = np.linalg.solve(X.T @ X / 300 + 0.5 * np.eye(12), X.T @ y / 300)
    fit = riata.solve(X, y, 0.5, l1_ratio=0, batch_size=50, max_iter=300, warn=False)
    assert_allclose(fit.coef, ridge, atol=5e-3)


def test_early_stopping_returns_the_best_epoch():
    X, y, _ = simulate(n=200, p=80)
    train, held_out = (X[:60], y[:60]), (X[60:], y[60:])
    fit = riata.solve(*train, 0, batch_size=10, validation=held_out, patience=4)
    epochs = [
        riata.solve(*train, 0, batch_size=10, max_iter=k + 1, warn=False) for k in range(fit.n_iter)
    ]
    best = np.argmin([np.mean((epoch.predict(X[60:]) - y[60:]) ** 2) for epoch in epochs])
    assert best == fit.n_iter - 5
    assert_allclose(fit.coef, epochs[best].coef)


def test_wide_ridge_within_bounds_on_an_operator():
    X, y, _ = simulate("gaussian", 20, 100)
    fits = [riata.solve(Z, y, 0.1, l1_ratio=0, lower=0) for Z in (aslinearoperator(X), X)]
    assert fits[0].objective == pytest.approx(fits[1].objective, rel=1e-6)
    with pytest.raises(ValueError, match="in memory"):
        riata.leave_one_out(aslinearoperator(X), y, [1.0])


@pytest.mark.parametrize("n", [50, 300])
def test_an_operator_may_return_its_own_input(n):
    identity = LinearOperator((n, n), matvec=lambda v: v, rmatvec=lambda v: v, dtype=float)
    y = 5 + np.random.default_rng(0).standard_normal(n)
    fit = riata.solve(identity, y, 0.5 / n)
    assert_allclose(fit.predict(identity), fit.coef + fit.intercept)
    assert abs(fit.predict(identity) - y).max() == pytest.approx(0.5, rel=1e-2)
