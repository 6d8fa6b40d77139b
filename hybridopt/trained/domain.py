"""What a model file remembers about its training rows: ranges and shape, never the rows themselves."""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hybridopt.space import Floats

MAX_FEATURES = 100  # with more, only the ranges are kept
COVERED = 0.98  # the share of rows that the ellipsoids are sized to hold
_MOST_ELLIPSOIDS = 16
_FEWEST_ROWS = 12  # distinct rows to an ellipsoid, unless there are no more
_ROUNDS = 6
_FEW_LEVELS = 7  # a feature with no more values was set, not sampled: the gaps between them do not count


def distances(unit: Floats, centres: Floats, whiteners: Floats) -> Floats:
    """(ellipsoids, rows) Mahalanobis distances."""
    white = (unit - centres[:, None]) @ whiteners
    return np.sqrt(np.einsum("erf,erf->er", white, white))


def fit_ellipsoids(unit: Floats, rng: np.random.Generator) -> tuple[Floats, Floats, float]:
    """Centres, whitening matrices and one radius, for distinct rows in the unit cube.

    Rows are clustered by k-means, and then by the likelihood of each cluster's own Gaussian.
    """
    rows, features = unit.shape
    overall = np.atleast_2d(np.cov(unit.T, bias=True))
    if rows <= 2 * features:  # so few rows lie near a plane by chance
        overall += np.diag(overall.diagonal())
    fewest = max(_FEWEST_ROWS, 2 * features)
    centres = rng.permutation(unit)[: np.clip(rows // (2 * fewest), 1, _MOST_ELLIPSOIDS)]
    for _ in range(_ROUNDS):
        clusters = _clusters(unit, (centres**2).sum(axis=1)[:, None] - 2 * centres @ unit.T, fewest)
        centres = np.array([cluster.mean(axis=0) for cluster in clusters])
    for _ in range(_ROUNDS // 2):
        centres, whiteners = _gaussians(clusters, overall)
        log_density = np.log(np.einsum("eff->ef", whiteners)).sum(axis=1)[:, None]
        clusters = _clusters(unit, distances(unit, centres, whiteners) ** 2 / 2 - log_density, fewest)
    centres, whiteners = _gaussians(clusters, overall)
    return (
        centres,
        whiteners,
        max(1.0, float(np.quantile(distances(unit, centres, whiteners).min(axis=0), COVERED))),
    )


def fills_cube(
    unit: Floats, centres: Floats, whiteners: Floats, radius: float, rng: np.random.Generator
) -> bool:
    """Whether the ellipsoids leave out little more of the cube than they would if the rows were uniform.

    If so they only cut off its corners, which a designed experiment covers as well as anything.
    """
    draws = rng.random((500, unit.shape[1]))
    for feature, values in enumerate(unit.T):
        if len(levels := np.unique(values)) <= _FEW_LEVELS:
            draws[:, feature] = rng.choice(levels, len(draws))
    left_out = (distances(draws, centres, whiteners).min(axis=0) > radius).mean()
    return bool(left_out <= 0.05 + min(0.35, 1.5 * centres.size / len(unit)))


def _clusters(unit: Floats, misfit: Floats, fewest: int) -> list[Floats]:
    """Each row joins the cluster that it fits best. Clusters that stay too small are dissolved."""
    while True:
        labels = misfit.argmin(axis=0)
        sizes = np.bincount(labels, minlength=len(misfit))
        if sizes.min() >= fewest or len(misfit) == 1:
            return [unit[labels == label] for label in range(len(misfit))]
        misfit = np.delete(misfit, sizes.argmin(), axis=0)


def _gaussians(clusters: list[Floats], overall: Floats) -> tuple[Floats, Floats]:
    """A share of the overall covariance widens each, except across a rule that all rows obey."""
    floor = 1e-6 * np.eye(len(overall))
    covariances = [np.cov(rows.T, bias=True) + (0.01 + 1 / len(rows)) * overall + floor for rows in clusters]
    centres = np.array([rows.mean(axis=0) for rows in clusters])
    return centres, np.linalg.inv(np.linalg.cholesky(covariances)).transpose(0, 2, 1).copy()


_SAMPLED_ROWS = 2000


@dataclass(frozen=True, eq=False)
class Domain:
    """Per feature and per target."""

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
    def of(cls, X: Floats, y: Floats, full_ranges: Floats | None = None) -> Self:
        features = pd.DataFrame(X)
        low, high, median = features.min().to_numpy(), features.max().to_numpy(), features.median().to_numpy()
        if full_ranges is not None:
            low, high = np.fmin(low, full_ranges[0]), np.fmax(high, full_ranges[1])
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
