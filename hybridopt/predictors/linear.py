"""The Predictor of every linear model."""

from dataclasses import dataclass

import numpy as np

from hybridopt.graph import Affine, Operation
from hybridopt.protocols import Arrays
from hybridopt.space import Floats


@dataclass(frozen=True, eq=False)
class LinearPredictor:
    """X @ weights + bias."""

    weights: Floats  # (inputs, targets)
    bias: Floats

    def predict(self, X: Floats) -> Floats:
        # BLAS would round a row differently according to its place in the batch.
        return np.einsum("ri,ti->rt", np.ascontiguousarray(X), self.weights.T.copy()) + self.bias

    def arrays(self) -> Arrays:
        return vars(self)

    def graph(self) -> list[Operation]:
        return [Affine(self.weights, self.bias)]
