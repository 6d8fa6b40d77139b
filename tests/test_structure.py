"""The shape that docs/architecture.md describes."""

import ast
import subprocess
import sys
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
MODULES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts).removesuffix(".__init__"): path
    for path in (ROOT / "hybridopt").rglob("*.py")
}


def imports_of(path):
    """Those inside functions and those for type checking count too."""
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom):
            names = (f"{node.module}.{alias.name}" for alias in node.names)
            yield from (name if name in MODULES else node.module for name in names)


def test_no_modules_import_each_other():
    order = TopologicalSorter({name: set(imports_of(path)) for name, path in MODULES.items()}).static_order()
    assert MODULES.keys() <= set(order)


def test_no_folder_is_a_bag_of_modules():
    sizes = Counter(path.parent for path in MODULES.values() if not path.name.startswith("__"))
    assert {folder.name: size for folder, size in sizes.items() if size > 15} == {}


def test_predicting_loads_no_training_code(tmp_path):
    stored = ROOT / "tests" / "stored" / "format-2"
    arguments = ["predict", f"{stored}.hybridopt", f"{stored}.csv", "--out", "out.csv"]
    code = f"import sys, hybridopt.cli; hybridopt.cli.main({arguments}, standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True).split()
    training = (
        "hybridopt.tuning",
        "hybridopt.tasks.calibration",
        "hybridopt.search.driver",
        "sklearn",
        "xgboost",
    )
    assert "hybridopt.trained.model" in loaded and not [name for name in loaded if name.startswith(training)]


def test_a_report_trains_nothing():
    reports = [path for name, path in MODULES.items() if name.startswith("hybridopt.reports")]
    trainers = {f"hybridopt.{name}" for name in ("tuning.combine", "tuning.ensemble", "studies.compare")}
    assert reports and not trainers & {name for path in reports for name in imports_of(path)}


@pytest.mark.parametrize("path", sorted((ROOT / "tests" / "benchmarks").glob("*.py")), ids=lambda p: p.stem)
def test_a_benchmark_imports_only_what_exists(path, monkeypatch):
    """Its peers need not be installed. Most import our code inside their functions."""
    monkeypatch.syspath_prepend(path.parent)
    ours = ("hybridopt", *(other.stem for other in path.parent.glob("*.py")))
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom | ast.Import) and ast.unparse(node).split()[1].startswith(ours):
            exec(ast.unparse(node), {})
