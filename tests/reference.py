"""An independent statement of the problem in NumPy, and small inputs to try it on."""

import os
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.linalg import hadamard
from scipy.special import expit, huber, logsumexp, softmax, xlogy

import riata

HUBER = riata.Huber(1.345)
SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def shared_file(name):
    if not (SHARED_DATA / name).exists():
        pytest.skip(f"{name} is not available")
    return SHARED_DATA / name


def run_glmnet(script, table, folder):
    """The numbers that an R script prints, given a table as the matrix `d`."""
    rscript = os.environ.get("RSCRIPT") or shutil.which("Rscript")
    probe = [rscript, "-e", "library(glmnet)"]
    if not rscript or subprocess.run(probe, capture_output=True).returncode:
        pytest.skip("needs R with glmnet")
    np.savetxt(folder / "data.csv", table, delimiter=",")
    (folder / "fit.R").write_text('d <- as.matrix(read.csv("data.csv", header = FALSE))' + script)
    done = subprocess.run([rscript, "fit.R"], cwd=folder, capture_output=True, check=True)
    return np.array(done.stdout.split(), float)


def real_data(name):
    data = dict(np.load(shared_file(f"{name}.npz")))
    if "indptr" in data:
        parts = data["data"].astype("f4"), data["indices"].astype("i4"), data["indptr"].astype("i4")
        data["X"] = sp.csc_array(parts, shape=tuple(data["shape"]))
    return data


def generic(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((40, 6))
    return X, X @ [2, -1, 0.5, 0, 0, 0] + 0.5 * rng.standard_normal(40), rng


def orthogonal():
    h = hadamard(8).astype(float)
    return h[:, 1:5].copy(), 3 + h[:, 1:5] @ [2, -1, 0.5, 0.05] + 0.3 * h[:, 5]


def simulate(kind="gaussian", n=60, p=12, seed=0):
    """Correlated, uncentred, half-empty columns. Returns X, y and the family."""
    rng = np.random.default_rng(seed)
    X = rng.standard_normal((n, p)) + 0.6 * rng.standard_normal((n, 1)) + 0.3
    X = (X * (rng.random((n, p)) < 0.5) * rng.uniform(0.5, 2, p)).astype("f4").astype("f8")
    eta = X[:, :4] @ rng.standard_normal((min(p, 4), 3)) * 0.6
    noise = rng.standard_normal((n, 3))
    y = {
        "gaussian": lambda: 2 + eta[:, 0] + noise[:, 0],
        "multitask": lambda: 2 + eta + noise,
        "binomial": lambda: (rng.random(n) < expit(eta[:, 0])).astype(float),
        "poisson": lambda: rng.poisson(np.exp(np.clip(eta[:, 0], -3, 3))).astype(float),
        "huber": lambda: 2 + eta[:, 0] + rng.standard_t(2, n),
        "squared_hinge": lambda: (eta[:, 0] + noise[:, 0] > 0).astype(float),
        "gamma": lambda: rng.gamma(2, np.exp(np.clip(eta[:, 0], -3, 3))),
        "tweedie": lambda: rng.gamma(rng.poisson(np.exp(np.clip(eta[:, 0], -3, 3)))),
        "cox": lambda: np.c_[
            np.ceil(5 * rng.exponential(np.exp(-eta[:, 0]))), noise[:, 0] < 0.5, np.arange(n) % 2
        ],
        "multinomial": lambda: np.r_[0, 1, 2, (eta + rng.gumbel(size=(n, 3))).argmax(axis=1)[3:]],
    }[kind]()
    return X, y, {"multitask": "gaussian", "huber": HUBER}.get(kind, kind)


def cox_loss_and_slope(y, eta, s, efron):
    time, stratum, events = y[:, 0], y[:, 2:].sum(axis=1), (y[:, 1] == 1) & (s > 0)
    loss, slope = -(s * eta)[events].sum(), -s * events
    for t, label in {*zip(time[events], stratum[events], strict=True)}:
        tied = events & (time == t) & (stratum == label)
        for k in range(tied.sum()):
            share, mass = efron * k / tied.sum(), s[tied].mean()
            risk = (
                s * np.exp(eta - eta.max()) * (time >= t) * (stratum == label) * (1 - share * tied)
            )
            loss += mass * (np.log(risk.sum() / s[tied].sum() / (1 - share)) + eta.max())
            slope = slope + mass * risk / risk.sum()
    return loss, slope[:, None]


def loss_and_slope(family, y, eta, s):
    """The weighted mean loss, and its derivative in eta. Both y and eta are (n, n_outputs)."""
    if family == "gaussian":
        rows, slope = (y - eta) ** 2 / 2, eta - y
    elif family == "binomial":
        rows = np.logaddexp(0, eta) - y * eta + xlogy(y, y) + xlogy(1 - y, 1 - y)
        slope = expit(eta) - y
    elif family == "poisson":
        rows, slope = np.exp(eta) - y * eta - y + xlogy(y, y), np.exp(eta) - y
    elif family == HUBER:
        rows, slope = huber(1.345, y - eta), np.clip(eta - y, -1.345, 1.345)
    elif family == "squared_hinge":
        short = np.maximum(1 - (2 * y - 1) * eta, 0)
        rows, slope = short**2 / 2, (1 - 2 * y) * short
    elif family == "gamma":
        rows, slope = y / np.exp(eta) + eta - np.log(y) - 1, 1 - y / np.exp(eta)
    elif family == "tweedie":
        root = np.exp(eta / 2)
        rows, slope = 2 * (root - np.sqrt(y)) ** 2 / root, root - y / root
    elif family == "cox" or isinstance(family, riata.Cox):
        return cox_loss_and_slope(y, eta[:, 0], s, getattr(family, "ties", "") == "efron")
    else:
        y = y == np.unique(y)
        rows, slope = y * (logsumexp(eta, axis=1, keepdims=True) - eta), softmax(eta, axis=1) - y
    return s @ rows.sum(axis=1), s[:, None] * slope


class Reference:
    def __init__(self, X, y, **options):
        self.X = X.astype(float) if sp.issparse(X) else np.asarray(X, float)
        n, p = self.X.shape
        self.y, get = np.reshape(y, (n, -1)), options.get
        self.family, self.ratio = get("family", "gaussian"), get("l1_ratio", 1)
        self.s = np.asarray(get("sample_weight", np.ones(n)), float)
        self.s = self.s / self.s.sum()
        self.offset = np.reshape(get("offset", np.zeros(n)), (n, -1))
        self.has_intercept = get("fit_intercept", True) or "cox" in str(self.family).lower()
        self.lower = np.broadcast_to(get("lower", -np.inf), p)
        self.upper = np.broadcast_to(get("upper", np.inf), p)
        self.joint = get("joint", False) or (self.y.shape[1] > 1 and self.family == "gaussian")
        self.grouped = self.joint or "feature_groups" in options
        self.group = np.unique(get("feature_groups", np.arange(p)), return_inverse=True)[1]
        self.factor = np.asarray(get("penalty_factor", np.ones(self.group.max() + 1)), float)
        mean, square = self.s @ self.X, self.s @ (self.X * self.X)
        self.ridge = get("dropout", 0) / (1 - get("dropout", 0)) * square
        spread = np.sqrt(np.maximum(square - self.has_intercept * mean**2, 0))
        self.scale = np.where(spread > 1e-12, spread, 1) if get("standardize") else np.ones(p)

    def _block_norms(self, W):
        """Each coefficient's block's norm, for W of shape (n_outputs, n_features)."""
        squares = np.array([np.bincount(self.group, row**2) for row in W])
        if self.joint:
            squares = np.broadcast_to(squares.sum(axis=0), squares.shape)
        return np.sqrt(squares)[:, self.group]

    def _loss(self, coef, intercept):
        eta = self.X @ np.atleast_2d(coef).T + intercept + self.offset
        return loss_and_slope(self.family, self.y, eta, self.s)

    def _terms(self, coef, alpha):
        strength = alpha * np.where(np.isinf(self.factor), 0, self.factor)[self.group]
        l1 = strength * self.ratio * np.sqrt(np.bincount(self.group))[self.group]
        l2 = strength * (1 - self.ratio) + self.ridge / self.scale**2
        U = np.atleast_2d(coef) * self.scale
        norms = self._block_norms(U)
        return U, U / np.where(norms > 0, norms, 1), l1, l2

    def penalty(self, coef, alpha):
        U, direction, l1, l2 = self._terms(coef, alpha)
        return (l1 * U * direction + l2 * U**2 / 2).sum()

    def objective(self, coef, intercept, alpha):
        return self._loss(coef, intercept)[0] + self.penalty(coef, alpha)

    def violation(self, coef, intercept, alpha):
        """The largest breach of the optimality conditions."""
        slope, (U, direction, l1, l2) = self._loss(coef, intercept)[1], self._terms(coef, alpha)
        W, excluded = np.atleast_2d(coef), np.isinf(self.factor)[self.group]
        assert (self.lower <= W).all() and (self.upper >= W).all() and not W[:, excluded].any()
        pull = -(self.X.T @ slope).T / self.scale - l2 * U - l1 * direction
        pull[((self.upper == W) & (pull > 0)) | ((self.lower == W) & (pull < 0))] = 0
        breach = self._block_norms(pull) - l1 * (self._block_norms(U) == 0)
        free = abs(slope.sum(axis=0)).max() * self.has_intercept
        return max(breach[:, ~excluded].max(initial=0), free)


def assert_optimal(fit, X, y, within=1e-8, **options):
    reference = Reference(X, y, **options)
    point = fit.coef, fit.intercept, fit.alpha
    assert fit.converged
    assert reference.violation(*point) <= within
    assert fit.objective == pytest.approx(reference.objective(*point), rel=1e-9, abs=1e-13)
    assert np.isnan(fit.gap) if fit.alpha == 0 else 0 <= fit.gap <= 1e-6 * fit.objective + 1e-20
