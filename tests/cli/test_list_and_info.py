import json
import re
import subprocess
import sys

import pytest
from click.testing import CliRunner

from hybridopt.cli import COMMANDS, main
from hybridopt.defaults import RECIPES
from hybridopt.protocols import Capabilities
from hybridopt.registry import installed, plugin_class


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


def test_info_says_what_a_model_can_do(monkeypatch):
    able = Capabilities(sample_weight=True, display_name="RR")
    monkeypatch.setattr(plugin_class("model", "ridge"), "capabilities", lambda _: able, raising=False)
    shown = invoke("info", "ridge").stdout
    assert "Papers call it RR." in shown and "can weigh rows" in shown and "holds training rows" not in shown
    assert json.loads(invoke("info", "ridge", "--json").stdout)["capabilities"]["sample_weight"] is True


def test_json_translates_prose_but_no_name_or_kind():
    found = json.loads(invoke("info", "woa", "--json", "--language", "zh").stdout)
    assert (found["name"], found["kind"]) == ("woa", "optimizer") and "鲸鱼" in found["summary"]


@pytest.mark.parametrize("command", ["", *COMMANDS, "plugin new", "plugin check"])
def test_help_is_in_chinese_wherever_the_language_is_named(command):
    chinese = invoke(*command.split(), "--help", "--language", "zh").stdout
    assert chinese == invoke("--language", "zh", *command.split(), "--help").stdout
    ours = re.sub(r"用法：.*|`.*?`|hybridopt \w+", "", chinese)
    assert not re.findall(r"(?<![-\w])[A-Za-z][a-z]+ [a-z]{2,} [a-z]{2,}", ours)
    assert not re.findall("Usage|Options|Commands", chinese)
    assert invoke(*command.split(), "--help").stdout.isascii()
