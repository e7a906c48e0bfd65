"""Seeded random problems. RIATA_EXAMPLES=20000 runs them for far longer."""

import os

import numpy as np
import pytest
import scipy.sparse as sp
from cases import KINDS, STORAGES
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from reference import Reference, simulate

import riata

N_EXAMPLES = int(os.environ.get("RIATA_EXAMPLES", 150))
seeded = settings(max_examples=N_EXAMPLES, derandomize=True, deadline=None, database=None)


@st.composite
def problems(draw):
    kind, n, p = draw(st.sampled_from(KINDS)), draw(st.integers(8, 80)), draw(st.integers(1, 60))
    seed = draw(st.integers(0, 10**6))
    (X, y, family), rng = simulate(kind, n, p, seed), np.random.default_rng(seed)
    if draw(st.booleans()):
        X[:, -1] = draw(st.sampled_from([0, 1])) * X[:, 0]
    choices = {
        "l1_ratio": draw(st.sampled_from([0, 0.01, 0.5, 0.999])),
        "sample_weight": rng.integers(0, 4, n) + (np.arange(n) < 3),
        "offset": rng.standard_normal(n),
        "standardize": True,
        "fit_intercept": False,
        "selection": "random",
        "update": draw(st.sampled_from(["residual", "covariance"])),
        "penalty_factor": rng.choice([0.3, 1, 5, np.inf, 0 if family == "gaussian" else 1], p),
        "lower": -rng.random(p).round(1),
        "upper": 0.25,
        "feature_groups": rng.integers(0, 1 + p // 3, p),
        "joint": True,
    }
    options = {name: value for name, value in choices.items() if draw(st.integers(0, 3)) == 3}
    if kind != "multinomial":
        options.pop("joint", None)
    if kind == "multitask" or options.keys() & {"feature_groups", "joint"}:
        options = {k: v for k, v in options.items() if k not in ("lower", "upper")}
    if "feature_groups" in options:
        options.pop("penalty_factor", None)
    options["family"] = family
    try:
        top = riata.alpha_max(X, y, **options)
    except ValueError:  # one class, or no events
        top = 0
    assume(top > 1e-6)
    return X, y, top * draw(st.sampled_from([0.9, 0.2, 0.02, 1e-3])), options


@seeded
@given(problems(), st.sampled_from(list(STORAGES)), st.integers(0, 6))
def test_fits_are_optimal_and_gaps_are_bounds(problem, storage, max_iter):
    X, y, alpha, options = problem
    reference = Reference(X, y, **options)
    fit = riata.solve(STORAGES[storage](X), y, alpha, **options)
    least = reference.objective(fit.coef, fit.intercept, alpha)
    assert_allclose(fit.objective, least, rtol=1e-8, atol=1e-13)
    assert reference.violation(fit.coef, fit.intercept, alpha) < 1e-4
    rough = riata.solve(STORAGES[storage](X), y, alpha, max_iter=max_iter, warn=False, **options)
    assert reference.objective(rough.coef, rough.intercept, alpha) - least <= rough.gap + 1e-11


@seeded
@given(problems(), st.sampled_from([1e-7, 1e7]))
def test_order_units_and_shifts_change_nothing(problem, unit):
    X, y, alpha, options = problem
    objective, rng = riata.solve(X, y, alpha, **options).objective, np.random.default_rng(0)
    rows, columns = rng.permutation(len(X)), rng.permutation(X.shape[1])
    moved = {
        name: value[rows if name in ("sample_weight", "offset") else columns]
        if np.ndim(value)
        else value
        for name, value in options.items()
    }
    shifted = X[rows][:, columns] + 1e4 * options.get("fit_intercept", True) * (columns == 0)
    assert_allclose(
        riata.solve(sp.csr_array(shifted), y[rows], alpha, **moved).objective, objective, 2e-6
    )
    if options["family"] == "gaussian" and "l1_ratio" not in options:
        scaled = {
            k: v * unit if k in ("offset", "lower", "upper") else v for k, v in options.items()
        }
        assert_allclose(
            riata.solve(X, y * unit, alpha * unit, **scaled).objective, objective * unit**2, 2e-6
        )


@pytest.mark.parametrize("alphas", [np.geomspace(1e-2, 1e-4, 60), np.linspace(1e-2, 1e-4, 60)])
def test_a_curved_path_with_a_repeated_alpha_gives_the_lone_fits(alphas):
    X, y, _ = simulate("multitask", 200, 12)
    path = riata.path(X, y, np.repeat(alphas, 1 + (np.arange(60) == 20)))
    for k in 10, 21, 22, 60:
        assert_allclose(path[k].coef, riata.solve(X, y, path.alphas[k]).coef, atol=1e-10)
