"""Estimators away from their default settings and data, beside scikit-learn at equal accuracy.

    python -m benchmarks.survey [glob ...]      # of 'fit/data', such as 'ridge*/float32-*'

Each library is timed on one thread at the loosest `tol` whose objective is within 1e-6 of the
optimum, as a share of the null objective; and riata also at its default.
"""

import sys
import warnings
from fnmatch import fnmatch

import numpy as np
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

    def loosest(library):
        for tol in 10.0 ** -np.arange(1, 13):
            try:
                with time_limit(PATIENCE):
                    settings = {"tol": tol, "max_iter": 100_000, **params}
                    if value(getattr(library, name)(**settings).fit(X, y)) <= target:
                        break
            except TimeoutError:
                return PATIENCE, True
        seconds, model = measure(library, name, X, y, **settings)
        return seconds, value(model) > target

    (theirs, is_bound), (ours, missed) = loosest(linear_model), loosest(riata)
    default, model = measure(riata, name, X, y, **params)
    assert not missed and value(model) <= target
    return theirs, is_bound, ours, default


def main(globs):
    print("| Fit | Data | scikit-learn, ms | riata, ms | Ratio | At default tol |")
    print("|---|---|--:|--:|--:|--:|")
    for data, make in DATA.items():
        wanted = [fit for fit in FITS if any(fnmatch(f"{fit}/{data}", glob) for glob in globs)]
        X = make() if wanted else None
        for fit in wanted:
            name, kind, share = FITS[fit]
            y = response(X, kind, n_outputs=20 if kind == "multitask" else 5).astype(X.dtype)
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
    main(sys.argv[1:] or ["*"])
