"""Estimators away from their default settings and data, beside scikit-learn at equal accuracy.

    python -m benchmarks.survey [glob ...]      # of 'fit/data', such as 'ridge*/float32-*'
    python -m benchmarks.survey --random 0 300  # one random fit and X for each of these seeds

Each library is timed on one thread at the loosest `tol` whose objective is within 1e-6 of the
optimum, as a share of the null objective; and riata also at its default.
"""

import argparse
import warnings
from fnmatch import fnmatch

import numpy as np
import scipy.sparse as sp
from sklearn import linear_model

import riata

from .estimators import ACCURACY, measure, objective, time_limit, use_one_core
from .suite.generate import dense, one_hot, response, words

PATIENCE = 2.0  # seconds for one of scikit-learn's fits
DATA = {
    "1000x100": lambda: dense(1000, 100, 0.5).copy("C"),
    "300x1000": lambda: dense(300, 1000, 0.3),
    "100000x20": lambda: dense(100_000, 20, 0.3).copy("C"),
    "2000x1000": lambda: dense(2000, 1000).copy("C"),
    "50x20000": lambda: dense(50, 20_000, 0.5).copy("C"),
    "float32-tall": lambda: dense(20_000, 300, 0.5).astype(np.float32, "C"),
    "float32-wide": lambda: dense(500, 5000, 0.5).astype(np.float32, "C"),
    "text": lambda: words(5000, 20_000, 40),
    "one-hot": lambda: one_hot(20_000, 10, 50).tocsr(),
}
FITS = {  # the class, the kind of y, and alpha as a share of alpha_max if it is not the default
    "lasso-sparse": ("Lasso", "gaussian", 0.3),
    "lasso-dense": ("Lasso", "gaussian", 0.01),
    "elastic-net": ("ElasticNet", "gaussian", 0.02),
    "lasso-targets": ("Lasso", "multitask", 0.05),
    "multitask-sparse": ("MultiTaskLasso", "multitask", 0.3),
    "multitask-dense": ("MultiTaskLasso", "multitask", 0.03),
    "ridge": ("Ridge", "gaussian", None),
    "ridge-targets": ("Ridge", "multitask", None),
    "logistic": ("LogisticRegression", "binomial", None),
    "multinomial": ("LogisticRegression", "multinomial", None),
    "poisson": ("PoissonRegressor", "poisson", None),
}


def compare(name, X, y, share):
    """Seconds for scikit-learn, whether that is only a lower bound, and riata's two times."""
    params = {"alpha": share * riata.alpha_max(X, y)} if share else {}
    wide = X.astype(float)
    best = getattr(riata, name)(**params, tol=1e-10).fit(wide, y)
    alpha = getattr(best, "alpha", 1) / (len(y) if name.startswith(("Ridge", "Logistic")) else 1)
    ratio = getattr(best, "l1_ratio", 0)

    def value(model, X=wide):
        coefficients = model.coef_.astype(float), model.intercept_
        return objective(name, X, y.astype(float), *coefficients, alpha, ratio)

    nothing = np.zeros((len(y), 1))
    target = value(best) + ACCURACY * value(getattr(riata, name)().fit(nothing, y), nothing)

    def loosest(library, patience):
        for tol in 10.0 ** -np.arange(1, 13):
            try:
                with time_limit(patience):
                    settings = {"tol": tol, "max_iter": 100_000, **params}
                    if value(getattr(library, name)(**settings).fit(X, y)) <= target:
                        break
            except TimeoutError:
                return patience, True
        seconds, model = measure(library, name, X, y, **settings)
        return seconds, value(model) > target

    ours, missed = loosest(riata, 30 * PATIENCE)
    theirs, is_bound = loosest(linear_model, max(PATIENCE, 2 * ours))
    default, model = measure(riata, name, X, y, **params)
    assert not missed and value(model) <= target
    return theirs, is_bound, ours, default


def random_matrix(rng):
    """A name, and X of any kind, shape and layout, with up to a few million entries."""

    def between(low, high):
        return low * (high / low) ** rng.random()

    size, ratio, seed = between(2e4, 3e6), between(0.02, 500), rng.integers(2**31)
    n = max(int((size * ratio) ** 0.5), 40)
    p = max(int(size / n), 5)

    def low_rank():
        rank = min(n, p, 100)
        factors = rng.standard_normal((n, rank)) / np.arange(1, rank + 1) ** 0.7
        return factors @ rng.standard_normal((rank, p)) + 0.1 * rng.standard_normal((n, p))

    def scattered():
        density = rng.choice([0.003, 0.02, 0.1, 0.5])
        rows, columns = (int(side * min(density**-0.5, 5)) for side in (n, p))
        return sp.csr_array(sp.random(rows, columns, density, random_state=rng)) / density**0.5

    def sizes(*ranges):
        return (int(between(*ends)) for ends in ranges)

    kinds = {
        "neighbours": lambda: dense(n, p, rng.choice([0, 0.5, 0.9, 0.99]), seed=seed),
        "common": lambda: dense(n, p, common=rng.choice([0.3, 0.9]), seed=seed),
        "low-rank": low_rank,
        "unscaled": lambda: (
            (dense(n, p, 0.5, seed=seed) + 5 * rng.random(p)) * 100 ** rng.random(p) / 10
        ),
        "pixels": lambda: dense(n, p, 0.9, 0.1, seed).clip(0),
        "text": lambda: words(*sizes((300, 30_000), (2000, 100_000), (8, 80)), seed),
        "one-hot": lambda: one_hot(*sizes((500, 50_000), (3, 20), (4, 300)), seed),
        "scattered": scattered,
    }
    kind, by_rows = rng.choice(list(kinds)), rng.random() < 0.7
    X = kinds[kind]()
    X = X.asformat("csr" if by_rows else "csc") if sp.issparse(X) else X.copy("FC"[by_rows])
    return f"{kind} {X.shape[0]}x{X.shape[1]}", X


def listed_cases(globs):
    for data, make in DATA.items():
        wanted = [fit for fit in FITS if any(fnmatch(f"{fit}/{data}", glob) for glob in globs)]
        X = make() if wanted else None
        yield from ((fit, data, X, 20 if FITS[fit][1] == "multitask" else 5) for fit in wanted)


def random_cases(seeds):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        data, X = random_matrix(rng)
        yield rng.choice(list(FITS)), f"{data}, seed {seed}", X, rng.choice([3, 8])


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("globs", nargs="*", default=["*"], help="of 'fit/data'")
    parser.add_argument("--random", nargs=2, type=int, metavar=("FIRST", "STOP"), help="seeds")
    arguments = parser.parse_args()
    seeds = arguments.random and range(*arguments.random)
    print("| Fit | Data | scikit-learn, ms | riata, ms | Ratio | At default tol |")
    print("|---|---|--:|--:|--:|--:|")
    for fit, data, X, n_outputs in random_cases(seeds) if seeds else listed_cases(arguments.globs):
        name, kind, share = FITS[fit]
        y = response(X, kind, n_outputs=n_outputs).astype(X.dtype)
        theirs, is_bound, ours, default = compare(name, X, y, share)
        sign = "> " * int(is_bound)
        print(
            f"| {fit} | {data} | {sign}{theirs * 1e3:.1f} | {ours * 1e3:.1f} "
            f"| {sign}{theirs / ours:.2f} | {sign}{theirs / default:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    use_one_core()
    warnings.simplefilter("ignore")  # accuracy is judged by the objective
    main()
