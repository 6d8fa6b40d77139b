"""Rumelhart, Hinton and Williams (1986), Nature 323, 533-536, with the defaults of MATLAB's trainers."""

from dataclasses import replace
from itertools import pairwise
from typing import ClassVar, Literal

import numpy as np

from hybridopt import Choice, Floats, Preparation, Shape, Variable, setting
from hybridopt.nets import Architecture, NetworkModel, Trainer, Training, spread_weights, trainer_setting


class BP(NetworkModel):
    """A multilayer perceptron. Untuned, it is the papers' network: 10 tanh units and Levenberg-Marquardt."""

    display_name: ClassVar[str] = "BP"
    portfolio_share: ClassVar[float] = 0.8

    trainer: Trainer = trainer_setting("lm")
    activation: Literal["tanh", "sigmoid", "relu", "silu"] = setting(
        default="tanh", description="Of the hidden units."
    )
    output_activation: Literal["linear", "tanh", "sigmoid"] = setting(
        default="linear", description="Of the output units. A bounded one sets the scaling to its range."
    )

    def architecture(self, inputs: int, targets: int) -> Architecture:
        return Architecture((inputs, *self.hidden, targets), self.activation, self.output_activation)

    def preparation(self) -> Preparation:
        # Unbounded units would turn one far-out input into a wild prediction.
        usual = replace(super().preparation(), clip=self.activation in ("relu", "silu"))
        if self.output_activation == "linear":
            return usual
        return replace(usual, scaling="unit" if self.output_activation == "sigmoid" else "symmetric")

    def usual_training(self, rows: int) -> Training:
        if self.trainer == "momentum":
            return Training(
                "momentum", epochs=1000, batch_size=rows, min_gradient=1e-5, validation_share=0.15
            )
        return super().usual_training(rows)

    def training(self, rows: int, targets: int) -> Training:
        how = super().training(rows, targets)
        if self.trainer != "momentum":
            return how
        # Δ ← cΔ - η(1 - c)∇MSE, and ∇MSE is the kernel's gradient times 2 / targets.
        to_mse = 2 / targets
        rate = how.learning_rate * (1 - how.momentum) * to_mse
        return replace(how, learning_rate=rate, min_gradient=how.min_gradient / to_mse)

    def starting_weights(self, architecture: Architecture, X: Floats, rng: np.random.Generator) -> Floats:
        if self.trainer in ("adam", "bayes") or self.activation in ("relu", "silu"):
            return spread_weights(architecture, rng)
        return nguyen_widrow(architecture, rng)

    def space(self, shape: Shape) -> dict[str, Variable]:
        space = super().space(shape)
        if "pieces" in space:
            space["activation"] = Choice(("tanh", "silu", "silu", "relu"))
        return space


def nguyen_widrow(architecture: Architecture, rng: np.random.Generator) -> Floats:
    """Nguyen and Widrow (1990): the hidden units' active regions tile inputs that lie in [-1, 1]."""
    vector = rng.uniform(-1, 1, architecture.weight_count)
    parts = architecture.parts(vector)
    for layer, (inputs, units) in enumerate(pairwise(architecture.sizes[:-1]), 1):
        weights, length = parts[f"weights_{layer}"], 1.4 * units ** (1 / inputs)
        weights *= length / np.linalg.norm(weights, axis=0)
        parts[f"biases_{layer}"][:] = (
            length * np.linspace(-1, 1, units) * np.sign(weights[0]) if units > 1 else 0
        )
    if architecture.output_activation != "linear":  # a saturated output unit would never recover
        for part in "weights", "biases":
            parts[f"{part}_{len(architecture.sizes) - 1}"] *= 0.1
    return vector
