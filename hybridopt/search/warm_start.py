"""Trying all of a problem's starting points, however small the optimizer's population is."""

from contextlib import closing
from dataclasses import dataclass, replace

import numpy as np

from hybridopt.protocols import Optimizer, Problem, Proposals, population_of
from hybridopt.search.driver import Driver


@dataclass(frozen=True)
class WarmStarted:
    """The starts are evaluated first. The optimizer gets them best first, and does not pay for them again."""

    optimizer: Optimizer

    @property
    def population(self) -> int | None:
        return population_of(self.optimizer)

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        known: dict[bytes, float] = {}
        if count := len(problem.starts):
            costs = yield problem.starts
            known = {point.tobytes(): cost for point, cost in zip(problem.starts, costs, strict=True)}
            reused = min(count, problem.population(self.population))
            best_first = problem.starts[np.argsort(costs, kind="stable")]
            problem = replace(problem, starts=best_first, budget=problem.budget - count + reused)
        with closing(Driver(self.optimizer, problem, rng)) as driver:
            while len(driver.costs) < problem.budget:
                points = driver.ask()
                costs = np.array([known.pop(point.tobytes(), np.nan) for point in points])
                if (new := np.isnan(costs)).any():
                    costs[new] = yield points[new]
                driver.tell(costs)
