"""The bundled plugins use only what is open to everyone else."""

import ast
import re
from importlib import import_module
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PUBLIC = {
    "hybridopt",
    "hybridopt.nets",
    "hybridopt.nets.recurrent",
    "hybridopt.predictors",
    "hybridopt.graph",
    "hybridopt.metrics",
}
DOCUMENTED = set(
    re.findall(r"`(?:[\w.]+\.)?(\w+)", (ROOT / "docs" / "plugins.md").read_text(encoding="utf-8"))
)


def imports_of(package):
    for path in package.rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.ImportFrom):
                yield from ((node.module or "", alias.name) for alias in node.names)
            elif isinstance(node, ast.Import):
                yield from ((alias.name, None) for alias in node.names)


@pytest.mark.parametrize("package", sorted(ROOT.glob("plugins/hybridopt_*")), ids=lambda path: path.name)
def test_a_plugin_imports_only_public_and_documented_names(package):
    imported = {(module, name) for module, name in imports_of(package) if module.split(".")[0] == "hybridopt"}
    assert imported and {module for module, _ in imported} <= PUBLIC
    assert {name for _, name in imported} <= DOCUMENTED
    for module, name in imported:
        assert name in getattr(import_module(module), "__all__", [name])
