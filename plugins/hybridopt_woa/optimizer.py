"""Mirjalili & Lewis (2016), Adv. Eng. Softw. 95, 51-67, as in the authors' code."""

import math
from typing import Literal

import numpy as np

from hybridopt import Choice, Floats, Integer, Problem, Proposals, Real, Settings, Variable, kernel, setting


class WOA(Settings):
    """Whales spiral towards the best point, encircle it, or swim relative to one another."""

    population: int | None = setting(default=None, ge=1, le=100_000, description="Number of whales.")
    greedy: bool = setting(
        default=False,
        description="The WOA-DBN article's variant: a move is kept only if better, with one partner a whale.",
    )
    bounds: Literal["clip", "reflect"] = setting(
        default="clip", description="What happens to a move that leaves the box."
    )
    spiral: float = setting(default=1.0, ge=0, le=10, description="Steepness of the spiral (b).")

    def tunable(self, budget: int) -> dict[str, Variable]:
        """The settings worth tuning at this budget."""
        return {
            "population": Integer(4, min(100, max(8, budget // 4)), log=True),
            "greedy": Choice((False, True)),
            "spiral": Real(0.25, 2, log=True),
        }

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        whales = problem.with_starts(problem.sample(rng, problem.population(self.population)))
        return (self._greedy if self.greedy else self._published)(whales, problem, rng)

    def _published(self, whales: Floats, problem: Problem, rng: np.random.Generator) -> Proposals:
        iterations = problem.iterations(first=0, each=len(whales))
        best, best_cost = whales[0].copy(), math.inf
        for t in range(iterations):
            costs = yield whales
            if costs[leader := costs.argmin()] < best_cost:
                best, best_cost = whales[leader].copy(), costs[leader]
            a, l_span = 2 * (1 - t / iterations), 2 + t / iterations
            draws, picks = rng.random((len(whales), 4)), rng.random(whales.shape)
            # The whales are their own partners, so a later whale follows earlier whales' new positions.
            _move(whales, whales, best, a, l_span, self.spiral, draws, picks)
            whales = self._confine(whales, problem)

    def _greedy(self, whales: Floats, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = len(whales)
        iterations = problem.iterations(first=size, each=size)
        costs = yield whales
        for t in range(iterations):
            a, l_span = 2 * (1 - t / iterations), 2.0
            draws, picks = rng.random((size, 4)), rng.random((size, 1)).repeat(problem.dimension, axis=1)
            trials = whales.copy()
            _move(trials, whales, whales[costs.argmin()], a, l_span, self.spiral, draws, picks)
            trials = self._confine(trials, problem)
            trial_costs = yield trials
            better = trial_costs < costs
            whales[better], costs[better] = trials[better], trial_costs[better]

    def _confine(self, points: Floats, problem: Problem) -> Floats:
        if self.bounds == "reflect":
            width = problem.upper - problem.lower
            folded = problem.upper - abs((points - problem.lower) % (2 * width) - width)
            points = np.where((points < problem.lower) | (points > problem.upper), folded, points)
        return problem.clip(points)


@kernel
def _move(
    x: Floats, partners: Floats, g: Floats, a: float, l_span: float, b: float, draws: Floats, picks: Floats
) -> None:
    """Move every whale in place. A and C are scalars, where the paper prints vectors."""
    size, dimension = x.shape
    for i in range(size):
        A, C, p = a * (2 * draws[i, 0] - 1), 2 * draws[i, 1], draws[i, 3]
        if p >= 0.5:  # spiral
            turns = 1 - l_span * draws[i, 2]  # l
            curl = math.exp(b * turns) * math.cos(2 * math.pi * turns)
            for j in range(dimension):
                x[i, j] = g[j] + abs(g[j] - x[i, j]) * curl
        elif abs(A) < 1:  # encircle
            for j in range(dimension):
                x[i, j] = g[j] - A * abs(C * g[j] - x[i, j])
        else:  # explore
            for j in range(dimension):
                other = partners[int(picks[i, j] * size), j]
                x[i, j] = other - A * abs(C * other - x[i, j])
