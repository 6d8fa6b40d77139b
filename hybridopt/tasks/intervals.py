"""Conformal prediction intervals, wider where the data is noisy or the ensemble disagrees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridopt.nets import Architecture, Network, NetworkModel, spread_weights
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.member import Member
from hybridopt.protocols import Arrays
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline

SHIFT_LEVELS = 0.5, 0.7, 0.8, 0.9, 0.95, 0.99, 1.0
_STEEPEST = 4  # a shift spans about half of a range, and the slope may double at its end
_NOISE_FLOOR = 0.5  # no row's √|error| is expected below this share of the average


class NoiseModel(NetworkModel):
    """A small network that learns √|error| from the features and the prediction."""

    def architecture(self, inputs: int, targets: int) -> Architecture:
        return Architecture((inputs, *self.hidden, targets))

    def starting_weights(self, architecture: Architecture, X: Floats, rng: np.random.Generator) -> Floats:
        return spread_weights(architecture, rng)

    @staticmethod
    def member(pipeline: Pipeline, arrays: Arrays) -> Member:
        """From a model file. With few rows, the noise is a straight line."""
        predictor = (
            LinearPredictor(**arrays) if arrays.keys() == {"weights", "bias"} else Network.from_arrays(arrays)
        )
        return Member(NoiseModel(), pipeline, predictor)


@dataclass(frozen=True, eq=False)
class Calibration:
    """An end lies at a quantile of `scores` times its side's factor times the row's spread, which is its
    noise plus the disagreement. What an empty input, or one past its range, may hide is added to that."""

    scores: Floats  # (rows, targets): error / (side's factor * spread) on fresh folds, each column sorted
    typical_root: Floats  # the mean of √|error| per target
    sides: Floats  # (2, targets): the factors below and above the prediction
    # (features, SHIFT_LEVELS, targets): how far emptying an input moves a prediction; NaN if unknown.
    # A model of format 1 has none, and gives every row the interval of a complete one.
    shifts: Floats | None = None
    noise: Member | None = None

    def supports(self, level: float) -> bool:
        return self._rank(level) <= len(self.scores)

    def why_blank(self, level: float) -> str:
        needed = math.ceil(level / (1 - level) - 1e-9)
        return (
            f"The {level * 100:g}% intervals are blank: they need {needed} cross-validated rows, "
            f"and there are {len(self.scores)}. Add rows, or ask for a lower --level."
        )

    def reach(self, X: Floats, predicted: Floats, disagreement: Floats, level: float) -> Floats:
        """(2, rows, targets): how far the intervals of complete rows go down and up."""
        if not self.supports(level):
            return np.full((2, *predicted.shape), np.nan)
        root = self.noise.predict(np.hstack([X, predicted])) if self.noise else self.typical_root
        spread = spread_of(root, self.typical_root, disagreement)
        return self.scores[self._rank(level) - 1] * self.sides[:, None] * spread

    def widened(self, reach: Floats, empty: np.ndarray, beyond: Floats, level: float) -> Floats:
        """`beyond` is how far each input lies past its range, as a share of that range."""
        rows = np.flatnonzero(empty.any(axis=1) | beyond.any(axis=1))
        if self.shifts is None or not len(rows):
            return reach
        shifts = self.shifts[:, np.searchsorted(SHIFT_LEVELS, level - 1e-9)]
        # Inputs that go missing together may well move together, so their shifts add up in full.
        hidden = np.einsum("rf,ft->rt", empty[rows] + _STEEPEST * beyond[rows], np.nan_to_num(shifts))
        reach[:, rows] = np.hypot(reach[:, rows], hidden)
        return reach

    def _rank(self, level: float) -> int:
        return math.ceil((len(self.scores) + 1) * level - 1e-9)


def spread_of(root: Floats, typical_root: Floats, disagreement: Floats) -> Floats:
    return np.maximum(root, _NOISE_FLOOR * typical_root) ** 2 + disagreement


def blend(predictions: Sequence[Floats], weights: Sequence[float]) -> tuple[Floats, Floats]:
    """The weighted mean of some models' predictions, and their weighted standard deviation."""
    if len(predictions) == 1:
        return predictions[0], np.zeros_like(predictions[0])
    mean = np.average(predictions, axis=0, weights=weights)
    return mean, np.sqrt(np.average((np.array(predictions) - mean) ** 2, axis=0, weights=weights))


def coverage(actual: Floats, low: Floats, high: Floats) -> float | None:
    """The share of the values that lie in their intervals, among those that have one."""
    rows = np.isfinite(actual) & np.isfinite(low)
    return float(((low <= actual) & (actual <= high))[rows].mean()) if rows.any() else None
