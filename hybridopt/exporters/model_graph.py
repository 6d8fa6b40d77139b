"""What every format is written from: the raw columns, and the operations of each member."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hybridopt.defaults import AUTO
from hybridopt.errors import InputError
from hybridopt.graph import Clip, Elementwise, Step, Trees
from hybridopt.i18n import tr
from hybridopt.predictors.member import Member
from hybridopt.protocols import HasGraph, Indices
from hybridopt.space import Floats
from hybridopt.tables.io.cells import category_key, spelling_key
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
class ModelGraph:
    """Each member turns the features into its weighted part of the prediction. `limits` clips their sum."""

    name: str  # the file's stem
    inputs: list[Input]
    targets: list[str]
    members: list[list[Step]]
    limits: Clip

    @classmethod
    def of(cls, model: TrainedModel, name: str) -> Self:
        schema, domain, inputs = model.schema, model.domain, []
        ranges = np.nan_to_num([domain.low, domain.median, domain.high]).T.tolist()
        categories = {name: labels or ("",) for name, labels in schema.categories.items()}  # never none
        for feature, extent in zip(schema.features, ranges, strict=True):
            column, labels = feature.column, categories.get(feature.column.name, ())
            inputs.append(Input(feature.name, column.kind, labels, column in schema.targets, *extent))
        limits = np.array([[-np.inf], [np.inf]]) if model.limits is None else model.limits
        clip = Clip(*limits * np.ones(len(model.targets)))
        return cls(name, inputs, model.targets, list(map(_steps_of, model.members)), clip)


def _steps_of(member: Member) -> list[Step]:
    pipeline, plugin = member.pipeline, type(member.model).__name__
    if not isinstance(member.predictor, HasGraph):
        problem = tr(t"This model cannot be exported: its {plugin} members have no graph() method.")
        raise InputError(tr(t"{problem} Predict with the model file, or train with @model={AUTO}."))
    weight = Elementwise("multiply", np.full(len(pipeline.transform), float(member.weight)))
    return [*pipeline.input_graph(), *member.predictor.graph(), *pipeline.output_graph(), weight]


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
        splits, leaves = nodes[trees.feature[nodes] >= 0], nodes[trees.feature[nodes] < 0]
        return cls(len(trees.roots), trees.feature[nodes], trees.threshold[splits], trees.value[leaves])
