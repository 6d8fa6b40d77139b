"""From what the user names to a comparison's arms: labels, settings and the planned contrasts."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from hybridopt.errors import InputError, PluginError, unknown_name
from hybridopt.i18n import tr
from hybridopt.registry import Kind, installed, name_of, registered_as, resolve
from hybridopt.settings import Settings, settings_of
from hybridopt.studies.experiment import RANDOM, UNTUNED, Arm

DEFAULT_OPTIMIZERS = "woa", "nrbo", "dbo"


def listed(given: Any) -> list[Any]:
    """One value or several as a list. Text is split at commas, Chinese ones too, and at spaces."""
    if isinstance(given, str):
        return [name for name in re.split(r"[\s,，、]+", given) if name]
    if isinstance(given, list | tuple | range):
        return [one for entry in given for one in listed(entry)]
    return [] if given is None else [given]


def labelled(kind: Kind, given: Any) -> dict[str, Any]:
    """Names or objects by label. A mapping brings its own labels."""
    if isinstance(given, Mapping):
        return {str(label): plugin for label, plugin in given.items()}
    found: dict[str, Any] = {}
    for entry in listed(given):
        plugin = entry.lower() if isinstance(entry, str) else resolve(kind, entry)
        label = plugin if isinstance(plugin, str) else name_of(kind, plugin)
        if found.setdefault(label, plugin) != plugin:
            raise InputError(
                tr(
                    t"Two {kind}s are both called {label}. Give each a label, as in {{'a': first, 'b': second}}."
                )
            )
    return found


def loaded(kind: Kind, plugins: Mapping[str, Any], notes: list[str]) -> dict[str, Any]:
    """The plugin objects. One that fails to load is left out with a note, unless that leaves none."""
    objects, failures = {}, []
    for label, plugin in plugins.items():
        try:
            objects[label] = resolve(kind, plugin)
        except PluginError as error:
            failures.append(error)
    if failures and not objects:
        raise failures[0]
    notes += [f"Left out of the comparison: {error}" for error in failures]
    return objects


def optimizers_with_controls(given: Any, baseline: str | None, notes: list[str]) -> dict[str, Any]:
    """The optimizer objects by label: random search, those given, and a baseline that is not among them."""
    wanted = labelled("optimizer", DEFAULT_OPTIMIZERS if given is None else given)
    wanted.pop(UNTUNED, None)
    if baseline and ("optimizer", baseline.lower()) in installed().offers and baseline not in wanted:
        wanted.setdefault(baseline.lower(), baseline)
    return {RANDOM: resolve("optimizer", RANDOM), **loaded("optimizer", wanted, notes)}


def declares(plugin: object, setting: str) -> bool:
    return isinstance(plugin, Settings) and setting in type(plugin).model_fields


def share_settings(
    settings: Mapping[str, Any], plugins: Mapping[str, Mapping[str, Any]]
) -> dict[str, dict[str, dict[str, Any]]]:
    """Deal `--set` values out as [prefix][label][setting], given the `plugins` as [prefix][label].

    opt.NAME goes to every optimizer that has such a setting; LABEL.NAME goes to one, and wins.
    """
    shares: dict[str, dict[str, dict[str, Any]]] = {
        prefix: {label: {} for label in group} for prefix, group in plugins.items()
    }
    everyone = [(prefix, label, one) for prefix, group in plugins.items() for label, one in group.items()]
    for key in sorted(settings, key=lambda key: key.rpartition(".")[0] not in plugins):
        owner, _, name = key.rpartition(".")
        name = name.replace("-", "_")
        meant = [entry for entry in everyone if owner in entry[:2]]
        if not meant:
            owners = ", ".join(f"{one}." for one in [*plugins, *(label for _, label, _ in everyone)])
            raise InputError(tr(t"The setting '{key}' must start with one of: {owners}"))
        takers = [(prefix, label) for prefix, label, plugin in meant if declares(plugin, name)]
        if not takers:
            valid = dict.fromkeys(known for *_, plugin in meant for known in settings_of(plugin))
            raise unknown_name(f"{owner} setting", name, valid)
        for prefix, label in takers:
            shares[prefix][label][name] = settings[key]
    return shares


def with_population(optimizer: Any, population: int | None, settings: Mapping[str, Any]) -> Any:
    """The optimizer with `settings` applied, and with the population if it has one."""
    shared = {"population": population} if population and declares(optimizer, "population") else {}
    return resolve("optimizer", optimizer, **{**shared, **settings})


def describe_plugin(kind: Kind, prefix: str, plugin: object) -> dict[str, Any]:
    """What it is, which release it came from, and its settings."""
    record = registered_as(kind, plugin)
    origin = f" of {installed().origin(record)}" if record else ""
    settings = {f"{prefix}.{name}": value for name, value in settings_of(plugin).items()}
    return {kind: name_of(kind, plugin) + origin, **settings}


def planned_contrasts(arms: Sequence[Arm], baseline: str | None) -> list[tuple[str, str]]:
    """Each arm against its model untuned, against its model under random search, and against `baseline`."""
    labels = {(arm.opt, arm.model): arm.label for arm in arms}
    if len(set(labels.values())) < len(arms):
        raise InputError(
            tr("Two pairs would have the same name. Give the optimizers or models other labels.")
        )
    wanted = [(arm.label, labels.get((opt, arm.model))) for opt in (UNTUNED, RANDOM) for arm in arms]
    if baseline:
        names = [name for arm in arms for name in (arm.opt, arm.model, arm.label) if name]
        name = baseline if baseline in names else baseline.lower()
        if name not in names:
            raise unknown_name("baseline", baseline, dict.fromkeys(names))
        for arm in arms:
            reference = labels.get((name, arm.model)) or labels.get((arm.opt, name))
            wanted.append((arm.label, name if name in labels.values() else reference))
    pairs: dict[frozenset[str], tuple[str, str]] = {}
    for label, reference in wanted:
        if reference and reference != label:
            pairs.setdefault(frozenset((label, reference)), (label, reference))
    return list(pairs.values())
