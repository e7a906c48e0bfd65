"""scikit-learn's installed coordinate-descent tests, run against riata's estimators."""

import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

MODULES = "test_coordinate_descent", "test_sparse_coordinate_descent"


def test_coordinate_descent_suites(tmp_path):
    # In a process of its own, because the plugin changes sklearn.linear_model for good.
    places = [str(Path(__file__).parent), *map(os.path.abspath, sys.path)]
    command = [sys.executable, "-m", "pytest", "-q", "-p", "sklearn_rebind", "--junitxml=run.xml"]
    run = subprocess.run(
        [*command, "--pyargs", *(f"sklearn.linear_model.tests.{name}" for name in MODULES)],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(places)},
        capture_output=True,
        text=True,
    )
    assert run.returncode == 0, run.stdout[-5000:] + run.stderr
    cases = ElementTree.parse(tmp_path / "run.xml").iter("testcase")
    passed = {case.get("name").split("[")[0] for case in cases if case.find("skipped") is None}
    assert len(passed) >= 51
