"""Which search runs when."""

import math
from typing import Any

import numpy as np

from hybridopt import Problem, Proposals, Settings, Variable, setting
from hybridopt.search.blas import single_threaded
from hybridopt_hybrid.coordinates import is_separable, sweep
from hybridopt_hybrid.evolution import evolve
from hybridopt_hybrid.ledger import Found, Ledger
from hybridopt_hybrid.newton import descend

NEWTON_UP_TO = 500  # variables
PATIENCE = 30
FIRST_SIZE = 2
SIGMA = 0.2
TRACE = None


class Hybrid(Settings):
    """Quasi-Newton descents, coordinate searches and a model-assisted CMA-ES share one budget."""

    population: int | None = setting(
        default=None, ge=1, le=100_000, description="First population of the evolution strategy, at least 4."
    )

    def tunable(self, budget: int) -> dict[str, Variable]:
        """Nothing: the search adapts by itself."""
        return {}

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        return single_threaded(_unwarned(self._schedule(Ledger(problem), rng)))

    def _schedule(self, ledger: Ledger, rng: np.random.Generator) -> Proposals:
        n = ledger.dimension
        usual = 4 + int(3 * math.log(n))
        points, costs = yield from ledger.survey(usual, rng)
        roomy = ledger.left >= 10 * n and n <= NEWTON_UP_TO
        descends = roomy and len(ledger.real) > 0
        if roomy and ledger.left >= 40 * n and (yield from is_separable(ledger, points, costs, rng)):
            yield from sweep(ledger, PATIENCE, rng)
        mean = ledger.best.point
        if descends:
            yield from descend(ledger, ledger.best, ledger.left)
        size = max(4, self.population or int(FIRST_SIZE * usual))
        spent = {"global": 0, "descent": 0, "local": 0} if descends else {"global": 0, "local": 0}
        leader = "global"
        while True:
            part = min(
                spent,
                key=lambda name: (
                    spent[name] / ((3 if name == leader else 1) * (2 if name == "global" else 1))
                ),
            )
            before, record = ledger.spent, ledger.best.cost
            if TRACE:
                TRACE(part, before, record)
            if part == "global":
                yield from evolve(ledger, mean, SIGMA, size, rng)
                mean, size = rng.uniform(0.1, 0.9, n), min(2 * size, max(size, 500))
            elif part == "local":
                yield from evolve(ledger, ledger.best.point, SIGMA * 10 ** rng.uniform(-2, -0.5), usual, rng)
            else:
                start = yield from ledger.evaluate_one(rng.random(n))
                yield from descend(ledger, start, ledger.left)
            spent[part] += ledger.spent - before
            if ledger.best.cost < record - 1e-9 * abs(record):
                leader = part


def _unwarned(proposals: Proposals) -> Proposals:
    """Costs may be infinite or huge. The phases check their results, so NumPy need not warn of them."""
    costs: Any = None
    while True:
        with np.errstate(all="ignore"):
            points = proposals.send(costs)
        costs = yield points
