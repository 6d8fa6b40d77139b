"""Kennedy & Eberhart (1995), with the constriction of Clerc & Kennedy (2002), IEEE TEVC 6(1), 58-73."""

from typing import Self

import numpy as np

from hybridopt import PopulationBased, Problem, Proposals, Real, Variable, setting


class PSO(PopulationBased):
    """Each particle is drawn towards its own best point and the swarm's."""

    population: int | None = setting(default=None, ge=1, le=100_000, description="Number of particles.")
    inertia: float = setting(default=0.7298, ge=0, le=1.5, description="Share of the velocity kept (w).")
    cognitive: float = setting(default=1.49618, ge=0, le=4, description="Pull of a particle's own best (c1).")
    social: float = setting(default=1.49618, ge=0, le=4, description="Pull of the swarm's best (c2).")
    max_speed: float = setting(
        default=0.2, gt=0, le=1, description="Longest move, as a share of each variable's range."
    )

    def tunable(self, budget: int) -> dict[str, Variable]:
        return super().tunable(budget) | {
            "inertia": Real(0.3, 0.9),
            "cognitive": Real(0.5, 2.5),
            "social": Real(0.5, 2.5),
        }

    def for_iterations(self, population: int, iterations: int) -> tuple[Self, int]:
        return self.replace(population=population), population * (1 + iterations)

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        positions = problem.with_starts(problem.sample(rng, problem.population(self.population)))
        velocities = np.zeros_like(positions)
        limit = self.max_speed * (problem.upper - problem.lower)
        bests = positions.copy()
        best_costs = yield positions
        while True:
            velocities = (
                self.inertia * velocities
                + self.cognitive * rng.random(positions.shape) * (bests - positions)
                + self.social * rng.random(positions.shape) * (bests[best_costs.argmin()] - positions)
            ).clip(-limit, limit)
            moved = positions + velocities
            positions = problem.clip(moved)
            velocities[positions != moved] *= -0.5  # as in Standard PSO 2011, or the swarm sticks to a wall
            costs = yield positions
            better = costs < best_costs
            bests[better], best_costs[better] = positions[better], costs[better]
