"""The contestants. Each maps (problem, tol, threads) to coefficients and intercepts by alpha."""

import os
import pickle
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, partial
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import scipy.sparse as sp

import riata

from . import peers
from .peers import approach, by_columns

RSCRIPT = os.environ.get("RSCRIPT") or shutil.which("Rscript")
PEERS_PYTHON = os.environ.get("PEERS_PYTHON")  # an interpreter for the peers that this one lacks


@cache
def is_installed_there(module):
    probe = [PEERS_PYTHON, "-I", "-c", f"import {module}"]
    return bool(PEERS_PYTHON) and not subprocess.run(probe, capture_output=True).returncode


@cache
def server():
    """One for each process that asks, so that imports and compilation are paid for once."""
    command = [PEERS_PYTHON, "-I", peers.__file__]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)


def run_there(name, problem, tol, threads):
    plain = SimpleNamespace(**vars(problem), model=problem.model)
    pickle.dump((name, plain, tol, threads), server().stdin)
    server().stdin.flush()
    return pickle.load(server().stdout)


@dataclass
class Solver:
    run: Callable
    exponents: tuple[int, int]  # of the loosest and the tightest tolerance
    models: str
    extras: str = ""  # which of weight, positive and folds it takes
    module: str | None = None

    def __post_init__(self):
        self.is_here = bool(find_spec(self.module) if self.module else RSCRIPT)
        if self.module and not self.is_here:
            self.run = partial(run_there, self.run.__name__)

    def accepts(self, problem):
        asked = {"weight": problem.weight is not None, "positive": problem.positive}
        asked["folds"] = problem.folds is not None
        return (
            (self.models == "all" or problem.model in self.models.split())
            and all(name in self.extras for name, wanted in asked.items() if wanted)
            and (self.is_here or (self.module is not None and is_installed_there(self.module)))
        )

    @property
    def tolerances(self):
        return 10.0 ** -np.arange(self.exponents[0], self.exponents[1] + 0.1, 0.5)


def run_riata(problem, tol, threads, **extra):
    options = {**problem.options, "n_threads": threads, "alphas": problem.alphas, **extra}
    if tol is not None:
        options["tol"] = tol
    if problem.folds is None:
        path = riata.path(problem.X, problem.y, **options)
    else:
        path = riata.cross_validate(problem.X, problem.y, problem.folds, **options).path
    return path.coef, path.intercept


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


RIATA = Solver(run_riata, (1, 10), "all", "weight positive folds", "riata")
GLMS = "gaussian binomial poisson"
PEERS = {
    "glmnet": Solver(run_glmnet, (4, 14), f"{GLMS} multinomial multitask gamma cox", RIATA.extras),
    "adelie": Solver(peers.run_adelie, (5, 14), f"{GLMS} groups cox", "weight", "adelie"),
    "scikit-learn": Solver(
        peers.run_sklearn, (2, 10), "gaussian multitask", "positive folds", "sklearn"
    ),
    "celer": Solver(peers.run_celer, (2, 10), "gaussian", "positive", "celer"),
    "skglm": Solver(peers.run_skglm, (2, 10), f"{GLMS} groups huber gamma", "positive", "skglm"),
    "liblinear": Solver(peers.run_liblinear, (1, 9), "binomial squared_hinge", "", "sklearn"),
    "glum": Solver(peers.run_glum, (2, 9), "poisson gamma tweedie", "", "glum"),
}
