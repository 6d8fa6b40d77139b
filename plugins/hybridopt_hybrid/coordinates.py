"""A global search along every variable at once, for costs that are a sum of one term per variable.

Each line is searched much as in Brent-STEP (Baudis & Posik 2015): a parabolic step if one promises a
new best, or else the middle of the interval where the least curvature would be needed to hide one.
"""

import numpy as np

from hybridopt import Floats
from hybridopt_hybrid.evaluator import Evaluator, Phase
from hybridopt_hybrid.newton import parabola

EXPLORE_EVERY = 6  # trials
FEW_LEVELS = 12  # so few are all tried, as are the options of a choice


def sweep(evaluator: Evaluator, patience: int, rng: np.random.Generator) -> Phase[None]:
    """From the best point, try one new value of each variable a round, and join the ones that gain.

    A variable rests after `patience` trials without a gain. The sweep ends early if moves that gain
    one by one lose when joined, since the variables then depend on each other.
    """
    lines = []
    for i, (place, levels) in enumerate(zip(evaluator.best.point, evaluator.levels, strict=True)):
        listed = 0 < levels <= FEW_LEVELS or i in evaluator.choices
        first = (np.arange(levels) + 0.5) / levels if listed else np.array([0, 1, rng.uniform(0.3, 0.7)])
        lines.append(Line(place, evaluator.cell[i], first))
    while (here := evaluator.best).cost < np.inf:
        noise = 1e-13 * abs(here.cost)
        offers = {
            i: line.propose(noise) for i, line in enumerate(lines) if line.waiting or line.idle < patience
        }
        moves = {i: place for i, place in offers.items() if place is not None}
        if not moves:
            return
        variables, places = np.array(list(moves)), np.array(list(moves.values()))
        trials = np.tile(here.point, (len(moves), 1))
        trials[np.arange(len(moves)), variables] = places
        rises = (yield from evaluator.evaluate(trials)) - here.cost
        for i, place, rise in zip(moves, places, rises, strict=True):
            lines[i].record(place, rise, here.point[i])
        if (gained := rises < 0).sum() > 1:
            point = here.point.copy()
            point[variables[gained]] = places[gained]
            if (yield from evaluator.evaluate_one(point)).cost > here.cost + noise:
                return


class Line:
    """The costs seen along one variable, up to a constant."""

    def __init__(self, place: float, cell: float, first: Floats) -> None:
        self.places, self.costs = np.array([place]), np.zeros(1)
        self.finest = max(cell, 1e-11)
        self.waiting: list[float] = first[abs(first - place) > self.finest / 2].tolist()
        self.idle = 0  # trials since the last gain worth the name

    def propose(self, noise: float) -> float | None:
        """The next place to try, if any is left. A difference in cost below `noise` means nothing."""
        if self.waiting:
            return self.waiting.pop()
        finite = np.isfinite(self.costs)
        heights = self.costs - self.costs[finite].min()
        heights[~finite] = 3 * heights[finite].max()
        if len(heights) % EXPLORE_EVERY and (place := self._refine(heights, noise)) is not None:
            return place
        widths, depths = np.diff(self.places), np.sqrt(heights + noise)
        ease = np.where(widths > 1.5 * self.finest, widths / (depths[:-1] + depths[1:]), -1)
        if not len(ease) or ease[at := ease.argmax()] < 0:
            return None
        return self.places[at] + widths[at] / 2

    def _refine(self, y: Floats, noise: float) -> float | None:
        x = self.places
        vertex, bend = parabola(x[:-2], x[1:-1], x[2:], y[:-2], y[1:-1], y[2:])
        floor = y[1:-1] - bend * (vertex - x[1:-1]) ** 2
        usable = (y[1:-1] <= np.minimum(y[:-2], y[2:])) & (floor < -noise)
        usable &= abs(vertex - x[1:-1]) > self.finest / 2
        if not usable.any():
            return None
        at = int(np.where(usable, floor, np.inf).argmin())
        if len(x) % 2 == 0:
            return vertex[at]
        # Parabolas through a bracket creep where one side is steeper, so every other step is of another kind.
        low, middle, high = x[at : at + 3]
        first = max(0, at - 1)
        lowest = first + np.sort(y[first : at + 4].argsort(kind="stable")[:3])
        place, curve = parabola(*x[lowest], *y[lowest])
        if curve > 0 and low < place < high and abs(place - middle) > self.finest / 2:
            return place
        left, right = middle - low, high - middle
        lopsided = max(left, right) > 10 * min(left, right)
        return middle + np.sqrt(left * right) * np.sign(right - left) if lopsided else vertex[at]

    def record(self, place: float, rise: float, origin: float) -> None:
        """Note that moving from `origin` to `place` changed the cost by `rise`."""
        cost = self.costs[self.places.searchsorted(origin)] + rise
        at = self.places.searchsorted(place)
        self.places = np.concatenate([self.places[:at], [place], self.places[at:]])
        self.costs = np.concatenate([self.costs[:at], [cost], self.costs[at:]])
        gained = rise < 0 and -rise > 1e-6 * (np.median(self.costs) - cost)
        self.idle = 0 if gained else self.idle + 1
