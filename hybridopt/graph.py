"""The few operations in which a model describes itself. Exports are written against these."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hybridopt.space import Floats

ActivationName = Literal["linear", "tanh", "sigmoid", "relu", "silu", "morlet"]
KernelName = Literal["rbf", "matern32", "matern52"]
CellName = Literal["lstm", "gru"]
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
class Kernel:
    """Column j is a kernel of r = |(x - centres[j]) * scales|. The columns of x follow, unchanged.

    rbf is exp(-r² / 2); matern32 is (1 + s) exp(-s) with s = √3 r; matern52 is (1 + s + s² / 3) exp(-s)
    with s = √5 r.
    """

    name: KernelName
    scales: Floats
    centres: Floats  # (centres, inputs)


@dataclass(frozen=True)
class Trees:
    """The sum of the leaves that a row reaches, one per tree. It goes left if x[feature] <= threshold."""

    roots: NDArray[np.intp]  # (trees,)
    feature: NDArray[np.intp]  # (nodes,), -1 at a leaf
    threshold: Floats
    left: NDArray[np.intp]
    right: NDArray[np.intp]
    value: Floats  # (nodes, targets), read at the leaves


@dataclass(frozen=True)
class Recurrent:
    """A layer that reads x as `steps` equal blocks of columns, oldest first. Its states h and c start at 0.

    At each step, a = [block, 1] @ input_weights and b = [h, 1] @ state_weights are cut into equal parts, one
    per gate, in PyTorch's order. With s the sigmoid:

    - lstm (i, f, g, o), on a + b: c = s(f) c + s(i) tanh(g), and h = s(o) tanh(c).
    - gru (r, z, n): h = s(z) h + (1 - s(z)) tanh(a_n + s(r) b_n), with r and z from a + b.

    A second direction reads the newest block first. The result is each direction's last h, or with
    `every_step` a block per step, which holds each direction's h at that step.
    """

    name: CellName
    steps: int
    input_weights: tuple[Floats, ...]  # per direction: (columns of a block + 1, gates * units)
    state_weights: tuple[Floats, ...]  # per direction: (units + 1, gates * units)
    every_step: bool


@dataclass(frozen=True)
class Encode:
    """Column j is x[source[j]], or whether that equals `level[j]` unless this is -1. NaN gives `fill[j]`."""

    source: NDArray[np.intp]
    level: NDArray[np.intp]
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

    source: NDArray[np.intp]


@dataclass(frozen=True)
class Softmax:
    """exp(x - the row's largest x), divided by its sum over the row: the classes' probabilities."""


Operation = Affine | Activation | Kernel | Trees | Recurrent  # of a predictor's graph
Step = (
    Operation | Encode | Elementwise | Clip | AddFeatures | Softmax
)  # the pipeline adds the others around it
