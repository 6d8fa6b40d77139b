"""Running the promises of a plugin's kind, and reporting on them."""

import traceback
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hybridopt.errors import InputError, describe_exception, unknown_name
from hybridopt.i18n import tr
from hybridopt.predictors.member import PlainModel
from hybridopt.registry import KIND_NAMES, KINDS, Kind, installed, name_of, plugin_class, resolve
from hybridopt.testing import fitness, models, optimizers
from hybridopt.testing.promises import Broken, Promise

PROMISES = {"optimizer": optimizers.PROMISES, "model": models.PROMISES, "fitness": fitness.PROMISES}
_METHODS: dict[str, Kind] = {"search": "optimizer", "fit": "model", "splits": "fitness", "costs": "fitness"}


@dataclass(frozen=True)
class CheckResult:
    promise: str
    meaning: str
    problem: str | None  # None if the promise was kept


@dataclass(frozen=True)
class Report:
    name: str
    kind: Kind
    outcomes: tuple[CheckResult, ...]

    @property
    def broken(self) -> dict[str, str]:
        """What went wrong, by promise. It is empty if the plugin keeps the contract."""
        return {outcome.promise: outcome.problem for outcome in self.outcomes if outcome.problem}

    def __str__(self) -> str:
        what, name = KIND_NAMES[self.kind], self.name
        if not self.broken:
            return str(tr(t"The {what} {name} keeps all {len(self.outcomes)} promises."))
        lines = [f"{one.promise}: {one.meaning} {one.problem}" for one in self.outcomes if one.problem]
        return "\n  ".join([str(tr(t"The {what} {name} breaks the contract.")), *lines])


def check(plugin: Any, kind: Kind | None = None) -> Report:
    """Try every promise of the contract on a plugin.

    Parameters
    ----------
    plugin : str, type or object
        An installed name, a class or an object.
    kind : {"optimizer", "model", "fitness"}, optional
        Needed only if several kinds share the name.

    Returns
    -------
    Report
    """
    plugin = plugin.plugin if isinstance(plugin, PlainModel) else plugin
    kind = kind or _kind_of(plugin)
    if kind not in KINDS:
        raise unknown_name(tr("kind"), kind, KINDS)
    if isinstance(plugin, str):
        plugin = plugin_class(kind, plugin)
    meaning = tr("It can be built without arguments, and has every method of its protocol.")
    try:
        built = resolve(kind, plugin)
    except Exception as error:
        name = getattr(plugin, "__name__", type(plugin).__name__)
        return Report(name, kind, (CheckResult("protocol", meaning, describe_exception(error)),))
    outcomes = [_try(promise, built) for promise in PROMISES[kind] if promise.applies(built)]
    return Report(name_of(kind, built), kind, (CheckResult("protocol", meaning, None), *outcomes))


def assert_contract(plugin: Any, kind: Kind | None = None) -> None:
    """Raise an AssertionError that names each promise that a plugin breaks.

    Parameters
    ----------
    plugin, kind
        As for `check`.
    """
    __tracebackhide__ = True  # pytest then points at the caller
    if (report := check(plugin, kind)).broken:
        raise AssertionError(str(report))


def _kind_of(plugin: Any) -> Kind:
    if not isinstance(plugin, str):
        for method, kind in _METHODS.items():
            if hasattr(plugin, method):
                return kind
        raise InputError(tr(t"{plugin!r} is no plugin: it has none of {_METHODS}."))
    registry, name = installed(), plugin.strip().lower()
    kinds = [kind for kind, offered in registry.offers if offered == name]
    if len(kinds) > 1:
        raise InputError(tr(t"'{name}' is installed as several kinds: {kinds}. Choose one with @kind."))
    if kinds:
        return kinds[0]
    registry.require_loaded(name)
    error = unknown_name(tr("plugin"), plugin, sorted({offered for _, offered in registry.offers}))
    raise InputError(tr(t"{error} Install a plugin of your own first: pip install -e FOLDER"))


def _try(promise: Promise, plugin: Any) -> CheckResult:
    problem = None
    try:
        promise.check(plugin)
    except Broken as broken:
        problem = broken.args[0]
    except Exception as error:
        problem = _with_place(error, plugin)
    return CheckResult(promise.name, promise.meaning, problem)


def _with_place(error: Exception, plugin: Any) -> str:
    """The cause, and the last line of the plugin's own package that the error passed through."""
    package, cause = type(plugin).__module__.partition(".")[0], describe_exception(error)
    for frame, line in reversed(list(traceback.walk_tb(error.__traceback__))):
        if frame.f_globals.get("__name__", "").partition(".")[0] == package:
            return tr(t"{cause} ({Path(frame.f_code.co_filename).name}, line {line})")
    return cause
