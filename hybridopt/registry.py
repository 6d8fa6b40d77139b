"""Finding plugins through entry points, and building them by name. Listing imports nothing heavy."""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import TYPE_CHECKING, Any, Literal

import pluggy

from hybridopt.errors import InputError, PluginError, describe_exception, unknown_name
from hybridopt.i18n import tr

if TYPE_CHECKING:
    from hybridopt.protocols import Fitness, Optimizer

GROUP = "hybridopt"
Kind = Literal["optimizer", "model", "fitness"]
KINDS: tuple[Kind, ...] = ("optimizer", "model", "fitness")
PREFIXES: dict[Kind, str] = {"optimizer": "opt", "model": "model", "fitness": "fitness"}  # in --set and flags

hookimpl = pluggy.HookimplMarker(GROUP)


@dataclass(frozen=True)
class Plugin:
    """What a package announces. `target` is "module:Class", imported only when the plugin is used."""

    kind: Kind
    name: str
    summary: str
    target: str


class _Hooks:
    @pluggy.HookspecMarker(GROUP)
    def hybridopt_plugins(self) -> Iterable[Plugin]:
        """Return the optimizers, models and fitness kinds that this package provides."""
        return ()


@dataclass
class Registry:
    """The installed plugins, with the distribution ("name version") that each came from."""

    offers: dict[tuple[Kind, str], dict[Plugin, str]] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)

    def add_entry_point(self, entry: EntryPoint) -> None:
        """Each entry point gets a manager of its own, so that a broken one costs only itself."""
        manager = pluggy.PluginManager(GROUP)
        manager.add_hookspecs(_Hooks)
        try:
            manager.register(entry.load())
            plugins = [plugin for answer in manager.hook.hybridopt_plugins() for plugin in answer]
            if not plugins or any(plugin.kind not in KINDS for plugin in plugins):
                raise PluginError(
                    tr(t"Its hybridopt_plugins hook must return Plugin records of a kind in {KINDS}.")
                )
        except (Exception, SystemExit) as error:
            self.failures[entry.name] = describe_exception(error)
            return
        origin = _origin(entry)
        for plugin in plugins:
            self.offers.setdefault((plugin.kind, plugin.name.lower()), {})[plugin] = origin

    def plugins(self, kind: Kind) -> list[Plugin]:
        """The usable plugins of one kind, by name."""
        found = (
            next(iter(offers)) for key, offers in self.offers.items() if key[0] == kind and len(offers) == 1
        )
        return sorted(found, key=lambda plugin: plugin.name)

    def broken(self) -> dict[str, str]:
        """Why each unusable plugin is unusable, by name."""
        clashes = {key[1]: self._clash(*key) for key, offers in self.offers.items() if len(offers) > 1}
        return self.failures | clashes

    def find(self, kind: Kind, name: str) -> Plugin:
        offers = self.offers.get((kind, name.strip().lower()), {})
        if len(offers) > 1:
            raise InputError(self._clash(kind, name.strip().lower()))
        if offers:
            return next(iter(offers))
        if name in self.failures:
            raise PluginError(tr(t"The plugin '{name}' failed to load. {self.failures[name]}"))
        error = unknown_name(kind, name, (plugin.name for plugin in self.plugins(kind)))
        raise InputError(tr(t"{error}{self._likely_slip(name)}"))

    def _likely_slip(self, name: str) -> str:
        typed = name.strip().lower()
        first, _, last = typed.rpartition("-")
        if ("optimizer", first) in self.offers and ("model", last) in self.offers:
            return f" For that pair, give --opt {first} --model {last}."
        if other := next((kind for kind in KINDS if (kind, typed) in self.offers), None):
            return f" '{name}' is {'an' if other == 'optimizer' else 'a'} {other}."
        return " Give one name; `hybridopt compare` takes several." * ("," in name)

    def origin(self, plugin: Plugin) -> str:
        return self.offers[plugin.kind, plugin.name.lower()][plugin]

    def _clash(self, kind: Kind, name: str) -> str:
        rivals = " and ".join(f"{origin} ({p.target})" for p, origin in self.offers[kind, name].items())
        return f"More than one plugin provides the {kind} '{name}': {rivals}. Uninstall or rename one."


def _origin(entry: EntryPoint) -> str:
    return _distribution_label(entry.dist) if entry.dist else entry.module


@cache
def _distribution_label(distribution: Any) -> str:
    metadata = distribution.metadata  # parsed afresh on every access
    return f"{metadata['Name']} {metadata['Version']}"


@cache
def installed() -> Registry:
    """The registry of this environment."""
    registry = Registry()
    for entry in entry_points(group=GROUP):
        registry.add_entry_point(entry)
    return registry


def plugin_class(kind: Kind, name: str) -> type:
    plugin = installed().find(kind, name)
    try:
        return pkgutil.resolve_name(plugin.target)
    except Exception as error:
        raise PluginError(tr(t"The {kind} '{name}' failed to load. {describe_exception(error)}")) from error


def resolve(kind: Kind, plugin: Any, /, **settings: Any) -> Any:
    """A plugin object from a name, a class or an object, with `settings` applied."""
    from hybridopt.protocols import Fitness, Optimizer, SurrogateModel
    from hybridopt.settings import Settings

    if isinstance(plugin, str):
        plugin = plugin_class(kind, plugin)
    if settings and not issubclass(plugin if isinstance(plugin, type) else type(plugin), Settings):
        raise unknown_name(f"setting of the {kind}", next(iter(settings)), ())
    if isinstance(plugin, type):
        plugin = plugin(**settings)
    elif settings:
        plugin = plugin.replace(**settings)
    protocol = {"optimizer": Optimizer, "model": SurrogateModel, "fitness": Fitness}[kind]
    if not isinstance(plugin, protocol):
        missing = [name for name in vars(protocol) if not name.startswith("_") and not hasattr(plugin, name)]
        raise InputError(tr(t"{type(plugin).__name__} is not a valid {kind}: it lacks {', '.join(missing)}."))
    return plugin


def registered_as(kind: Kind, plugin: object) -> Plugin | None:
    """The record under which the object's class is installed, if it is."""
    for record in installed().plugins(kind):
        module, _, name = record.target.partition(":")
        if name == type(plugin).__name__ and type(plugin).__module__.split(".")[0] == module.split(".")[0]:
            return record
    return None


def name_of(kind: Kind, plugin: object) -> str:
    """A plugin object's registered name, or else its class's name."""
    record = registered_as(kind, plugin)
    return record.name if record else type(plugin).__name__


def get_optimizer(name: str, /, **settings: Any) -> Optimizer:
    """The registered optimizer `name`, with the given settings."""
    return resolve("optimizer", name, **settings)


def get_fitness(name: str, /, **settings: Any) -> Fitness:
    """The registered fitness kind `name`, with the given settings."""
    return resolve("fitness", name, **settings)
