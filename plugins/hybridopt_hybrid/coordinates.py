"""A global search along every variable at once, for costs that are a sum of one term per variable.

Each line is searched by Brent-STEP (Baudis & Posik 2015): a parabolic step if one promises a new best,
or else the middle of the interval where the least curvature would be needed to hide one.
"""

import numpy as np

from hybridopt import Floats
from hybridopt_hybrid.ledger import Found, Ledger, Phase
from hybridopt_hybrid.line_search import parabola

SEPARABLE = 1e-3  # the interaction that is tolerated, relative to the differences in cost
EXPLORE_EVERY = 4


def is_separable(ledger: Ledger, points: Floats, costs: Floats, rng: np.random.Generator) -> Phase[bool]:
    """Whether swapping half of the coordinates between two points keeps the sum of their costs, twice."""
    for pair in costs.argsort(kind="stable")[:4].reshape(2, 2):
        swapped = rng.permutation(ledger.dimension) % 2 == 0
        crossed = yield from ledger.evaluate(np.where(swapped, points[pair], points[pair[::-1]]))
        if not abs(crossed.sum() - costs[pair].sum()) < SEPARABLE * np.ptp([*crossed, *costs[pair]]):
            return False
    return True


class Line:
    """The costs seen along one variable, up to a constant."""

    def __init__(self, place: float, cell: float, rng: np.random.Generator) -> None:
        self.places, self.costs = np.array([place]), np.zeros(1)
        self.finest = max(cell, 1e-11)
        self.idle = 0  # trials since the last real gain
        levels = round(1 / cell) if cell else np.inf
        first = (np.arange(levels) + 0.5) * cell if levels <= 8 else [0.0, 1.0, rng.uniform(0.3, 0.7)]
        self.waiting = [other for other in first if abs(other - place) > self.finest / 2]

    def propose(self, noise: float) -> float | None:
        if self.waiting:
            return self.waiting.pop()
        x, finite = self.places, np.isfinite(self.costs)
        y = np.where(finite, self.costs, 2 * np.ptp(self.costs[finite]) + self.costs[finite].max())
        y = y - y.min()
        if len(x) % EXPLORE_EVERY and len(x) > 2:
            vertex, bend = parabola(x[:-2], x[1:-1], x[2:], y[:-2], y[1:-1], y[2:])
            floor = y[1:-1] - bend * (vertex - x[1:-1]) ** 2
            usable = (y[1:-1] <= np.minimum(y[:-2], y[2:])) & (floor < -noise)
            usable &= abs(vertex - x[1:-1]) > self.finest / 2
            if usable.any():
                at = np.where(usable, floor, np.inf).argmin()
                left, right = x[at + 1] - x[at], x[at + 2] - x[at + 1]
                if max(left, right) > LOPSIDED * min(left, right) and len(x) % 2:  # parabolas would creep
                    return x[at + 1] + np.sqrt(left * right) * np.sign(right - left)
                return vertex[at]
        widths, depth = np.diff(x), np.sqrt(y + noise + DEPTH * np.median(y))
        ease = np.where(widths > 1.5 * self.finest, widths / (depth[:-1] + depth[1:]), -1)
        if not len(ease) or ease[at := ease.argmax()] < 0:
            return None
        return x[at] + widths[at] / 2

    def record(self, place: float, rise: float, origin: float) -> None:
        """Note that moving from `origin` to `place` changed the cost by `rise`."""
        cost = self.costs[self.places.searchsorted(origin)] + rise
        at = self.places.searchsorted(place)
        self.places = np.concatenate([self.places[:at], [place], self.places[at:]])
        self.costs = np.concatenate([self.costs[:at], [cost], self.costs[at:]])


LOPSIDED = 10
DEPTH = 1e-2


def sweep(ledger: Ledger, patience: int, rng: np.random.Generator) -> Phase[Found]:
    """From the best point, try one new value of each variable a round, and join the ones that gain.

    A variable rests after `patience` trials without a gain.
    """
    here = ledger.best
    lines = [Line(place, cell, rng) for place, cell in zip(here.point, ledger.cell, strict=True)]
    while True:
        noise = 1e-13 * abs(here.cost)
        offers = {i: line.propose(noise) for i, line in enumerate(lines) if line.idle < patience}
        moves = {i: place for i, place in offers.items() if place is not None}
        if not moves:
            return here
        variables, places = np.array(list(moves)), np.array(list(moves.values()))
        trials = np.tile(here.point, (len(moves), 1))
        trials[np.arange(len(moves)), variables] = places
        rises = (yield from ledger.evaluate(trials)) - here.cost
        for i, place, rise in zip(variables, places, rises, strict=True):
            line = lines[i]
            line.record(place, rise, here.point[i])
            line.idle = 0 if -rise > 1e-6 * np.median(line.costs - line.costs.min()) else line.idle + 1
        if (gained := rises < 0).sum() > 1:
            joined = here.point.copy()
            joined[variables[gained]] = places[gained]
            yield from ledger.evaluate_one(joined)
        here = ledger.best
