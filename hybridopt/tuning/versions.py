"""The releases and the defaults that results depend on."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import cast

from hybridopt.registry import KINDS, Kind, installed, registered_as
from hybridopt.search.resuming import DISTRIBUTION, at_default
from hybridopt.tuning.plan import Plan

_LIBRARIES = DISTRIBUTION, "numpy", "numba", "scipy"


@cache
def installed_version(name: str) -> str | None:
    """Of a distribution, or of a plugin named as in "optimizer woa"; None if it is not installed."""
    kind, _, plugin = name.partition(" ")
    if kind in KINDS:
        return " and ".join(installed().offers.get((cast(Kind, kind), plugin.lower()), {}).values()) or None
    try:
        return version(name)
    except PackageNotFoundError:
        return None


def versions_in_use(plugins: Iterable[object], *libraries: str) -> dict[str, str]:
    records = filter(None, (registered_as(kind, plugin) for plugin in plugins for kind in KINDS))
    names = [*_LIBRARIES, *libraries, *(f"{record.kind} {record.name}" for record in records)]
    return {name: found for name in names if (found := installed_version(name))}


def defaults_in_use(plan: Plan) -> set[str]:
    """The entries of `plan.describe()` that have their default values. A model's are there only if stated."""
    of_plugins = at_default(plan.optimizer, "opt.") | at_default(plan.first_fitness, "fitness.")
    return at_default(plan.options) | of_plugins
