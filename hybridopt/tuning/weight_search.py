"""The search for starting weights. The scaling is fitted once, on all the training rows."""

import time
from dataclasses import dataclass, replace
from typing import Any, cast

import numpy as np

from hybridopt.errors import SearchError
from hybridopt.predictors.member import Member, weighing
from hybridopt.protocols import (
    Arrays,
    Fitness,
    HasGoal,
    HasLosses,
    Optimizer,
    Problem,
    SearchableWeights,
    SurrogateModel,
    WeightSpace,
    capabilities_of,
    population_of,
    preparation_of,
)
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tasks.base import Preprocessing
from hybridopt.tuning.context import Fold, TrainingContext
from hybridopt.tuning.dataset import Dataset
from hybridopt.tuning.monitor import WEIGHTS, Evaluation, Monitor

_PREDICTIONS_AT_ONCE = 2_000_000
_WORK_WORTH_SHARING = 20_000_000  # weights x rows x candidates


@dataclass(frozen=True, eq=False)
class FoundStart:
    model: SurrogateModel
    pipeline: Pipeline
    weights: WeightSpace
    vector: Floats
    seconds: float  # of the search
    preprocessing: Preprocessing

    def train(self, fold: Fold, rng: np.random.Generator) -> Member:
        return Member(
            self.model,
            self.pipeline,
            self.weights.train(self.vector, fold.train, rng),
            preprocessing=self.preprocessing,
        )

    def parts(self) -> Arrays:
        return self.weights.parts(self.vector)


def search_weights(
    context: TrainingContext,
    model: SurrogateModel,
    preprocessing: Preprocessing | None,
    optimizer: Optimizer,
    fitness: Fitness,
    monitor: Monitor,
) -> FoundStart:
    began, X, y, budget = (
        time.perf_counter(),
        context.samples.X,
        context.samples.y,
        context.effort.weight_budget,
    )
    pipeline, folds = context.whole.pipeline(preparation_of(model), preprocessing), context.folds_of(fitness)
    rows = pipeline.inputs(X), pipeline.targets(X, y), context.rng("weight space")
    weights = cast(SearchableWeights, model).weight_space(
        *rows, **weighing(context.samples.weights) | dict(context.task.fit_keywords)
    )
    features = [X[fold.judged] for fold in folds]

    def costs_of(vectors: Floats) -> Floats:
        total = np.zeros(len(vectors))
        for fold, judged in zip(folds, features, strict=True):
            prepared = weights.predict(vectors, fold.train, fold.judged)
            total += fold.costs(fitness, pipeline.original_targets(judged, prepared))
        return total / len(folds)

    def score(vectors: Floats) -> list[Evaluation]:
        slow = capabilities_of(model).fit_cost == "high" or vectors.size * len(X) > _WORK_WORTH_SHARING
        shares = np.array_split(vectors, min(len(vectors), context.workers.jobs)) if slow else [vectors]
        try:
            costs = np.concatenate(context.workers.map(costs_of, shares)).tolist()
        except Exception as error:
            monitor.record(error)
            costs = [np.inf] * len(vectors)
        return [
            Evaluation(cost, "ok") if abs(cost) < np.inf else Evaluation(np.inf, "failed") for cost in costs
        ]

    problem = Problem(weights.lower, weights.upper, budget)
    starts = weights.starts(problem.population(population_of(optimizer)), context.rng("weight starts"))
    rng, chunk = context.rng("weight optimizer"), max(2, _PREDICTIONS_AT_ONCE // y.size)
    result = monitor.search(WEIGHTS, optimizer, replace(problem, starts=starts), rng, lambda: score, chunk)
    return FoundStart(
        model,
        pipeline,
        weights,
        result.point,
        time.perf_counter() - began,
        preprocessing or context.preprocessing.default,
    )


def compare_starts(context: TrainingContext, dataset: Dataset, start: FoundStart) -> dict[str, Any]:
    """The network trained from the found start, beside the same network from several random ones.

    Errors are RMSE (relative to the spread, for several targets), on the test rows if there are any. Without
    a goal of the user's, the goal is the training MSE at which the random starts typically end.
    """
    judged = dataset.test if len(dataset.test) else dataset.train

    def measure(number: int) -> tuple[float, Floats, float] | None:
        began = time.perf_counter()
        try:
            member: Member = (
                context.whole.fit(start.model, context.rng("random start", number), start.preprocessing)
                if number
                else start.train(context.whole, context.rng("from the found start", 0))
            )
        except SearchError:
            return None
        seconds = time.perf_counter() - began
        error = float(context.task.error(judged.y, member.predict(judged.X), context.scale))
        return (
            error,
            member.predictor.losses if isinstance(member.predictor, HasLosses) else np.empty(0),
            seconds,
        )

    count = 19 if context.shape.rows <= 5000 else 5
    searched, *others = context.workers.map(measure, range(count + 1))
    random = [result for result in others if result]
    if searched is None or not random:
        return {}
    endings = [losses.min() for _, losses, _ in random if len(losses)]
    goal = (isinstance(start.model, HasGoal) and start.model.goal) or (
        float(np.median(endings)) if endings else 0.0
    )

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
        "search_seconds": start.seconds,
        "searched": summarise([searched]),
        "random": summarise(random),
        "random_starts_as_good": sum(error <= searched[0] for error, _, _ in random),
    }
