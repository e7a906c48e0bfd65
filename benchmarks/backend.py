"""Small calls, predictions, batches, imports, threads and Ctrl-C: python -m benchmarks.backend"""

import os
import signal
import subprocess
import sys
import threading
import time
import timeit
from functools import partial

import numpy as np
from sklearn.decomposition import sparse_encode
from sklearn.linear_model import Lasso
from threadpoolctl import threadpool_limits

import riata

from .suite.generate import dense, response, words


def best(call, repeat=5, number=1):
    return min(timeit.repeat(call, repeat=repeat, number=number)) / number


def report(what, ours, other_name, other):
    print(f"| {what} | {ours:.3g} | {other_name} | {other:.3g} | {other / ours:.2f} |", flush=True)


def small_call():
    X = dense(80, 12)
    y = response(X, n_signals=4)
    ours = best(lambda: riata.solve(X, y, 0.1), 30, 100)
    report("solve, 80 x 12", ours, "Lasso.fit", best(lambda: Lasso(0.1).fit(X, y), 30, 20))


def prediction():
    layouts = {"80 x 12": dense(80, 12), "20,000 x 300": dense(20_000, 300)}
    for name, X in {**layouts, "CSR text": words(20_000, 60_000, 60)}.items():
        y = response(X)
        alpha = riata.alpha_max(X, y) / 3
        theirs = best(partial(Lasso(alpha).fit(X, y).predict, X), 30)
        for model in riata.solve(X, y, alpha), riata.Lasso(alpha).fit(X, y):
            what = f"{type(model).__name__}.predict, {name}"
            report(what, best(partial(model.predict, X), 30), "scikit-learn", theirs)


def sparse_coding():
    atoms, rng = dense(256, 64) / 8, np.random.default_rng(0)
    signals = (rng.standard_normal((2000, 256)) * (rng.random((2000, 256)) < 0.03)) @ atoms
    signals += 0.05 * rng.standard_normal(signals.shape)

    def objective(code):
        return ((signals - code @ atoms) ** 2).sum() / 2 + 0.15 * abs(code).sum()

    def encode():
        return riata.solve_many(
            atoms.T, signals.T, 0.15 / 64, fit_intercept=False, n_threads=1
        ).coef

    for algorithm in "lasso_lars", "lasso_cd":

        def theirs(algorithm=algorithm):
            return sparse_encode(signals, atoms, algorithm=algorithm, alpha=0.15)

        assert objective(encode()) <= objective(theirs()) * (1 + 1e-12)
        report("sparse coding, 2,000 signals", best(encode), algorithm, best(theirs, 2))


def imports():
    def seconds(modules):
        code = f"from time import time; t = time(); import {modules}; print(time() - t)"
        return min(float(subprocess.check_output([sys.executable, "-c", code])) for _ in range(7))

    report(
        "import riata",
        seconds("riata"),
        "scipy.sparse, .linalg",
        seconds("scipy.sparse, scipy.linalg"),
    )


def threads():
    tall, wide, text = dense(50_000, 500, 0.9), dense(1500, 40_000), words(400_000, 200_000, 50)
    fits = {
        "tall path": (riata.path, tall, {}),
        "wide single fit": (riata.path, wide, {"alphas": 2, "alpha_min_ratio": 0.2}),
        "short CSR path": (
            riata.path,
            text,
            {"alphas": 20, "alpha_min_ratio": 0.3, "memory_budget": 1e8},
        ),
        "long CSR path": (
            riata.path,
            text,
            {"alphas": 20, "alpha_min_ratio": 0.02, "memory_budget": 1e8},
        ),
        "tall 10-fold CV": (riata.cross_validate, tall, {"cv": 10, "alphas": 100}),
        "wide 10-fold CV": (riata.cross_validate, dense(400, 8000, 0.3), {"cv": 10}),
        "text 10-fold CV": (
            riata.cross_validate,
            words(20_000, 60_000, 60).tocsc(),
            {"cv": 10, "alpha_min_ratio": 0.03},
        ),
        "small path": (riata.path, dense(200, 30), {}),
    }
    times = {}
    for name, (fit, X, options) in fits.items():
        y = response(X)
        calls = [partial(fit, X, y, n_threads=n, **options) for n in (2, 1)]
        rounds = range(3 if X.size > 10_000 else 300)
        times[name] = np.min([[best(call, 1) for call in calls] for _ in rounds], axis=0)
        report(f"{name}, two threads", times[name][0], "one thread", times[name][1])
    report("tall path", times["tall path"][1], "its 10-fold CV", times["tall 10-fold CV"][1])


def interrupts():
    signal.signal(signal.SIGINT, signal.default_int_handler)
    delays = []
    for X in dense(3000, 20_000, 0.9), dense(40_000, 1500, 0.9), words(200_000, 100_000, 50):
        y = response(X)
        for fit, wait in (
            (riata.path, 0.3),
            (riata.cross_validate, 0.3),
            (riata.cross_validate, 0.9),
        ):
            start = time.perf_counter()
            threading.Timer(wait, os.kill, (os.getpid(), signal.SIGINT)).start()
            try:
                fit(X, y, alpha_min_ratio=1e-4)
                time.sleep(wait)
            except KeyboardInterrupt:
                delays.append(time.perf_counter() - start - wait)
    print(f"\nThe slowest of {len(delays)} responses to Ctrl-C took {max(delays):.2f} s.")


if __name__ == "__main__":
    print("| Job | riata, s | Beside | Its time, s | Ratio |\n|---|--:|---|--:|--:|")
    with threadpool_limits(1):
        for job in sys.argv[1:] or (
            "small_call",
            "prediction",
            "sparse_coding",
            "imports",
            "threads",
            "interrupts",
        ):
            globals()[job]()
