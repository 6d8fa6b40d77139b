"""Giving columns their names, and finding what the user means by a name or a number."""

import re
from collections.abc import Iterable, Mapping, Sequence

from hybridopt.errors import InputError, unknown_name
from hybridopt.i18n import tr
from hybridopt.tables.io.cells import spelling_key

_COLUMN = tr("column")
_RANGE = re.compile(r"(\d{1,9})\s*[-:–~]\s*(\d{1,9})")


def unnamed(position: int) -> str:
    return f"column{position}"


def distinct_names(given: Mapping[int, str], notes: list[str]) -> dict[str, int]:
    """Name to 1-based position. A repeat of `x` becomes `x_2`, and a column without a name `column3`."""
    positions: dict[str, int] = {}
    reserved, repeats, renamed = set(given.values()), dict[str, int](), []
    for position, typed in given.items():
        name = stem = typed or unnamed(position)
        while name in positions or (name != typed and name in reserved):
            repeats[stem] = repeats.get(stem, 1) + 1
            name = f"{stem}_{repeats[stem]}"
        if name != stem:
            renamed.append(tr(t"column {position} is called {name:quoted}"))
        positions[name] = position
    if renamed:
        notes.append(tr(t"Some names are repeated, so {renamed:listed 5}."))
    return positions


def find_name(name: str, names: Iterable[str], what: str = _COLUMN) -> str | None:
    """The same name, or else the only one that differs just in letter case or spaces."""
    if name in names:
        return name
    key = spelling_key(name)
    alike = [other for other in names if spelling_key(other) == key]
    if len(alike) > 1:
        raise InputError(tr(t"'{name}' fits more than one {what}: {alike:quoted}. Spell it exactly."))
    return alike[0] if alike else None


def pick_one(typed: str, names: Sequence[str], what: str) -> str:
    """The sheet or variable with this name or 1-based number."""
    if (name := find_name(typed, names, what)) is not None:
        return name
    if re.fullmatch(r"\d{1,9}", typed.strip()) and 1 <= int(typed) <= len(names):
        return names[int(typed) - 1]
    raise unknown_name(what, typed, names)


def pick_columns(typed: Iterable[str], positions: Mapping[str, int], option: str) -> list[str]:
    """The columns that an option's values mean: names, numbers, lists such as a,b and ranges such as 2-5."""
    picked: list[str] = []
    for text in typed:
        whole = find_name(text, positions)
        for part in [whole] if whole else filter(None, map(str.strip, re.split("[,，、]", text))):
            name = find_name(part, positions)
            picked += [name] if name else _numbered(part, positions, option)
    return list(dict.fromkeys(picked))


def _numbered(text: str, positions: Mapping[str, int], option: str) -> list[str]:
    span = _RANGE.fullmatch(text) or _RANGE.fullmatch(f"{text}-{text}")
    if not span:
        raise unknown_name(tr(t"@{option} column"), text, positions)
    first, last, width = int(span[1]), int(span[2]), max(positions.values())
    if not 1 <= first <= last <= width:
        raise InputError(tr(t"@{option}={text} is out of range: the columns go from 1 to {width}."))
    names = [name for name, position in positions.items() if first <= position <= last]
    if not names:
        raise InputError(tr(t"@{option}={text} is an empty column. Blank columns count in the numbering."))
    return names
