"""The optimizer: probes that tell what kind of landscape this is, and which search runs when."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from hybridopt import Floats, Problem, Proposals, Settings, Variable, get_optimizer, setting, single_threaded
from hybridopt_hybrid.bayesian import model_search
from hybridopt_hybrid.coordinates import sweep
from hybridopt_hybrid.evaluator import Evaluator, Phase
from hybridopt_hybrid.evolution import evolve
from hybridopt_hybrid.newton import descend

TOLERATED_INTERACTION = 1e-3  # relative to the differences in cost
SECTION_POINTS, SECTION_LENGTH = 16, 0.4
MOST_INFLECTIONS = 3  # of a smooth section
PAIRS, PAIR_SIGMA = 8, 0.02
SMALL_BUDGET = 150
FOR_SWITCHES = 400  # evaluations by the model, if most variables are on or off; no other part suits those
DENSE_UP_TO = 500  # variables; a gradient or a sweep's round is a (variables, variables) batch
FITTED_SIGMA_FROM = 40  # variables; with more, the step size adapts too slowly to start from a guess
SIGMA = 0.2
LARGEST_POPULATION = 500
LEADER_BONUS = 2  # the factor on the share of the part that found the best point

Part = Callable[[], Phase[None]]


def is_separable(
    evaluator: Evaluator, points: Floats, costs: Floats, rng: np.random.Generator
) -> Phase[bool]:
    """Whether swapping half of the coordinates between two points keeps the sum of their costs, twice."""
    for pair in costs.argsort(kind="stable")[:4].reshape(2, 2):
        swapped = rng.permutation(evaluator.dimension) % 2 == 0
        crossed = yield from evaluator.evaluate(np.where(swapped, points[pair], points[pair[::-1]]))
        interaction = abs(crossed.sum() - costs[pair].sum())
        if not interaction < TOLERATED_INTERACTION * np.ptp([*crossed, *costs[pair]]):
            return False
    return True


def is_smooth(evaluator: Evaluator, rng: np.random.Generator) -> Phase[bool]:
    """Whether a short section from the best point seldom changes its bend, as ripples, steps and noise do."""
    start, direction = evaluator.best.point, np.zeros(evaluator.dimension)
    direction[evaluator.real] = rng.random(len(evaluator.real)) - start[evaluator.real]
    direction *= min(1, SECTION_LENGTH / np.linalg.norm(direction))
    along = np.linspace(1, 0, SECTION_POINTS, endpoint=False)
    costs = yield from evaluator.evaluate(start + along[:, None] * direction)
    bends = np.diff(costs, 2)
    signs = np.sign(bends[abs(bends) > 0.04 * np.ptp(costs)])
    return int(np.count_nonzero(np.diff(signs))) <= MOST_INFLECTIONS


def fitting_sigma(evaluator: Evaluator, parents: float, rng: np.random.Generator) -> Phase[float]:
    """The step size at which averaging `parents` good samples around the best point would gain most.

    Opposite steps separate the slope, by which a step gains, from the curvature, by which it loses.
    """
    centre = evaluator.best
    steps = PAIR_SIGMA * rng.standard_normal((PAIRS, evaluator.dimension))
    costs = yield from evaluator.evaluate((centre.point + np.vstack([steps, -steps])).clip(0, 1))
    slope = np.median(abs(costs[:PAIRS] - costs[PAIRS:])) / 2 / 0.6745  # as a normal standard deviation
    curvature = np.median(costs[:PAIRS] + costs[PAIRS:]) / 2 - centre.cost
    sigma = PAIR_SIGMA * parents * slope / (2 * curvature)
    return max(sigma, 1e-3) if sigma > 0 else np.inf


def differential_run(evaluator: Evaluator, budget: int, rng: np.random.Generator) -> Phase[None]:
    """L-SHADE, whose population slides along constraints and across integers better than a Gaussian."""
    cube = Problem(np.zeros(evaluator.dimension), np.ones(evaluator.dimension), budget)
    search, end = get_optimizer("lshade").search(cube, rng), evaluator.spent + budget
    points = next(search)
    while evaluator.spent < end:
        points = search.send((yield from evaluator.evaluate(points)))


class Portfolio:
    """Probes the landscape, opens with the search that suits it, and then restarts all of them in turn."""

    def __init__(self, evaluator: Evaluator, population: int | None, rng: np.random.Generator) -> None:
        self.evaluator, self.population, self.rng = evaluator, population, rng
        n, budget = evaluator.dimension, evaluator.left
        self.usual_size = 4 + int(3 * math.log(n))
        self.sweeps = n <= DENSE_UP_TO and budget >= 6 * n
        self.descends = self.sweeps and len(evaluator.real) > 0
        if self.descends and budget >= 50 * n:
            evaluator.reserve = min(10 * (n + 3), budget // 10)
        self.hops = 0
        self.size = 0  # of the last global run's population

    def search(self) -> Proposals:
        evaluator, n, rng = self.evaluator, self.evaluator.dimension, self.rng
        small = SMALL_BUDGET if len(evaluator.discrete) else min(SMALL_BUDGET, 10 * (n + 4))
        modelled = FOR_SWITCHES if np.mean(evaluator.levels == 2) > 0.5 else small * (evaluator.left <= small)
        points, costs = yield from self._survey()
        if n <= DENSE_UP_TO:
            yield from model_search(evaluator, points, costs, modelled, rng)
        if (
            self.sweeps
            and evaluator.left >= 20 * n
            and (yield from is_separable(evaluator, points, costs, rng))
        ):
            yield from sweep(evaluator, min(200, 2 * evaluator.left // (3 * n)), rng)
        # A descent that gets stuck shows that the probe missed some roughness.
        smooth = self.descends and (yield from is_smooth(evaluator, rng))
        smooth = smooth and (yield from descend(evaluator, evaluator.best))
        # Descents cannot move integers or choices, so with those they never lead.
        yield from self._take_turns(self._parts(smooth=smooth and not len(evaluator.discrete)))

    def _survey(self) -> Phase[tuple[Floats, Floats]]:
        """A first sample, and last the mean of its better half."""
        points, costs = yield from self.evaluator.survey(self.usual_size, self.rng)
        better = points[costs.argsort(kind="stable")[: len(costs) // 2]]
        mean = yield from self.evaluator.evaluate_one(better.mean(axis=0))
        return np.vstack([points, mean.point]), np.append(costs, mean.cost)

    def _parts(self, *, smooth: bool) -> dict[Part, tuple[float, int]]:
        """Each part's share of the budget, and the evaluations per variable it is charged in advance."""
        evaluator = self.evaluator
        parts: dict[Part, tuple[float, int]] = {
            self._global_run: (1, 20) if smooth else (3, 0),
            self._local_run: (0.5 if smooth else 1, 20),
        }
        if self.descends:
            parts[self._descent] = (3, 0) if smooth else (0.3, 20)
        if self.sweeps:
            parts[self._sweep] = (0.5 if smooth else 0.3, 20)
        if len(evaluator.discrete) and len(evaluator.real):
            parts[self._hop] = (3, 20)
        if len(evaluator.discrete) or evaluator.refused:
            parts[self._differential_run] = (3, 20 if evaluator.refused else 1000)
        if (
            len(evaluator.discrete) and evaluator.refused
        ):  # a Gaussian jams between the levels and the constraints
            parts[self._differential_run], parts[self._global_run] = (3, 0), (2, 500)
        return parts

    def _take_turns(self, parts: dict[Part, tuple[float, int]]) -> Proposals:
        """Always run the part that is furthest behind its share. The reserve polishes the best point."""
        evaluator, leader = self.evaluator, None
        spent = {part: advance * evaluator.dimension for part, (_, advance) in parts.items()}
        while True:
            if evaluator.left <= evaluator.reserve:
                evaluator.reserve = 0
                yield from descend(evaluator, evaluator.best)
            part = min(parts, key=lambda p: spent[p] / parts[p][0] / (LEADER_BONUS if p is leader else 1))
            before, record = evaluator.spent, evaluator.best.cost
            yield from part()
            spent[part] += max(1, evaluator.spent - before)
            if record - evaluator.best.cost > 1e-9 * abs(evaluator.best.cost):
                leader = part

    def _global_run(self) -> Phase[None]:
        """The first starts at the best point; each later one anywhere, with twice the population."""
        evaluator, n, sigma = self.evaluator, self.evaluator.dimension, SIGMA
        if self.size:
            self.size = max(self.usual_size, min(2 * self.size, evaluator.left // 40, LARGEST_POPULATION))
            mean: Floats = self.rng.uniform(0.2, 0.8, n)
        else:
            self.size = max(4, self.population or self._first_size())
            if n >= FITTED_SIGMA_FROM:
                sigma = min(SIGMA, (yield from fitting_sigma(evaluator, self.size / 4, self.rng)))
            mean = evaluator.best.point
        yield from evolve(evaluator, mean, sigma, self.size, self.rng)

    def _first_size(self) -> int:
        """As large as still has time to converge, which takes longer where the model cannot screen."""
        needed = self.evaluator.dimension * (200 if self.evaluator.refused else 15)
        return int(self.usual_size * min(5, max(1, math.sqrt(self.evaluator.left / needed))))

    def _local_run(self) -> Phase[None]:
        sigma = SIGMA * 10 ** self.rng.uniform(-1.5, -0.5)
        return evolve(self.evaluator, self.evaluator.best.point, sigma, self.usual_size, self.rng)

    def _descent(self) -> Phase[None]:
        start = yield from self.evaluator.evaluate_one(self.rng.random(self.evaluator.dimension))
        yield from descend(self.evaluator, start)

    def _sweep(self) -> Phase[None]:
        return sweep(self.evaluator, 15, self.rng)

    def _hop(self) -> Phase[None]:
        """Move one integer or choice of the best point to another level, and fit the real variables to it."""
        evaluator, start = self.evaluator, self.evaluator.best.point.copy()
        lap, turn = divmod(self.hops, len(evaluator.discrete))
        self.hops += 1
        i = evaluator.discrete[turn]
        levels, level = evaluator.levels[i], evaluator.level_of(start)[i]
        if i in evaluator.choices:
            level = (level + 1 + lap % (levels - 1)) % levels
        else:
            level += -1 if level == levels - 1 or (level > 0 and lap % 2 == 0) else 1
        start[i] = (level + 0.5) / levels
        return evolve(evaluator, start, SIGMA / 4, self.usual_size, self.rng, evaluator.real)

    def _differential_run(self) -> Phase[None]:
        """L-SHADE needs a long run; without the budget for one, the turn goes to the evolution strategy."""
        n = self.evaluator.dimension
        budget = min(2 * self.evaluator.left // 3, 2000 * n)
        return differential_run(self.evaluator, budget, self.rng) if budget >= 500 * n else self._global_run()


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
