"""The proof holds on the columns that users have. RIATA_EXAMPLES=20000 tries far more of them.

A fit is judged in extended precision, beside every rival point that can be found.
"""

import os

import dask.array as da
import numpy as np
import pytest
import scipy.sparse as sp
from reference import HUBER, Reference, loss_and_slope
from scipy.sparse.linalg import aslinearoperator

import riata

N_EXAMPLES = int(os.environ.get("RIATA_EXAMPLES", 150))
HARD_SEEDS = [
    20284,  # the rounding of sparse sums
    20729,  # a stream's false null vector
    *[20550, 20865, 22111],  # wide fits to columns in far apart units
    *[26568, 26627],  # classes whose groups hold dependent columns
    *[23022, 23282, 26212],  # rows without curvature
    *[23523, 23886],  # a weak L2 term along a null space that is known only roughly
    *[24035, 24331],  # the shortest of the fits that interpolate
]
FAMILIES = [
    *["gaussian"] * 4,
    *["multitask", "binomial", "multinomial", "poisson", "gamma", "tweedie", "cox"],
    *[HUBER, "squared_hinge"],
]
pytestmark = pytest.mark.skipif(np.finfo(np.longdouble).eps > 1e-18, reason="no extended precision")


def columns(rng, n):
    """One to three columns of some kind, and a signal of unit size that they can explain."""
    z, kind = rng.standard_normal(n), rng.integers(11)
    start, year = 1.7e9 + 3e8 * rng.random(n), rng.integers(1990, 2025, n).astype(float)
    counts, unit = rng.poisson(3, (2, n)).astype(float), 10.0 ** rng.integers(-8, 13)
    return [
        ([z], z),
        ([z * unit], z),
        ([z + 10.0 ** rng.integers(2, 9)], z),
        ([start, start + 10.0 ** rng.integers(0, 5) * (3 + z)], z),
        ([year ** (k + 1) for k in range(rng.integers(2, 5))], ((year - 2007) / 12) ** 2),
        ([1e6 + np.arange(n)], 0 * z),
        ([*counts, counts.sum(axis=0)], counts[0] / 3),
        ([np.where(rng.random(n) < 0.05, 99999, z)], z),
        ([z * unit, z * unit], z),
        ([*np.eye(3)[np.arange(n) % 3].T], np.arange(n) % 3 - 1),
        ([np.ones(n), z + 1e6], z),
    ][kind]


def draw(seed):
    rng = np.random.default_rng(seed)
    is_wide, family = rng.random() < 0.2, FAMILIES[rng.integers(len(FAMILIES))]
    n = 30 if is_wide else rng.choice([120, 300])
    parts, signals = zip(*(columns(rng, n) for _ in range(rng.integers(1, 5))), strict=True)
    X = np.transpose([column for part in parts for column in part])
    if is_wide:
        X = np.c_[X, rng.standard_normal((n, n + 10))]
    eta, noise = np.clip(np.mean(signals, axis=0), -2, 2), rng.standard_normal((3, n))
    y = {
        "gaussian": lambda: np.mean(signals, axis=0) + rng.choice([1, 1, 1e-3, 1e-8]) * noise[0],
        "multitask": lambda: (eta + noise[:2]).T,
        "multinomial": lambda: (np.outer([0, 0.5, -0.5], eta) + noise).argmax(axis=0),
        "poisson": lambda: rng.poisson(np.exp(eta)),
        "gamma": lambda: rng.gamma(2, np.exp(eta)),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(eta))),
        "cox": lambda: np.c_[np.ceil(5 * rng.exponential(np.exp(-eta))), noise[0] < 1],
        HUBER: lambda: eta + rng.standard_t(2, n),
    }.get(family, lambda: 1.0 * (eta + 2 * noise[0] > 0))()
    p = X.shape[1]
    choices = {
        "l1_ratio": rng.choice([0, 0, 0.5]),
        "sample_weight": rng.integers(1, 4, n),
        "standardize": True,
        "fit_intercept": False,
        "penalty_factor": rng.choice([0, 1, 1, 3], p),
        "lower": rng.choice([0, -np.inf], p),
        "feature_groups": rng.integers(0, 1 + p // 2, p),
    }
    options = {name: value for name, value in choices.items() if rng.random() < 0.25}
    if family == "multitask" or "feature_groups" in options:
        options.pop("lower", None)
    if "feature_groups" in options:
        options.pop("penalty_factor", None)
    options["family"] = "gaussian" if family == "multitask" else family
    alphas = [0, 1e-12, 1e-9, 1e-6, 1e-3, 0.03]
    if is_wide and options["family"] != "gaussian":  # which would have no minimiser
        alphas = alphas[4 if family == "cox" else 3 :]
        options.pop("penalty_factor", None)
    return X, y, rng.choice(alphas), options, rng


def exact_objective(X, y, alpha, options, coef, intercept):
    """And how far the rounding of the coefficients themselves may move it."""
    reference, W = Reference(X, y, **options), np.atleast_2d(coef)
    if options.get("standardize"):
        centred = X - reference.has_intercept * (X[0] + reference.s @ (X - X[0]))
        spread = np.sqrt(reference.s @ centred**2)
        reference.scale = np.where(spread > 0, spread, 1)
    eta = X.astype(np.longdouble) @ W.T + intercept
    if options["family"] == "cox":
        eta -= eta.mean()
    with np.errstate(all="ignore"):
        loss = loss_and_slope(options["family"], reference.y, eta.astype(float), reference.s)[0]
    error = 4 * np.finfo(float).eps * (abs(X) @ abs(W.T) + abs(intercept) + 1).max()
    slope = np.sqrt(2 * abs(loss)) if options["family"] == "gaussian" else 1 + abs(loss)
    return loss + reference.penalty(coef, alpha), error * (error + slope)


def on_orthogonal_columns(X, y, options):
    """The unpenalised fit, by way of a well-conditioned problem with the same predictions."""
    intercept = Reference(X, y, **options).has_intercept
    centre = X.mean(axis=0) * intercept
    scale = np.linalg.norm(X - centre, axis=0)
    scale[scale == 0] = np.inf
    U, values, V = np.linalg.svd((X - centre) / scale, full_matrices=False)
    kept = values > 1e-13 * values[0]
    plain = {k: options[k] for k in options.keys() & {"family", "sample_weight", "fit_intercept"}}
    fit = riata.solve(U[:, kept], y, 0, warn=False, **plain)
    coef = fit.coef / values[kept] @ V[kept] / scale
    return coef, fit.intercept - coef @ centre


def fits(X, y, alpha, options, rng):
    """Each route's name, whether it has rows to go back to, and its fit."""
    quiet, gaussian = options | {"warn": False}, options["family"] == "gaussian"
    first = riata.solve(X, y, alpha, **quiet)
    yield "solve", True, first
    yield "sparse", True, riata.solve(sp.csr_array(X), y, alpha, **quiet)
    yield "path", True, riata.path(X, y, [1, 1e-2 + alpha, 10 * alpha, alpha], **quiet)[-1]
    wild = (first.coef + 1) * 10.0 ** rng.integers(-3, 6, first.coef.shape)
    yield "wild start", True, riata.solve(X, y, alpha, coef_init=wild, **quiet)
    update = rng.choice(["residual", "covariance"])
    yield update, True, riata.solve(X, y, alpha, update=update, **quiet)
    yield "cut short", False, riata.solve(X, y, alpha, max_iter=rng.integers(4), **quiet)
    yield "gradient", False, riata.solve(X, y, alpha, solver="gradient", max_iter=20, **quiet)
    if not options.get("standardize"):
        yield "operator", False, riata.solve(aslinearoperator(X), y, alpha, max_iter=20, **quiet)
    if gaussian:
        search = riata.cross_validate(X, y, 3, alphas=[1, 1e-2 + alpha, alpha], **quiet)
        yield "search", True, search.path[-1]
        weight = quiet.pop("sample_weight", np.ones(len(X)))
        chunks = zip(*(np.split(part, 3) for part in (X, y, weight)), strict=True)
        yield "stream", False, riata.solve_stream(chunks, alpha, **quiet)
    if y.ndim == 1 and options["family"] in ("gaussian", "binomial") and rng.random() < 0.3:
        yield "dask", True, riata.solve(da.from_array(X, (60, -1)), y, alpha, warn=False, **options)


@pytest.mark.parametrize("seed", sorted({*range(N_EXAMPLES), *HARD_SEEDS}))
def test_no_known_point_beats_a_fit_by_more_than_its_gap(seed):
    X, y, alpha, options, rng = draw(seed)
    found = list(fits(X, y, alpha, options, rng))
    rivals = [(fit.coef, fit.intercept) for *_, fit in found]
    if "lower" not in options:
        rivals.append(on_orthogonal_columns(X, y, options))
    values = np.array([exact_objective(X, y, alpha, options, *rival)[0] for rival in rivals])
    best = values[np.isfinite(values)].min()
    for route, has_rows, fit in found:
        objective, rounding = exact_objective(X, y, alpha, options, fit.coef, fit.intercept)
        rounding += 1e-13 * objective + (1e-10 if route == "stream" else 1e-19)
        # A wide fit this near interpolation may be out of reach. It must then say so.
        assert fit.converged or not has_rows or (len(X) < len(X.T) and alpha == 1e-12), route
        if alpha:
            assert objective - best <= fit.gap + rounding, route
        if fit.converged:
            assert objective - best <= 1e-6 * objective + rounding, route
        if fit.converged or route != "stream":
            assert abs(fit.objective - objective) <= 1e-6 * objective + rounding, route
