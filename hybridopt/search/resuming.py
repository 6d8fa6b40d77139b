"""When stored work may go on: its data and settings must be the same, but our own release need not be."""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.registry import PREFIXES
from hybridopt.settings import Settings, settings_of

DISTRIBUTION = "hybridopt-toolkit"
_OUR_RELEASE = re.compile(rf"{DISTRIBUTION} \S+$")  # as a built-in plugin's origin gives it


def at_default(record: object, prefix: str = "") -> set[str]:
    """The names of the settings that have their default values."""
    changed = record.model_dump(exclude_defaults=True, fallback=repr) if isinstance(record, Settings) else {}
    return {prefix + name for name in settings_of(record) if name not in changed}


def changes(earlier: Mapping[str, Any], now: Mapping[str, Any], defaults: Collection[str] = ()) -> list[str]:
    """Each difference, in words. A setting that was unknown earlier makes none while it is in `defaults`."""
    now = json.loads(json.dumps(now))
    changed = [
        name
        for name in {**earlier, **now}
        if (name in earlier or name not in defaults)
        and _without_release(earlier.get(name)) != _without_release(now.get(name))
    ]
    of_other_plugins = tuple(f"{prefix}." for kind, prefix in PREFIXES.items() if kind in changed)
    return [
        "the data has changed"
        if name == "data"
        else f"{name} was {earlier.get(name)} and is now {now.get(name)}"
        for name in changed
        if not name.startswith(of_other_plugins)
    ]


def _without_release(value: Any) -> Any:
    return _OUR_RELEASE.sub(DISTRIBUTION, value) if isinstance(value, str) else value


def require_same(
    earlier: Mapping[str, Any], now: Mapping[str, Any], place: object, defaults: Collection[str] = ()
) -> None:
    """Refuse to go on with stored work whose data or settings differ, naming each change."""
    if found := changes(earlier, now, defaults):
        raise InputError(
            tr(
                t"{place} holds work that was begun differently: {'; '.join(found)}. "
                t"Undo the change to go on with it, or choose another @out."
            )
        )


def other_versions(earlier: Iterable[Mapping[str, str]], now: Mapping[str, str]) -> str:
    """Such as "numpy 2.0.1 (now 2.1.0)", or nothing. A built-in plugin's version is hybridopt's own."""
    differing = (
        f"{name} {version} (now {now[name]})"
        for versions in earlier
        for name, version in versions.items()
        if _without_release(now.get(name, version)) != _without_release(version)
    )
    return ", ".join(dict.fromkeys(differing))
