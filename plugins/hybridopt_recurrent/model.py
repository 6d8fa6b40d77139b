"""The settings and the search space of the LSTM and the GRU. docs/networks.md gives their sources."""

import math
from collections.abc import Mapping
from typing import Any, ClassVar, Literal, Self

import numpy as np

from hybridopt import Arrays, Capabilities, Choice, Floats, Integer, Model, Real, Shape, Variable, setting
from hybridopt.graph import CellName
from hybridopt.nets import Training
from hybridopt.nets.recurrent import RecurrentArchitecture, RecurrentNetwork, train_recurrent

_USUAL_ROWS = 60_000  # rows x epochs
_MOST_EPOCHS = 200
_MAX_WORK = 6e9  # weights x steps x rows x epochs, for one fit of a search
_GATE_WORK = 60  # a unit's activations cost about as much as this many weights
# Units, layers, learning rate and weight decay.
_STARTS = (24, 1, 0.01, 0.1), (16, 1, 0.02, 0.3), (32, 1, 0.01, 0.01), (12, 2, 0.01, 0.03)


def _usual_epochs(rows: int) -> int:
    return min(max(_USUAL_ROWS // rows, 3), _MOST_EPOCHS // 2)


class RecurrentModel(Model):
    """Recurrent layers read the window, and a linear layer turns their last states into the outputs."""

    cell: ClassVar[CellName]

    hidden: int = setting(default=32, ge=1, le=512, description="Units in each layer and direction.")
    layers: int = setting(default=1, ge=1, le=2, description="Number of recurrent layers.")
    bidirectional: bool = setting(default=False, description="Also read the window from its newest step.")
    epochs: int | None = setting(
        default=None, ge=1, le=1_000_000, description="Passes over the rows. Default: more for fewer rows."
    )
    learning_rate: float = setting(default=0.01, gt=0, le=100, description="Adam's highest rate.")
    schedule: Literal["constant", "cosine"] = setting(
        default="cosine", description="How the learning rate changes."
    )
    batch_size: int = setting(default=32, ge=1, le=10**9, description="Rows per step of Adam.")
    weight_decay: float = setting(default=0.0, ge=0, le=100, description="Decoupled, as in AdamW.")
    gradient_limit: float = setting(default=1.0, gt=0, description="A longer gradient is shortened to this.")

    def capabilities(self) -> Capabilities:
        tasks, name = ("forecasting", "classification"), self.cell.upper()
        # "regression" is listed so that a plain table is refused with the option that makes it a series.
        return Capabilities(
            ("regression", *tasks), sequence_input=True, sample_weight=True, display_name=name
        )

    def space(self, shape: Shape) -> dict[str, Variable]:
        most = min(4 * _usual_epochs(shape.rows), _MOST_EPOCHS)
        return {
            "hidden": Integer(8, max(16, round(64 * shape.effort**0.5)), log=True),
            "layers": Choice((1, 1, 2)),
            "epochs": Integer(max(2, most // 8), most, log=True),
            "learning_rate": Real(0.002, 0.04, log=True),
            "weight_decay": Real(0.003, 1, log=True),
        }

    def starts(self, shape: Shape) -> list[dict[str, Any]]:
        names, epochs = ("hidden", "layers", "learning_rate", "weight_decay"), 2 * _usual_epochs(shape.rows)
        return [dict(zip(names, start, strict=True), epochs=epochs) for start in _STARTS]

    def configure(self, values: Mapping[str, Any], shape: Shape) -> Self:
        """A large network or a long window gets fewer epochs, so that no candidate costs far more."""
        model = super().configure(values, shape)
        if "epochs" not in values:
            return model
        network = model._architecture(shape.steps, shape.inputs, shape.targets)
        work = network.weight_count + _GATE_WORK * network.units * network.layers * network.directions
        affordable = math.ceil(_MAX_WORK * shape.effort / (work * shape.steps * shape.rows))
        return model.replace(epochs=min(values["epochs"], max(2, affordable)))

    def fit(
        self,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> RecurrentNetwork:
        (rows, steps, channels), targets = X.shape, y.shape[1]
        how = Training(
            "adam",
            self.epochs or _usual_epochs(rows),
            self.learning_rate,
            self.batch_size,
            weight_decay=self.weight_decay,
            schedule=self.schedule,
            classify=classify,
        )
        architecture = self._architecture(steps, channels, targets)
        return train_recurrent(architecture, X, y, rng, how, self.gradient_limit, sample_weight)

    def restore(self, arrays: Arrays, version: int) -> RecurrentNetwork:
        return RecurrentNetwork.from_arrays(arrays)

    def _architecture(self, steps: int, channels: int, targets: int) -> RecurrentArchitecture:
        directions = 1 + self.bidirectional
        return RecurrentArchitecture(
            self.cell, steps, channels, self.hidden, targets, self.layers, directions
        )


class LSTM(RecurrentModel):
    """Long short-term memory: three gates guard what each unit stores, forgets and shows."""

    cell: ClassVar[CellName] = "lstm"


class GRU(RecurrentModel):
    """Gated recurrent units: two gates mix each unit's old state with a new one."""

    cell: ClassVar[CellName] = "gru"
