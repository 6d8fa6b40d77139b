"""A base class that supplies the optional parts of the SurrogateModel protocol."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from hybridopt.protocols import Preparation, Shape
from hybridopt.settings import Settings
from hybridopt.space import Variable


class Model(Settings):
    """Derive from this, declare the settings, and write `fit`, `restore` and usually `space`."""

    format_version: ClassVar[int] = 1

    def space(self, shape: Shape) -> Mapping[str, Variable]:
        return {}

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        return []

    def preparation(self) -> Preparation:
        return Preparation()

    def configure(self, values: Mapping[str, Any], shape: Shape) -> Self:
        """Set each value on the setting of its name; `name.0`, `name.1`, ... make up a tuple."""
        changes: dict[str, Any] = {}
        for key, value in values.items():
            name, dot, _ = key.partition(".")
            changes[name] = (*changes.get(name, ()), value) if dot else value
        return self.replace(**changes)
