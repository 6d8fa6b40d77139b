"""The plugin's settings, and the conditions under which its search runs."""

from typing import Any

import numpy as np

from hybridopt import Problem, Proposals, Settings, Variable, setting, single_threaded
from hybridopt_hybrid.evaluator import Evaluator
from hybridopt_hybrid.portfolio import Portfolio


class Hybrid(Settings):
    """Quasi-Newton descents, coordinate searches and a model-assisted CMA-ES share one budget."""

    population: int | None = setting(
        default=None,
        ge=1,
        le=100_000,
        description="First population of the evolution strategy (4 at least). Best left unset.",
    )

    def tunable(self, budget: int) -> dict[str, Variable]:
        """Nothing: the search adapts by itself."""
        return {}

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        return single_threaded(_unwarned(Portfolio(Evaluator(problem), self.population, rng).search()))


def _unwarned(proposals: Proposals) -> Proposals:
    """Costs may be infinite or huge. The phases check their results, so NumPy need not warn of them."""
    costs: Any = None
    while True:
        with np.errstate(all="ignore"):
            points = proposals.send(costs)
        costs = yield points
