"""Running the promises of a plugin's kind, and reporting on them."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybridopt.errors import InputError, PluginError, describe_exception, unknown_name
from hybridopt.i18n import tr
from hybridopt.predictors.member import PlainModel
from hybridopt.registry import KINDS, Kind, installed, name_of, plugin_class, resolve
from hybridopt.testing import fitness, models, optimizers
from hybridopt.testing.promises import Broken, Promise

PROMISES = {"optimizer": optimizers.PROMISES, "model": models.PROMISES, "fitness": fitness.PROMISES}
_TELLING_METHODS: dict[str, Kind] = {
    "search": "optimizer",
    "fit": "model",
    "splits": "fitness",
    "costs": "fitness",
}


@dataclass(frozen=True)
class Outcome:
    promise: str
    meaning: str
    problem: str | None  # None if the promise was kept


@dataclass(frozen=True)
class Report:
    name: str
    kind: Kind
    outcomes: tuple[Outcome, ...]

    @property
    def broken(self) -> dict[str, str]:
        """What went wrong, by promise. It is empty if the plugin keeps the contract."""
        return {outcome.promise: outcome.problem for outcome in self.outcomes if outcome.problem}

    def __str__(self) -> str:
        if not self.broken:
            return f"The {self.kind} {self.name} keeps all {len(self.outcomes)} promises."
        lines = [f"{one.promise}: {one.meaning} {one.problem}" for one in self.outcomes if one.problem]
        return "\n  ".join([f"The {self.kind} {self.name} breaks the contract.", *lines])


def check(plugin: Any, kind: Kind | None = None) -> Report:
    """Try every promise on `plugin`: an installed name, a class or an object. `kind` is rarely needed."""
    plugin = plugin.plugin if isinstance(plugin, PlainModel) else plugin
    kind = kind or _kind_of(plugin)
    if kind not in KINDS:
        raise unknown_name("kind", kind, KINDS)
    if isinstance(plugin, str):
        plugin = plugin_class(kind, plugin)
    meaning = "It can be built without arguments, and has every method of its protocol."
    try:
        built = resolve(kind, plugin)
    except Exception as error:
        name = getattr(plugin, "__name__", type(plugin).__name__)
        return Report(name, kind, (Outcome("protocol", meaning, describe_exception(error)),))
    outcomes = [_try(promise, built) for promise in PROMISES[kind] if promise.applies(built)]
    return Report(name_of(kind, built), kind, (Outcome("protocol", meaning, None), *outcomes))


def assert_contract(plugin: Any, kind: Kind | None = None) -> None:
    """Raise an AssertionError that names each promise that `plugin` breaks."""
    __tracebackhide__ = True  # pytest then points at the caller
    if (report := check(plugin, kind)).broken:
        raise AssertionError(str(report))


def _kind_of(plugin: Any) -> Kind:
    if not isinstance(plugin, str):
        for method, kind in _TELLING_METHODS.items():
            if hasattr(plugin, method):
                return kind
        raise InputError(tr(t"{plugin!r} is no plugin: it has none of {', '.join(_TELLING_METHODS)}."))
    registry, name = installed(), plugin.strip().lower()
    kinds = [kind for kind, offered in registry.offers if offered == name]
    if len(kinds) > 1:
        raise InputError(tr(t"'{name}' is installed as {' and as '.join(kinds)}. Say which kind to check."))
    if kinds:
        return kinds[0]
    if name in registry.failures:
        raise PluginError(tr(t"The plugin '{name}' failed to load. {registry.failures[name]}"))
    error = unknown_name("plugin", plugin, sorted({offered for _, offered in registry.offers}))
    raise InputError(tr(t"{error} Install a plugin of your own first: pip install -e FOLDER"))


def _try(promise: Promise, plugin: Any) -> Outcome:
    problem = None
    try:
        promise.check(plugin)
    except Broken as broken:
        problem = str(broken)
    except Exception as error:
        problem = describe_exception(error) + _place_in(plugin, error)
    return Outcome(promise.name, promise.meaning, problem)


def _place_in(plugin: Any, error: Exception) -> str:
    """The last line of the plugin's own package that the error passed through."""
    package = type(plugin).__module__.partition(".")[0]
    places = [
        f" ({Path(frame.f_code.co_filename).name}, line {line})"
        for frame, line in traceback.walk_tb(error.__traceback__)
        if frame.f_globals.get("__name__", "").partition(".")[0] == package
    ]
    return places[-1] if places else ""
