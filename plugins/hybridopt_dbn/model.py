"""Hinton, Osindero and Teh (2006), Neural Computation 18, 1527-1554."""

from dataclasses import replace
from itertools import pairwise
from typing import ClassVar

import numpy as np

from hybridopt import Floats, Integer, Preparation, Shape, Variable, setting
from hybridopt.nets import (
    LAYERS,
    Architecture,
    NetworkModel,
    NetworkWeights,
    Sizes,
    Training,
    hidden_setting,
    train_rbm,
)

# More pre-training than this changes little that fine-tuning keeps.
_MAX_PRETRAINING_ROWS, _MAX_PRETRAINING_WORK = 60_000, 60_000_000  # x epochs; work is rows x weights


class DBN(NetworkModel):
    """Stacked RBMs, each pre-trained by CD-1, under a linear output layer; the whole is then fine-tuned."""

    display_name: ClassVar[str] = "DBN"
    portfolio_share: ClassVar[float] = 0.3

    hidden: Sizes = hidden_setting(16, 8)
    rbm_epochs: int | None = setting(
        default=None,
        ge=0,
        le=100_000,
        description="CD-1 passes per RBM. Default: 60, fewer for a large task.",
    )
    rbm_rate: float = setting(default=0.01, gt=0, le=10, description="The learning rate of CD-1.")

    @property
    def _published(self) -> bool:
        return self.trainer == "momentum"

    def preparation(self) -> Preparation:
        scaling = self.scaling or ("unit" if self._published else "standard")
        return replace(super().preparation(), scaling=scaling)

    def usual_training(self, rows: int) -> Training:
        if self._published:
            return Training("momentum", epochs=500, learning_rate=0.3, batch_size=32)
        return super().usual_training(rows)

    def architecture(self, inputs: int, targets: int) -> Architecture:
        """Logistic units, written as tanh for the trainers that gain from units centred on zero."""
        return Architecture((inputs, *self.hidden, targets), "sigmoid" if self._published else "tanh")

    def starting_weights(self, architecture: Architecture, X: Floats, rng: np.random.Generator) -> Floats:
        vector = np.zeros(architecture.weight_count)
        parts = architecture.parts(vector)
        epochs = self.rbm_epochs
        if epochs is None:
            most = min(_MAX_PRETRAINING_ROWS, _MAX_PRETRAINING_WORK // len(vector))
            epochs = min(60, max(1, most // len(X)))
        for layer, shape in enumerate(pairwise(architecture.sizes[:-1]), 1):
            gaussian = layer == 1 and self.preparation().scaling != "unit"
            reach = (1 if gaussian else 4) * (6 / sum(shape)) ** 0.5
            start = rng.uniform(-reach, reach, shape)
            rbm = train_rbm(
                X, start, rng, epochs=epochs, rate=self.rbm_rate, batch_size=32, gaussian=gaussian
            )
            parts[f"weights_{layer}"][:], parts[f"biases_{layer}"][:] = rbm.weights, rbm.hidden_biases
            if layer < len(self.hidden):
                X = rbm.hidden_probabilities(X)
        output = parts[f"weights_{len(self.hidden) + 1}"]
        output[:] = 0.01 * rng.standard_normal(output.shape)
        if not self._published:
            _logistic_to_tanh(parts, len(self.hidden))
        return vector

    def space(self, shape: Shape) -> dict[str, Variable]:
        space = super().space(shape)
        if LAYERS in space:
            space[LAYERS] = Integer(2, 3)  # one RBM is not a stack
        return space

    def weight_space(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> NetworkWeights:
        """Offsets from the pre-trained weights, so that an optimizer's pull to the origin leads to those."""
        weights = super().weight_space(X, y, rng, sample_weight, classify)
        reach = np.full_like(weights.upper, self.weight_range or 0.5)
        return replace(
            weights, lower=-reach, upper=reach, origin=self.starting_weights(weights.architecture, X, rng)
        )


def _logistic_to_tanh(parts: dict[str, Floats], hidden_layers: int) -> None:
    """The same function with tanh units, since σ(z) = (1 + tanh(z / 2)) / 2."""
    for layer in range(1, hidden_layers + 2):
        weights, biases = parts[f"weights_{layer}"], parts[f"biases_{layer}"]
        if layer > 1:
            weights /= 2
            biases += weights.sum(axis=0)
        if layer <= hidden_layers:
            weights /= 2
            biases /= 2
