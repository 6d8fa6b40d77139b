"""What the phases share: the unit cube that they search, the budget, and the best point so far."""

from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from hybridopt import INFEASIBLE, Floats, Problem

# It proposes points, hears their costs, and ends with a result.
type Phase[Result] = Generator[Floats, Floats, Result]


class Found(NamedTuple):
    point: Floats
    cost: float


class Evaluator:
    """Every evaluation passes through here."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.dimension = problem, problem.dimension
        self.levels = np.array(problem.levels or [0] * self.dimension, dtype=float)
        self.real, self.discrete = np.flatnonzero(self.levels == 0), np.flatnonzero(self.levels)
        self.choices = np.flatnonzero([kind == "choice" for kind in problem.kinds])
        self.cell = (self.levels > 0) / np.maximum(self.levels, 1)  # the width of one level; 0 if real
        self.spent = 0
        self.reserve = 0  # evaluations that long runs leave for a last descent
        self.refused = 0  # evaluations that failed or were infeasible
        self.best = Found(np.full(self.dimension, 0.5), np.inf)
        self._width = problem.upper - problem.lower

    @property
    def left(self) -> int:
        return self.problem.budget - self.spent

    def level_of(self, points: Floats) -> Floats:
        """Which of its levels each coordinate falls in, counted from 0; -1 for a real variable."""
        return np.minimum(np.floor(points * self.levels), self.levels - 1)

    def evaluate(self, points: Floats) -> Phase[Floats]:
        costs = yield self.problem.lower + points * self._width
        return self._record(points, costs)

    def evaluate_one(self, point: Floats) -> Phase[Found]:
        costs = yield from self.evaluate(point[None])
        return Found(point, costs[0])

    def survey(self, count: int, rng: np.random.Generator) -> Phase[tuple[Floats, Floats]]:
        """Evaluate the starting points, exactly as given, and a Latin hypercube of `count` more."""
        strata = rng.permuted(np.tile(np.arange(count), (self.dimension, 1)), axis=1).T
        spread = self.problem.lower + (strata + rng.random(strata.shape)) / count * self._width
        batch = np.vstack([self.problem.starts.reshape(-1, self.dimension), spread])
        points = ((batch - self.problem.lower) / self._width).clip(0, 1)
        costs = yield batch
        return points, self._record(points, costs)

    def _record(self, points: Floats, costs: Floats) -> Floats:
        self.spent += len(points)
        self.refused += int(np.count_nonzero(costs >= INFEASIBLE))
        if costs[leader := costs.argmin()] < self.best.cost:
            self.best = Found(points[leader].copy(), costs[leader])
        return costs
