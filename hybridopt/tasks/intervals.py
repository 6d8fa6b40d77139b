"""Conformal prediction intervals, wider where the data is noisy or the ensemble disagrees."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np

from hybridopt.i18n import tr
from hybridopt.nets import Architecture, Network, NetworkModel, spread_weights
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.member import Member, stored_pipeline
from hybridopt.protocols import Arrays
from hybridopt.space import Floats
from hybridopt.tables.schema import Schema

SHIFT_LEVELS = 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0
_STEEPEST = 4  # a shift spans about half of a range, and the slope may double at its end
_FAR, _FAR_IN_A_SERIES, _FAR_LEVEL = 0.25, 1.0, 4.0  # past the training range, as a share of it
_NOISE_FLOOR = 0.5  # no row's √|error| is expected below this share of the average


class NoiseModel(NetworkModel):
    """A small network that learns √|error| from the features and the prediction."""

    def architecture(self, inputs: int, targets: int) -> Architecture:
        return Architecture((inputs, *self.hidden, targets))

    def starting_weights(self, architecture: Architecture, X: Floats, rng: np.random.Generator) -> Floats:
        return spread_weights(architecture, rng)


@dataclass(frozen=True, eq=False)
class NoiseLine(LinearPredictor):
    """For few rows. It is level at its low end, where a chance slope would make intervals far too narrow."""

    floor: Floats

    def predict(self, X: Floats) -> Floats:
        return np.maximum(super().predict(X), self.floor)


@dataclass(frozen=True, eq=False)
class Calibration:
    """An end lies at a quantile of `scores` times its side's factor times the row's spread, which is its
    noise plus the disagreement. What an empty input, or one past its range, may hide is added to that."""

    schema: Schema
    scores: Floats  # (rows, targets): error / (side's factor * spread) on fresh folds, each column sorted
    typical_root: Floats  # the mean of √|error| per target
    sides: Floats  # (2, targets): the factors below and above the prediction
    # (features, SHIFT_LEVELS, targets): how far emptying an input moves a prediction; NaN if unknown.
    # A model of format 1 has none, and gives every row the interval of a complete one.
    shifts: Floats | None = None
    noise: Member | None = None

    def folders(self) -> dict[str, Arrays]:
        arrays = {"scores": self.scores, "typical_root": self.typical_root, "sides": self.sides}
        arrays |= {} if self.shifts is None else {"shifts": self.shifts}
        return {"calibration": arrays, **(self.noise.folders("noise") if self.noise else {})}

    @classmethod
    def from_folders(cls, folders: Mapping[str, Arrays], schema: Schema) -> Self:
        arrays, noise = folders["calibration"], None
        if stored := folders.get("noise/model"):  # with few rows it is a straight line
            pipeline = stored_pipeline(folders["noise/pipeline"], schema.feature_count + len(schema.targets))
            floor = stored.get("floor", np.array(-np.inf))
            line = NoiseLine(stored["weights"], stored["bias"], floor) if "bias" in stored else None
            noise = Member(NoiseModel(), pipeline, line or Network.from_arrays(stored))
        return cls(
            schema, arrays["scores"], arrays["typical_root"], arrays["sides"], arrays.get("shifts"), noise
        )

    def supports(self, level: float) -> bool:
        return self._rank(level) <= len(self.scores)

    def why_blank(self, level: float) -> str:
        percent, needed, rows = level * 100, rows_needed(level), len(self.scores)
        return tr(
            t"The {percent:g}% intervals are blank: they need {needed} cross-validated rows, "
            t"and there are {rows}. Add rows, or ask for a lower @level."
        )

    def reach(
        self, X: Floats, beyond: Floats, predicted: Floats, disagreement: Floats, level: float
    ) -> Floats:
        """(2, rows, targets): how far the intervals go down and up; NaN where no true one can be given."""
        if not self.supports(level):
            return np.full((2, *predicted.shape), np.nan)
        root = self.noise.predict(np.hstack([X, predicted])) if self.noise else self.typical_root
        spread = spread_of(root, self.typical_root, disagreement)
        reach = self.scores[self._rank(level) - 1] * self.sides[:, None] * spread
        rows = np.flatnonzero((np.isnan(X) | (beyond > 0)).any(axis=1))
        if self.shifts is not None and len(rows):
            shifts = np.nan_to_num(self.shifts[:, np.searchsorted(SHIFT_LEVELS, level - 1e-9)])
            # Inputs that go missing together may well move together, so their shifts add up in full.
            hidden = np.einsum("rf,ft->rt", np.isnan(X[rows]) + _STEEPEST * beyond[rows], shifts)
            reach[:, rows] = np.hypot(reach[:, rows], hidden)
            for marks in self.blank_reasons(X[rows], beyond[rows]).values():
                reach[:, rows[marks.any(axis=1)]] = np.nan
        return reach

    def blank_reasons(self, X: Floats, beyond: Floats) -> dict[str, np.ndarray]:
        """Why a row gets no interval: for each reason, the (rows, features) that it holds for."""
        if self.shifts is None:
            return {}
        schema, empty, is_category = self.schema, np.isnan(X), np.array(self.schema.levels) > 0
        # A series' model learns the change, and its intervals follow its errors, so both reach further.
        is_target = [feature.column in schema.targets for feature in schema.features]
        far = np.where(is_target, _FAR_LEVEL, _FAR_IN_A_SERIES if schema.is_series else _FAR)
        far += 2 / len(self.scores)  # few rows show too little of the range
        return {
            tr("new or empty category"): empty & is_category,
            tr("empty input of unknown effect"): empty & ~is_category & np.isnan(self.shifts[:, 0, 0]),
            tr("far outside the training range"): (beyond > far) & ~is_category,
        }

    def _rank(self, level: float) -> int:
        return conformal_rank(len(self.scores), level)


def conformal_rank(rows: int, level: float) -> int:
    """Which of the sorted scores of `rows` rows, counted from 1, bounds a fresh row's at this level."""
    return math.ceil((rows + 1) * level - 1e-9)


def rows_needed(level: float) -> int:
    """The fewest rows that have a score of that rank."""
    return math.ceil(level / (1 - level) - 1e-9)


def spread_of(root: Floats, typical_root: Floats, disagreement: Floats) -> Floats:
    return np.maximum(root, _NOISE_FLOOR * typical_root) ** 2 + disagreement
