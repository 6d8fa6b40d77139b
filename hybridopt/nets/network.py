"""A network with its weights: predictions, and its form as arrays and as a graph."""

from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from hybridopt.compiling import kernel
from hybridopt.errors import InputError
from hybridopt.graph import Activation, Affine, Operation
from hybridopt.i18n import tr
from hybridopt.nets.activations import NAMES
from hybridopt.nets.architecture import BLOCK, MIN_DILATION, Architecture, layout_of
from hybridopt.nets.passes import fold_wavelet, forward_from
from hybridopt.nets.simd import at, start_of, whole_vectors
from hybridopt.protocols import Arrays
from hybridopt.space import Floats


@kernel
def _predict(layers: Any, batch: int, slots: Any, vectors: Any, X: Any, out: Any, arrays: Any) -> None:
    weights, scratch = start_of(arrays[0]), start_of(arrays[1])
    (rows, inputs), targets = X.shape, layers[len(layers) - 1].outputs
    for member in range(len(vectors)):
        for i in range(len(slots)):
            weights[slots[i]] = vectors[member, i]
        fold_wavelet(layers[0], weights)
        for first in range(0, rows, BLOCK):
            count = min(BLOCK, rows - first)
            block, line = at(start_of(X), first * inputs), whole_vectors(scratch, count)
            outputs = forward_from(layers, weights, scratch, batch, block, count)
            answers = at(start_of(out), (member * rows + first) * targets)
            for target in range(targets):
                for row in range(count):
                    answers[row * targets + target] = outputs[target * line + row]


def predict_population(architecture: Architecture, vectors: Floats, X: Floats) -> Floats:
    """(vectors, rows, targets) predictions in one compiled call, in the precision of `vectors`."""
    layout = layout_of(architecture, np.float32 if vectors.dtype == np.float32 else np.float64)
    X, vectors = np.require(X, layout.dtype, ["C", "W"]), np.require(vectors, layout.dtype, ["C", "W"])
    if X.shape[1:] != architecture.sizes[:1] or vectors.shape[1:] != (architecture.weight_count,):
        inputs, weights = architecture.sizes[0], architecture.weight_count
        given = tr(t"The arrays have the shapes {X.shape!r} and {vectors.shape!r}.")
        raise InputError(tr(t"This network takes {inputs} inputs and {weights} weights. {given}"))
    out = np.empty((len(vectors), len(X), architecture.sizes[-1]))
    _predict(layout.layers, layout.batch, layout.slots, vectors, X, out, (layout.zeros(), layout.scratch()))
    return out


@dataclass(frozen=True, eq=False)
class Network:
    """The Predictor of every network model."""

    architecture: Architecture
    vector: Floats
    losses: Floats = field(default_factory=lambda: np.empty(0))  # training MSE per epoch; not stored

    def predict(self, X: Floats) -> Floats:
        return predict_population(self.architecture, self.vector[None], X)[0]

    def arrays(self) -> Arrays:
        codes = [NAMES.index(self.architecture.activation), NAMES.index(self.architecture.output_activation)]
        return {
            "sizes": np.array(self.architecture.sizes),
            "activations": np.array(codes),
            "vector": self.vector,
        }

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        hidden, output = (NAMES[code] for code in arrays["activations"].tolist())
        architecture = Architecture(tuple(map(int, arrays["sizes"])), hidden, output)
        return cls(architecture, arrays["vector"].reshape(architecture.weight_count))

    def graph(self) -> list[Operation]:
        parts = self.architecture.parts(self.vector.astype(float))
        operations: list[Operation] = []
        for layer, activation in enumerate(self.architecture.activations, 1):
            weights, biases = parts[f"weights_{layer}"], parts[f"biases_{layer}"]
            if self.architecture.wavelet and layer == 1:
                dilations = np.maximum(parts["dilations"], MIN_DILATION)
                weights, biases = weights / dilations, (biases - parts["translations"]) / dilations
            operations.append(Affine(weights, biases))
            if activation != "linear":
                operations.append(Activation(activation))
        return operations
