"""A recurrent network with its weights: predictions, and its form as arrays and as a graph."""

from dataclasses import astuple, dataclass, field
from typing import Any, Self

import numpy as np

from hybridopt.compiling import kernel
from hybridopt.graph import Affine, Operation, Recurrent
from hybridopt.nets.recurrent.architecture import GATES, LINE, RecurrentArchitecture, layout_of, windows_of
from hybridopt.nets.recurrent.passes import forward
from hybridopt.nets.simd import at, start_of
from hybridopt.protocols import Arrays
from hybridopt.space import Floats


@kernel
def _predict(tables: Any, weights: Any, scratch: Any, windows: Any, order: Any, out: Any) -> None:
    for first in range(0, len(out), LINE):
        count, picks = min(LINE, len(out) - first), at(start_of(order), first)
        outputs = forward(tables, start_of(weights), start_of(scratch), start_of(windows), picks, count)
        for row in range(count):
            for target in range(out.shape[1]):
                out[first + row, target] = outputs[target * LINE + row]


@dataclass(frozen=True, eq=False)
class RecurrentNetwork:
    """The Predictor of a recurrent model. It reads (rows, steps, channels), in single precision."""

    architecture: RecurrentArchitecture
    vector: Floats
    losses: Floats = field(default_factory=lambda: np.empty(0))  # training MSE per epoch; not stored

    def predict(self, X: Floats) -> Floats:
        windows, layout = windows_of(X, self.architecture), layout_of(self.architecture)
        order, out = np.arange(len(X), dtype=np.int32), np.empty((len(X), self.architecture.outputs))
        _predict(layout.tables, layout.pad(self.vector), layout.scratch(), windows, order, out)
        return out

    def arrays(self) -> Arrays:
        cell, *sizes = astuple(self.architecture)
        return {"gates": np.array(GATES[cell]), "sizes": np.array(sizes), "vector": self.vector}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        cell = {count: name for name, count in GATES.items()}[int(arrays["gates"])]
        sizes, vector = list(map(int, arrays["sizes"])), arrays["vector"]
        architecture = RecurrentArchitecture(cell, *sizes)
        # The kernels do not check their indices, and these come from a file.
        if min(sizes) < 1 or architecture.directions > 2 or architecture.layers > vector.size:
            raise ValueError("its recurrent network has impossible sizes")
        return cls(architecture, vector.reshape(architecture.weight_count))

    def graph(self) -> list[Operation]:
        own = self.architecture
        *matrices, output = own.matrices(self.vector.astype(float))
        operations: list[Operation] = []
        for layer in range(own.layers):
            pairs = matrices[2 * own.directions * layer :][: 2 * own.directions]
            every_step = layer < own.layers - 1
            operations.append(
                Recurrent(own.cell, own.steps, tuple(pairs[::2]), tuple(pairs[1::2]), every_step)
            )
        return [*operations, Affine(output[:-1], output[-1])]
