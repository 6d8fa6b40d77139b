import subprocess
import sys
from textwrap import dedent

import pytest

from hybridopt import InputError, PluginError, get_fitness, get_model, get_optimizer, minimize
from hybridopt.registry import installed, name_of, resolve
from hybridopt_woa.optimizer import WOA

CODE = """
    from hybridopt import Plugin, hookimpl

    class Sampler:
        def search(self, problem, rng):
            yield problem.sample(rng, 5)

    @hookimpl
    def hybridopt_plugins():
        return {}
"""


def offering(kind, name, target="{module}:Sampler"):
    return CODE.format(f"[Plugin('{kind}', '{name}', 'A summary', '{target}')]")


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lay out a distribution as an installer would."""
    monkeypatch.syspath_prepend(tmp_path)
    modules = []

    def lay_out(name, code):
        module, record = f"stranger_{name}", tmp_path / f"stranger_{name}-1.2.dist-info"
        record.mkdir()
        (record / "METADATA").write_bytes(f"Name: stranger-{name}\nVersion: 1.2\n".encode())
        (record / "entry_points.txt").write_bytes(f"[hybridopt]\n{name} = {module}\n".encode())
        (tmp_path / f"{module}.py").write_bytes(dedent(code).replace("{module}", module).encode())
        modules.append(module)
        installed.cache_clear()

    yield lay_out
    installed.cache_clear()
    for module in modules:
        sys.modules.pop(module, None)


def test_a_strangers_plugin_is_found_and_used_by_name(install):
    install("mine", offering("optimizer", "mine"))
    assert installed().origin(installed().find("optimizer", " MINE ")) == "stranger-mine 1.2"
    assert name_of("optimizer", get_optimizer("mine")) == "mine"
    assert minimize(sum, [(0, 1)], "mine", budget=12).nfev == 12
    with pytest.raises(InputError, match="Unknown setting of the optimizer 'population'"):
        get_optimizer("mine", population=4)


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("import a_missing_library", "No module named 'a_missing_library'"),
        ("def (", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
        ("", "hybridopt_plugins hook must return Plugin records"),
        (CODE.format("1 / 0"), "ZeroDivisionError"),
        (offering("optimiser", "bad"), "hybridopt_plugins hook must return Plugin records"),
    ],
)
def test_a_broken_plugin_is_reported_and_costs_only_itself(install, code, cause):
    install("bad", code)
    install("good", offering("optimizer", "good"))
    assert list(installed().broken()) == ["bad"]
    assert get_optimizer("good") and get_optimizer("woa")
    with pytest.raises(PluginError, match=f"'bad' failed to load.*{cause}"):
        get_optimizer("bad")


def test_a_class_that_is_missing_fails_when_it_is_used(install):
    install("late", offering("optimizer", "late", "{module}:Missing"))
    with pytest.raises(PluginError, match=r"optimizer 'late' failed to load.*Missing"):
        get_optimizer("late")


def test_of_two_plugins_with_one_name_neither_is_chosen_silently(install):
    install("rival", offering("optimizer", "WOA"))
    with pytest.raises(InputError, match="More than one plugin provides the optimizer 'woa'") as refusal:
        get_optimizer("woa")
    assert "stranger-rival 1.2" in str(refusal.value) and "hybridopt-toolkit" in str(refusal.value)
    assert list(installed().broken()) == ["woa"]
    assert "woa" not in [plugin.name for plugin in installed().plugins("optimizer")]
    assert get_optimizer("nrbo")


def test_different_kinds_may_share_a_name(install):
    install("twin", offering("optimizer", "cv"))
    assert not installed().broken()
    assert type(get_optimizer("cv")).__name__ == "Sampler" and get_fitness("cv").folds == 4


@pytest.mark.parametrize(
    ("get", "typed", "meant"),
    [
        (get_optimizer, "nrob", "nrbo"),
        (get_optimizer, "ga_sa", "ga-sa"),
        (get_model, "dnb", "dbn"),
        (get_fitness, "hold", "holdout"),
    ],
)
def test_a_misspelt_name_gets_a_suggestion_and_the_valid_names(get, typed, meant):
    with pytest.raises(InputError, match=f"'{typed}'. Did you mean '{meant}'\\? Valid: .*{meant}"):
        get(typed)


def test_a_name_a_class_and_an_object_resolve_alike():
    wanted = WOA(greedy=True, population=5)
    assert resolve("optimizer", "woa", greedy="true", population="5") == wanted
    assert resolve("optimizer", WOA, greedy=True, population=5) == wanted
    assert resolve("optimizer", WOA(greedy=True), population=5) == wanted
    with pytest.raises(InputError, match="WOA is not a valid fitness: it lacks splits, costs"):
        resolve("fitness", wanted)


def test_a_users_class_is_not_taken_for_the_installed_one_of_its_name():
    assert name_of("optimizer", type("WOA", (), {})()) == "WOA"


def test_listing_imports_nothing_heavy():
    code = "import sys, hybridopt.registry as r; r.installed(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert "hybridopt_woa" in loaded and not {"numpy", "numba", "pydantic", "pandas"} & set(loaded)
