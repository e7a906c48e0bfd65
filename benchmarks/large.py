"""Memory and scaling: python -m benchmarks.large [sparse | larger | mapped | huge | dask]

It needs Linux; for `larger`, 12 GB of memory; and for `huge`, 18 GB of temporary disk space.
"""

import ctypes
import logging
import multiprocessing
import re
import resource
import sys
import tempfile
import time
import timeit
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import scipy.sparse as sp
lazy import dask.array as da
lazy from dask_glm import algorithms, families
lazy from distributed import Client

import riata

from .suite.generate import dense, response, words


def megabytes(field):
    return int(re.search(rf"{field}:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(name, fit, heap_limit=None, repeats=1):
    """Print a fit's least time and the peak memory that it adds, from a process of its own."""

    def work():
        ctypes.CDLL(None).malloc_trim(0)  # or memory freed earlier would be reused unseen
        Path("/proc/self/clear_refs").write_text("5")
        if heap_limit:  # mapped files do not count against it
            limit = int(megabytes("VmData") * 2**20 + heap_limit)
            resource.setrlimit(resource.RLIMIT_DATA, (limit, limit))
        before, start = megabytes("VmRSS"), time.perf_counter()
        path = fit()
        seconds = time.perf_counter() - start
        memory = (
            f"< {heap_limit / 2**20:.0f}" if heap_limit else f"{megabytes('VmHWM') - before:.0f}"
        )
        assert path.converged.all()
        seconds = min([seconds, *timeit.repeat(fit, number=1, repeat=repeats - 1)])
        print(f"| {name} | {seconds:.2f} | {memory} | {path.n_nonzero[-1]} |", flush=True)

    child = multiprocessing.get_context("fork").Process(target=work)
    child.start()
    child.join()


def sparse(scales=(1, 10)):
    grid = dict(alphas=20, alpha_min_ratio=0.1)
    for scale in scales:
        rows = words(200_000 * scale, 500_000 * scale, 50, dtype=np.float32)
        y, labels = response(rows), response(rows, "binomial")
        for X in rows, rows.tocsc():
            fits = {
                "least squares": partial(riata.path, X, y, **grid),
                "logistic": partial(riata.path, X, labels, family="binomial", **grid),
                "3-fold CV": lambda X=X, y=y: riata.cross_validate(X, y, 3, **grid).path,
            }
            for name, fit in fits.items():
                measure(f"{X.nnz / 1e6:.0f}M {X.format}, {name}", fit, repeats=3)


def larger():
    """Neither size fits the cache, or the least budget for copies."""
    sparse((4, 40))


def mapped():
    with tempfile.TemporaryDirectory() as folder:
        X = np.lib.format.open_memmap(f"{folder}/X.npy", "w+", np.float32, (10_000, 50_000))
        for seed, rows in enumerate(np.split(X, 20)):
            rows[:] = np.random.default_rng(seed).random(rows.shape, np.float32)
        y, X = response(X), np.load(f"{folder}/X.npy", "r")
        measure("2 GB dense map", lambda: riata.path(X, y, 10, 0.2, memory_budget=1e8), 4e8)


def huge():
    """One band of rows repeated, so that the answer is known from the band alone."""
    band = words(20_000, 100_000, 1000, dtype=np.float32)
    y, copies = response(band), 108
    with tempfile.TemporaryDirectory() as folder:
        X = sp.csr_array((20_000 * copies, 100_000), dtype=np.float32)
        for part in "data", "indices":
            with open(f"{folder}/{part}", "wb") as file:
                for _ in range(copies):
                    getattr(band, part).tofile(file)
            setattr(X, part, np.memmap(f"{folder}/{part}", getattr(band, part).dtype, "r"))
        X.indptr = 1000 * np.arange(X.shape[0] + 1)

        def fit():
            path = riata.path(X, np.tile(y, copies), 2, 0.7)
            assert np.allclose(path.objective, riata.path(band, y, path.alphas).objective, 1e-6)
            return path

        measure(f"{X.nnz / 1e9:.2f} billion entries, CSR map", fit, 2e9)


def dask():
    """dask-glm is given more iterations until it is within 1e-6 of the null objective."""
    X, height = np.ascontiguousarray(dense(200_000, 100, 0.7)), 25_000
    cluster = dict(n_workers=2, threads_per_worker=1, silence_logs=logging.ERROR)
    with Client(host="127.0.0.1", dashboard_address=None, **cluster):
        array = da.from_array(X, (height, -1)).persist()
        for family, theirs in ("gaussian", families.Normal), ("binomial", families.Logistic):
            y, options = response(X, family), dict(family=family, fit_intercept=False)
            alpha = riata.alpha_max(X, y, **options) / 50
            y_array = da.from_array(y, height).persist()
            riata.solve(array, y, alpha, **options)  # the workers import riata
            start, fit = time.perf_counter(), riata.solve(array, y, alpha, **options)
            ours = time.perf_counter() - start
            print(f"{family}: riata {ours:.2f} s in {fit.n_rounds} rounds")
            null = riata.solve(X, y, 100 * alpha, **options).objective
            strength = alpha * len(y) * (2 if family == "gaussian" else 1)  # its loss is a sum
            common = dict(regularizer="l1", lamduh=strength, family=theirs, normalize=False)
            rho = height * (1 if family == "gaussian" else 0.03)  # its default of 1 barely moves
            for method in (
                partial(algorithms.proximal_grad, tol=0),
                partial(algorithms.admm, abstol=0, reltol=0, rho=rho),
            ):
                for max_iter in 10, 14, 20, 28, 40:
                    start = time.perf_counter()
                    coef = method(array, y_array, max_iter=max_iter, **common)
                    seconds = time.perf_counter() - start
                    there = riata.solve(X, y, alpha, coef_init=coef, max_iter=0, **options)
                    excess = (there.objective - fit.objective) / null
                    if excess <= 1e-6 or seconds > 8 * ours:
                        break
                name = method.func.__name__
                print(f"  dask-glm {name}: {seconds:.2f} s, excess {excess:.0e}", flush=True)


if __name__ == "__main__":
    print("| Fit | Seconds | Added memory, MB | Non-zero |\n|---|--:|--:|--:|")
    warnings.simplefilter("ignore")  # `measure` asserts convergence
    for job in sys.argv[1:] or ("sparse", "mapped"):
        globals()[job]()
