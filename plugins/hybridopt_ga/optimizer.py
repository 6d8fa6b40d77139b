"""The GA of the GA-BP article (Zhang, Zhan & Shi), after "MATLAB Neural Networks: 30 Case Studies"."""

from typing import Self

import numpy as np

from hybridopt import Floats, Indices, PopulationBased, Problem, Proposals, Real, Variable, kernel, setting


class GA(PopulationBased):
    """Selects by roulette, blends and mutates one gene at a time, and keeps the best individual."""

    population: int | None = setting(default=None, ge=2, le=100_000, description="Number of individuals.")
    crossover: float = setting(default=0.4, ge=0, le=1, description="Chance of each crossover attempt.")
    mutation: float = setting(default=0.2, ge=0, le=1, description="Chance that an individual mutates.")

    def tunable(self, budget: int) -> dict[str, Variable]:
        return super().tunable(budget) | {"crossover": Real(0.1, 1), "mutation": Real(0.05, 1)}

    def for_iterations(self, population: int, iterations: int) -> tuple[Self, int]:
        return self.replace(population=population), population * (1 + iterations)

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = problem.population(self.population)
        iterations = problem.iterations(first=size, each=size)
        box = np.array([problem.lower, problem.upper], dtype=float)

        x = problem.with_starts(problem.sample(rng, size))
        costs = yield x
        best, best_cost = x[costs.argmin()].copy(), costs.min()

        for t in range(1, iterations + 1):
            x = x[_spin(roulette_weights(costs), rng.random(size))]
            _cross(x, self.crossover, rng.random((size, 5)))
            _mutate(x, self.mutation, 1 - t / iterations, box, rng.random((size, 4)))
            costs = yield x
            if costs[leader := costs.argmin()] < best_cost:
                best, best_cost = x[leader].copy(), costs[leader]
            worst = costs.argmax()
            x[worst], costs[worst] = best, best_cost


def roulette_weights(costs: Floats) -> Floats:
    """Proportional to 1/f, or to 1/(f - min + range/N) if any f <= 0, in forms that cannot overflow."""
    low = costs.min()
    if low == np.inf:
        return np.ones(len(costs))
    if low > 0:
        return low / costs
    half_gaps = costs / 2 - low / 2
    finite = costs < np.inf
    if not (half_range := half_gaps[finite].max()):
        return finite.astype(float)
    return 1 / (half_gaps / half_range + 1 / len(costs))


def _spin(weights: Floats, draws: Floats) -> Indices:
    wheel = weights.cumsum()
    return wheel.searchsorted(draws * wheel[-1], side="right")


@kernel
def _cross(x: Floats, chance: float, draws: Floats) -> None:
    """One attempt per row of `draws`, in turn: blend one gene of two random rows."""
    size, dimension = x.shape
    for u in draws:
        if u[0] < chance:
            k, m, j, blend = int(u[1] * size), int(u[2] * size), int(u[3] * dimension), u[4]
            x[k, j], x[m, j] = (
                (1 - blend) * x[k, j] + blend * x[m, j],
                (1 - blend) * x[m, j] + blend * x[k, j],
            )


@kernel
def _mutate(x: Floats, chance: float, remaining: float, box: Floats, draws: Floats) -> None:
    """Move one gene of some rows part of the way to a bound, by less as the search goes on."""
    for i in range(len(x)):
        u = draws[i]
        if u[0] < chance:
            j = int(u[1] * x.shape[1])
            share = (u[2] * remaining) ** 2  # the article omits the square; the textbook has it
            bound = box[1, j] if u[3] < 0.5 else box[0, j]
            x[i, j] += share * (bound - x[i, j])
