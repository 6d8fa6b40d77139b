"""Bergstra, Bardenet, Bengio and Kégl (2011), Algorithms for Hyper-Parameter Optimization, through Optuna.

Optuna refits its densities to every earlier point for each proposal, so a long search in many variables
would grind to a halt. The search therefore runs in rounds, each a study of bounded size.
"""

import logging
from collections.abc import Generator
from typing import Any

import numpy as np
import optuna
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution

from hybridopt import Floats, Indices, Integer, Problem, Proposals, Settings, Variable, setting

_STUDY = "hybridopt-tpe-round"

# Optuna announces every new study. Lowering its verbosity would silence the user's own studies too.
logging.getLogger(optuna.storages.InMemoryStorage.__module__).addFilter(
    lambda record: _STUDY not in record.getMessage()
)


class TPE(Settings):
    """Proposes the point that is most typical of the good points so far, and least typical of the rest."""

    population: int | None = setting(
        default=None, ge=1, le=100_000, description="Points proposed at once. Default: 1."
    )
    startup: int = setting(default=10, ge=1, le=10_000, description="Random points before the first model.")
    candidates: int = setting(default=24, ge=1, le=1000, description="Draws to choose each proposal from.")
    memory: int = setting(
        default=200, ge=8, le=100_000, description="Most points to model; the best and the latest are kept."
    )
    block: int = setting(
        default=32, ge=1, description="Most variables to model at once; the rest stay at the best point."
    )

    def tunable(self, budget: int) -> dict[str, Variable]:
        return {"startup": Integer(3, 40, log=True), "candidates": Integer(4, 96, log=True)}

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        points = problem.with_starts(problem.sample(rng, max(self.startup, len(problem.starts))))
        points = problem.clip(points)
        costs = yield points
        while True:
            if len(costs) >= self.memory:
                kept = _best_and_latest(costs, self.memory // 2)
                points, costs = points[kept], costs[kept]
            points, costs = yield from self._round(problem, points, costs, rng)

    def _round(
        self, problem: Problem, points: Floats, costs: Floats, rng: np.random.Generator
    ) -> Generator[Floats, Floats, tuple[Floats, Floats]]:
        """Go on from `points` until the memory is full, and return all the points with their costs."""
        block = _Block(problem, np.sort(rng.permutation(problem.dimension)[: self.block]))
        sampler = optuna.samplers.TPESampler(
            n_startup_trials=0, n_ei_candidates=self.candidates, seed=int(rng.integers(2**32))
        )
        study = optuna.create_study(study_name=_STUDY, sampler=sampler)
        study.add_trials(
            optuna.create_trial(params=block.params(point), distributions=block.distributions, value=cost)
            for point, cost in zip(points, costs.tolist(), strict=True)
        )
        best = points[costs.argmin()]
        while room := self.memory - len(costs):
            trials = [study.ask(block.distributions) for _ in range(min(self.population or 1, room))]
            batch = np.array([block.point(trial.params, best) for trial in trials])
            heard = yield batch
            for trial, cost in zip(trials, heard.tolist(), strict=True):
                study.tell(trial, cost)  # +inf is a value to Optuna, and ranks last
            points, costs = np.vstack([points, batch]), np.append(costs, heard)
        return points, costs


def _best_and_latest(costs: Floats, count: int) -> Indices:
    best = np.argsort(costs, kind="stable")[: count // 4]
    rest = np.setdiff1d(np.arange(len(costs)), best)
    return np.union1d(best, rest[len(best) - count :])


class _Block:
    """Some of a problem's variables as Optuna's parameters: a choice's number, or else a share of the box.

    An integer stays continuous: on a log scale its values have unequal shares, which the box hides.
    """

    def __init__(self, problem: Problem, variables: Indices) -> None:
        self._variables = variables
        self._lower, self._span = problem.lower[variables], (problem.upper - problem.lower)[variables]
        self._options = {
            f"x{i}": problem.levels[i] if problem.levels and problem.kinds[i] == "choice" else 0
            for i in variables
        }
        self.distributions: dict[str, BaseDistribution] = {
            name: CategoricalDistribution(range(count)) if count else FloatDistribution(0, 1)
            for name, count in self._options.items()
        }

    def params(self, point: Floats) -> dict[str, Any]:
        shares = (point[self._variables] - self._lower) / np.where(self._span > 0, self._span, 1)
        return {
            name: min(int(share * count), count - 1) if count else share
            for (name, count), share in zip(self._options.items(), shares.clip(0, 1).tolist(), strict=True)
        }

    def point(self, params: dict[str, Any], rest: Floats) -> Floats:
        shares = [
            (params[name] + 0.5) / count if count else params[name] for name, count in self._options.items()
        ]
        point = rest.copy()
        point[self._variables] = self._lower + self._span * shares
        return point
