"""Time riata and the installed peers to equal accuracy: python -m benchmarks.compare --help"""

import argparse
import multiprocessing
import os
import signal
import warnings
from copy import copy
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from functools import partial
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import riata

from .peers import clock
from .problems import PROBLEMS, from_file
from .solvers import PEERS, RIATA, run_riata
lazy from .plots import draw_curves, draw_ratios

TARGET = 1e-6  # the objective's excess at the worst alpha, over the null objective
START_UP = 2.0  # seconds allowed for loading a library and handing it the data


@dataclass
class Outcome:
    curve: list  # of (seconds, error), as the tolerance tightens
    seconds: float  # to reach the target
    is_lower_bound: bool


def tighten(solver, problem, tolerances, error_of, threads, pipe):
    """In a child process: send (seconds, error) for each tolerance, until one is good enough."""
    os.setpgrp()
    warnings.simplefilter("ignore")
    plain = copy(problem)
    plain.folds = None  # cross-validation is timed at the tolerance that its path needs
    if solver.module:  # imports and just-in-time compilation are not timed
        solver.run(replace(plain, lowest=0.5, count=1), 1e-2, threads)
    pipe.send(None)
    with threadpool_limits(threads):
        skip = 0
        for tol in tolerances:
            if (skip := skip - 1) > 0:
                continue
            *fit, seconds = clock(solver.run, plain, tol, threads)
            error = error_of(*fit)
            if error <= TARGET and problem.folds is not None:
                seconds = clock(solver.run, problem, tol, threads)[-1]
            pipe.send((seconds, error))
            if (
                solver.module is None and error > TARGET
            ):  # R is slow to start; its error is like tol
                skip = min(int(1.5 * np.log10(error / TARGET)), 4)


def race(solver, problem, tolerances, error_of, threads, limit):
    """A solver that is still short of the target after `limit` seconds is stopped."""
    ours, theirs = multiprocessing.Pipe()
    arguments = solver, problem, tolerances, error_of, threads, theirs
    child = multiprocessing.get_context("fork").Process(target=tighten, args=arguments)
    child.start()
    theirs.close()
    curve = []
    try:
        ours.recv()
        while ours.poll(1.2 * limit + START_UP):
            curve.append(ours.recv())
            if curve[-1][1] <= TARGET or curve[-1][0] > limit:
                return Outcome(curve, curve[-1][0], not curve[-1][1] <= TARGET)
        return Outcome(curve, limit, True)
    except EOFError:  # it failed, or no tolerance was enough
        return Outcome(curve, np.inf, True)
    finally:
        os.killpg(child.pid, signal.SIGKILL)
        child.join()


def compare(problem, arguments):
    best = riata.path(problem.X, problem.y, problem.alphas, tol=1e-10, **problem.options)
    optimum = problem.objectives(best.coef, best.intercept) - best.gap
    null = riata.solve(problem.X, problem.y, 2 * problem.alpha_max, **problem.options).objective

    def timed(solver, limit, tolerances=None):
        def error_of(coef, intercept):
            return (problem.objectives(coef, intercept) - optimum).max() / null

        tolerances = tolerances or solver.tolerances
        return race(solver, problem, tolerances, error_of, arguments.threads, limit)

    outcomes = {"riata": timed(RIATA, 600), "default": timed(RIATA, 600, [None])}
    limit = arguments.give_up * outcomes["default"].seconds
    if arguments.plots and problem.folds is None:
        for name, extra in ("gradient", {}), ("sgd", {"batch_size": 100, "max_iter": 20}):
            baseline = replace(RIATA, run=partial(run_riata, solver="gradient", **extra))
            outcomes[name] = timed(baseline, limit, [1e-1] if extra else None)
    for name, solver in PEERS.items():
        if solver.accepts(problem) and (not arguments.peers or name in arguments.peers):
            outcomes[name] = timed(solver, limit)
            if not outcomes[name].is_lower_bound:
                limit = min(limit, outcomes[name].seconds)
    return outcomes


def floor(problem):
    """Seconds for the least any solver does: read X once; if it is tall and dense, form X'X."""
    X, tall = problem.X, problem.X.shape[0] > problem.X.shape[1] and problem.count > 1
    other = X if tall and isinstance(X, np.ndarray) else np.ones(X.shape[0], X.dtype)
    with threadpool_limits(1):
        return clock(lambda *_: (X.T @ other, 0), problem, 0, 1)[-1]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("globs", nargs="*", default=["*"], help=f"of {', '.join(PROBLEMS)}")
    parser.add_argument("--file", help="your own data, as .npz (X, y) or svmlight")
    parser.add_argument("--family", default="gaussian", help="for --file")
    parser.add_argument("--lowest", type=float, default=0.01, help="for --file: alpha_min_ratio")
    parser.add_argument("--peers", nargs="*", choices=list(PEERS))
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument(
        "--give-up", type=float, default=10, help="on a peer this many times slower"
    )
    parser.add_argument("--plots", type=Path, help="a folder for the ratio chart and the curves")
    arguments = parser.parse_args()
    chosen = {
        n: make for n, make in PROBLEMS.items() if any(fnmatch(n, g) for g in arguments.globs)
    }
    if arguments.file:
        own = partial(from_file, arguments.file, arguments.family, lowest=arguments.lowest)
        chosen = {Path(arguments.file).stem: own}

    print("| Problem | Fastest peer | Peer, s | riata, s | Ratio | At default tol | Floor, s |")
    print("|---|---|--:|--:|--:|--:|--:|")
    results, ratios = {}, {}
    for name, make in chosen.items():
        problem = make()
        outcomes = results[name] = compare(problem, arguments)
        rivals = [(o.seconds, o.is_lower_bound, n) for n, o in outcomes.items() if n in PEERS]
        seconds, is_bound, peer = min(rivals, default=(np.nan, False, "none installed"))
        sign, ours, default = (
            "> " * is_bound,
            outcomes["riata"].seconds,
            outcomes["default"].seconds,
        )
        ratios[sign + name] = seconds / ours, seconds / default
        print(
            f"| {name} | {peer} | {sign}{seconds:.3g} | {ours:.3g} | {sign}{seconds / ours:.1f} "
            f"| {sign}{seconds / default:.1f} | {floor(problem):.2g} |",
            flush=True,
        )
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
        draw_ratios(ratios, arguments.plots / "ratios.png")
        draw_curves(results, TARGET, arguments.plots / "curves.png")


if __name__ == "__main__":
    main()
