"""A network's weights as one vector that an optimizer can search."""

from dataclasses import dataclass, replace

import numpy as np

from hybridopt.errors import SearchError
from hybridopt.nets.architecture import Architecture
from hybridopt.nets.network import Network, predict_population
from hybridopt.nets.training import Training, train
from hybridopt.nets.weighting import of_rows
from hybridopt.protocols import Arrays, Indices
from hybridopt.space import Floats


@dataclass(frozen=True, eq=False)
class NetworkWeights:
    """The WeightSpace of a network. With an `origin`, a point is an offset from those weights."""

    architecture: Architecture
    X: Floats
    y: Floats
    training: Training
    lower: Floats
    upper: Floats
    inner_epochs: int = 0
    inner_seed: int = 0
    origin: Floats | None = None
    sample_weight: Floats | None = None

    def starts(self, count: int, rng: np.random.Generator) -> Floats:
        """Around an origin: the origin itself, and points at 5% of the box's reach from it."""
        if self.origin is None:
            return np.empty((0, len(self.lower)))
        offsets = 0.05 * self.upper * rng.standard_normal((count, len(self.upper)))
        offsets[0] = 0
        return np.clip(offsets, self.lower, self.upper)

    def predict(self, vectors: Floats, train: Indices, judged: Indices) -> Floats:
        weights = self._weights(vectors)
        if self.inner_epochs:
            weights = np.array([self._briefly_trained(start, train) for start in weights])
        return predict_population(self.architecture, weights.astype(np.float32), self.X.take(judged, axis=0))

    def train(self, vector: Floats, rows: Indices, rng: np.random.Generator) -> Network:
        return self._trained(self._weights(vector), rows, rng, self.training)

    def parts(self, vector: Floats) -> Arrays:
        return self.architecture.parts(self._weights(vector))

    def _weights(self, vectors: Floats) -> Floats:
        return vectors if self.origin is None else self.origin + vectors

    def _trained(self, start: Floats, rows: Indices, rng: np.random.Generator, how: Training) -> Network:
        X, y = self.X[rows], self.y[rows]
        return train(self.architecture, start, X, y, rng, how, of_rows(self.sample_weight, rows))

    def _briefly_trained(self, start: Floats, rows: Indices) -> Floats:
        brief = replace(self.training, epochs=self.inner_epochs, validation_share=0.0, goal=0.0)
        rng = np.random.default_rng(self.inner_seed)
        try:
            return self._trained(start, rows, rng, brief).vector
        except SearchError:  # a diverged start fails alone, not with its whole batch
            return np.full_like(start, np.nan)
