"""The core's modules import downwards only."""

import re
from graphlib import TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import pytest

CORE = Path(__file__).parents[2] / "src" / "riata" / "core"
LAYERS = [  # from the bottom up; those that share a line do not import one another
    {"runtime"},
    {"simd"},
    {"linalg"},
    {"loss", "penalty"},
    {"losses", "matrix"},
    {"model"},
    {"proof"},
    {"solver"},
    {"api"},
]
HEIGHT = {name: height for height, layer in enumerate(LAYERS) for name in layer}
FROM = re.compile(r"^\s*from ([\w.]+) c?import (\([^)]*\)|.*)", re.MULTILINE)
PLAIN = re.compile(r"^\s*c?import ([\w.]+)", re.MULTILINE)


def name_of(path):
    return ".".join(("riata", "core", *path.relative_to(CORE).with_suffix("").parts))


SOURCES = sorted(path for path in CORE.rglob("*.p*") if path.suffix in (".py", ".pyx", ".pxd"))
SOURCES = [path for path in SOURCES if name_of(path) != "riata.core.__init__"]
MODULES = {name_of(path) for path in SOURCES}


def imports_of(path):
    """The modules of riata that a file imports or cimports, even inside a function."""
    text, package = path.read_text(), name_of(path).rpartition(".")[0]
    found = set(PLAIN.findall(text))
    for source, names in FROM.findall(text):
        source = resolve_name(source, package)
        for name in re.findall(r"\w+", names):
            found.add(f"{source}.{name}" if f"{source}.{name}" in MODULES else source)
    return {name for name in found if name.split(".")[0] == "riata"}


def part_of(module):
    return module.split(".")[2]


@pytest.mark.parametrize("path", SOURCES, ids=lambda path: str(path.relative_to(CORE)))
def test_imports_point_down(path):
    own = part_of(name_of(path))
    assert own in HEIGHT
    for module in imports_of(path) - ({"riata"} if own == "api" else set()):
        assert module in MODULES
        assert part_of(module) == own or HEIGHT[part_of(module)] < HEIGHT[own], module


def test_there_is_no_cycle():
    graph = {module: set() for module in MODULES}
    for path in SOURCES:
        graph[name_of(path)] |= imports_of(path)
    assert "riata.core.simd.kernels" in graph["riata.core.solver.solve"]
    TopologicalSorter(graph).prepare()


def test_every_module_has_a_stub():
    assert {path.with_suffix(".pyi") for path in CORE.rglob("*.pyx")} == set(CORE.rglob("*.pyi"))
