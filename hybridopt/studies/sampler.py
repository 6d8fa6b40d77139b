"""Any optimizer as an Optuna sampler. All its state is in the study, and is rebuilt by replay."""

import hashlib
import json
import math
import threading
from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution, FloatDistribution, IntDistribution
from optuna.samplers import BaseSampler
from optuna.search_space import IntersectionSearchSpace
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from hybridopt.options import MAX_BUDGET
from hybridopt.protocols import Optimizer, Problem
from hybridopt.registry import name_of, resolve
from hybridopt.search.constraints import feasible_first
from hybridopt.search.driver import Driver
from hybridopt.search.seeds import stream
from hybridopt.settings import Settings, setting, settings_of
from hybridopt.space import Choice, Floats, Integer, Real, Space, Variable

_TICKET = "hybridopt:ticket:1"  # a trial's place in a search; the number is the version of its layout
_LOST_AFTER = 20  # a running trial that this many later ones have overtaken was probably killed
Distributions = Mapping[str, BaseDistribution]


class _Limits(Settings):
    budget: int = setting(ge=1, le=MAX_BUDGET)
    seed: int | None = setting(ge=0)


class MetaheuristicSampler(BaseSampler):
    """An Optuna sampler for one objective, driven by one of the optimizers.

    It searches the parameters that all completed trials share. The others are drawn at random, as are the
    first trial and any trial that is asked for while the optimizer waits for running ones. A failed or
    pruned trial counts as a failed evaluation, and one that breaks a constraint ranks behind all others.

    Parameters
    ----------
    optimizer : str or Optimizer
        A name or an object.
    budget : int, default 100
        The trials that the optimizer plans for, so give it `n_trials`. Then it begins again from the best.
    seed : int, optional
        A resumed study goes on with the seed that it began with.
    **settings
        The optimizer's settings, such as `population`.
    """

    def __init__(
        self, optimizer: str | Optimizer, *, budget: int = 100, seed: int | None = None, **settings: Any
    ) -> None:
        limits = _Limits(budget=budget, seed=seed)
        self._optimizer, self._budget = resolve("optimizer", optimizer, **settings), limits.budget
        self._seed = int(np.random.default_rng().integers(2**53)) if limits.seed is None else limits.seed
        self._shared = IntersectionSearchSpace()
        self._lock = threading.Lock()
        self._search: _Search | None = None

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_lock": None, "_search": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.Lock())

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        with self._lock:
            return {name: kind for name, kind in self._shared.calculate(study).items() if not kind.single()}

    def sample_relative(
        self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]
    ) -> dict[str, Any]:
        self._raise_error_if_multi_objective(study)
        if not search_space:
            return {}
        with self._lock:
            search = self._search
            if search is None or search.study is not study or search.box.distributions != search_space:
                box = _Box(search_space)
                search = self._search = _Search(study, box, self._optimizer, self._budget, self._seed)
            if proposal := search.propose():
                ticket, params = proposal
                # Optuna's own samplers write this way. It has no public one that works with every pruner.
                study._storage.set_trial_system_attr(trial._trial_id, _TICKET, ticket)
                return params
        return {name: self.sample_independent(study, trial, name, d) for name, d in search_space.items()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        self._raise_error_if_multi_objective(study)
        rng = stream(self._seed, param_name, trial.number)  # by number, so that a resumed study repeats none
        coordinates = rng.uniform(-1, 1, 1)
        return _external(param_distribution, _variable(param_distribution).decode(coordinates).item())


class _Search:
    """The optimizer's rounds of `budget` evaluations each, on one search space of one study."""

    def __init__(self, study: Study, box: _Box, optimizer: Optimizer, budget: int, seed: int) -> None:
        self.study, self.box = study, box
        self._optimizer, self._budget, self._seed = optimizer, budget, seed
        ranges = {name: vars(kind) for name, kind in box.distributions.items()}
        described = name_of("optimizer", optimizer), settings_of(optimizer), budget, ranges
        self._name = hashlib.sha256(json.dumps(described, default=str).encode()).hexdigest()[:12]
        self._round = -1
        self._batch: list[dict[str, Any]] = []
        self._begin_round(study.get_trials(deepcopy=False))

    def propose(self) -> tuple[dict[str, Any], dict[str, Any]] | None:
        """The ticket and parameters of the next point, or None if the whole batch is being evaluated."""
        trials = self.study.get_trials(deepcopy=False)
        holders = self._holders(trials)
        while True:
            costs = []
            for slot, params in enumerate(self._batch, len(self._driver.costs)):
                start = [self._start] if self._start and not slot else []
                # The user may have fixed a parameter, in which case the trial says nothing of this point.
                mine = [t for t in holders[slot] + start if _same(t.params, params)]
                if finished := [t for t in mine if t.state.is_finished()]:
                    costs.append(self._cost(finished[0]))
                elif all(_is_lost(t, trials) for t in mine):
                    return {**self._ticket, "slot": slot}, params
            if len(costs) < len(self._batch):
                return None
            self._driver.tell(np.array(costs))
            if len(self._driver.costs) < self._budget:
                self._batch = self.box.params(self._driver.ask())
            else:
                self._begin_round(trials)
                holders = self._holders(trials)

    def _begin_round(self, trials: Sequence[FrozenTrial]) -> None:
        """The round's first trial fixed its seed and its start, for every process and for every resume."""
        self._round += 1
        name, space = f"{self._name}-{self._round}", self.box.space
        tickets = (t.system_attrs.get(_TICKET, {}) for t in trials)
        self._ticket = next((t for t in tickets if t.get("round") == name), None) or {
            "round": name,
            "seed": self._seed,
            "start": self._best_number(trials),
        }
        self._start = next((t for t in trials if t.number == self._ticket["start"]), None)
        starts = self.box.point(self._start.params)[None] if self._start else np.empty((0, len(space.lower)))
        problem = Problem(space.lower, space.upper, self._budget, starts, space.kinds, space.levels)
        self._driver = Driver(self._optimizer, problem, stream(self._ticket["seed"], "round", self._round))
        self._batch = self.box.params(self._driver.ask())

    def _best_number(self, trials: Sequence[FrozenTrial]) -> int | None:
        if self._budget == 1:  # the start would fill every round
            return None
        usable = (t for t in trials if math.isfinite(self._cost(t)) and self.box.holds(t))
        best = min(usable, key=self._cost, default=None)
        return best.number if best else None

    def _holders(self, trials: Sequence[FrozenTrial]) -> dict[int, list[FrozenTrial]]:
        """The trials that were given each slot of this round, from the current batch on."""
        holders, name, first = defaultdict(list), self._ticket["round"], len(self._driver.costs)
        for trial in trials:
            ticket = trial.system_attrs.get(_TICKET)
            if ticket and ticket["slot"] >= first and ticket["round"] == name:
                holders[ticket["slot"]].append(trial)
        return holders

    def _cost(self, trial: FrozenTrial) -> float:
        if trial.state != TrialState.COMPLETE:
            return math.inf
        sign = -1 if self.study.direction == StudyDirection.MAXIMIZE else 1
        violation = sum(max(excess, 0) for excess in trial.constraints.values())
        return feasible_first(sign * np.array(trial.values), np.array([violation])).item()


def _is_lost(running: FrozenTrial, trials: Sequence[FrozenTrial]) -> bool:
    return sum(t.number > running.number and t.state.is_finished() for t in trials) >= _LOST_AFTER


def _same(given: Mapping[str, Any], proposed: Mapping[str, Any]) -> bool:
    """Whether a trial has the proposed values, as far as it got. Storage may round a float."""
    return all(
        np.isclose(given[name], value, rtol=1e-6, atol=1e-12, equal_nan=True)
        if isinstance(value, float) and isinstance(given[name], float) and given[name] != value
        else given[name] == value
        for name, value in proposed.items()
        if name in given
    )


class _Box:
    """Optuna's distributions as a `Space`."""

    def __init__(self, distributions: Distributions) -> None:
        self.distributions = dict(distributions)
        self.space = Space({name: _variable(kind) for name, kind in distributions.items()})

    def holds(self, trial: FrozenTrial) -> bool:
        return all(trial.distributions.get(name) == kind for name, kind in self.distributions.items())

    def params(self, points: Floats) -> list[dict[str, Any]]:
        return [
            {name: _external(self.distributions[name], value) for name, value in record.items()}
            for record in self.space.records(points)
        ]

    def point(self, params: Mapping[str, Any]) -> Floats:
        return self.space.encode({name: _internal(d, params[name]) for name, d in self.distributions.items()})


def _step(kind: FloatDistribution | IntDistribution) -> float | None:
    return None if kind.log else kind.step


def _variable(kind: BaseDistribution) -> Variable:
    """A choice, or a number on a grid of steps, is searched by its index."""
    if isinstance(kind, CategoricalDistribution):
        return Choice(range(len(kind.choices)))
    if not isinstance(kind, FloatDistribution | IntDistribution):
        raise TypeError(f"MetaheuristicSampler cannot sample from {kind}.")
    if step := _step(kind):
        return Integer(0, round((kind.high - kind.low) / step))
    return (Integer if isinstance(kind, IntDistribution) else Real)(kind.low, kind.high, kind.log)


def _external(kind: Any, value: float) -> Any:
    if not isinstance(kind, CategoricalDistribution) and (step := _step(kind)):
        value = min(kind.low + value * step, kind.high)
    return kind.to_external_repr(value)


def _internal(kind: Any, param: Any) -> float:
    value = kind.to_internal_repr(param)
    if not isinstance(kind, CategoricalDistribution) and (step := _step(kind)):
        return round((value - kind.low) / step)
    return value
