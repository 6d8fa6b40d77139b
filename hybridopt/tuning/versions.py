"""The releases that results depend on."""

from collections.abc import Iterable
from functools import cache
from importlib.metadata import PackageNotFoundError, version
from typing import cast

from hybridopt.registry import KINDS, Kind, installed, registered_as
from hybridopt.search.resuming import DISTRIBUTION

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
