"""Replicates whose inputs were measured, and so differ a little."""

import numpy as np
import pandas as pd

from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.splits import join_units, row_identities

_CLOSE = 0.1  # of an input's spread; replicates differ by less in every input
_GAPS = 2.5, 5, 20, 100  # how many times further away the next setting lies
_REPLICATED = 0.25, 0.75  # the share of the rows that must show the widest gap, and the narrowest
_BY_CHANCE = 1e-3
_MOST_LEVELS = 30
_PROBES, _PROBE_CELLS = 300, 300_000_000  # rows whose neighbours are looked at, and cells read for that


def near_identities(inputs: pd.DataFrame) -> Indices:
    """A number per row, shared by rows that are equal, or far closer to each other than to all others.

    Only numbers may differ. Categories do not add to a distance, or each small one would look like a setting.
    """
    equal, numbers = row_identities(inputs), inputs.select_dtypes(float)
    varying = [cells.fillna(cells.median()) for _, cells in numbers.items() if cells.nunique() > 1]
    if not varying:
        return equal
    places = row_identities(numbers)
    firsts = np.unique(places, return_index=True)[1]
    points = np.column_stack([_scaled(cells.to_numpy()[firsts]) for cells in varying])
    if not (radius := _replicate_radius(points)):
        return equal
    rest = inputs.drop(columns=numbers.columns).reset_index(drop=True)
    return row_identities(
        pd.concat([rest, pd.Series(_clusters(points, radius)[places])], axis=1, ignore_index=True)
    )


def _scaled(values: Floats) -> Floats:
    """In units of the spread, so that levels such as 0.001, 0.01 and 1 still lie apart."""
    levels, codes = np.unique(values, return_inverse=True)
    if len(levels) < 2:
        return np.zeros(len(values))
    low, middle, high = np.quantile(levels, [0.05, 0.5, 0.95])
    steps = np.diff(levels) / (high - low)
    if len(levels) <= min(_MOST_LEVELS, len(values) / 2) or middle - low < _CLOSE * (high - low):
        steps = np.maximum(steps, np.diff(levels) / np.maximum(np.abs(levels[1:]), np.abs(levels[:-1])))
    return np.append(0, steps.cumsum())[codes]


def _replicate_radius(points: Floats) -> float:
    """The middle of the gap between replicates and other settings, or 0 if too few rows show such a gap."""
    from scipy.spatial.distance import cdist
    from scipy.special import bdtrc

    count = min(len(points), _PROBES, max(_PROBE_CELLS // points.size, 30))
    probes = points[np.random.default_rng(0).permutation(len(points))[:count]]
    gaps, middles = np.array([_widest_gap(cdist([probe], points, "chebyshev")[0]) for probe in probes]).T
    for gap in _GAPS:
        # Points scattered along one line show a gap most often. Each close pair counts once.
        clear, chance = gaps > gap, 1 - np.prod(1 - gap ** -np.arange(1.0, 20))
        enough = clear.mean() >= np.clip(2 * chance, *_REPLICATED)
        if enough and bdtrc(clear.sum() // 2 - 1, count // 2, chance) < _BY_CHANCE:
            return min(float(np.median(middles[clear])), 2 * _CLOSE)
    return 0.0


def _widest_gap(distances: Floats) -> tuple[float, float]:
    """The largest ratio from one close neighbour's distance to the next, and the distance between the two."""
    distances = np.sort(distances[distances > 0])[: len(distances) // 3]
    ratios = (distances[1:] / distances[:-1])[distances[:-1] < _CLOSE]
    return (ratios.max(), distances[ratios.argmax()] * ratios.max() ** 0.5) if len(ratios) else (0, 0)


def _clusters(points: Floats, radius: float) -> Indices:
    """Balls cover the points, and those that share one are joined. Listing all close pairs is slow."""
    from scipy.spatial import KDTree

    tree, balls, covered = KDTree(points), [], np.zeros(len(points), dtype=bool)
    for row, point in enumerate(points):
        if not covered[row]:
            balls.append(tree.query_ball_point(point, radius, p=np.inf))
            covered[balls[-1]] = True
    rows, clusters = np.concatenate(balls), np.empty(len(points), dtype=np.intp)
    clusters[rows] = join_units(rows, np.repeat(np.arange(len(balls)), list(map(len, balls))))
    return clusters
