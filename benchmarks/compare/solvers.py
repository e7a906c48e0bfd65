"""The contestants. Each maps (problem, tol, threads) to coefficients and intercepts by alpha."""

import os
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import scipy.sparse as sp

import riata

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
ENOUGH = 10**6  # iterations


@dataclass
class Solver:
    run: Callable
    exponents: tuple[int, int]  # of the loosest and the tightest tolerance
    models: str
    extras: str = ""  # which of weight, positive and folds it takes
    module: str | None = None

    def accepts(self, problem):
        asked = {"weight": problem.weight is not None, "positive": problem.positive}
        asked["folds"] = problem.folds is not None
        return (
            (find_spec(self.module) if self.module else RSCRIPT) is not None
            and (self.models == "all" or problem.model in self.models.split())
            and all(name in self.extras for name, wanted in asked.items() if wanted)
        )

    @property
    def tolerances(self):
        return 10.0 ** -np.arange(self.exponents[0], self.exponents[1] + 0.1, 0.5)


def run_riata(problem, tol, threads, **extra):
    options = {
        **problem.options,
        "tol": tol,
        "n_threads": threads,
        "alphas": problem.alphas,
        **extra,
    }
    if problem.folds is None:
        path = riata.path(problem.X, problem.y, **options)
    else:
        path = riata.cross_validate(problem.X, problem.y, problem.folds, **options).path
    return path.coef, path.intercept


def approach(problem):
    """Path solvers reach a lone alpha soonest by way of a few larger ones."""
    lone = len(problem.alphas) == 1
    return np.geomspace(problem.alpha_max, problem.alphas[0], 8) if lone else problem.alphas


def by_columns(X):
    return sp.csc_matrix(X, dtype=float) if sp.issparse(X) else np.asfortranarray(X, float)


def run_glmnet(problem, tol, threads):
    X, count = by_columns(problem.X), len(problem.alphas)
    arrays = dict(shape=X.shape, y=problem.y.T, weight=problem.weight, alphas=approach(problem))
    arrays["folds"] = None if problem.folds is None else problem.folds + 1
    arrays["knobs"] = problem.l1_ratio, tol, 0 if problem.positive else -np.inf
    sparse = sp.issparse(X)
    arrays |= dict(values=X.data, indices=X.indices, indptr=X.indptr) if sparse else {"values": X.T}
    family = "mgaussian" if problem.model == "multitask" else problem.family
    with tempfile.TemporaryDirectory() as folder:
        for name, array in arrays.items():
            if array is not None:
                np.asarray(array, float).tofile(Path(folder, name))
        script = Path(__file__).with_name("glmnet.R")
        subprocess.run([RSCRIPT, script, folder, family], check=True, capture_output=True)
        out = {file.stem: np.fromfile(file) for file in Path(folder).glob("*.out")}
    intercept = out["intercept"].reshape(len(out["p"]) - 1, -1)
    shape = len(intercept), intercept.shape[1] * X.shape[1]
    coef = sp.csr_array((out["x"], out["i"].astype(int), out["p"].astype(int)), shape)
    return coef[-count:], intercept[-count:], out["seconds"][0]  # by R's clock, without start-up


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
        "huber": lambda: (datafits.Huber(riata.Huber().delta), solvers.AndersonCD),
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


RIATA = Solver(run_riata, (1, 10), "all", "weight positive folds", "riata")
GLMS = "gaussian binomial poisson"
PEERS = {
    "glmnet": Solver(run_glmnet, (4, 14), f"{GLMS} multinomial multitask gamma cox", RIATA.extras),
    "adelie": Solver(run_adelie, (5, 14), f"{GLMS} groups cox", "weight", "adelie"),
    "scikit-learn": Solver(run_sklearn, (2, 10), "gaussian multitask", "positive folds", "sklearn"),
    "celer": Solver(run_celer, (2, 10), "gaussian", "positive", "celer"),
    "skglm": Solver(run_skglm, (2, 10), f"{GLMS} groups huber gamma", "positive", "skglm"),
    "liblinear": Solver(run_liblinear, (1, 9), "binomial squared_hinge", "", "sklearn"),
    "glum": Solver(run_glum, (2, 9), "poisson gamma tweedie", "", "glum"),
}
