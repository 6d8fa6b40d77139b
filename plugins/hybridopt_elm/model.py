"""Huang, Zhu and Siew (2006), Neurocomputing 70, 489-501, with the ridge penalty of Huang et al. (2012)."""

from dataclasses import replace
from typing import Any, Literal

import numpy as np

from hybridopt import (
    Arrays,
    Capabilities,
    Choice,
    Floats,
    Integer,
    Preparation,
    Real,
    Shape,
    TransformedTargetModel,
    Variable,
    setting,
)
from hybridopt.nets import Architecture, Network, NetworkWeights, Training

_MAX_WORK = 1e9  # rows x units², for one fit of a search
# Activation, weight range x √inputs, and penalty.
_STARTS = ("sigmoid", 4, 1e-3), ("silu", 2, 0.3), ("relu", 3, 3), ("silu", 4, 1e-4)
_CLASS_STARTS = ("relu", 3, 3), ("relu", 3, 30), ("relu", 3, 0.3), ("sigmoid", 4, 0.03)


class ELM(TransformedTargetModel):
    """One hidden layer that keeps its random weights. Only the output layer is fitted, in one step."""

    hidden: int = setting(default=50, ge=1, le=2000, description="Number of hidden units.")
    activation: Literal["sigmoid", "tanh", "relu", "silu"] = setting(
        default="sigmoid", description="Of the hidden units."
    )
    weight_range: float = setting(
        default=1.0, gt=0, le=1000, description="The hidden weights and biases lie within this of 0."
    )
    penalty: float = setting(
        default=1e-3, ge=1e-8, le=1e6, description="The L2 penalty on the output weights (1 / C)."
    )

    def capabilities(self) -> Capabilities:
        return Capabilities(
            tasks=(*Capabilities.tasks, "classification"), sample_weight=True, display_name="ELM"
        )

    def preparation(self) -> Preparation:
        return replace(super().preparation(), scaling="symmetric", clip=self.activation in ("relu", "silu"))

    def space(self, shape: Shape) -> dict[str, Variable]:
        most = max(20, min(600, 4 * shape.rows, round((_MAX_WORK * shape.effort / shape.rows) ** 0.5)))
        reach = shape.inputs**-0.5  # keeps a unit's sum the same size for any number of inputs
        return {
            "hidden": Integer(10, most, log=True),
            "activation": Choice(("tanh", "sigmoid", "silu", "relu")),
            "weight_range": Real(0.5 * reach, 12 * reach, log=True),
            "penalty": Real(1e-4, 300, log=True) if shape.classify else Real(1e-7, 30, log=True),
            **({} if shape.classify else self.transform_space("sqrt", "none", "none", "log")),
        }

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        space: dict[str, Any] = self.space(shape)
        shared = {"hidden": space["hidden"].high} | ({} if shape.classify else {"target_transform": "none"})
        return [
            shared | {"activation": name, "weight_range": reach / shape.inputs**0.5, "penalty": penalty}
            for name, reach, penalty in (_CLASS_STARTS if shape.classify else _STARTS)
        ]

    def weight_space(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> NetworkWeights:
        architecture = Architecture((X.shape[1], self.hidden, y.shape[1]), self.activation)
        reach = np.full(architecture.hidden_layers.weight_count, self.weight_range)
        return NetworkWeights(
            architecture,
            X,
            y,
            Training("adam", epochs=0, classify=classify),
            -reach,
            reach,
            sample_weight=sample_weight,
            output_penalty=self.penalty,
        )

    def fit(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> Network:
        weights = self.weight_space(X, y, rng, sample_weight, classify)
        return weights.train(rng.uniform(weights.lower, weights.upper), np.arange(len(X)), rng)

    def restore(self, arrays: Arrays, version: int) -> Network:
        return Network.from_arrays(arrays)
