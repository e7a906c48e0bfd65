"""Fits from a 16-bit Gram matrix end where those from the exact one do."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from reference import assert_optimal

import riata
from riata._backends.low_precision import LowPrecisionGram
from riata._backends.protocol import STATUS
from riata._plan import ridge, routes
from riata.core import Monitor, Status, low_precision_sums, mirror

LAYOUTS = [(dtype, order) for dtype in ("f4", "f8") for order in "CF"]


def is_converged(fits):
    return fits.summary[0, STATUS] == Status.CONVERGED


@pytest.fixture
def outcomes(monkeypatch):
    """Has low precision used whatever it costs, and lists whether each use gave the answer."""
    found = []

    def recorded(function, is_answer):
        def call(*arguments):
            result = function(*arguments)
            found.append(is_answer(result))
            return result

        return call

    monkeypatch.setattr(routes, "corrected_gram_cost", lambda *_: 0)
    monkeypatch.setattr(ridge, "low_precision_cost", lambda *_: 0)
    advance = recorded(LowPrecisionGram.advance, lambda out: is_converged(out[0]))
    monkeypatch.setattr(LowPrecisionGram, "advance", advance)
    monkeypatch.setattr(ridge, "by_refinement", recorded(ridge.by_refinement, bool))
    return found


def correlated(n, p, n_targets=None):
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n, p)) + rng.standard_normal((n, 1)) + rng.uniform(0, 3, p)
    X = (X * rng.uniform(0.3, 3, p)).astype("f4").astype("f8")
    shape = () if n_targets is None else (n_targets,)
    return X, X @ rng.standard_normal((p, *shape)) / p**0.5 + rng.standard_normal((n, *shape))


@pytest.mark.parametrize(("dtype", "order"), LAYOUTS)
@pytest.mark.parametrize("shape", [(1, 1), (5, 7), (50, 1025), (517, 2100)])
def test_the_matrix_has_four_digits_whatever_the_scales(shape, dtype, order):
    rng, (size, length) = np.random.default_rng(0), shape
    A = rng.standard_normal(shape) * 10 ** rng.uniform(-9, 9, (size, 1))
    A[1:2], A[2:3], A[3:4, -1], A[4:5] = 0, -1e9, 1e17, 1e9  # the extremes of 16 and 32 bits
    A = A.astype(dtype, order)
    origin, shift = A[:, 0] / np.float64(-2), 1e-12 * rng.random(length)
    scale = np.where(np.arange(length) % 5 == 1, 0, 0.7)
    tail = rng.standard_normal((2, length))
    Z = np.r_[(A - origin[:, None] - shift) * scale, tail]
    cut = length // 3
    parts = [
        low_precision_sums(A, origin, shift, scale, tail, *ends, Monitor())
        for ends in [(0, cut), (cut, length)]
    ]
    unit = 1 / np.linalg.norm(Z, axis=1)
    assert_allclose(mirror(sum(parts), unit), unit[:, None] * (Z @ Z.T) * unit, atol=5e-4)


OPTIONS = {
    "plain": {},
    "standardised": dict(standardize=True, l1_ratio=0.4, sample_weight=np.arange(5003) % 3),
    "origin": dict(fit_intercept=False),
    "bounds": dict(lower=-0.02, penalty_factor=1 + np.arange(301) % 4),
    "groups": dict(feature_groups=np.arange(301) // 3),
    "ridge": dict(l1_ratio=0, offset=np.linspace(0, 1, 5003)),
    "warm": dict(coef_init=np.ones(301)),
    "random": dict(selection="random"),
}


@pytest.mark.parametrize(("dtype", "order"), LAYOUTS)
@pytest.mark.parametrize("name", OPTIONS)
def test_a_corrected_fit_is_exact(outcomes, name, dtype, order):
    (X, y), options = correlated(5003, 301), OPTIONS[name]
    fit = riata.solve(X.astype(dtype, order), y, 2e-3, **options)
    assert outcomes == [True]
    exact = riata.path(X, y, [2e-3], **options)[0]
    assert_allclose(fit.coef, exact.coef, atol=1e-10)
    assert_array_equal(fit.coef != 0, exact.coef != 0)
    for field in "intercept", "objective", "deviance_ratio":
        assert getattr(fit, field) == pytest.approx(getattr(exact, field), abs=1e-9)
    assert_optimal(fit, X, y, within=1e-9, **options)


@pytest.mark.parametrize("tol", [1e-1, 1e-3, 1e-6])
@pytest.mark.parametrize("n_targets", [None, 2])
def test_its_gap_is_true_at_any_tolerance(outcomes, tol, n_targets):
    X, y = correlated(5003, 301, n_targets)
    one, two = (riata.solve(X, y, 2e-3, tol=tol, n_threads=n) for n in (1, 2))
    assert outcomes == [True, True]
    assert_array_equal(one.coef, two.coef)
    best = riata.path(X, y, [2e-3], tol=1e-13).objective[0]
    assert -1e-12 <= one.objective - best <= one.gap + 1e-12 <= tol * one.objective


@pytest.mark.parametrize("alpha", [1e-7, 1e-12])
def test_the_exact_matrix_takes_over_from_one_that_is_too_rough(outcomes, alpha):
    X, y = correlated(5003, 301)
    X[:, :100] = X[:, 100:200] + 1e-4 * X[:, :100]
    fit = riata.solve(X, y, alpha)
    assert outcomes == [False]
    assert fit.converged
    assert fit.objective == pytest.approx(riata.path(X, y, [alpha]).objective[0], rel=1e-6)


def test_a_perfect_fit_and_a_constant_column(outcomes):
    X, _ = correlated(5003, 301)
    X[:, 5], coef = 0, np.arange(301) % 5 / 4
    fit = riata.solve(X, X @ coef + 2, 1e-9)
    assert len(outcomes) == 1
    assert fit.converged
    assert_allclose(fit.coef, coef, atol=1e-6)


@pytest.mark.parametrize("scale", [2.0**-90, 2.0**90])
def test_extreme_units_are_not_rounded(outcomes, scale):
    X, y = correlated(5003, 301)
    usual = riata.solve(X, y, 2e-3, standardize=True)
    X[:, 0] *= scale
    fit = riata.solve(X.astype(np.float32), y, 2e-3, standardize=True)
    assert outcomes == [True]
    assert fit.coef[0] * scale == pytest.approx(usual.coef[0], rel=1e-7, abs=0)


@pytest.mark.parametrize("scale", [0, 1e-30, 1e30])
@pytest.mark.parametrize("shape", [(2001, 301), (301, 2001)])
def test_ridge_takes_targets_in_any_units(outcomes, shape, scale):
    X, y = correlated(*shape)
    coef = riata.Ridge().fit(X.astype(np.float32), np.c_[y, scale * y]).coef_.astype(float)
    assert len(outcomes) == 1
    assert_allclose(coef[1], scale * coef[0], atol=1e-6 * scale * abs(coef[0]).max())


@pytest.mark.parametrize("others", [0, 1e6, np.inf])
def test_nearly_dependent_free_columns_reach_their_minimum(outcomes, others):
    X, y = correlated(5003, 301)
    X[:, 1] = X[:, 0] + 1e-4 * X[:, 1]
    factor = np.where(np.arange(301) < 2, 0, others)
    fit = riata.solve(X, y, 0.01, penalty_factor=factor)
    free = np.c_[X[:, factor == 0], np.ones(5003)]
    least = np.linalg.lstsq(free, y, rcond=None)[1][0]
    assert ((y - fit.predict(X)) ** 2).sum() == pytest.approx(least, rel=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("kind", ["twins", "one-hot"])
def test_float32_ridge_keeps_its_digits_along_dependent_columns(outcomes, kind, seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((4000, 400))
    if kind == "twins":
        X[:, 1] = X[:, 0] + 1e-5 * X[:, 1]
    else:
        X[:, :10] = np.eye(10)[rng.integers(10, size=4000)]
    X, y = X.astype(np.float32), X @ rng.standard_normal(400) + rng.standard_normal(4000)
    coef, exact = (riata.Ridge(0.01, solver=s).fit(X, y).coef_ for s in ("auto", "cholesky"))
    assert len(outcomes) == 1
    assert np.linalg.norm(coef - exact) < 3e-7 * np.linalg.norm(exact)


@pytest.mark.parametrize("shape", [(2001, 301), (301, 2001)])
@pytest.mark.parametrize(
    ("dtype", "x_unit", "y_unit"),
    [("f4", 2.0**-30, 1e26), ("f4", 2.0**30, 1e-25), ("f8", 1, 1e-170), ("f8", 1, 1e160)],
)
def test_ridge_is_the_same_in_any_units(outcomes, shape, dtype, x_unit, y_unit):
    X, y = correlated(*shape)
    usual = riata.Ridge().fit(X, y).coef_
    coef = riata.Ridge(x_unit**2).fit((X * x_unit).astype(dtype), y * y_unit).coef_.astype(float)
    assert len(outcomes) == 2
    assert_allclose(coef / y_unit * x_unit, usual, atol=3e-7 * np.linalg.norm(usual))


def test_a_design_is_rounded_only_once(outcomes):
    X, y = correlated(5003, 301)
    design = riata.Design(X)
    first, second = (riata.solve(design, y, 2e-3) for _ in range(2))
    assert outcomes == [True]
    assert_allclose(first.coef, second.coef, atol=1e-10)


@pytest.mark.parametrize(("dtype", "order"), LAYOUTS)
@pytest.mark.parametrize("shape", [(4001, 601), (601, 4001)])
@pytest.mark.parametrize(("n_targets", "intercept"), [(None, True), (5, True), (2, False)])
def test_ridge_is_refined_to_its_dtype(outcomes, shape, n_targets, intercept, dtype, order):
    (X, y), weight = correlated(*shape, n_targets), np.arange(shape[0]) % 3 if n_targets else None
    model = riata.Ridge(fit_intercept=intercept).fit(X.astype(dtype, order), y, weight)
    assert outcomes == [True]
    exact = riata.Ridge(fit_intercept=intercept, solver="cholesky").fit(X, y, weight)
    error = np.linalg.norm(model.coef_ - exact.coef_) / np.linalg.norm(exact.coef_)
    assert error < (3e-7 if dtype == "f4" else 1e-9)
    assert_allclose(model.intercept_, exact.intercept_, atol=1e-5 if dtype == "f4" else 1e-8)


@pytest.mark.parametrize("shape", [(4001, 601), (601, 4001)])
def test_ridge_turns_to_the_exact_matrix_too(outcomes, shape):
    rng, (X, y) = np.random.default_rng(1), correlated(*shape)
    X = X[:, :20] @ rng.standard_normal((20, shape[1])) + 1e-4 * X
    fitted = riata.Ridge(1e-2).fit(X, y).predict(X)
    assert outcomes == [False]
    assert_allclose(fitted, riata.Ridge(1e-2, solver="svd").fit(X, y).predict(X), atol=1e-4)
