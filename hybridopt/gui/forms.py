"""A view's fields, made from declared settings. An empty field leaves its setting to the library."""

import re
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from hybridopt.gui.language import label_of
from hybridopt.gui.tabs import Entries
from hybridopt.settings import SettingInfo, describe_settings, format_value

_YES_NO = {"true": "yes", "false": "no"}
_OFF_WHEN_EMPTY = "time_limit", "stop_after", "baseline", "explore"
_SEARCHES = {"hyper": "hyperparameters", "weights": "starting weights", "both": "both"}


@dataclass
class Field:
    name: str
    label: str
    values: list[str]
    kind: Literal["text", "lines", "select", "checks"] = "text"
    help: str = ""
    default: str = ""  # what an empty field stands for
    choices: Mapping[str, str] | None = None  # value: label. For a text, suggestions
    verbatim: bool = False  # the choices are names, and are never translated
    cues: Sequence[str] = ()  # an error that holds one of these is shown beside this field
    error: str = ""

    @property
    def value(self) -> str:
        return "".join(self.values)


@cache
def declared(record: type) -> dict[str, SettingInfo]:
    return {info.name: info for info in describe_settings(record)}


def as_choices(names: Iterable[object]) -> dict[str, str]:
    return {str(name): str(name) for name in names}


def typed(entries: Entries, name: str) -> str:
    return "".join(entries.get(name, ())).strip()


def half_width(number: str) -> str:
    """A Chinese input method types １６，８ and 0。2 for 16,8 and 0.2."""
    return unicodedata.normalize("NFKC", number).replace("。", ".")


def stated(entries: Entries, record: type, names: Iterable[str], prefix: str = "") -> dict[str, Any]:
    """The settings among `names` that were filled in, as texts for `record` to check."""
    texts = {name: typed(entries, prefix + name) for name in names}
    return {
        name: text if declared(record)[name].type == "string" else half_width(text)
        for name, text in texts.items()
        if text
    }


class Form:
    def __init__(self, entries: Entries) -> None:
        self.entries = entries
        self.fields: dict[str, Field] = {}
        self.errors: dict[str, str] = {}  # those that belong to no field, by the place where they arose

    def add(self, name: str, label: str = "", initial: Sequence[str] = (), **details: Any) -> Field:
        details.setdefault("cues", [f"--{name.replace('_', '-')}"])
        values = self.entries.get(name, list(initial))
        self.fields[name] = Field(name, label or label_of(name), values, **details)
        return self.fields[name]

    def select(self, name: str, choices: Mapping[str, str], label: str = "", **details: Any) -> Field:
        return self.add(name, label, kind="select", choices=choices, **details)

    def settings(self, source: object, names: Iterable[str], prefix: str = "") -> list[Field]:
        """A field for each setting. `source` is their class, or an object whose values are the defaults."""
        fields = []
        for name in names:
            info = declared(source if isinstance(source, type) else type(source))[name]
            default = format_value(info.default if isinstance(source, type) else getattr(source, name))
            default = "none" if default == "auto" and name in _OFF_WHEN_EMPTY else default
            choices = _YES_NO if info.type == "boolean" else as_choices(info.choices)
            choices = _SEARCHES if choices.keys() == _SEARCHES.keys() else choices
            text = typed(self.entries, prefix + name)
            cues = [f"{name} cannot be {text!r}", f"{name} cannot be {half_width(text)!r}"]
            field = self.add(
                prefix + name,
                label_of(name),
                kind="select" if choices else "text",
                help=info.help,
                default=choices.get(default, default),
                choices=choices,
                cues=cues if prefix else [*cues, f"--{name.replace('_', '-')}"],
            )
            fields.append(field)
        return fields

    def complain(self, place: str, message: str) -> None:
        """Put an error beside the field that it names first, or else at `place`."""
        found = [
            (hit.start(), field.name)
            for field in self.fields.values()
            for cue in field.cues
            if (hit := re.search(rf"{re.escape(cue)}(?![\w-])", message))
        ]
        if found:
            self.fields[min(found)[1]].error = message
        else:
            self.errors[place] = message
