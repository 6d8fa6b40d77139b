"""The second part of a design's survey: differential evolution (current-to-pbest/1/bin) in large batches."""

from dataclasses import dataclass

import numpy as np

from hybridopt.protocols import Problem, Proposals
from hybridopt.space import Floats

_FEWEST = 10


@dataclass(frozen=True, eq=False)
class Narrowing:
    """An optimizer that sets out from the `points` surveyed so far, whose `costs` are known."""

    points: Floats
    costs: Floats
    batches: int

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        size = max(1, problem.budget // self.batches)
        points, costs, spent = self.points, self.costs, 0
        while True:
            survivors = max(_FEWEST, round(size * (1 - 0.9 * spent / problem.budget)))
            kept = costs.argsort(kind="stable")[:survivors]
            points, costs = points[kept], costs[kept]
            parents = np.resize(rng.permutation(len(points)), size)
            base, (one, other) = points[parents], rng.choice(points, (2, size))
            leaders = rng.choice(points[: 1 + len(points) // 6], size)
            step_size, crossover = rng.uniform(0.4, 1, (2, size, 1))
            steps = step_size * (leaders - base + one - other) * (rng.random(base.shape) < crossover)
            children = problem.clip(base + steps)
            told = yield children
            for child in np.flatnonzero(told < costs[parents]):
                if told[child] < costs[parent := parents[child]]:
                    points[parent], costs[parent] = children[child], told[child]
            spent += size
