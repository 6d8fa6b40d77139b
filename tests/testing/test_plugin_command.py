"""The example plugin and those that `plugin new` writes are really installed, and then used."""

import json
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hybridopt
from hybridopt.cli import main
from hybridopt.registry import installed, plugin_class
from hybridopt.settings import describe_settings

EXAMPLE = Path(__file__).parents[2] / "examples" / "hybridopt-de"
NEW = {"grey-wolf": "optimizer", "my-elm": "model", "lop_sided": "fitness"}


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def answer(*arguments):
    result = run(*arguments, "--json")
    assert result.exit_code == 0, result.output
    return json.loads(result.stdout)


@pytest.fixture(scope="module")
def packages(tmp_path_factory):
    """A folder with each package's source. They are installed until this module's tests end."""
    root = tmp_path_factory.mktemp("packages")
    shutil.copytree(EXAMPLE, root / "de")
    for name, kind in {**NEW, "sloppy": "optimizer"}.items():
        answer("plugin", "new", name, "--kind", kind, "--out", root / name)
    code = root / "sloppy" / "src" / "hybridopt_sloppy" / "optimizer.py"
    code.write_bytes(code.read_bytes().replace(b"rng.normal", b"np.random.normal"))
    offline = [
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--no-cache-dir",
        "--disable-pip-version-check",
    ]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", root / "site", *root.iterdir()]
    subprocess.run(install, check=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.syspath_prepend(root / "site")
        installed.cache_clear()
        yield root
    installed.cache_clear()


def test_the_example_is_under_forty_lines():
    assert len((EXAMPLE / "hybridopt_de" / "__init__.py").read_bytes().splitlines()) < 40


def test_the_example_ships_its_own_translations(packages):
    summary = installed().find("optimizer", "de").summary
    texts = [summary, *(info.help for info in describe_settings(plugin_class("optimizer", "de")))]
    with hybridopt.speaking("zh"):
        assert str(summary) == "差分进化（rand/1/bin）" and not any(str(text).isascii() for text in texts)
    assert str(summary) == "Differential evolution (rand/1/bin)"


def test_they_are_listed(packages):
    listed = answer("list")
    names = {plugin["name"] for group in ("optimizers", "models", "fitness") for plugin in listed[group]}
    assert names >= {"de", *NEW} and not listed["broken"]


@pytest.mark.parametrize("name", ["de", *NEW])
def test_they_keep_the_contract(packages, name):
    report = answer("plugin", "check", name)
    assert report["passed"] and report["kind"] == NEW.get(name, "optimizer")
    if pull := report["origin_pull"]:
        assert not pull["pulled"] and pull["elsewhere"] < pull["random_search"] / 10
    assert bool(pull) == (report["kind"] == "optimizer")


@pytest.mark.parametrize("name", NEW)
def test_the_written_test_passes(packages, name):
    (file,) = (packages / name / "tests").glob("test_*.py")
    runpy.run_path(str(file))["test_keeps_the_contract"]()


def test_the_example_runs_through_combine(packages):
    run = hybridopt.combine(optimizer="de", model="ridge", budget=20, jobs=1, settings={"opt.weight": 0.7})
    assert run.label == "de-ridge" and run.metrics["compressive_strength"]["test"]["r2"] > 0.7


def test_the_new_ones_run_through_combine_and_the_model_opens_again(packages, tmp_path):
    plugins = ["--opt", "grey-wolf", "--model", "my-elm", "--fitness", "lop_sided", "--set", "fitness.over=3"]
    result = answer("combine", *plugins, "--budget", 14, "--jobs", 1, "--out", tmp_path / "run")
    assert result["evaluations"] == 14
    assert result["metrics"]["compressive_strength"]["test"]["r2"] > 0.8  # a linear fit reaches about 0.6
    table = pd.read_csv(Path(hybridopt.__file__).with_name("data") / "concrete.csv")
    predicted = np.ravel(hybridopt.load(result["model"]).predict(table))
    assert np.corrcoef(predicted, table["compressive_strength"])[0, 1] > 0.9


def test_a_broken_promise_is_named_and_fails_the_command(packages):
    result = run("plugin", "check", "sloppy")
    assert result.exit_code == 1
    assert "repeatability: The same seed" in result.stdout and result.stdout.count("BROKEN") == 1
    result = run("plugin", "check", "sloppy", "--json")
    assert result.exit_code == 1 and not json.loads(result.stdout)["passed"]


def test_the_pull_is_shown():
    assert "Drawn to the origin" in run("plugin", "check", "WOA").stdout


def test_checking_what_is_not_installed_says_what_to_do():
    result = run("plugin", "check", "nrob")
    assert result.exit_code == 2
    assert "Did you mean 'nrbo'?" in result.stderr and "pip install -e" in result.stderr


@pytest.mark.parametrize(
    "name",
    ["../up", "two words", "9lives", "鲸鱼", 'a"b', "a--b", "", "x" * 41, "woa", "ga_sa", "bp", "toolkit"],
)
def test_an_unusable_name_is_refused_and_nothing_written(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    result = run("plugin", "new", name, "--kind", "optimizer")
    assert result.exit_code == 2 and f"'{name}'" in result.stderr
    assert not any(tmp_path.iterdir())


def test_earlier_work_is_never_overwritten(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert run("plugin", "new", "Mine", "--kind", "model").exit_code == 0
    code = Path("hybridopt-mine/src/hybridopt_mine/model.py")
    code.write_bytes(b"my work")
    result = run("plugin", "new", "mine", "--kind", "model")
    assert result.exit_code == 2 and "exists already" in result.stderr
    assert code.read_bytes() == b"my work"
