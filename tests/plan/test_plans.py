"""Every plan that can take a problem gives the same fits, which the reference finds optimal."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_allclose
from reference import assert_optimal

import riata
from riata._api.planning import path_by, plan_of
from riata._plan import runner
from riata._plan.routes import ROUTES, Plan

TALL, WIDE = (400, 30), (40, 150)
GENERAL, SQUARED = {"rows", "orthogonal"}, {"rows", "orthogonal", "gram"}
# name: (shape, alphas, options, the routes that must take it)
PROBLEMS = {
    "lasso": (TALL, [0.02], {}, SQUARED | {"low-precision gram"}),
    "lasso path": (WIDE, [0.3, 0.1, 0.05], {"standardize": True}, SQUARED),
    "elastic net": (TALL, [0.1, 0.01], {"l1_ratio": 0.4, "fit_intercept": False}, SQUARED),
    "groups": (TALL, [0.1, 0.03], {"feature_groups": np.arange(30) // 3}, SQUARED),
    "free columns": (TALL, [0.05], {"penalty_factor": np.arange(30) % 3}, SQUARED),
    "weights": (TALL, [0.1, 0.01], {"sample_weight": np.arange(400) % 4}, SQUARED),
    "wide ridge": (WIDE, [1, 0.1], {"l1_ratio": 0}, SQUARED | {"row span"}),
    "bounded ridge": (WIDE, [1, 0.1], {"l1_ratio": 0, "lower": 0}, SQUARED | {"dual newton"}),
    "logistic": (TALL, [0.03, 0.01], {"family": "binomial"}, GENERAL),
    "wide logistic": (WIDE, [0.1], {"family": "binomial", "l1_ratio": 0}, GENERAL | {"row span"}),
    "poisson": (TALL, [0.05], {"family": "poisson", "upper": 0.2}, GENERAL),
    "multinomial": (TALL, [0.02], {"family": "multinomial", "l1_ratio": 0.5}, GENERAL),
}
STORAGES = {
    "dense": (np.asarray, "given"),
    "sparse": (sp.csc_array, "given"),
    "dense copy": (sp.csr_array, "dense copy"),
    "sparse copy": (np.asarray, "sparse copy"),
}


def make(shape, family="gaussian"):
    rng = np.random.default_rng(0)
    X = rng.standard_normal(shape) * (rng.random(shape) < 0.4) * rng.uniform(0.5, 2, shape[1])
    y = X[:, :4] @ [1, -1, 0.5, 0.5] + rng.standard_normal(len(X))
    targets = {
        "gaussian": y,
        "binomial": y > 0,
        "poisson": np.floor(np.exp(y / 3)),
        "multinomial": np.digitize(y, [-0.5, 0.5]),
    }
    return X, targets[family]


@pytest.mark.parametrize("storage", STORAGES)
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("name", PROBLEMS)
def test_a_plan_is_optimal_or_refused(monkeypatch, name, route, storage):
    (shape, alphas, options, routes), (container, form) = PROBLEMS[name], STORAGES[storage]
    (X, y), plan = make(shape, options.get("family", "gaussian")), Plan(route, form)
    needs_dense = route == "low-precision gram" and storage in ("sparse", "sparse copy")
    if route not in routes or needs_dense:
        with pytest.raises(ValueError, match="cannot take"):
            path_by(plan, container(X), y, alphas, **options)
        return
    monkeypatch.setattr(runner, "more_stable", lambda *_: pytest.fail("the route gave up"))
    path = path_by(plan, container(X), y, alphas, tol=1e-11, **options)
    usual = riata.path(X, y, alphas, tol=1e-11, **options)
    assert path.converged.all()
    assert_allclose(path.objective, usual.objective, rtol=1e-10)
    assert_allclose(path.predict(X, kind="link"), usual.predict(X, kind="link"), atol=1e-4)
    for fit in path:
        assert_optimal(fit, X, y, **options)


@pytest.mark.parametrize(
    ("shape", "options", "text"),
    [
        ((5000, 30), {}, "gram, on X as given"),
        ((5000, 30), {"family": "binomial"}, "rows, on X as given"),
        ((5000, 30), {"solver": "gradient"}, "gradient, on X as given"),
        (WIDE, {}, "rows, on X as given"),
        (WIDE, {"l1_ratio": 0}, "row span, on X as given"),
        (WIDE, {"l1_ratio": 0, "lower": 0}, "dual newton, on X as given"),
    ],
)
def test_the_plan_of_a_call_can_be_printed(shape, options, text):
    assert str(plan_of(*make(shape, options.get("family", "gaussian")), **options)) == text
