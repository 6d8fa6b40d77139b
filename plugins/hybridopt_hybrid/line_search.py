"""A line search on costs alone. It is fairly exact, since a gradient costs far more than a trial."""

from bisect import insort

import numpy as np

from hybridopt import Floats
from hybridopt_hybrid.ledger import Found, Ledger, Phase

MAX_TRIALS = 10
WORTHWHILE = 0.02  # another trial must promise this share of what has been gained


def line_search(ledger: Ledger, start: Found, step: Floats, slope: float) -> Phase[Found]:
    """The best point found along `step`, bent to stay in the cube. The cost falls at `slope` at first."""
    best, length = start, 1.0
    tried = [(0.0, start.cost)]
    for _ in range(MAX_TRIALS):
        point = (start.point + length * step).clip(0, 1)
        if (point == best.point).all():
            break
        trial = yield from ledger.evaluate_one(point)
        insort(tried, (length, trial.cost))
        if trial.cost < best.cost:
            best = trial
        length, promise = _next_length(tried, slope)
        if best is not start and promise < WORTHWHILE * (start.cost - best.cost):
            break
    return best


def _next_length(tried: list[tuple[float, float]], slope: float) -> tuple[float, float]:
    """Where to look next, and how much a parabola promises to gain there."""
    at = min(range(len(tried)), key=lambda i: tried[i][1])
    length = tried[at][0]
    if at == 0 or len(tried) == 2:
        far, far_cost = tried[1]
        bend = ((far_cost - tried[0][1]) / far - slope) / far
        lowest = -slope / (2 * bend) if bend > 0 else np.inf
        if at == 0:
            return min(max(lowest, (0.02 if bend < np.inf else 0.3) * far), 0.5 * far), np.inf
    else:
        middle = min(at, len(tried) - 2)
        (a, cost_a), (b, cost_b), (c, cost_c) = tried[middle - 1 : middle + 2]
        if cost_c == np.inf:
            return (b + c) / 2, (cost_a - cost_b) * min(1, (c - b) / (b - a)) / 4
        if at == middle and c > 1.2 * b and tried[0][1] - cost_b > 0.8 * -slope * b:
            # Still falling as steeply as at first, with a wall far ahead: a parabola would not see the gain.
            return np.sqrt(b * c), -slope * (np.sqrt(b * c) - b)
        lowest, bend = parabola(a, b, c, cost_a, cost_b, cost_c)
    if not bend > 0:
        return 4 * length, np.inf if at == len(tried) - 1 else 0
    return min(max(lowest, 0.2 * length), 10 * length), bend * (lowest - length) ** 2


def parabola[T: (float, Floats)](a: T, b: T, c: T, cost_a: T, cost_b: T, cost_c: T) -> tuple[T, T]:
    """The vertex and the leading coefficient of the parabola through three points."""
    left, right = (cost_b - cost_a) / (b - a), (cost_c - cost_b) / (c - b)
    bend = (right - left) / (c - a)
    return (a + b) / 2 - left / (2 * bend), bend
