"""One run of the evolution strategy."""

import numpy as np

from hybridopt import Floats
from hybridopt_hybrid.gaussian import Gaussian
from hybridopt_hybrid.ledger import Found, Ledger, Phase
from hybridopt_hybrid.screening import Screen, ranked

MARGIN = 0.05
SCREENED_UP_TO = 40  # variables
HOPELESS = 0.05


def evolve(ledger: Ledger, mean: Floats, sigma: float, size: int, rng: np.random.Generator) -> Phase[Found]:
    """Evolve until converged, stagnant, or clearly bound for a worse minimum than the best."""
    gaussian = Gaussian(unfold(mean), sigma, size, ledger.cell)
    screen = Screen(ledger.dimension) if ledger.dimension <= SCREENED_UP_TO else None
    best, leaders = Found(mean, np.inf), []
    window = 8 + 10 * ledger.dimension // size

    def evaluate(samples: Floats) -> Phase[Floats]:
        nonlocal best
        points = fold(samples)
        costs = yield from ledger.evaluate(points)
        leaders.append(costs[leader := costs.argmin()])
        if costs[leader] < best.cost:
            best = Found(points[leader], costs[leader])
        return costs

    while True:
        samples = gaussian.sample(rng)
        if screen:
            order, _ = yield from ranked(screen, gaussian, samples, evaluate)
        else:
            order = (yield from evaluate(samples)).argsort(kind="stable")
        gaussian.update(samples[order])
        if gaussian.sigma * gaussian.lengths.min() < 1e-15:
            return best
        if len(leaders) >= window:
            recent = leaders[-window:]
            if not max(recent) - min(recent) > max(
                1e-13 * abs(best.cost), HOPELESS * (best.cost - ledger.best.cost)
            ):
                return best
        if len(leaders) >= 8 * window and len(leaders) % window == 0:
            if np.median(leaders[-2 * window :]) >= np.median(leaders[-8 * window : -6 * window]):
                return best


def fold(samples: Floats) -> Floats:
    """Map all of space into the cube: unchanged in its middle, and mirrored smoothly at its faces."""
    if abs(samples - 0.5).max() <= 0.5 - MARGIN:
        return samples
    period = 2 + 4 * MARGIN
    mirrored = abs((samples + MARGIN + period / 2) % period - period / 2) - MARGIN
    low, high = np.maximum(MARGIN - mirrored, 0), np.maximum(mirrored - 1 + MARGIN, 0)
    return (mirrored + (low**2 - high**2) / (4 * MARGIN)).clip(0, 1)


def unfold(point: Floats) -> Floats:
    depth = np.minimum(point, 1 - point)
    outward = np.where(depth < MARGIN, depth + MARGIN - np.sqrt(4 * MARGIN * depth), 0)
    return point + np.sign(point - 0.5) * outward
