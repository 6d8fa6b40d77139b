import json
import subprocess
import sys

from click.testing import CliRunner

from hybridopt.cli import main
from hybridopt.defaults import RECIPES
from hybridopt.registry import installed


def invoke(*words):
    return CliRunner().invoke(main, words, catch_exceptions=False)


def test_list_names_every_kind_and_reports_a_broken_plugin(monkeypatch):
    monkeypatch.setitem(installed().failures, "faulty", "ImportError: no")
    listed = json.loads(invoke("list", "--json").stdout)
    for group, name in ("optimizers", "woa"), ("models", "dbn"), ("fitness", "cv"), ("recipes", "ga-bp"):
        assert {entry["name"]: entry["summary"] for entry in listed[group]}[name]
    assert {"name": "faulty", "error": "ImportError: no"} in listed["broken"]
    assert "ImportError: no" in invoke("list").stdout
    assert "ImportError: no" in invoke("info", "faulty").stderr


def test_list_imports_nothing_heavy():
    script = (
        "import sys; from hybridopt.cli import main; main(['list'], standalone_mode=False);"
        "sys.exit(' '.join({'numpy', 'pandas', 'pydantic', 'rich'} & set(sys.modules)) or None)"
    )
    done = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert done.returncode == 0, done.stderr


def test_no_commands_help_imports_numpy():
    script = (
        "import sys; from hybridopt.cli import COMMANDS, main;"
        "[main([name, '--help'], standalone_mode=False) for name in COMMANDS];"
        "sys.exit('numpy' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], capture_output=True).returncode == 0


def test_info_describes_every_plugin_and_recipe():
    for name in ["auto", *RECIPES, *(name for _, name in installed().offers)]:
        assert json.loads(invoke("info", name, "--json").stdout)["name"] == name
        assert invoke("info", name).stdout.startswith(name)


def test_info_shows_settings_and_corrects_a_misspelling():
    assert "greedy" in invoke("info", "WOA").stdout
    assert json.loads(invoke("info", "ga-bp", "--json").stdout)["settings"]["opt.crossover"] == 0.2
    result = invoke("info", "nrob")
    assert result.exit_code == 2 and "Did you mean 'nrbo'" in result.stderr
