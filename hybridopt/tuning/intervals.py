"""Conformal prediction intervals, wider where the data is noisy or the ensemble disagrees."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from hybridopt.nets import Architecture, Network, NetworkModel, spread_weights
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tuning.member import Member
from hybridopt.tuning.workshop import Workshop

_ROWS_FOR_A_NOISE_MODEL = 100
_NOISE_FLOOR = 0.5  # no row's √|error| is expected below this share of the average


class NoiseModel(NetworkModel):
    """A small network that learns √|error| from the features and the prediction."""

    def architecture(self, inputs: int, targets: int) -> Architecture:
        return Architecture((inputs, *self.hidden, targets))

    def starting_weights(self, architecture: Architecture, X: Floats, rng: np.random.Generator) -> Floats:
        return spread_weights(architecture, rng)

    @staticmethod
    def member(pipeline: Pipeline, network: Network) -> Member:
        return Member(NoiseModel(), pipeline, network)


@dataclass(frozen=True, eq=False)
class Calibration:
    """The half-width is a quantile of `scores` times the row's spread: its noise plus the disagreement."""

    scores: Floats  # (rows, targets): |error| / spread on fresh folds, each column sorted
    typical_root: Floats  # the mean of √|error| per target
    noise: Member | None = None

    def supports(self, level: float) -> bool:
        return self._rank(level) <= len(self.scores)

    def why_blank(self, level: float) -> str:
        needed = math.ceil(level / (1 - level) - 1e-9)
        return (
            f"The {level * 100:g}% intervals are blank: they need {needed} cross-validated rows, "
            f"and there are {len(self.scores)}. Add rows, or ask for a lower --level."
        )

    def half_width(self, X: Floats, predicted: Floats, disagreement: Floats, level: float) -> Floats:
        if not self.supports(level):
            return np.full_like(predicted, np.nan)
        root = self.noise.predict(np.hstack([X, predicted])) if self.noise else self.typical_root
        return self.scores[self._rank(level) - 1] * _spread(root, self.typical_root, disagreement)

    def _rank(self, level: float) -> int:
        return math.ceil((len(self.scores) + 1) * level - 1e-9)


def _spread(root: Floats, typical_root: Floats, disagreement: Floats) -> Floats:
    return np.maximum(root, _NOISE_FLOOR * typical_root) ** 2 + disagreement


def blend(predictions: Sequence[Floats], weights: Sequence[float]) -> tuple[Floats, Floats]:
    """The weighted mean of some models' predictions, and their weighted standard deviation."""
    if len(predictions) == 1:
        return predictions[0], np.zeros_like(predictions[0])
    mean = np.average(predictions, axis=0, weights=weights)
    return mean, np.sqrt(np.average((np.array(predictions) - mean) ** 2, axis=0, weights=weights))


def calibrate(workshop: Workshop, predicted: Floats, disagreement: Floats) -> Calibration:
    """From predictions of `workshop.cross_validated_rows`. No row is scored by a noise model that saw it."""
    rows = workshop.cross_validated_rows
    errors = np.abs(predicted - workshop.samples.y[rows])
    roots = np.sqrt(errors)
    typical = roots.mean(axis=0)
    expected, noise = np.tile(typical, (len(rows), 1)), None
    units = workshop.rows.units[rows]
    if len(np.unique(units)) >= _ROWS_FOR_A_NOISE_MODEL:
        X = np.hstack([workshop.samples.X[rows], predicted])
        model = NoiseModel(hidden=(16,), epochs=min(60, 2 + 400_000 // len(rows)), weight_decay=1.0)
        levels = (*workshop.schema.levels, *[0] * predicted.shape[1])
        pipeline = Pipeline.fit(X, roots, model.preparation(), levels)
        half = workshop.rng("noise halves").permutation(units.max() + 1)[units] % 2
        parts = [half == 0, half == 1, half >= 0]
        first, second, noise = workshop.workers.map(
            lambda i: Member.fit(model, pipeline, X[parts[i]], roots[parts[i]], workshop.rng("noise", i)),
            range(3),
        )
        expected = np.where(parts[0][:, None], second.predict(X), first.predict(X))
    spread = _spread(expected, typical, disagreement)
    return Calibration(np.sort(errors / np.where(spread > 0, spread, 1), axis=0), typical, noise)
