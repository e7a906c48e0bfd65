"""Imports point down the layers that docs/architecture.md lists."""

import ast
from importlib.util import resolve_name
from pathlib import Path

import pytest

SOURCE = Path(__file__).parents[1] / "src" / "riata"
LAYERS = [
    "core",
    "_threads",
    "_inputs",
    "_models",
    "_results",
    "_problem",
    "_backends",
    "_plan",
    "_tuning",
    "_api",
    "estimators",
    "stored",
    "__init__",
]


def imports(file):
    """The modules of riata that a file imports, each as the parts of its name after `riata`."""
    package = ".".join(file.relative_to(SOURCE.parent).parent.parts)
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.level:
            module = resolve_name("." * node.level + (node.module or ""), package).split(".")[1:]
            yield from [module] if module else ([name.name] for name in node.names)


@pytest.mark.parametrize("file", sorted(SOURCE.rglob("*.py")), ids=lambda file: file.stem)
def test_imports_point_down(file):
    own = file.relative_to(SOURCE).parts[0].removesuffix(".py")
    for layer, *rest in imports(file):
        assert LAYERS.index(layer) <= LAYERS.index(own), f"{own} imports {layer}"
        assert own == "core" or layer != "core" or not rest, "compiled names come from riata.core"
