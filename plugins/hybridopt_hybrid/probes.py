"""A few evaluations that tell what kind of landscape this is."""

import numpy as np

from hybridopt import Floats
from hybridopt_hybrid.ledger import Ledger, Phase

TOLERATED_INTERACTION = 1e-3  # relative to the differences in cost
SECTION_POINTS, SECTION_LENGTH = 16, 0.4
MOST_INFLECTIONS = 3  # of a smooth section
PAIRS, PAIR_SIGMA = 8, 0.02


def is_separable(ledger: Ledger, points: Floats, costs: Floats, rng: np.random.Generator) -> Phase[bool]:
    """Whether swapping half of the coordinates between two points keeps the sum of their costs, twice."""
    for pair in costs.argsort(kind="stable")[:4].reshape(2, 2):
        swapped = rng.permutation(ledger.dimension) % 2 == 0
        crossed = yield from ledger.evaluate(np.where(swapped, points[pair], points[pair[::-1]]))
        interaction = abs(crossed.sum() - costs[pair].sum())
        if not interaction < TOLERATED_INTERACTION * np.ptp([*crossed, *costs[pair]]):
            return False
    return True


def is_smooth(ledger: Ledger, rng: np.random.Generator) -> Phase[bool]:
    """Whether a short section from the best point seldom changes its bend, as ripples, steps and noise do."""
    start, direction = ledger.best.point, np.zeros(ledger.dimension)
    direction[ledger.real] = rng.random(len(ledger.real)) - start[ledger.real]
    direction *= min(1, SECTION_LENGTH / np.linalg.norm(direction))
    along = np.linspace(1, 0, SECTION_POINTS, endpoint=False)
    costs = yield from ledger.evaluate(start + along[:, None] * direction)
    bends = np.diff(costs, 2)
    signs = np.sign(bends[abs(bends) > 0.04 * np.ptp(costs)])
    return int(np.count_nonzero(np.diff(signs))) <= MOST_INFLECTIONS


def fitting_sigma(ledger: Ledger, parents: float, rng: np.random.Generator) -> Phase[float]:
    """The step size at which averaging `parents` good samples around the best point would gain most.

    Opposite steps separate the slope, by which a step gains, from the curvature, by which it loses.
    """
    centre = ledger.best
    steps = PAIR_SIGMA * rng.standard_normal((PAIRS, ledger.dimension))
    costs = yield from ledger.evaluate((centre.point + np.vstack([steps, -steps])).clip(0, 1))
    slope = np.median(abs(costs[:PAIRS] - costs[PAIRS:])) / 2 / 0.6745  # as a normal standard deviation
    curvature = np.median(costs[:PAIRS] + costs[PAIRS:]) / 2 - centre.cost
    sigma = PAIR_SIGMA * parents * slope / (2 * curvature)
    return max(sigma, 1e-3) if sigma > 0 else np.inf
