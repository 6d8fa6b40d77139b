"""Mirjalili & Lewis (2016), Adv. Eng. Softw. 95, 51-67, as in the authors' code."""

import math
from typing import Literal, Self

import numpy as np

from hybridopt import Choice, Floats, PopulationBased, Problem, Proposals, Real, Variable, kernel, setting


class WOA(PopulationBased):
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
        return super().tunable(budget) | {"greedy": Choice((False, True)), "spiral": Real(0.25, 2, log=True)}

    def for_iterations(self, population: int, iterations: int) -> tuple[Self, int]:
        first = population if self.greedy else 0  # the authors count the first population as an iteration
        return self.replace(population=population), first + population * iterations

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        whales = problem.with_starts(problem.sample(rng, problem.population(self.population)))
        return (self._greedy if self.greedy else self._published)(whales, problem, rng)

    def _published(self, whales: Floats, problem: Problem, rng: np.random.Generator) -> Proposals:
        size, dimension = whales.shape
        iterations = problem.iterations(first=0, each=size)
        box, reflect = np.array([problem.lower, problem.upper], dtype=float), self.bounds == "reflect"
        best, best_cost = whales[0].copy(), math.inf
        picks, used = np.empty(whales.shape), size
        for t in range(iterations):
            costs = yield whales
            draws = rng.random((size, 4))
            if used:  # few whales explore, so only the picks that they used up are drawn again
                picks[:used] = rng.random((used, dimension))
            best_cost, used = _iterate(
                whales, costs, best, best_cost, t / iterations, self.spiral, draws, picks, box, reflect
            )

    def _greedy(self, whales: Floats, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = len(whales)
        iterations = problem.iterations(first=size, each=size)
        box, reflect = np.array([problem.lower, problem.upper], dtype=float), self.bounds == "reflect"
        costs = yield whales
        for t in range(iterations):
            a, l_span = 2 * (1 - t / iterations), 2.0
            draws, picks = rng.random((size, 4)), rng.random((size, 1)).repeat(problem.dimension, axis=1)
            trials = whales.copy()
            _move(trials, whales, whales[costs.argmin()], a, l_span, self.spiral, draws, picks)
            _confine(trials, box, reflect)
            trial_costs = yield trials
            better = trial_costs < costs
            whales[better], costs[better] = trials[better], trial_costs[better]


@kernel
def _iterate(
    x: Floats,
    costs: Floats,
    g: Floats,
    best_cost: float,
    progress: float,
    b: float,
    draws: Floats,
    picks: Floats,
    box: Floats,
    reflect: bool,
) -> tuple[float, int]:
    """Update the best point g and move the whales, in place. Returns g's cost and the number of explorers."""
    for i in range(len(x)):
        if costs[i] < best_cost:
            best_cost = costs[i]
            for j in range(len(g)):
                g[j] = x[i, j]
    # The whales are their own partners, so a later whale follows earlier whales' new, unclipped positions.
    explorers = _move(x, x, g, 2 * (1 - progress), 2 + progress, b, draws, picks)
    _confine(x, box, reflect)
    return best_cost, explorers


@kernel
def _move(
    x: Floats, partners: Floats, g: Floats, a: float, l_span: float, b: float, draws: Floats, picks: Floats
) -> int:
    """Move every whale in place, and count the explorers, which take a row of `picks` each.

    A and C are scalars, where the paper prints vectors.
    """
    size, dimension = x.shape
    explorers = 0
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
                other = partners[int(picks[explorers, j] * size), j]
                x[i, j] = other - A * abs(C * other - x[i, j])
            explorers += 1
    return explorers


@kernel
def _confine(x: Floats, box: Floats, reflect: bool) -> None:
    for i in range(len(x)):
        for j in range(x.shape[1]):
            value, low, high = x[i, j], box[0, j], box[1, j]
            if reflect and not low <= value <= high:
                value = high - abs((value - low) % (2 * (high - low)) - (high - low))
            value = value if value > low else low  # NaN too
            x[i, j] = value if value < high else high
