"""Several searches of one model in lock-step, sharing each prediction call, and all that they find."""

import itertools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, replace
from threading import Event
from typing import Self

import numpy as np

from hybridopt.inverse.expressions import Comparison
from hybridopt.inverse.narrowing import Narrowing
from hybridopt.inverse.question import Question
from hybridopt.protocols import Indices, Optimizer, Problem
from hybridopt.search.constraints import Constraint, Constraints, feasible_first
from hybridopt.search.driver import Driver
from hybridopt.search.seeds import stream
from hybridopt.space import Floats

DISTINCT = 0.1  # two candidates differ by this share of the bounds of some input
INPUTS_BROKEN = 1.0  # the least violation if the inputs break a rule; less means that only predictions do
_WITHIN = 0.12  # how far a search may go from its start, as a share of the bounds
_BELOW_ZERO = -1e-200
_REPAIRED_CELLS = 1_000_000  # a repair probes every input of every point at once
_SURVEYED_AT_ONCE = 4096  # so that a stop is soon heeded
_SPARE_TRIALS = 100  # each search makes at least one, however small its share of the budget


@dataclass(frozen=True, eq=False)
class Trials:
    """Points that were predicted."""

    points: Floats
    rows: Floats  # the features, then the predictions
    costs: Floats  # (trials, goals)
    doubts: Floats  # (trials, goals): how uncertain each cost is; 0 unless exploring
    violations: Floats  # 0 if feasible, inf if something could not be computed

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, which: np.ndarray | slice) -> Self:
        return type(self)(*(getattr(self, part.name)[which] for part in fields(self)))

    def __setitem__(self, which: slice, batch: Self) -> None:
        for part in fields(self):
            getattr(self, part.name)[which] = getattr(batch, part.name)

    @classmethod
    def room_for(cls, count: int, question: Question) -> Self:
        goals = len(question.goals)
        widths = len(question.region.space.free), len(question.columns.names), goals, goals
        points, rows, costs, doubts = (np.empty((count, width)) for width in widths)
        return cls(points, rows, costs, doubts, np.empty(count))

    @property
    def feasible(self) -> np.ndarray:
        return self.violations == 0


Score = Callable[[Trials], Floats]  # lower is better


def _as_constraint(
    condition: Comparison, rows: Callable[[Floats], Floats], cheap: bool = False
) -> Constraint:
    """`rows` gives the rows that the condition reads, for some points."""
    low, high = 0.0 if condition.equal else -np.inf, _BELOW_ZERO if condition.strict else 0.0
    return Constraint(lambda points: condition.difference(rows(points))[:, None], low, high, cheap)


class Search:
    """Points are moved onto the constraints on inputs, and within `reach` of the data, then predicted."""

    def __init__(
        self, question: Question, optimizer: Optimizer, reach: float, budget: int, stop: Event
    ) -> None:
        self.question, self.optimizer, self.reach, self.stop = question, optimizer, reach, stop
        region, domain, space = question.region, question.model.domain, question.region.space
        self.problem = Problem(space.lower, space.upper, 1, kinds=space.kinds, levels=space.levels)
        self._on_predictions = [c for c in question.conditions if question.needs_predictions(c.difference)]
        rules = [
            _as_constraint(c, region.features, True)
            for c in question.conditions
            if c not in self._on_predictions
        ]
        if reach < np.inf:
            rules.append(
                Constraint(lambda p: domain.remoteness(region.features(p))[:, None], high=reach, cheap=True)
            )
        self._constraints = Constraints(rules, self.problem)
        self._room, self._count = Trials.room_for(budget + _SPARE_TRIALS, question), 0

    @property
    def trials(self) -> Trials:
        return self._room[: self._count]

    def survey(self, count: int) -> None:
        """Try points that are spread like the training rows, and some from anywhere."""
        question, rng = self.question, stream(self.question.options.seed, "survey")
        count = count if self.problem.dimension else 1
        likely = question.region.points(question.model.domain.sample(rng, count - count // 4), rng)
        points = np.vstack([likely, self.problem.sample(rng, count // 4)])
        for first in range(0, count, _SURVEYED_AT_ONCE):
            self.evaluate(points[first : first + _SURVEYED_AT_ONCE])
            if self.stop.is_set():
                break

    def narrow(self, scores: Sequence[Score], budget: int, batches: int = 40) -> None:
        """Go on with the survey around each score's best trials, in a few large batches.

        A batch costs an ensemble little more than one row does, so this finds good starts cheaply.
        """
        if not self.problem.dimension:
            return
        trials, problem = self.trials, replace(self.problem, budget=max(1, budget // len(scores)))
        rng = stream(self.question.options.seed, "narrow", len(trials))
        drivers = {
            Driver(Narrowing(trials.points, ranked(trials, score), batches), problem, rng): score
            for score in scores
        }
        self._in_step(drivers)

    def evaluate(self, points: Floats) -> Trials:
        question, model = self.question, self.question.model
        parts = np.array_split(points, 1 + points.size * points.shape[1] // _REPAIRED_CELLS)
        points = np.concatenate([self._constraints.repair(part) for part in parts])
        X = question.region.features(points)
        predicted, disagreement = model.predict_with_disagreement(X)
        rows = np.hstack([X, predicted])
        costs, violations = question.costs(rows), self._violations(points, rows)
        violations[np.isnan(violations) | ~np.isfinite(np.hstack([costs, predicted])).all(axis=1)] = np.inf
        doubts = self._doubts(rows, disagreement) if question.options.explore else np.zeros_like(costs)
        batch = Trials(points, rows, costs, doubts, violations)
        self._room[self._count : self._count + len(batch)] = batch
        self._count += len(batch)
        return batch

    def _violations(self, points: Floats, rows: Floats) -> Floats:
        missed = np.zeros(len(rows))
        for condition in self._on_predictions:
            missed += np.maximum(_as_constraint(condition, np.asarray).excess(rows)[:, 0], 0)
        missed = np.arctan2(missed, self.question.model.domain.target_spread.max() or 1) / 2  # below 1
        broken = self._constraints.violations(points)
        return np.where(broken == 0, missed, INPUTS_BROKEN + broken)

    def _doubts(self, rows: Floats, disagreement: Floats) -> Floats:
        """How far each goal moves if the predictions are off by their likely error.

        That error is the usual one, grown with the distance from the data, plus the members' disagreement.
        """
        model, inputs = self.question.model, len(self.question.model.inputs)
        remoteness = model.domain.remoteness(rows[:, :inputs]).clip(max=3)[:, None]
        errors = 2 * remoteness * model.calibration.typical_root**2 + 2 * disagreement
        reached, doubts = self.question.reached(rows), np.zeros((len(rows), len(self.question.goals)))
        for target, error in enumerate(errors.T, inputs):
            moved = rows.copy()
            moved[:, target] += error
            doubts = np.hypot(doubts, self.question.reached(moved) - reached)
        return np.nan_to_num(doubts, posinf=0)

    def run(self, scores: Sequence[Score], budget: int, apart: float = DISTINCT) -> None:
        """One search per score, from the best trial that is `apart` from the other searches' starts."""
        if not self.problem.dimension:
            return
        trials, seed = self.trials, self.question.options.seed
        starts = itertools.cycle(trials.points[self.best(trials, scores, apart)])
        drivers = {}
        for number, score in enumerate(scores):
            problem = self._around(next(starts), max(1, budget // len(scores)))
            drivers[Driver(self.optimizer, problem, stream(seed, "search", len(trials), number))] = score
        self._in_step(drivers)

    def _in_step(self, drivers: dict[Driver, Score]) -> None:
        try:
            while running := [driver for driver in drivers if len(driver.costs) < driver.problem.budget]:
                if self.stop.is_set():
                    break
                asked = [driver.ask() for driver in running]
                batch, first = self.evaluate(np.concatenate(asked)), 0
                for driver, points in zip(running, asked, strict=True):
                    own, first = batch[first : first + len(points)], first + len(points)
                    driver.tell(ranked(own, drivers[driver]))
        finally:
            for driver in drivers:
                driver.close()

    def _around(self, start: Floats, budget: int) -> Problem:
        """A smaller box, with every choice and whole cells of the integers."""
        problem, levels = self.problem, np.array(self.problem.levels)
        reach = np.where(
            np.array(problem.kinds) == "choice", 1, np.maximum(_WITHIN, (levels > 0) / levels.clip(1))
        )
        low, high = ((start + 1) / 2 - reach).clip(0, 1), ((start + 1) / 2 + reach).clip(0, 1)
        first, last = np.floor(low * levels), np.ceil(high * levels)
        low, high = np.where(levels > 0, [first, last] / levels.clip(1), [low, high])
        counts = tuple(map(int, last - first))
        return Problem(2 * low - 1, 2 * high - 1, budget, start[None], problem.kinds, counts)

    def best(self, trials: Trials, scores: Sequence[Score], apart: float = DISTINCT) -> Indices:
        """For each score in turn, the best trial that is `apart` from those before it, while there is one."""
        chosen: list[int] = []
        left = np.arange(len(trials))
        for score in scores:
            if not len(left):
                break
            chosen.append(left[ranked(trials, score)[left].argmin()])
            if apart:
                left = left[self.question.region.apart(trials.rows, trials.rows[chosen[-1]])[left] >= apart]
        return np.array(chosen, dtype=np.intp)


def ranked(trials: Trials, score: Score) -> Floats:
    with np.errstate(all="ignore"):
        return feasible_first(score(trials), trials.violations)
