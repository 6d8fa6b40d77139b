"""The few operations in which a predictor can describe itself. Exports are written against these."""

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


Operation = Affine | Activation | Trees
