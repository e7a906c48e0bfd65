"""The examples and the manual's code run, and another package can build on the installed one."""

import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import matplotlib
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from reference import shared_file, simulate

import riata

matplotlib.use("Agg")
ROOT = Path(__file__).parent.parent


def run_example(name, monkeypatch, *arguments):
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(ROOT / "examples" / f"{name}.py"))


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("quickstart", "30 of the 30"),
        ("feature_selection", "Test accuracy"),
        ("graphical_lasso", "edges"),
        ("sparse_coding", "300 converged"),
        ("stability_selection", "[0, 1, 2, 3, 4]"),
    ],
)
def test_self_checking_examples(name, printed, monkeypatch, capsys):
    run_example(name, monkeypatch)
    assert printed in capsys.readouterr().out


def test_polynomial(monkeypatch, tmp_path):
    found = run_example("polynomial", monkeypatch, tmp_path / "picture.png")
    assert found["bias"][0] > found["bias"][-1] and found["variance"][0] < found["variance"][-1]
    assert 5 < found["best"] < 35 and (tmp_path / "picture.png").exists()


@pytest.mark.parametrize("real", [False, True])
def test_house_sales(real, monkeypatch, tmp_path):
    X, y, _ = simulate(n=200)
    pd.DataFrame(X).assign(price=y, zipcode=np.arange(200) % 7).to_csv(tmp_path / "sales.csv")
    table = shared_file("kc_house.csv.gz") if real else tmp_path / "sales.csv"
    fits = run_example("house_sales", monkeypatch, table)["fits"]
    assert 0 < fits["lasso"].n_nonzero < fits["ridge"].n_nonzero


PAGES = [
    p for p in [ROOT / "README.md", *ROOT.glob("docs/*.md")] if "```python" in p.read_text("utf8")
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_code_on_each_page_runs(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    exec("".join(re.findall(r"```python\n(.*?)```", page.read_text("utf8"), re.DOTALL)), {})


def install(source, folder, name):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    options = "--quiet", "--no-build-isolation", "--no-deps", "--no-index", f"--target={folder}"
    command = [sys.executable, "-m", "pip", "install", *options, source]
    subprocess.run(command, check=True, env={**os.environ, "PATH": path})
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(folder)
        return __import__(name)


@pytest.fixture(scope="module")
def extension(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extension")
    return install(ROOT / "examples" / "extension", folder, "riata_extension")


def test_solving_from_cython(extension):
    X, y, _ = simulate()
    coef, intercept, gap = extension.lasso(X, y, 0.05)
    fit = riata.path(X, y, [0.05])[0]
    assert_allclose([*coef, intercept], [*fit.coef, fit.intercept], atol=1e-10)
    assert 0 <= gap < 1e-12
    with pytest.raises(ValueError, match="NaN"):
        extension.lasso(X * np.nan, y, 0.05)


def test_a_loss_from_another_package(extension):
    X, y, _ = simulate()
    fit = riata.solve(X, y, 0.05, family=extension.SoftAbsolute())
    r = y - fit.predict(X)
    pull = X.T @ (r / np.hypot(1, r)) / len(y)
    assert_allclose(pull[fit.coef != 0], 0.05 * np.sign(fit.coef[fit.coef != 0]))
    assert abs(pull).max() < 0.05 + 1e-9 and fit.gap < 1e-9


def test_a_penalty_from_another_package(extension):
    X, y, _ = simulate()
    fit = riata.solve(X, y, 0.03, penalty=extension.Lopsided, tol=1e-12)
    split = riata.solve(np.c_[X, -X], y, 0.03, lower=0, penalty_factor=np.repeat([1, 2], 12))
    assert fit.coef.min() < 0 < fit.coef.max()
    assert_allclose(fit.coef, split.coef[:12] - split.coef[12:], atol=1e-8)


FLAWS = {
    # Negative coefficients cost half, so they enter at twice the lasso's alpha.
    "Cheap": [("-2 * w[0]", "-w[0] / 2"), ("-2 * step", "-step / 2"), ("-2 * high", "-high / 2"),
              ("-g[0] / 2", "-2 * g[0]")],
    "divergence": [("double divergence", "double unused")],
    "curvature": [("void curvature", "void unused")],
    "gap": [("double gap(", "double unused(")],
    "subgradient": [("void subgradient(", "void unused(")],
}  # fmt: skip


@pytest.fixture(scope="module")
def variants(tmp_path_factory):
    """A module with the example's classes, and copies of them with each of those changes."""
    folder = tmp_path_factory.mktemp("variants")
    shutil.copytree(ROOT / "examples" / "extension", folder / "source")
    source = (folder / "source" / "riata_extension.pyx").read_text()
    classes = source[source.index("cdef class SoftAbsoluteLoss") :]
    for name, changes in FLAWS.items():
        copy = re.sub(r"(SoftAbsolute|Lopsided)", rf"{name}_\1", classes)
        for old, new in changes:
            assert old in copy
            copy = copy.replace(old, new)
        source += copy
    (folder / "source" / "riata_variants.pyx").write_text(source)
    build = folder / "source" / "meson.build"
    build.write_text(build.read_text().replace("riata_extension", "riata_variants"))
    return install(folder / "source", folder / "installed", "riata_variants")


def test_a_penalty_that_is_flatter_than_the_lasso_gets_a_true_gap(variants):
    X, y, _ = simulate(n=50, p=400)
    path = riata.path(X, y, 20, 0.1, penalty=variants.Cheap_Lopsided, tol=1e-10)
    factor = np.repeat([1, 0.5], 400)
    split = riata.path(np.c_[X, -X], y, path.alphas, lower=0, penalty_factor=factor)
    assert_allclose(path.objective, split.objective, rtol=1e-9)


@pytest.mark.parametrize("method", [name for name in FLAWS if name != "Cheap"])
def test_a_missing_method_is_named(variants, method):
    X, y, _ = simulate()
    family, penalty = (getattr(variants, f"{method}_{n}") for n in ("SoftAbsolute", "Lopsided"))
    with pytest.raises(NotImplementedError, match=f"must define `{method}`"):
        riata.solve(X, y, 0.03, family=family(), penalty=penalty)


def test_a_penalty_that_ignores_bounds_is_refused(extension):
    X, y, _ = simulate()
    with pytest.raises(ValueError, match="lower and upper"):
        riata.solve(X, y, 0.03, penalty=extension.Lopsided, lower=0)


def test_solving_from_cython_on_repeated_columns(extension):
    X, y, _ = simulate()
    coef = extension.lasso(np.c_[X, X[:, 0]], y, 0)[0]
    assert coef[0] == pytest.approx(coef[-1])
