"""What is compared, and an objective that owes nothing to any of the solvers."""

from dataclasses import dataclass, field

import numpy as np
import scipy.sparse as sp
from scipy.special import huber, logsumexp, xlogy
lazy from sklearn.datasets import load_svmlight_file

import riata

from ..suite.generate import dense, one_hot, response, words
from .peers import HUBER_DELTA


@dataclass
class Problem:
    X: object
    y: np.ndarray
    family: str = "gaussian"
    lowest: float = 1e-2  # of alpha_max
    count: int = 100
    l1_ratio: float = 1.0
    weight: np.ndarray | None = None
    positive: bool = False
    group_size: int = 1
    folds: np.ndarray | None = None
    alphas: np.ndarray = field(init=False)

    def __post_init__(self):
        self.alpha_max = riata.alpha_max(self.X, self.y, **self.options)
        self.alphas = self.alpha_max * np.geomspace(self.lowest, 1, self.count)[::-1]

    @property
    def options(self):
        groups = np.arange(self.X.shape[1]) // self.group_size if self.group_size > 1 else None
        return dict(
            family=riata.Huber(HUBER_DELTA) if self.family == "huber" else self.family,
            l1_ratio=self.l1_ratio,
            sample_weight=self.weight,
            lower=0 if self.positive else None,
            feature_groups=groups,
        )

    @property
    def model(self):
        if self.group_size > 1:
            return "groups"
        return "multitask" if self.family == "gaussian" and self.y.ndim == 2 else self.family

    def objectives(self, coef, intercept):
        """From one row of coefficients per alpha, output by output."""
        coef, n = sp.csr_array(coef, dtype=float), len(self.y)
        weight, values = np.ones(n) if self.weight is None else self.weight, []
        for k, alpha in enumerate(self.alphas):
            W = coef[[k]].toarray().reshape(-1, self.X.shape[1])
            used = W.any(axis=0)
            loss = self._row_losses(self.X[:, used] @ W[:, used].T + intercept[k])
            blocks = W.T if self.model == "multitask" else W.reshape(-1, self.group_size)
            l1 = np.linalg.norm(blocks, axis=1).sum() * self.group_size**0.5
            penalty = self.l1_ratio * l1 + (1 - self.l1_ratio) * (W**2).sum() / 2
            values.append(np.average(loss, weights=weight) + alpha * penalty)
        return np.array(values)

    def _row_losses(self, etas):
        y, eta = self.y, etas[:, 0]
        if self.family == "cox":  # Breslow's ties
            order = np.argsort(-y[:, 0])
            last_tie = np.searchsorted(-y[order, 0], -y[:, 0], "right") - 1
            return y[:, 1] * (np.logaddexp.accumulate(eta[order])[last_tie] - eta)
        return {
            "gaussian": lambda: ((y.reshape(etas.shape) - etas) ** 2).sum(axis=1) / 2,
            "binomial": lambda: np.logaddexp(0, eta) - y * eta,
            "multinomial": lambda: logsumexp(etas, axis=1) - etas[np.arange(len(y)), y.astype(int)],
            "poisson": lambda: np.exp(eta) - y * eta - y + xlogy(y, y),
            "huber": lambda: huber(HUBER_DELTA, y - eta),
            "squared_hinge": lambda: np.maximum(1 - (2 * y - 1) * eta, 0) ** 2 / 2,
            "gamma": lambda: y * np.exp(-eta) + eta - np.log(y) - 1,
            "tweedie": lambda: 2 * (np.exp(eta / 4) - np.sqrt(y) * np.exp(-eta / 4)) ** 2,
        }[self.family]()


def generated(X, kind="gaussian", n_signals=40, n_outputs=5, **arguments):
    family = "gaussian" if kind == "multitask" else kind
    return Problem(X, response(X, kind, n_signals, n_outputs), family, **arguments)


def ten_folds(X, **arguments):
    return generated(X, folds=np.random.default_rng(0).permutation(X.shape[0]) % 10, **arguments)


def from_file(name, family, **arguments):
    """An .npz file with X and y, or with y and CSC's arrays and shape; otherwise svmlight."""
    if name.endswith(".npz"):
        data = np.load(name)
        if "X" in data:
            X = data["X"].astype(float)
        else:
            parts = (
                data["data"].astype(float),
                data["indices"].astype("i4"),
                data["indptr"].astype("i4"),
            )
            X = sp.csc_array(parts, tuple(data["shape"]))
        y = data["y"]
    else:
        X, y = load_svmlight_file(name)
        X = sp.csr_array((X.data, X.indices.astype("i4"), X.indptr.astype("i4")), X.shape)
    if family in ("binomial", "multinomial", "squared_hinge"):
        y = np.unique(y, return_inverse=True)[1]
    return Problem(X, y / (y.std() if family == "gaussian" else 1.0), family, **arguments)


def text():
    return words(20_000, 60_000, 60).tocsc()


def unscaled(X):
    rng = np.random.default_rng(3)
    return np.asfortranarray(
        (X + rng.uniform(0, 20, X.shape[1])) * 10 ** rng.uniform(-1, 1, X.shape[1])
    )


PROBLEMS = {
    "ls-small": lambda: generated(dense(200, 30, 0.5), lowest=1e-3),
    "ls-tall": lambda: generated(dense(20_000, 300, 0.8), lowest=1e-3),
    "ls-wide": lambda: generated(dense(400, 8000, 0.3)),
    "ls-wide-one": lambda: generated(dense(600, 15_000, 0.5), lowest=0.05, count=1),
    "ls-equicorrelated": lambda: generated(dense(300, 3000, common=0.7)),
    "ls-one-hot": lambda: generated(one_hot(20_000, 10, 60), lowest=1e-3),
    "ls-duplicates": lambda: generated(np.asfortranarray(np.tile(dense(400, 1500, 0.5), 3))),
    "ls-unscaled": lambda: generated(unscaled(dense(1000, 1500, 0.5)), lowest=1e-3),
    "ls-dense-solution": lambda: generated(dense(1500, 1000), n_signals=1000, l1_ratio=0.1),
    "ls-dense-one": lambda: generated(np.ascontiguousarray(dense(2000, 1000)), count=1),
    "ls-weights": lambda: generated(dense(500, 5000, 0.6), weight=1.0 + np.arange(500) % 5),
    "ls-positive": lambda: generated(dense(500, 5000, 0.6), positive=True),
    "ls-float32-rows": lambda: generated(np.ascontiguousarray(dense(500, 8000, 0.5), "f4")),
    "ls-text": lambda: generated(text(), lowest=0.03),
    "ls-text-csr-one": lambda: generated(text().tocsr(), lowest=0.03, count=1),
    "binomial-wide": lambda: generated(dense(400, 6000, 0.5), "binomial", lowest=0.03),
    "binomial-tall-one": lambda: generated(dense(30_000, 100, 0.7), "binomial", count=1),
    "binomial-text": lambda: generated(text(), "binomial", lowest=0.05),
    "poisson-one-hot": lambda: generated(one_hot(30_000, 8, 25), "poisson"),
    "multinomial-tall": lambda: generated(dense(4000, 100, 0.6), "multinomial"),
    "multinomial-wide": lambda: generated(dense(300, 3000, 0.6), "multinomial", lowest=0.05),
    "multinomial-text": lambda: generated(text(), "multinomial", lowest=0.1),
    "multitask-tall": lambda: generated(dense(5000, 200, 0.8), "multitask"),
    "multitask-wide": lambda: generated(dense(400, 5000, 0.6), "multitask", lowest=0.05),
    "multitask-many": lambda: generated(dense(1000, 100, 0.5), "multitask", n_outputs=30, count=1),
    "groups-tall": lambda: generated(dense(5000, 500, 0.8), group_size=10),
    "groups-wide": lambda: generated(dense(500, 10_000, 0.6), group_size=5, lowest=0.05),
    "huber": lambda: generated(dense(2000, 500, 0.6), "huber"),
    "squared-hinge": lambda: generated(dense(2000, 300, 0.6), "squared_hinge", count=30),
    "gamma": lambda: generated(dense(5000, 200, 0.6), "gamma"),
    "tweedie": lambda: generated(dense(5000, 200, 0.6), "tweedie"),
    "cox-tall": lambda: generated(dense(5000, 100, 0.6), "cox"),
    "cox-wide": lambda: generated(dense(400, 3000, 0.6), "cox", lowest=0.1),
    "cv-tall": lambda: ten_folds(dense(20_000, 300, 0.8), lowest=1e-3),
    "cv-wide": lambda: ten_folds(dense(400, 8000, 0.3)),
    "cv-text": lambda: ten_folds(text(), lowest=0.03),
}
