"""The hyperparameter search: each candidate is trained and judged on the fitness's folds."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np

from hybridopt.defaults import TASK_STARTS
from hybridopt.errors import SearchError
from hybridopt.i18n import tr
from hybridopt.options import RunOptions
from hybridopt.protocols import Fitness, Optimizer, Problem, SurrogateModel
from hybridopt.search.warm_start import WarmStarted
from hybridopt.settings import format_value, settings_of
from hybridopt.space import Choice, Floats, Space
from hybridopt.tasks.base import Preprocessing
from hybridopt.tuning.context import LEFT_OUT, Fold, TrainingContext
from hybridopt.tuning.monitor import Evaluation, Monitor

SHORTLIST = 20  # candidates per model from which an ensemble is chosen, beside the suggested ones
_CONTENDERS = 5  # a candidate is cut if its first folds are worse than those of all these best ones
_DATA = "data."  # before the names of the task's variables
_USE = "use."  # before the name of each input in a mask
_Key = tuple[str, ...]


@dataclass(eq=False)
class Candidate:
    model: SurrogateModel
    cost: float
    fold_costs: Sequence[float]
    suggested: bool  # one of the model's starts, so not chosen by these folds
    predictions: list[Floats] | None = None  # per fold; absent if the candidate came from the journal
    preprocessing: Preprocessing | None = None

    @property
    def left_out(self) -> Sequence[str]:
        return (self.preprocessing or {}).get(LEFT_OUT, ())


class HyperSearch:
    def __init__(
        self,
        context: TrainingContext,
        model: SurrogateModel,
        fitness: Fitness,
        folds: list[Fold],
        monitor: Monitor,
        options: RunOptions,
    ) -> None:
        self._context, self._model, self._fitness = context, model, fitness
        self._folds, self._monitor, self._cut = folds, monitor, options.cut and len(folds) > 1
        self._warm_start, masked = options.warm_start, options.select == "search"
        stated = settings_of(model, given_only=True)
        own = {k: v for k, v in model.space(context.shape).items() if k.partition(".")[0] not in stated}
        own = {} if options.search == "weights" else own  # then only the mask is searched here
        self._mask = {_USE + column.name: column.name for column in context.schema.inputs if masked}
        switches = dict.fromkeys(self._mask, Choice((False, True)))
        self.space = Space(own | _prefixed(context.preprocessing.variables) | switches)
        self._early = (len(folds) + 1) // 2
        self._known: dict[_Key, Evaluation] = {}
        self._fresh_predictions: dict[_Key, list[Floats]] = {}
        self._shortlist: list[Candidate] = []
        self._suggested: set[_Key] = set()

    def run(
        self, stage: str, optimizer: Optimizer, budget: int, left_out: Collection[str] = ()
    ) -> list[Candidate]:
        """The best candidates, best first. A mask starts with all the inputs but those `left_out`."""
        space, context, warm_start = self.space, self._context, self._warm_start
        suggested = self._model.starts(context.shape) if warm_start and space.free else []
        if context.preprocessing.variables and warm_start:  # each suggestion gets one of the task's starts
            ways = list(context.preprocessing.starts)
            pairs = zip(
                cycle(suggested or [{}]), ways * max(1, -(-len(suggested) // len(ways))), strict=False
            )
            own = TASK_STARTS.get((context.task.name, stage), {})
            suggested = [start | own | _prefixed(way) for start, way in pairs]
        if self._mask and warm_start:
            # Only a few, since a population that shares one mask could not move.
            few = zip(cycle(suggested or [{}]), [left_out, left_out, ()], strict=False)
            suggested = [one | {key: name not in out for key, name in self._mask.items()} for one, out in few]
        points = dict.fromkeys(tuple(space.encode(start)) for start in suggested)
        starts = np.array(list(points)).reshape(len(points), len(space.free))
        self._suggested = {_key(values) for values in space.records(starts)}
        optimizer = WarmStarted(optimizer) if points else optimizer
        problem = Problem(space.lower, space.upper, budget, starts, space.kinds, space.levels)
        rng, chunk = context.rng("optimizer"), context.workers.jobs
        self._monitor.search(stage, optimizer, problem, rng, self._begin_batch, chunk, self._remember)
        return self._shortlist

    def predictions(self, candidate: Candidate) -> list[Floats]:
        """Its predictions per fold. After a resume they are made again, from the same seeds."""
        if candidate.predictions is None:
            predict = partial(self._predict, candidate.model, candidate.preprocessing)
            candidate.predictions = self._context.workers.map(predict, range(len(self._folds)))
        return candidate.predictions

    def _predict(self, model: SurrogateModel, preprocessing: Preprocessing | None, number: int) -> Floats:
        fold = self._folds[number]
        return fold.predict(fold.fit(model, self._context.rng("search fit", number), preprocessing))

    def _configured(self, values: dict[str, Any]) -> tuple[SurrogateModel, Preprocessing]:
        own = {name: value for name, value in values.items() if not name.startswith((_DATA, _USE))}
        preprocessing = {name.removeprefix(_DATA): v for name, v in values.items() if name.startswith(_DATA)}
        if left_out := tuple(name for switch, name in self._mask.items() if not values[switch]):
            preprocessing[LEFT_OUT] = left_out
        return self._model.configure(own, self._context.shape_for(self._model, preprocessing)), preprocessing

    def _judge(self, job: tuple[dict[str, Any], int]) -> tuple[float, Floats] | Exception:
        values, number = job
        try:
            predicted = self._predict(*self._configured(values), number)
            cost = float(self._folds[number].costs(self._fitness, predicted[None])[0])
        except Exception as error:
            return error
        return (cost, predicted) if np.isfinite(cost) else SearchError(tr("The fitness was NaN or infinite."))

    def _begin_batch(self) -> Callable[[Floats], list[Evaluation]]:
        """The bar for cutting is frozen here, so that it cannot depend on how the batch is shared out."""
        contenders = self._shortlist[:_CONTENDERS]
        if not self._cut or len(contenders) < _CONTENDERS:
            return partial(self._score, bar=None, floor=np.inf)
        bar = max(float(np.mean(candidate.fold_costs[: self._early])) for candidate in contenders)
        return partial(self._score, bar=bar, floor=contenders[-1].cost)

    def _score(self, points: Floats, bar: float | None, floor: float) -> list[Evaluation]:
        records = self.space.records(points)
        running = {_key(values): values for values in records if _key(values) not in self._known}
        judged: dict[_Key, list[tuple[float, Floats]]] = {key: [] for key in running}
        numbers = range(len(self._folds))
        for stage in [numbers] if bar is None else [numbers[: self._early], numbers[self._early :]]:
            jobs = [(values, number) for values in running.values() for number in stage]
            results = iter(self._context.workers.map(self._judge, jobs))
            for key in list(running):
                mine = [next(results) for _ in stage]
                judged[key] += [result for result in mine if not isinstance(result, Exception)]
                costs = [cost for cost, _ in judged[key]]
                if errors := [result for result in mine if isinstance(result, Exception)]:
                    self._monitor.record(errors[0])
                    self._known[key] = Evaluation(np.inf, "failed")
                elif len(costs) == len(numbers):
                    self._known[key] = Evaluation(float(np.mean(costs)), "ok", costs)
                    self._fresh_predictions[key] = [predicted for _, predicted in judged[key]]
                elif bar is not None and np.mean(costs) > bar:
                    self._known[key] = Evaluation(floor + float(np.mean(costs)) - bar, "cut", costs)
                else:
                    continue
                del running[key]
        return [self._known[_key(values)] for values in records]

    def _remember(self, points: Floats, evaluations: list[Evaluation]) -> list[str]:
        words = []
        for values, evaluation in zip(self.space.records(points), evaluations, strict=True):
            key, (cost, status, fold_costs) = _key(values), evaluation
            self._known[key] = evaluation
            if status != "failed":
                model, preprocessing = self._configured(values)
                values = (settings_of(model, given_only=True) or values) | _prefixed(preprocessing)
            words.append(" ".join(f"{name}={format_value(value)}" for name, value in values.items()))
            if status == "ok" and all(fold_costs != listed.fold_costs for listed in self._shortlist):
                new = Candidate(
                    model,
                    cost,
                    fold_costs,
                    key in self._suggested,
                    self._fresh_predictions.get(key),
                    preprocessing,
                )
                ranked = sorted([*self._shortlist, new], key=lambda candidate: candidate.cost)
                self._shortlist = ranked[:SHORTLIST] + [one for one in ranked[SHORTLIST:] if one.suggested]
        self._fresh_predictions.clear()
        return words


def _key(values: dict[str, Any]) -> _Key:
    return tuple(map(repr, values.values()))


def _prefixed(preprocessing: Mapping[str, Any]) -> dict[str, Any]:
    return {_DATA + name: value for name, value in preprocessing.items()}
