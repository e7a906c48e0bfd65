"""scikit-learn's installed tests of the namesakes, run against riata's estimators."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from sklearn_rebind import ANY_WORDING, NOT_RUN, is_named

# The fewest test functions of each module that must run.
MODULES = {"coordinate_descent": 56, "sparse_coordinate_descent": 12, "logistic": 62, "ridge": 63}


@pytest.mark.parametrize("module", MODULES)
def test_their_suite_passes(module, tmp_path):
    # In a process of its own, because the plugin changes sklearn.linear_model for good.
    places = [str(Path(__file__).parent), *map(os.path.abspath, sys.path)]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "sklearn_rebind", "--junitxml=run.xml"]
    run = subprocess.run(
        [*command, "--tb=line", "--pyargs", f"sklearn.linear_model.tests.test_{module}"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(places)},
        capture_output=True,
        text=True,
    )
    cases = list(ElementTree.parse(tmp_path / "run.xml").iter("testcase"))
    for pattern in *NOT_RUN[module], *ANY_WORDING.get(module, ()):
        assert any(is_named(pattern, case.get("name")) for case in cases), f"{pattern} is stale"
    ran = {case.get("name").split("[")[0] for case in cases if case.find("skipped") is None}
    assert len(ran) >= MODULES[module]
    assert run.returncode == 0, run.stdout[-5000:] + run.stderr
