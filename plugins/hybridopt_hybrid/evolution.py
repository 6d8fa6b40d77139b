"""One run of the evolution strategy."""

import numpy as np

from hybridopt import Floats, Indices
from hybridopt_hybrid.gaussian import Gaussian
from hybridopt_hybrid.ledger import Ledger, Phase
from hybridopt_hybrid.screening import Screen

MARGIN = 0.05  # the width of the bend at each face of the cube
SCREENED_VARIABLES, SCREENED_SIZE = 40, 500  # beyond these the model costs more than it saves
HOPELESS = 0.05  # recent costs must vary by this share of their gap to the best point
PLATEAU_GROWTH = 1.5  # of the step size, when two generations' best costs are equal


def evolve(
    ledger: Ledger,
    start: Floats,
    sigma: float,
    size: int,
    rng: np.random.Generator,
    free: Indices | None = None,
) -> Phase[None]:
    """Evolve until there is nothing more to gain, or only the reserve is left. Only `free` variables move."""
    moving = np.arange(ledger.dimension) if free is None else free
    leaders: list[float] = []  # each generation's best cost

    def evaluate(samples: Floats) -> Phase[Floats]:
        points = np.tile(start, (len(samples), 1))
        points[:, moving] = fold(samples)
        costs = yield from ledger.evaluate(points)
        leaders.append(float(costs.min()))
        return costs

    gaussian = Gaussian(unfold(start[moving]), sigma, size, ledger.cell[moving])
    screen = Screen(gaussian, evaluate)
    # Along a constraint's edge a run can creep for ever, gaining too steadily to look stagnant.
    creep_limit = ledger.spent + max(ledger.left // 3, 1500 * len(moving))
    window = 8 + 10 * len(moving) // size
    while ledger.left > ledger.reserve and not (
        gaussian.collapsed or _is_over(leaders, window, ledger.best.cost)
    ):
        samples = gaussian.sample(rng)
        if len(moving) <= SCREENED_VARIABLES and size <= SCREENED_SIZE:
            order = yield from screen.rank(samples)
        else:
            order = (yield from evaluate(samples)).argsort(kind="stable")
        if ledger.spent > creep_limit and ledger.refused:
            return
        gaussian.update(samples[order])
        if len(leaders) > 1 and leaders[-1] == leaders[-2]:
            gaussian.sigma *= PLATEAU_GROWTH


def _is_over(leaders: list[float], window: int, record: float) -> bool:
    """Whether a run has converged, is clearly bound for a worse minimum than `record`, or stagnates."""
    if len(leaders) < window:
        return False
    low, high = min(leaders[-window:]), max(leaders[-window:])
    if not high - low > max(1e-13 * abs(low), HOPELESS * (low - record)):
        return True
    if len(leaders) < 8 * window or len(leaders) % window:
        return False
    return bool(np.median(leaders[-2 * window :]) >= np.median(leaders[-8 * window : -6 * window]))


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
