"""What every format is written from: the raw columns, and each member's pipeline and graph."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hybridopt.errors import InputError
from hybridopt.graph import Operation, Trees
from hybridopt.i18n import tr
from hybridopt.predictors.member import Member
from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.io.cells import category_key, spelling_key
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.table import Kind
from hybridopt.trained.model import TrainedModel


@dataclass(frozen=True)
class Input:
    """One feature. A series has one per column and lag, such as flow[t-1]."""

    name: str
    kind: Kind
    categories: tuple[str, ...]
    needed: bool  # an earlier target value: a row without it has no prediction
    low: float
    median: float
    high: float

    @property
    def folded(self) -> tuple[str, ...]:
        """Each category in lower case without spaces, or "" if only its exact spelling counts, as for Co."""
        return tuple(
            spelling_key(label) if category_key(label.swapcase()) == category_key(label) else ""
            for label in self.categories
        )


@dataclass(frozen=True, eq=False)
class Part:
    """A member of the ensemble. The prediction is the sum of the members', each times its weight."""

    weight: float
    pipeline: Pipeline
    graph: list[Operation]


@dataclass(frozen=True, eq=False)
class Blueprint:
    name: str  # the file's stem
    inputs: list[Input]
    targets: list[str]
    parts: list[Part]
    limits: dict[str, Floats]  # per target, under "lowest" and "highest"; a side without any is left out

    @classmethod
    def of(cls, model: TrainedModel, name: str) -> Self:
        schema, summary = model.schema, model.domain
        ranges = np.nan_to_num([summary.low, summary.median, summary.high]).T.tolist()
        categories = {name: labels or ("",) for name, labels in schema.categories.items()}  # never none
        inputs = [
            Input(
                feature.name,
                feature.column.kind,
                categories.get(feature.column.name, ()),
                feature.column in schema.targets,
                *extent,
            )
            for feature, extent in zip(schema.features, ranges, strict=True)
        ]
        parts = [Part(float(member.weight), member.pipeline, _graph_of(member)) for member in model.members]
        sides = () if model.limits is None else zip(("lowest", "highest"), model.limits, strict=True)
        limits = {side: values.astype(float) for side, values in sides if np.isfinite(values).any()}
        return cls(name, inputs, model.targets, parts, limits)


def _graph_of(member: Member) -> list[Operation]:
    if not hasattr(member.predictor, "graph"):
        raise InputError(
            tr(
                t"No format can hold this model: its {type(member.model).__name__} members do not describe "
                t"themselves as layers or trees, by a graph() method. "
                t"Train with @model auto, dbn, bp, wnn, gbdt, forest or ridge, "
                t"or keep the model file and use `hybridopt predict`."
            )
        )
    return list(member.predictor.graph())


@dataclass(frozen=True, eq=False)
class LevelOrder:
    """Trees laid out level by level, so that no child's place has to be stored.

    The roots come first. Counting from 0, the children of split k are the nodes trees + 2k and the next.
    """

    trees: int
    feature: Indices  # per node, -1 at a leaf
    threshold: Floats  # per split
    value: Floats  # (leaves, targets)

    @classmethod
    def of(cls, trees: Trees) -> Self:
        levels = [trees.roots]
        while len(splits := levels[-1][trees.feature[levels[-1]] >= 0]):
            levels.append(np.column_stack([trees.left[splits], trees.right[splits]]).ravel())
        nodes = np.concatenate(levels)
        is_split = trees.feature[nodes] >= 0
        return cls(
            len(trees.roots),
            trees.feature[nodes],
            trees.threshold[nodes[is_split]],
            trees.value[nodes[~is_split]],
        )
