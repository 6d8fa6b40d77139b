"""What differs between stored work and the present request."""

import json
import re
from collections.abc import Iterable, Mapping
from functools import reduce
from typing import Any

from hybridopt.errors import InputError
from hybridopt.i18n import Message, tr

DISTRIBUTION = "hybridopt-toolkit"
_OUR_RELEASE = re.compile(rf"{DISTRIBUTION} \S+$")  # as a built-in plugin's origin gives it


def changes(earlier: Mapping[str, Any], now: Mapping[str, Any]) -> list[Message]:
    """Each difference in the keys that both hold, such as "budget 40, now 60"."""
    return [
        _change(name, earlier[name], value)
        for name, value in json.loads(json.dumps(now)).items()
        if name in earlier and _without_release(earlier[name]) != _without_release(value)
    ]


def _change(name: str, *values: Any) -> Message:
    before, after = (tr("not set") if value in (None, []) else value for value in values)
    return tr("the data has changed") if name == "data" else tr(t"{name} {before}, now {after}")


def _without_release(value: Any) -> Any:
    return _OUR_RELEASE.sub(DISTRIBUTION, value) if isinstance(value, str) else value


def require_same(earlier: Mapping[str, Any], now: Mapping[str, Any], place: object) -> None:
    """Refuse to go on with stored work whose data or settings differ, naming each change."""
    if found := changes(earlier, now):
        changed = reduce(lambda one, other: tr(t"{one}; {other}"), found)
        advice = tr("Undo the change to continue it, or choose another @out.")
        raise InputError(tr(t"{place} was started with other settings: {changed}. {advice}"))


def other_versions(earlier: Iterable[Mapping[str, str]], now: Mapping[str, str]) -> Message:
    """Such as "numpy 2.0.1 (now 2.1.0)", or empty. A built-in plugin's version is hybridopt's own."""
    differing = dict.fromkeys(
        tr(t"{name} {version} (now {now[name]})")
        for versions in earlier
        for name, version in versions.items()
        if _without_release(now.get(name, version)) != _without_release(version)
    )
    return tr(t"{differing:listed}")
