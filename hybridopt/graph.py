"""The few operations in which a model describes itself. Exports are written against these."""

from dataclasses import dataclass
from typing import Literal

from hybridopt.protocols import Indices
from hybridopt.space import Floats

ActivationName = Literal["linear", "tanh", "sigmoid", "relu", "silu", "morlet"]
MORLET_FREQUENCY = 1.75


@dataclass(frozen=True)
class Affine:
    """x @ weights + bias."""

    weights: Floats  # (inputs, outputs)
    bias: Floats


@dataclass(frozen=True)
class Activation:
    """An element-wise function. silu is x * sigmoid(x); morlet is cos(1.75 x) * exp(-x² / 2)."""

    name: ActivationName


@dataclass(frozen=True)
class Trees:
    """The sum of the leaves that a row reaches, one per tree. It goes left if x[feature] <= threshold."""

    roots: Indices  # (trees,)
    feature: Indices  # (nodes,), -1 at a leaf
    threshold: Floats
    left: Indices
    right: Indices
    value: Floats  # (nodes, targets), read at the leaves


@dataclass(frozen=True)
class Encode:
    """Column j is x[source[j]], or whether that equals `level[j]` unless this is -1. NaN gives `fill[j]`."""

    source: Indices
    level: Indices
    fill: Floats


@dataclass(frozen=True)
class Elementwise:
    """x + values, x * values or x ** values, with a value per column. exp is applied where the value is 1."""

    name: Literal["add", "multiply", "power", "exp"]
    values: Floats


@dataclass(frozen=True)
class Clip:
    """min(max(x, low), high), with limits per column. An infinite one is no limit."""

    low: Floats
    high: Floats


@dataclass(frozen=True)
class AddFeatures:
    """x + features[source], where the features are the row that the graph started from."""

    source: Indices


Operation = Affine | Activation | Trees  # of a predictor's graph
Step = Operation | Encode | Elementwise | Clip | AddFeatures  # the pipeline adds the others around it
