"""What a predictor's graph computes, by the definitions in `hybridopt.graph`."""

from collections.abc import Callable, Iterable

import numpy as np

from hybridopt.graph import MORLET_FREQUENCY, ActivationName, Affine, Operation, Trees
from hybridopt.space import Floats

_ACTIVATIONS: dict[ActivationName, Callable[[Floats], Floats]] = {
    "linear": lambda z: z,
    "tanh": np.tanh,
    "sigmoid": lambda z: (1 + np.tanh(z / 2)) / 2,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * (1 + np.tanh(z / 2)) / 2,
    "morlet": lambda z: np.cos(MORLET_FREQUENCY * z) * np.exp(-(z**2) / 2),
}


def evaluate(graph: Iterable[Operation], X: Floats) -> Floats:
    for operation in graph:
        if isinstance(operation, Affine):
            X = X @ operation.weights + operation.bias
        elif isinstance(operation, Trees):
            X = _sum_leaves(operation, X)
        else:
            X = _ACTIVATIONS[operation.name](X)
    return X


def _sum_leaves(trees: Trees, X: Floats) -> Floats:
    nodes = np.tile(trees.roots, (len(X), 1))
    for _ in trees.feature:  # no path is longer, unless it is a cycle
        features = trees.feature[nodes]
        if (features < 0).all():
            break
        left = np.take_along_axis(X, features, axis=1) <= trees.threshold[nodes]
        nodes = np.where(features < 0, nodes, np.where(left, trees.left[nodes], trees.right[nodes]))
    return trees.value[nodes].sum(axis=1)
