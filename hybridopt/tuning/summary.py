"""What a model file remembers about its training rows: ranges and shape, never the rows themselves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hybridopt.space import Floats
from hybridopt.tuning.support import MAX_FEATURES, distances, fills_cube, fit_ellipsoids

_SAMPLED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class TrainingSummary:
    """Per feature and per target. Every field is an array, and is stored under its name."""

    low: Floats
    high: Floats
    median: Floats
    whole: np.ndarray  # the feature only ever holds whole numbers
    target_low: Floats
    target_high: Floats
    target_spread: Floats
    # Ellipsoids around the rows, with each range scaled to [0, 1]. There are none for very many features.
    centres: Floats
    whiteners: Floats
    radius: Floats
    fills_ranges: np.ndarray  # the rows leave no part of their ranges empty

    @classmethod
    def of(cls, X: Floats, y: Floats) -> Self:
        features = pd.DataFrame(X)
        low, high, median = features.min().to_numpy(), features.max().to_numpy(), features.median().to_numpy()
        rng, count = np.random.default_rng(0), X.shape[1]
        centres: Floats = np.empty((0, count))
        whiteners: Floats = np.empty((0, count, count))
        radius, fills = 1.0, True
        if count <= MAX_FEATURES:
            sample = X[rng.choice(len(X), min(len(X), _SAMPLED_ROWS), replace=False)]
            unit = np.unique(_in_unit_cube(np.where(np.isnan(sample), median, sample), low, high), axis=0)
            if len(unit) > 2:  # the mean and covariance of two rows would give both away
                centres, whiteners, radius = fit_ellipsoids(unit, rng)
                fills = fills_cube(unit, centres, whiteners, radius, rng)
        return cls(
            low=low,
            high=high,
            median=median,
            whole=np.asarray(~(X % 1 > 0).any(axis=0)),
            target_low=y.min(axis=0),
            target_high=y.max(axis=0),
            target_spread=y.std(axis=0),
            centres=centres,
            whiteners=whiteners,
            radius=np.array(radius),
            fills_ranges=np.array(fills),
        )

    def outside(self, X: Floats) -> np.ndarray:
        """(rows, features): which values lie outside the training range."""
        return (self.low > X) | (self.high < X)

    def beyond(self, X: Floats) -> Floats:
        """(rows, features): how far outside each value lies, as a share of the range; 0 inside it."""
        gap = np.fmax(np.fmax(self.low - X, X - self.high), 0)
        return np.divide(gap, np.maximum(self.high - self.low, 1e-6 * gap), out=gap, where=gap > 0)

    def remoteness(self, X: Floats) -> Floats:
        """How far each row is from the training rows, within their ranges: up to 1 it is among them."""
        if not len(self.centres):
            return np.zeros(len(X))
        unit = _in_unit_cube(X, self.low, self.high)
        return distances(unit, self.centres, self.whiteners).min(axis=0) / self.radius

    def sample(self, rng: np.random.Generator, count: int) -> Floats:
        """Made-up rows that are spread like the training rows."""
        unit = rng.random((count, len(self.low)))
        if not self.fills_ranges:
            which, white = rng.integers(len(self.centres), size=count), rng.standard_normal(unit.shape)
            for number, (centre, whitener) in enumerate(zip(self.centres, self.whiteners, strict=True)):
                unit[which == number] = centre + white[which == number] @ np.linalg.inv(whitener)
        return self.low + unit.clip(0, 1) * (self.high - self.low)


def _in_unit_cube(X: Floats, low: Floats, high: Floats) -> Floats:
    return np.nan_to_num((X - low) / np.where(high > low, high - low, np.inf)).clip(0, 1)
