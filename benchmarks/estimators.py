"""Times each estimator beside its scikit-learn namesake, at default settings and on one thread.

    python -m benchmarks.estimators [glob ...]      # such as 'Lasso*' or '*/small-*'

A namesake whose objective is more than 1e-6 of the null objective above riata's is timed again at
the loosest `tol` that is not. The CV classes are judged at the penalty that the namesake chose,
and `LogisticRegressionCV`, which reports them, by the fits of its first fold too.
"""

import argparse
import os
import signal
import time
import warnings
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache

import numpy as np
import scipy.sparse as sp
from scipy.special import logsumexp, xlogy
from sklearn import linear_model
from sklearn.model_selection import StratifiedKFold
from threadpoolctl import threadpool_limits

import riata

ACCURACY = 1e-6
PATIENCE = 3.0  # seconds for one of the namesake's fits
SHAPES = {  # rows, columns, density
    "small-dense": (80, 12, 1),
    "small-sparse": (200, 50, 0.1),
    "tall-dense": (10_000, 200, 1),
    "wide-dense": (200, 3000, 1),
    "large-sparse": (4000, 2000, 0.005),
}
OTHER_SHAPES = {
    f"{n}x{p}" + "-sparse" * (density < 1): (n, p, density)
    for n, p, density in [
        *[(442, 10, 1), (100, 30, 1), (50, 200, 1), (1000, 100, 1), (500, 300, 1), (20_000, 50, 1)],
        *[(150, 20, 0.3), (300, 80, 0.1), (100, 500, 0.05), (2000, 300, 0.02), (20_000, 400, 0.01)],
    ]
}
NAMES = [
    *("Lasso", "ElasticNet", "MultiTaskLasso", "MultiTaskElasticNet", "Ridge"),
    *("LogisticRegression", "PoissonRegressor", "lasso_path", "enet_path"),
    *("LassoCV", "ElasticNetCV", "MultiTaskLassoCV", "MultiTaskElasticNetCV", "RidgeCV"),
    "LogisticRegressionCV",
]


@cache
def dataset(shape):
    """Correlated columns of about unit size, ten of which matter; and a y of each kind."""
    (n, p, density), rng = (SHAPES | OTHER_SHAPES)[shape], np.random.default_rng(0)
    if density == 1:
        X = rng.standard_normal((n, p)) + 0.5 * rng.standard_normal((n, 1))
    else:
        X = sp.csr_array(sp.random(n, p, density, "csr", random_state=rng)) * (3 / density) ** 0.5
    eta = X[:, :10] @ rng.standard_normal((10, 3))
    eta /= eta.std()
    Y = 8 * eta + 4 * rng.standard_normal((n, 3))  # so that alpha = 1 keeps some columns
    return X, {
        "Multi": Y,
        "Logis": (Y[:, 0] > 0).astype(float),
        "Poiss": rng.poisson(np.exp(eta[:, 0].clip(-3, 3))).astype(float),
        "": Y[:, 0].copy(),
    }


def objective(name, X, y, coef, intercept, alpha, l1_ratio):
    eta = X @ coef.T + intercept
    eta = eta.reshape(y.shape) if eta.size == y.size else eta
    if eta.shape != y.shape:
        loss = logsumexp(eta, axis=1) - eta[np.arange(len(y)), y.astype(int)]
    elif name.startswith("Logistic"):
        loss = np.logaddexp(0, eta) - y * eta
    elif name.startswith("Poisson"):
        loss = np.exp(eta) - y * eta - y + xlogy(y, y)
    else:
        loss = (y - eta) ** 2 / 2
    sizes = np.linalg.norm(coef, axis=0) if name.startswith("Multi") else abs(coef)
    return loss.sum() / len(y) + alpha * (l1_ratio * sizes + (1 - l1_ratio) * sizes**2 / 2).sum()


def excess(name, X, y, result):
    """How far a result's objective is above the minimum, as a share of the null objective."""
    if not name.endswith("path"):
        found = vars(result)
        ratio = found.get("l1_ratio_", found.get("l1_ratio", float("Lasso" in name)))
        alpha = found.get("alpha_", found.get("alpha")) or 1 / found.get("C_", found.get("C"))
        alpha /= len(y) if name.startswith(("Ridge", "Logistic")) else 1
        fits = [(result.coef_, result.intercept_, alpha)]
    else:
        ratio = 1 if name == "lasso_path" else 0.5
        fits = [(coef, 0, alpha) for alpha, coef in zip(result[0], result[1].T, strict=True)]
    worst = worst_excess(name, X, y, fits, ratio)
    if name == "LogisticRegressionCV":
        train, _ = next(StratifiedKFold().split(X, y))
        path = zip(result.coefs_paths_[0, 0, :, 0], result.Cs_, strict=True)
        fits = [(coef[:-1], coef[-1], 1 / (C * len(train))) for coef, C in path]
        worst = max(worst, worst_excess(name, X[train], y[train], fits, ratio))
    return worst


def worst_excess(name, X, y, fits, ratio):
    family = {"Logis": "binomial", "Poiss": "poisson"}.get(name[:5], "gaussian")
    options = {"family": family, "l1_ratio": ratio, "fit_intercept": not name.endswith("path")}
    best = riata.path(X, y, [alpha for *_, alpha in fits], tol=1e-9, **options).objective
    null = riata.solve(np.zeros((len(y), 1)), y, 1, **options).objective
    return max(np.array([objective(name, X, y, *fit, ratio) for fit in fits]) - best) / null


@contextmanager
def time_limit(seconds):
    """Raises TimeoutError when Python next has control. Windows has no such timer."""
    if not hasattr(signal, "setitimer"):
        yield
        return

    def give_up(*_):
        raise TimeoutError

    signal.signal(signal.SIGALRM, give_up)
    signal.setitimer(signal.ITIMER_REAL, seconds)
    try:
        yield
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)


def measure(library, name, X, y, **params):
    """The least time of the calls that fit in a fifth of a second, and the result."""
    target, times = getattr(library, name), []
    while sum(times) < 0.2:
        start = time.perf_counter()
        result = target(X, y, **params) if name.endswith("path") else target(**params).fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times), result


def measure_namesake(name, X, y, patience):
    """Its time; the settings it needed; and whether that time is only a lower bound."""
    layout = {"use_legacy_attributes": False} if name == "LogisticRegressionCV" else {}
    tighter = [{"tol": 10.0**-k, "max_iter": 100_000} for k in range(4, 13)]
    for params in [{}, *tighter * (name != "RidgeCV")]:  # it has no tol
        label = f"tol={params['tol']:.0e}" if params else "default"
        try:
            with time_limit(patience), warnings.catch_warnings(action="ignore"):
                seconds, result = measure(linear_model, name, X, y, **layout, **params)
        except TimeoutError:
            return patience, f"{label}, stopped", True
        if excess(name, X, y, result) <= ACCURACY:
            return seconds, label, False
    return seconds, f"{label}, still inaccurate", True


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("globs", nargs="*", default=["*"], help="of 'name' or 'name/data'")
    parser.add_argument("--patience", type=float, default=PATIENCE, help="seconds for one fit")
    parser.add_argument("--other", action="store_true", help="use eleven other shapes of X")
    arguments = parser.parse_args()
    print("| Estimator | Data | riata, ms | scikit-learn, ms | Ratio | riata's excess | Namesake |")
    print("|---|---|--:|--:|--:|--:|---|")
    for name in NAMES:
        for shape in OTHER_SHAPES if arguments.other else SHAPES:
            if not any(fnmatch(s, g) for s in (name, f"{name}/{shape}") for g in arguments.globs):
                continue
            X, targets = dataset(shape)
            y = targets.get(name[:5], targets[""])
            serial = {"n_jobs": 1} if name.endswith("CV") and name != "RidgeCV" else {}
            ours, result = measure(riata, name, X, y, **serial)
            patience = max(arguments.patience, 3.2 * ours)
            theirs, label, is_bound = measure_namesake(name, X, y, patience)
            sign = "> " * is_bound
            print(
                f"| {name} | {shape} | {ours * 1e3:.2f} | {sign}{theirs * 1e3:.2f} "
                f"| {sign}{theirs / ours:.2f} | {excess(name, X, y, result):.0e} | {label} |",
                flush=True,
            )


def use_one_core():
    if hasattr(os, "sched_setaffinity"):  # riata takes as many threads as it has usable cores
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})
    threadpool_limits(1)


if __name__ == "__main__":
    use_one_core()
    main()
