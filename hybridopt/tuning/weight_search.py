"""The search for starting weights. The scaling is fitted once, on all the training rows."""

from dataclasses import dataclass
from typing import cast

import numpy as np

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
from hybridopt.tuning.member import Member, weighing
from hybridopt.tuning.monitor import Monitor, Outcome
from hybridopt.tuning.workshop import Workshop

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
    workshop: Workshop, model: SurrogateModel, optimizer: Optimizer, fitness: Fitness, monitor: Monitor
) -> FoundStart:
    X, y, budget = workshop.samples.X, workshop.samples.y, workshop.effort.weight_budget
    pipeline, folds = workshop.whole.pipeline(model.preparation()), workshop.folds_of(fitness)
    searchable = cast(SearchableWeights, model)
    weights = searchable.weight_space(
        pipeline.inputs(X),
        pipeline.targets(X, y),
        workshop.rng("weight space"),
        **weighing(workshop.samples.weights),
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
        shares = np.array_split(vectors, min(len(vectors), workshop.workers.jobs)) if slow else [vectors]
        try:
            costs = np.concatenate(workshop.workers.map(costs_of, shares)).tolist()
        except Exception as error:
            monitor.record(error)
            costs = [np.inf] * len(vectors)
        return [[cost, "ok"] if abs(cost) < np.inf else [np.inf, "failed"] for cost in costs]

    population = Problem(weights.lower, weights.upper, budget).population(
        getattr(optimizer, "population", None)
    )
    problem = Problem(
        weights.lower, weights.upper, budget, weights.starts(population, workshop.rng("weight starts"))
    )
    chunk = max(2, _PREDICTIONS_AT_ONCE // y.size)
    result = monitor.search(
        "weights", optimizer, problem, workshop.rng("weight optimizer"), lambda: score, chunk
    )
    return FoundStart(model, pipeline, weights, result.point)
