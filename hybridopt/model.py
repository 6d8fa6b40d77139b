"""Base classes that supply the optional parts of the plugins' protocols."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, ClassVar, Self

from hybridopt.protocols import Preparation, Shape, TargetTransform
from hybridopt.settings import Settings, setting
from hybridopt.space import Choice, Integer, Variable


class PopulationBased(Settings):
    """An optimizer that declares the setting `population`, and lets a comparison tune it."""

    def tunable(self, budget: int) -> dict[str, Variable]:
        return {"population": Integer(4, min(100, max(8, budget // 4)), log=True)}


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


class TransformedTargetModel(Model):
    """A model that can learn the square root or the logarithm of its target."""

    target_transform: TargetTransform = setting(
        default="none", description="Learn this function of the target."
    )

    def preparation(self) -> Preparation:
        return replace(super().preparation(), target_transform=self.target_transform)

    @staticmethod
    def transform_space(*options: TargetTransform) -> dict[str, Variable]:
        """The part of `space` that searches the transform. An option that is repeated is tried more often."""
        return {"target_transform": Choice(options)}
