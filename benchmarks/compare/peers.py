"""The Python peers. Each maps (problem, tol, threads) to coefficients and intercepts by alpha.

Run as a script, it serves such calls from its standard input. That may be under an older Python
without riata, so the peers are imported in the functions that use them.
"""

import os
import pickle
import sys
import time
import warnings

import numpy as np
import scipy.sparse as sp
from threadpoolctl import threadpool_limits

ENOUGH = 10**6  # iterations
HUBER_DELTA = 1.345


def clock(run, problem, tol, threads):
    """The last coefficients and intercepts of a few runs, and their least time."""
    times = []
    while sum(times) < 0.3:
        start = time.perf_counter()
        coef, intercept, *own_time = run(problem, tol, threads)
        if own_time:
            return coef, intercept, own_time[0]
        times.append(time.perf_counter() - start)
    return coef, intercept, min(times)


def approach(problem):
    """Path solvers reach a lone alpha soonest by way of a few larger ones."""
    lone = len(problem.alphas) == 1
    return np.geomspace(problem.alpha_max, problem.alphas[0], 8) if lone else problem.alphas


def by_columns(X):
    return sp.csc_matrix(X, dtype=float) if sp.issparse(X) else np.asfortranarray(X, float)


def run_adelie(problem, tol, threads):
    import adelie

    X, y, count = by_columns(problem.X), problem.y, len(problem.alphas)
    if sp.issparse(X):
        X = adelie.matrix.sparse(X, method="naive", n_threads=threads)
    if problem.family == "cox":
        glm = adelie.glm.cox(0 * y[:, 0], y[:, 0].copy(), y[:, 1].copy(), tie_method="breslow")
    else:
        glm = getattr(adelie.glm, problem.family)(y, weights=problem.weight)
    state = adelie.grpnet(
        X,
        glm,
        groups=np.arange(0, X.shape[1], problem.group_size),
        alpha=problem.l1_ratio,
        lmda_path=approach(problem),
        intercept=problem.family != "cox",
        tol=tol,
        irls_tol=tol,
        max_iters=100 * ENOUGH,
        early_exit=False,
        progress_bar=False,
        n_threads=threads,
    )
    return state.betas[-count:], state.intercepts[-count:]


def centring(fit_path):
    """Adapt a path function that has no intercept."""

    def run(problem, tol, threads):
        X, y = problem.X, problem.y
        x_mean, y_mean = np.ravel(X.mean(axis=0, dtype=float)), y.mean(axis=0)
        implicit = dict(X_offset=x_mean, X_scale=np.ones(len(x_mean))) if sp.issparse(X) else {}
        X = by_columns(X if implicit else X - x_mean)
        options = dict(alphas=problem.alphas, l1_ratio=problem.l1_ratio, positive=problem.positive)
        coef = np.moveaxis(fit_path(X, y - y_mean, tol=tol, **options, **implicit)[1], -1, 0)
        return coef.reshape(len(coef), -1), y_mean - coef @ x_mean

    return run


def run_sklearn(problem, tol, threads):
    from sklearn.linear_model import ElasticNetCV, enet_path
    from sklearn.model_selection import PredefinedSplit

    if problem.folds is None:
        return centring(lambda *a, **k: enet_path(*a, max_iter=ENOUGH, **k))(problem, tol, threads)
    options = dict(alphas=problem.alphas, l1_ratio=problem.l1_ratio, tol=tol, max_iter=ENOUGH)
    model = ElasticNetCV(cv=PredefinedSplit(problem.folds), n_jobs=threads, **options)
    return model.fit(problem.X, problem.y).coef_, model.intercept_


def run_celer(problem, tol, threads):
    from celer import celer_path

    return centring(lambda *a, **k: celer_path(*a, "lasso", max_iter=500, **k))(
        problem, tol, threads
    )


def run_liblinear(problem, tol, threads):
    from sklearn.linear_model import LogisticRegression
    from sklearn.svm import LinearSVC

    options = dict(tol=tol, max_iter=ENOUGH, intercept_scaling=100, random_state=0)
    fits = [
        LogisticRegression(C=C, l1_ratio=1, solver="liblinear", **options)
        if problem.family == "binomial"
        else LinearSVC(C=C / 2, penalty="l1", dual=False, **options)
        for C in 1 / (len(problem.y) * problem.alphas)
    ]
    fits = [fit.fit(problem.X, problem.y) for fit in fits]
    return np.vstack([fit.coef_ for fit in fits]), [fit.intercept_ for fit in fits]


def run_skglm(problem, tol, threads):
    from skglm import datafits, penalties, solvers

    X, y, size = by_columns(problem.X), problem.y, problem.group_size
    p, options = X.shape[1], dict(tol=tol, max_iter=500, fit_intercept=True)
    groups = np.arange(0, p + 1, size, dtype="i4"), np.arange(p, dtype="i4")
    datafit, solver = {
        "gaussian": lambda: (datafits.Quadratic(), solvers.AndersonCD),
        "huber": lambda: (datafits.Huber(HUBER_DELTA), solvers.AndersonCD),
        "groups": lambda: (datafits.QuadraticGroup(*groups), solvers.GroupBCD),
        "binomial": lambda: (datafits.Logistic(), solvers.ProxNewton),
        "poisson": lambda: (datafits.Poisson(), solvers.ProxNewton),
        "gamma": lambda: (datafits.Gamma(), solvers.ProxNewton),
    }[problem.model]()
    y, points = 2 * y - 1 if problem.family == "binomial" else y, [np.zeros(p + 1)]
    for alpha in problem.alphas:
        if size > 1:
            penalty = penalties.WeightedGroupL2(alpha, np.full(p // size, size**0.5), *groups)
        else:
            penalty = penalties.L1_plus_L2(alpha, problem.l1_ratio, problem.positive)
        w = points[-1].copy()
        points.append(solver(**options).solve(X, y, datafit, penalty, w, X @ w[:p] + w[p])[0])
    return np.array(points)[1:, :p], np.array(points)[1:, p]


def run_glum(problem, tol, threads):
    from glum import GeneralizedLinearRegressor

    options = dict(alpha=list(problem.alphas), alpha_search=True, l1_ratio=problem.l1_ratio)
    family = "tweedie (1.5)" if problem.family == "tweedie" else problem.family
    model = GeneralizedLinearRegressor(family=family, gradient_tol=tol, max_iter=1000, **options)
    model.fit(by_columns(problem.X), problem.y)
    return model.coef_path_, model.intercept_path_


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a peer prints must not reach the answers
    while sys.stdin.buffer.peek():
        name, problem, tol, threads = pickle.load(sys.stdin.buffer)
        with threadpool_limits(threads):
            pickle.dump(clock(globals()[name], problem, tol, threads), answers)
        answers.flush()
