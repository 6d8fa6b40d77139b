"""Differential evolution (rand/1/bin): a whole third-party optimizer in one file."""

import numpy as np

from hybridopt import Plugin, Problem, Proposals, Settings, hookimpl, setting, tr


class DE(Settings):
    """Crosses each point with a mutant made of three others, and keeps the better of the two."""

    population: int | None = setting(default=None, ge=4, description="Number of points.")
    weight: float = setting(default=0.5, gt=0, le=2, description="Weight of the difference (F).")
    crossover: float = setting(default=0.9, ge=0, le=1, description="Share taken from the mutant (CR).")

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = problem.population(self.population)
        rows = np.arange(size)
        points = problem.with_starts(problem.sample(rng, size))
        costs = yield points
        while True:  # the driver ends the search when the budget is spent
            offsets = 1 + rng.random((size - 1, size)).argsort(axis=0)[:3]
            a, b, c = points[(rows + offsets) % size]
            taken = rng.random(points.shape) < self.crossover
            taken[rows, rng.integers(problem.dimension, size=size)] = True
            trials = problem.clip(np.where(taken, a + self.weight * (b - c), points))
            trial_costs = yield trials
            kept = trial_costs <= costs
            points[kept], costs[kept] = trials[kept], trial_costs[kept]


@hookimpl
def hybridopt_plugins() -> list[Plugin]:
    return [Plugin("optimizer", "de", tr("Differential evolution (rand/1/bin)"), "hybridopt_de:DE")]
