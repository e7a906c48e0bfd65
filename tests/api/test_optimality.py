"""Every family, option and storage, judged by the independent optimality check."""

import numpy as np
import pytest
import scipy.sparse as sp
from cases import CASES, KINDS, STORAGES, case
from reference import Reference, assert_optimal, simulate

import riata


@pytest.mark.parametrize("storage", ["rows32", "columns", "csc", "csr32"])
@pytest.mark.parametrize("shape", [(60, 12), (40, 90)])
@pytest.mark.parametrize(("kind", "name"), CASES)
def test_path_and_single_fit_are_optimal(kind, name, shape, storage):
    X, y, options = case(kind, name, *shape)
    stored = STORAGES[storage](X)
    path = riata.path(stored, y, alphas=6, alpha_min_ratio=0.03, **options)
    for fit in [*path, riata.solve(stored, y, path.alphas[-1], **options)]:
        assert_optimal(fit, X, y, **options)


@pytest.mark.parametrize("storage", ["rows", "csc"])
@pytest.mark.parametrize(("kind", "name"), CASES)
def test_sweeps_alone_reach_the_tolerance(kind, name, storage):
    X, y, options = case(kind, name, 40, 90)
    options.pop("update", None)
    exact = riata.path(X, y, alphas=6, alpha_min_ratio=0.05, **options)
    swept = riata.path(STORAGES[storage](X), y, alphas=exact.alphas, memory_budget=0, **options)
    assert swept.converged.all()
    assert (swept.objective - exact.objective <= swept.gap + 1e-13).all()
    assert (swept.gap <= 1e-6 * swept.objective).all()


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_gap_bounds_the_excess_away_from_the_optimum(kind, name):
    X, y, options = case(kind, name, 40, 90)
    options.pop("update", None)
    alpha = riata.alpha_max(X, y, **options) / 10
    best, reference = riata.solve(X, y, alpha, **options), Reference(X, y, **options)
    gap = riata.duality_gap(X, y, best.coef, best.intercept, alpha, **options)
    assert 0 <= gap <= 1e-8 * best.objective
    for max_iter in 0, 1, 3, 10:
        fit = riata.solve(X, y, alpha, max_iter=max_iter, memory_budget=0, warn=False, **options)
        assert fit.n_iter <= max_iter
        objective = reference.objective(fit.coef, fit.intercept, alpha)
        assert fit.objective == pytest.approx(objective)
        assert objective - best.objective <= fit.gap + 1e-13
        intercept = fit.intercept + 0.2 * reference.has_intercept
        excess = reference.objective(fit.coef, intercept, alpha) - best.objective
        for stored in X, sp.csr_array(X):
            gap = riata.duality_gap(stored, y, fit.coef, intercept, alpha, **options)
            assert excess - 1e-13 <= gap < np.inf


@pytest.mark.parametrize(("kind", "name"), [c for c in CASES if c[1] not in ("ridge", "box")])
def test_alpha_max_is_where_the_first_coefficient_enters(kind, name):
    X, y, options = case(kind, name)
    top = riata.alpha_max(X, y, **options)
    path = riata.path(X, y, alphas=[10 * top, top, 0.999 * top], **options)
    assert path.n_nonzero[0] == path.n_nonzero[1] < path.n_nonzero[2]
    assert riata.path(X, y, alphas=2, **options).alphas[0] == pytest.approx(top)


@pytest.mark.parametrize("kind", KINDS)
def test_no_penalty(kind):
    X, y, family = simulate(kind, 200, 6)
    for stored in X, sp.csr_array(X):
        fit = riata.solve(stored, y, 0, family=family)
        assert_optimal(fit, X, y, family=family)
        assert fit.kkt_residual < 1e-9


@pytest.mark.parametrize("kind", KINDS)
def test_any_start_gives_the_same_fit(kind):
    X, y, family = simulate(kind)
    cold = riata.solve(X, y, 0.05, family=family)
    start = np.random.default_rng(0).standard_normal(cold.coef.shape)
    for stored in X, sp.csc_array(X):
        warm = riata.solve(stored, y, 0.05, family=family, coef_init=start)
        np.testing.assert_allclose(warm.coef, cold.coef, atol=1e-8)
    assert riata.solve(X, y, 0.05, family=family, coef_init=cold.coef).n_iter <= cold.n_iter


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("shape", [(3000, 40), (150, 3000)])
@pytest.mark.parametrize("name", ["plain", "origin", "everything", "groups"])
def test_long_paths_through_gram_matrices_and_shadows(name, shape, storage):
    X, y, options = case("gaussian", name, *shape)
    path = riata.path(STORAGES[storage](X), y, alphas=40, alpha_min_ratio=0.05, **options)
    reference = Reference(X, y, **options)
    assert path.converged.all()
    for fit in path:
        assert reference.violation(fit.coef, fit.intercept, fit.alpha) < 1e-6


@pytest.mark.parametrize("storage", ["rows", "csc"])
@pytest.mark.parametrize("name", ["origin", "standardized", "weights", "offset"])
@pytest.mark.parametrize("kind", KINDS)
def test_ridge_without_a_factor_is_within_its_gap(kind, name, storage):
    X, y, options = case(kind, name, 80, 40)
    options["l1_ratio"], alphas = 0, [1, 0.3, 0.1, 1e-3]
    exact, reference = riata.path(X, y, alphas, **options), Reference(X, y, **options)
    path = riata.path(STORAGES[storage](X), y, alphas, memory_budget=0, **options)
    assert path.converged.all() and (path.gap <= 1e-6 * path.objective).all()
    for fit, best in zip(path, exact.objective, strict=True):
        objective = reference.objective(fit.coef, fit.intercept, fit.alpha)
        assert objective == pytest.approx(fit.objective, rel=1e-10)
        assert objective - best <= fit.gap + 1e-13
