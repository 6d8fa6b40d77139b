"""Settings declared once, as typed fields with a default, a range and help."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from hybridopt.errors import InputError, unknown_name
from hybridopt.i18n import Message

setting = Field


class Settings(BaseModel):
    """A frozen record of settings, and the usual base of a plugin.

    Declare each as ``rate: float = setting(default=0.5, ge=0, le=1, description="...")``.
    Values may be given as text, as ``--set`` gives them; the text ``auto`` means a default of None.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        for name, value in values.items():
            if name not in fields:
                raise unknown_name(f"{type(self).__name__} setting", name, fields)
            if fields[name].default is None and isinstance(value, str) and value == "auto":
                values[name] = None
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise InputError(_first_problem(error, values)) from None

    def given(self) -> dict[str, Any]:
        """The settings that were stated rather than left at their defaults."""
        return {
            name: getattr(self, name) for name in type(self).model_fields if name in self.model_fields_set
        }

    def replace(self, **values: Any) -> Self:
        """A checked copy with some settings changed."""
        return type(self)(**{**self.given(), **values})


def _first_problem(error: ValidationError, values: Mapping[str, Any]) -> str:
    problem = error.errors()[0]
    reason = problem["msg"].removeprefix("Value error, ").rstrip(".").replace("Input should", "it should")
    if not problem["loc"]:
        return f"{reason}."
    name = str(problem["loc"][0])
    if problem["type"] == "missing":
        return f"The setting {name} is required."
    return f"{name} cannot be {values.get(name)!r}: {reason}."


@dataclass(frozen=True)
class SettingInfo:
    """One declared setting, for help text, forms and reference pages."""

    name: str
    type: str  # integer, number, boolean, string or array
    default: Any
    help: str
    choices: tuple[Any, ...]
    low: float | None
    high: float | None
    allowed: str  # the choices or the range, in words


_RANGE_WORDS = {"minimum": ">=", "exclusiveMinimum": ">", "maximum": "<=", "exclusiveMaximum": "<"}


def describe_settings(declaring: type) -> list[SettingInfo]:
    """The settings that a class declares; none if it does not derive from `Settings`."""
    if not issubclass(declaring, Settings):
        return []
    described = []
    for name, schema in declaring.model_json_schema()["properties"].items():
        form = schema.get("anyOf", [schema])[0]
        choices = tuple(form.get("enum", ()))
        limits = [f"{sign} {form[key]:,}" for key, sign in _RANGE_WORDS.items() if key in form]
        described.append(
            SettingInfo(
                name=name,
                type=form.get("type", "string"),
                default=declaring.model_fields[name].get_default(call_default_factory=True),
                help=Message(schema.get("description", ""), domain=declaring.__module__.partition(".")[0]),
                choices=choices,
                low=form.get("minimum", form.get("exclusiveMinimum")),
                high=form.get("maximum", form.get("exclusiveMaximum")),
                allowed=", ".join(map(str, choices or limits)),
            )
        )
    return described


def settings_of(plugin: object, *, given_only: bool = False) -> dict[str, Any]:
    """A plugin's settings as JSON values; none if it does not derive from `Settings`."""
    if not isinstance(plugin, Settings):
        return {}
    return plugin.model_dump(mode="json", exclude_unset=given_only, fallback=repr)


def format_value(value: Any) -> str:
    """A setting's value as a user would type it."""
    if value is None:
        return "auto"
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, tuple | list):
        return ",".join(map(format_value, value))
    return f"{value:.4g}" if isinstance(value, float) else str(value)
