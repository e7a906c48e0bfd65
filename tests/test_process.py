"""How a fit behaves as part of a process: signals, threads, forks, memory and imports."""

import importlib.metadata
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from reference import simulate
from threadpoolctl import threadpool_info, threadpool_limits

import riata
from riata.core import usable_builds

posix_only = pytest.mark.skipif(sys.platform != "linux", reason="needs signals, fork and rusage")


def run(code, **environment):
    prelude = "import numpy as np, scipy.sparse as sp, riata\nrng = np.random.default_rng(0)\n"
    command = [sys.executable, "-c", prelude + code]
    done = subprocess.run(
        command, capture_output=True, text=True, timeout=120, env={**os.environ, **environment}
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


@posix_only
@pytest.mark.parametrize("call", ["path", "cross_validate"])
def test_ctrl_c_ends_a_fit_that_would_take_hours(call):
    printed = run(f"""
import os, signal, threading
X = rng.standard_normal((1500, 1)) + 1e-3 * rng.standard_normal((1500, 3000))
y = rng.standard_normal(1500)
signal.signal(signal.SIGINT, signal.default_int_handler)
threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
try:
    riata.{call}(X, y, alphas=[1e-9], memory_budget=0, max_iter=10**9, tol=0, n_threads=2)
except KeyboardInterrupt:
    print("interrupted", riata.solve(X, y, 0.01).converged)
""")
    assert printed == ["interrupted", "True"]


@threadpool_limits.wrap(2)
def test_threads_share_a_design_and_leave_blas_as_it_was():
    X, y, _ = simulate(n=100, p=2000)
    design, before = riata.Design(X), threadpool_info()
    with ThreadPoolExecutor(4) as pool:
        paths = list(pool.map(lambda _: riata.path(design, y, 30), range(8)))
    for path in paths:
        assert_array_equal(path.coef.toarray(), paths[0].coef.toarray())
    assert threadpool_info() == before


def test_random_selection_is_seeded_per_call():
    X, y, _ = simulate()
    options = dict(selection="random", max_iter=2, memory_budget=0, warn=False)
    first, again, other = (
        riata.solve(X, y, 0.01, random_state=s, **options).coef for s in (1, 1, 2)
    )
    assert (first == again).all() and (first != other).any()


@posix_only
def test_a_forked_child_can_fit():
    printed = run("""
import importlib.metadata
import os
X, y = rng.standard_normal((8000, 100)), rng.standard_normal(8000)
before = riata.path(X, y, n_threads=2).objective
if os.fork() == 0:
    os._exit(int((riata.path(X, y, n_threads=2).objective != before).any()))
print(os.wait()[1])
""")
    assert printed == ["0"]


@posix_only
def test_memory_is_linear_in_the_columns_and_does_not_leak():
    wide, leaked = run("""
import resource
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
X, y = rng.standard_normal((80, 12)), rng.standard_normal(80)
fits = lambda count: [riata.solve(X, y > 0, 0.01, family="binomial").gap for _ in range(count)]
fits(500); start = peak(); fits(10_000); leaked = peak() - start
X = sp.random_array((50, 500_000), density=0.01, format="csc", rng=rng)
start = peak()
assert riata.path(X, y[:50]).converged.all()
print(peak() - start, leaked)
""")
    assert float(wide) < 100 and float(leaked) < 2  # megabytes


@posix_only
def test_logistic_ridge_does_not_copy_x():
    (added,) = run("""
import resource
peak = lambda: resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
X = rng.standard_normal((25_000, 1000), np.float32)
start = peak()
assert riata.solve(X, X[:, 0] > 0, 0.1, family="binomial", l1_ratio=0).converged
print(peak() - start)
""")
    assert float(added) < 25  # megabytes, of X's 100


@posix_only
def test_a_failed_allocation_raises():
    printed = run("""
import resource
X, y = sp.eye_array(20_000, format="csc"), rng.standard_normal(20_000)
riata.solve(X, y, 1.0)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, -1))
try:
    riata.solve(X, y, 1.0, l1_ratio=0, update="covariance", memory_budget=1e12)
except MemoryError:
    print(riata.solve(X, y, 1.0).converged)
""")
    assert printed == ["True"]


def test_an_impossible_gram_matrix_is_refused():
    X = sp.random_array((50, 1_000_000), density=0.02, format="csc", rng=0)
    with pytest.raises(MemoryError, match="update='auto'"):
        riata.solve(X, np.arange(50), 0.1, l1_ratio=0, update="covariance")


def test_import_needs_only_numpy_and_scipy():
    printed = run("""
import sys
riata.cross_validate(rng.random((20, 3)), rng.random(20))
print(*{"sklearn", "pandas", "matplotlib", "tqdm", "dask", "narwhals"} & set(sys.modules))
sys.modules["sklearn"] = None
try:
    riata.Lasso
except ImportError as error:
    print(str(error).split()[-1])
""")
    assert printed == ["scikit-learn"]


@pytest.mark.parametrize("build", usable_builds())
def test_every_build_of_the_kernels_gives_the_same_fit(build):
    code = """
X = rng.standard_normal((70, 900))
print(riata.core.SIMD, *riata.path(X, X[:, 0] > X[:, 1], 20, family="binomial").objective)
"""
    default, chosen = run(code), run(code, RIATA_SIMD=build)
    assert chosen[0] == build
    np.testing.assert_allclose(np.array(chosen[1:], float), np.array(default[1:], float), rtol=1e-9)


def test_overlapping_fits_give_the_blas_threads_back():
    printed = run(
        """
import threading, threadpoolctl
from concurrent.futures import ThreadPoolExecutor
X = rng.standard_normal((300, 100))
threads = lambda: {library["num_threads"] for library in threadpoolctl.threadpool_info()}
first_in, second_in, first_out = (threading.Event() for _ in range(3))
def fit(entered, awaited):
    riata.solve(X, X[:, 0], 0.1, callback=lambda _: entered.set() or not awaited.wait())
before = threads()
with ThreadPoolExecutor(2) as pool:
    first = pool.submit(fit, first_in, second_in)
    first_in.wait()
    second = pool.submit(fit, second_in, first_out)
    first.result()
    print(threads() == {1})
    first_out.set(), second.result()
    print(threads() == before)
    with threadpoolctl.threadpool_limits(1):  # while the pool's threads are still alive
        print(threads() == {1})
""",
        OPENBLAS_NUM_THREADS="2",
    )
    assert printed == ["True"] * 3


def test_the_version_is_the_installed_one():
    assert riata.__version__ == importlib.metadata.version("riata")
