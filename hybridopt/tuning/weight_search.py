"""The search for starting weights. The scaling is fitted once, on all the training rows."""

import time
from dataclasses import dataclass
from typing import Any, cast

import numpy as np

from hybridopt.errors import SearchError
from hybridopt.metrics import cost
from hybridopt.predictors.member import Member, weighing
from hybridopt.protocols import (
    Arrays,
    Fitness,
    Indices,
    Optimizer,
    Problem,
    SearchableWeights,
    SurrogateModel,
    WeightSpace,
)
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tuning.context import TrainingContext
from hybridopt.tuning.dataset import Dataset
from hybridopt.tuning.monitor import Monitor, Outcome


def compare_starts(
    context: TrainingContext, dataset: Dataset, start: FoundStart, search_seconds: float
) -> dict[str, Any]:
    """The network trained from the found start, beside the same network from several random ones.

    Errors are RMSE (relative to the spread, for several targets), on the test rows if there are any. Without
    a goal of the user's, the goal is the training MSE at which the random starts typically end.
    """
    judged = dataset.test if len(dataset.test) else dataset.train
    spread = context.target_spread if judged.y.shape[1] > 1 else 1.0

    def measure(number: int) -> tuple[float, Floats, float] | None:
        began = time.perf_counter()
        try:
            member: Member = (
                context.whole.fit(start.model, context.rng("random start", number))
                if number
                else start.train(context.whole.train, context.rng("from the found start", 0))
            )
        except SearchError:
            return None
        seconds = time.perf_counter() - began
        error = float(cost("rmse", judged.y / spread, member.predict(judged.X) / spread))
        return error, np.asarray(getattr(member.predictor, "losses", ())), seconds

    count = 19 if context.shape.rows <= 5000 else 5
    searched, *others = context.workers.map(measure, range(count + 1))
    random = [result for result in others if result]
    if searched is None or not random:
        return {}
    endings = [losses.min() for _, losses, _ in random if len(losses)]
    goal = getattr(start.model, "goal", 0) or (float(np.median(endings)) if endings else 0.0)

    def summarise(results: list[tuple[float, Floats, float]]) -> dict[str, Any]:
        reached = [
            (int(np.argmax(losses <= goal)) + 1, len(losses), s)
            for _, losses, s in results
            if (losses <= goal).any()
        ]
        errors = [error for error, _, _ in results]
        return {
            "starts": len(results),
            "error": float(np.median(errors)),
            "lowest_error": min(errors),
            "highest_error": max(errors),
            "reached_goal": len(reached),
            "epochs_to_goal": float(np.median([epochs for epochs, _, _ in reached])) if reached else None,
            "seconds_to_goal": float(np.median([s * epochs / ran for epochs, ran, s in reached]))
            if reached
            else None,
        }

    return {
        "rows": "test" if len(dataset.test) else "train",
        "goal": goal,
        "search_seconds": search_seconds,
        "searched": summarise([searched]),
        "random": summarise(random),
        "random_starts_as_good": sum(error <= searched[0] for error, _, _ in random),
    }


_PREDICTIONS_AT_ONCE = 2_000_000
_WORK_WORTH_SHARING = 20_000_000  # weights x rows x candidates


@dataclass(frozen=True, eq=False)
class FoundStart:
    model: SurrogateModel
    pipeline: Pipeline
    weights: WeightSpace
    vector: Floats

    def train(self, rows: Indices, rng: np.random.Generator) -> Member:
        return Member(self.model, self.pipeline, self.weights.train(self.vector, rows, rng))

    def parts(self) -> Arrays:
        return self.weights.parts(self.vector)


def search_weights(
    context: TrainingContext, model: SurrogateModel, optimizer: Optimizer, fitness: Fitness, monitor: Monitor
) -> FoundStart:
    X, y, budget = context.samples.X, context.samples.y, context.effort.weight_budget
    pipeline, folds = context.whole.pipeline(model.preparation()), context.folds_of(fitness)
    searchable = cast(SearchableWeights, model)
    weights = searchable.weight_space(
        pipeline.inputs(X),
        pipeline.targets(X, y),
        context.rng("weight space"),
        **weighing(context.samples.weights),
    )
    features = [X[fold.judged] for fold in folds]

    def costs_of(vectors: Floats) -> Floats:
        total = np.zeros(len(vectors))
        for fold, judged in zip(folds, features, strict=True):
            prepared = weights.predict(vectors, fold.train, fold.judged)
            total += fold.costs(fitness, pipeline.original_targets(judged, prepared))
        return total / len(folds)

    def score(vectors: Floats) -> list[Outcome]:
        slow = getattr(model, "inner_epochs", 0) or vectors.size * len(X) > _WORK_WORTH_SHARING
        shares = np.array_split(vectors, min(len(vectors), context.workers.jobs)) if slow else [vectors]
        try:
            costs = np.concatenate(context.workers.map(costs_of, shares)).tolist()
        except Exception as error:
            monitor.record(error)
            costs = [np.inf] * len(vectors)
        return [[cost, "ok"] if abs(cost) < np.inf else [np.inf, "failed"] for cost in costs]

    population = Problem(weights.lower, weights.upper, budget).population(
        getattr(optimizer, "population", None)
    )
    problem = Problem(
        weights.lower, weights.upper, budget, weights.starts(population, context.rng("weight starts"))
    )
    chunk = max(2, _PREDICTIONS_AT_ONCE // y.size)
    result = monitor.search(
        "weights", optimizer, problem, context.rng("weight optimizer"), lambda: score, chunk
    )
    return FoundStart(model, pipeline, weights, result.point)
