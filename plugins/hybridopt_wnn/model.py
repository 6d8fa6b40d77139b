"""Zhang and Benveniste (1992), IEEE Transactions on Neural Networks 3, 889-898, with Morlet units."""

from typing import ClassVar

import numpy as np

from hybridopt import Choice, Floats, Integer, Real, Shape, Variable, setting
from hybridopt.nets import (
    LAYERS,
    Architecture,
    NetworkModel,
    NetworkWeights,
    Sizes,
    Trainer,
    Training,
    spread_weights,
    trainer_setting,
)

_DILATIONS = 0.5, 2.0


class WNN(NetworkModel):
    """One layer of wavelets ψ((xW + b - τ) / a). Untuned, it is the textbook's: 6 units, a step per row."""

    display_name: ClassVar[str] = "WNN"
    portfolio_share: ClassVar[float] = 0.4

    hidden: Sizes = setting(default=(6,), min_length=1, max_length=1, description="Number of wavelet units.")
    trainer: Trainer = trainer_setting("momentum")
    # At the scale of the textbook's start, most wavelets lie far from every row.
    weight_range: float | None = setting(default=0.5, gt=0, le=1000, description="A weight search's reach.")

    def architecture(self, inputs: int, targets: int) -> Architecture:
        return Architecture((inputs, *self.hidden, targets), "morlet")

    def usual_training(self, rows: int) -> Training:
        if self.trainer == "momentum":
            return Training("momentum", epochs=100, batch_size=1, momentum=0.0)
        return super().usual_training(rows)

    def starting_weights(self, architecture: Architecture, X: Floats, rng: np.random.Generator) -> Floats:
        textbook = self.trainer == "momentum"
        vector = (
            rng.standard_normal(architecture.weight_count) if textbook else spread_weights(architecture, rng)
        )
        architecture.parts(vector)["dilations"][:] = rng.uniform(*_DILATIONS, self.hidden)
        return vector

    def weight_space(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> NetworkWeights:
        weights = super().weight_space(X, y, rng, sample_weight, classify)
        for bound, dilation in zip((weights.lower, weights.upper), _DILATIONS, strict=True):
            weights.architecture.parts(bound)["dilations"][:] = dilation
        return weights

    def space(self, shape: Shape) -> dict[str, Variable]:
        space = super().space(shape)
        width = space.pop("hidden.1", None)
        if "pieces" in space and isinstance(width, Integer):
            del space[LAYERS]
            space |= {"hidden.0": Integer(width.low, 2 * width.high, log=True), "trainer": Choice(("adam",))}
        elif width:
            space |= {"hidden.0": Integer(4, 32, log=True), "learning_rate": Real(1e-3, 0.05, log=True)}
        return space
