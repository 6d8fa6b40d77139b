"""Which search runs when."""

import math
from collections.abc import Callable

import numpy as np

from hybridopt import Floats, Proposals
from hybridopt_hybrid.bayesian import model_search
from hybridopt_hybrid.coordinates import sweep
from hybridopt_hybrid.differential import differential_run
from hybridopt_hybrid.evolution import evolve
from hybridopt_hybrid.ledger import Ledger, Phase
from hybridopt_hybrid.newton import descend
from hybridopt_hybrid.probes import fitting_sigma, is_separable, is_smooth

SMALL_BUDGET = 150
DENSE_UP_TO = 500  # variables; a gradient or a sweep's round is a (variables, variables) batch
FITTED_SIGMA_FROM = 40  # variables; with more, the step size adapts too slowly to start from a guess
SIGMA = 0.2
LARGEST_POPULATION = 500
LEADER_BONUS = 2  # the factor on the share of the part that found the best point

Part = Callable[[], Phase[None]]


class Portfolio:
    """Probes the landscape, opens with the search that suits it, and then restarts all of them in turn."""

    def __init__(self, ledger: Ledger, population: int | None, rng: np.random.Generator) -> None:
        self.ledger, self.population, self.rng = ledger, population, rng
        n, budget = ledger.dimension, ledger.left
        self.usual_size = 4 + int(3 * math.log(n))
        self.sweeps = n <= DENSE_UP_TO and budget >= 6 * n
        self.descends = self.sweeps and len(ledger.real) > 0
        if self.descends and budget >= 50 * n:
            ledger.reserve = min(10 * (n + 3), budget // 10)
        self.hops = 0
        self.size = 0  # of the last global run's population

    def search(self) -> Proposals:
        ledger, n, rng = self.ledger, self.ledger.dimension, self.rng
        small = SMALL_BUDGET if len(ledger.discrete) else min(SMALL_BUDGET, 10 * (n + 4))
        modelled = ledger.left <= small and n <= DENSE_UP_TO
        points, costs = yield from self._survey()
        if modelled:
            yield from model_search(ledger, points, costs, rng)
        if self.sweeps and ledger.left >= 20 * n and (yield from is_separable(ledger, points, costs, rng)):
            yield from sweep(ledger, min(200, 2 * ledger.left // (3 * n)), rng)
        # A descent that gets stuck shows that the probe missed some roughness.
        smooth = self.descends and (yield from is_smooth(ledger, rng))
        smooth = smooth and (yield from descend(ledger, ledger.best))
        # Descents cannot move integers or choices, so with those they never lead.
        yield from self._take_turns(self._parts(smooth=smooth and not len(ledger.discrete)))

    def _survey(self) -> Phase[tuple[Floats, Floats]]:
        """A first sample, and last the mean of its better half."""
        points, costs = yield from self.ledger.survey(self.usual_size, self.rng)
        better = points[costs.argsort(kind="stable")[: len(costs) // 2]]
        mean = yield from self.ledger.evaluate_one(better.mean(axis=0))
        return np.vstack([points, mean.point]), np.append(costs, mean.cost)

    def _parts(self, *, smooth: bool) -> dict[Part, tuple[float, int]]:
        """Each part's share of the budget, and the evaluations per variable it is charged in advance."""
        ledger = self.ledger
        parts: dict[Part, tuple[float, int]] = {
            self._global_run: (1, 20) if smooth else (3, 0),
            self._local_run: (0.5 if smooth else 1, 20),
        }
        if self.descends:
            parts[self._descent] = (3, 0) if smooth else (0.3, 20)
        if self.sweeps:
            parts[self._sweep] = (0.5 if smooth else 0.3, 20)
        if len(ledger.discrete) and len(ledger.real):
            parts[self._hop] = (3, 20)
        if len(ledger.discrete) or ledger.refused:
            parts[self._differential_run] = (3, 20 if ledger.refused else 1000)
        if len(ledger.discrete) and ledger.refused:  # a Gaussian jams between the levels and the constraints
            parts[self._differential_run], parts[self._global_run] = (3, 0), (2, 500)
        return parts

    def _take_turns(self, parts: dict[Part, tuple[float, int]]) -> Proposals:
        """Always run the part that is furthest behind its share. The reserve polishes the best point."""
        ledger, leader = self.ledger, None
        spent = {part: advance * ledger.dimension for part, (_, advance) in parts.items()}
        while True:
            if ledger.left <= ledger.reserve:
                ledger.reserve = 0
                yield from descend(ledger, ledger.best)
            part = min(parts, key=lambda p: spent[p] / parts[p][0] / (LEADER_BONUS if p is leader else 1))
            before, record = ledger.spent, ledger.best.cost
            yield from part()
            spent[part] += max(1, ledger.spent - before)
            if record - ledger.best.cost > 1e-9 * abs(ledger.best.cost):
                leader = part

    def _global_run(self) -> Phase[None]:
        """The first starts at the best point; each later one anywhere, with twice the population."""
        ledger, n, sigma = self.ledger, self.ledger.dimension, SIGMA
        if self.size:
            self.size = max(self.usual_size, min(2 * self.size, ledger.left // 40, LARGEST_POPULATION))
            mean: Floats = self.rng.uniform(0.2, 0.8, n)
        else:
            self.size = max(4, self.population or self._first_size())
            if n >= FITTED_SIGMA_FROM:
                sigma = min(SIGMA, (yield from fitting_sigma(ledger, self.size / 4, self.rng)))
            mean = ledger.best.point
        yield from evolve(ledger, mean, sigma, self.size, self.rng)

    def _first_size(self) -> int:
        """As large as still has time to converge, which takes longer where the model cannot screen."""
        needed = self.ledger.dimension * (200 if self.ledger.refused else 15)
        return int(self.usual_size * min(5, max(1, math.sqrt(self.ledger.left / needed))))

    def _local_run(self) -> Phase[None]:
        sigma = SIGMA * 10 ** self.rng.uniform(-1.5, -0.5)
        return evolve(self.ledger, self.ledger.best.point, sigma, self.usual_size, self.rng)

    def _descent(self) -> Phase[None]:
        start = yield from self.ledger.evaluate_one(self.rng.random(self.ledger.dimension))
        yield from descend(self.ledger, start)

    def _sweep(self) -> Phase[None]:
        return sweep(self.ledger, 15, self.rng)

    def _hop(self) -> Phase[None]:
        """Move one integer or choice of the best point to another level, and fit the real variables to it."""
        ledger, start = self.ledger, self.ledger.best.point.copy()
        lap, turn = divmod(self.hops, len(ledger.discrete))
        self.hops += 1
        i = ledger.discrete[turn]
        levels, level = ledger.levels[i], ledger.level_of(start)[i]
        if i in ledger.choices:
            level = (level + 1 + lap % (levels - 1)) % levels
        else:
            level += -1 if level == levels - 1 or (level > 0 and lap % 2 == 0) else 1
        start[i] = (level + 0.5) / levels
        return evolve(ledger, start, SIGMA / 4, self.usual_size, self.rng, ledger.real)

    def _differential_run(self) -> Phase[None]:
        """L-SHADE needs a long run; without the budget for one, the turn goes to the evolution strategy."""
        n = self.ledger.dimension
        budget = min(2 * self.ledger.left // 3, 2000 * n)
        return differential_run(self.ledger, budget, self.rng) if budget >= 500 * n else self._global_run()
