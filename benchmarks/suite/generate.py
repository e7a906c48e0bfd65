"""Seeded data for all the benchmarks."""

import numpy as np
import scipy.sparse as sp
from scipy.signal import lfilter
from scipy.special import expit


def dense(n, p, neighbours=0.0, common=0.0, seed=1):
    """Unit-variance columns, correlated with their `neighbours`, or all through one factor."""
    rng = np.random.default_rng(seed)
    X = lfilter([(1 - neighbours**2) ** 0.5], [1, -neighbours], rng.standard_normal((p, n)), axis=0)
    return (X * (1 - common) ** 0.5 + common**0.5 * rng.standard_normal(n)).T


def words(n, p, per_row, seed=1, dtype=np.float64):
    """CSR rows like tf-idf: column j is drawn with a probability near 1 / (j + 20)."""
    rng = np.random.default_rng(seed)
    columns, values = np.empty((n, per_row), np.int32), np.empty((n, per_row), dtype)
    for rows in np.array_split(np.arange(n), 1 + n * per_row // 2**22):
        drawn = np.sort(20 * (p / 20) ** rng.random((len(rows), per_row)) - 20, axis=1).astype(int)
        drawn = np.maximum.accumulate(drawn - np.arange(per_row), axis=1) + np.arange(per_row)
        columns[rows] = np.minimum(drawn, p - per_row + np.arange(per_row))
        values[rows] = rng.uniform(0.5, 1.5, drawn.shape) * np.log(drawn + 3) / 7 / per_row**0.5
    indptr = np.arange(0, n * per_row + 1, per_row, dtype=np.int32)
    return sp.csr_array((values.ravel(), columns.ravel(), indptr), (n, p))


def one_hot(n, n_factors, n_levels, seed=1):
    """Every level is kept, so the columns are dependent."""
    levels = np.random.default_rng(seed).random((n, n_factors)) ** 2 * n_levels
    columns = (levels.astype(np.int32) + n_levels * np.arange(n_factors, dtype=np.int32)).ravel()
    indptr = np.arange(0, len(columns) + 1, n_factors, dtype=np.int32)
    return sp.csr_array((np.ones(len(columns)), columns, indptr), (n, n_factors * n_levels)).tocsc()


def response(X, kind="gaussian", n_signals=40, n_outputs=5, seed=2):
    """A y of this family (or "multitask") that a few columns explain."""
    rng, (n, p) = np.random.default_rng(seed), X.shape
    coef = np.zeros((p, n_outputs if kind in ("multitask", "multinomial") else 1), X.dtype)
    signals = rng.choice(min(p, 1000) if sp.issparse(X) else p, min(n_signals, p), replace=False)
    coef[signals] = rng.standard_normal((len(signals), coef.shape[1]))
    etas = (X @ coef).astype(float)
    etas = (etas - etas.mean(axis=0)) / etas.std()
    eta, noise = etas[:, 0], rng.standard_normal(etas.shape)
    rate = np.exp(0.6 * eta.clip(-5, 5))
    return {
        "gaussian": lambda: (y := eta + 0.6 * noise[:, 0]) / y.std(),
        "multitask": lambda: etas + 0.6 * noise,
        "binomial": lambda: (rng.random(n) < expit(2.5 * eta)) * 1.0,
        "squared_hinge": lambda: (rng.random(n) < expit(2.5 * eta)) * 1.0,
        "multinomial": lambda: (2 * etas + rng.gumbel(size=etas.shape)).argmax(axis=1) * 1.0,
        "poisson": lambda: rng.poisson(rate) * 1.0,
        "huber": lambda: 2 * eta + rng.standard_t(2, n),
        "gamma": lambda: rng.gamma(2, rate / 2),
        "tweedie": lambda: rng.gamma(rng.poisson(rate)),
        "cox": lambda: np.c_[np.ceil(100 * rng.exponential(1 / rate)), rng.random(n) < 0.7],
    }[kind]()
