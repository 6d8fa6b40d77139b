"""Permutation importance: Breiman (2001), Random forests, Machine Learning 45, 5-32."""

import numpy as np
import pandas as pd

from hybridopt.metrics import metric
from hybridopt.search.workers import Workers
from hybridopt.space import Floats
from hybridopt.tables.lags import CALENDAR, Feature
from hybridopt.tables.schema import Schema
from hybridopt.trained.model import TrainedModel


def is_derived(feature: Feature) -> bool:
    return feature.part == "age" or feature.part in CALENDAR


def features_by_input(schema: Schema) -> dict[str, list[int]]:
    """The features that each column supplies, newest first. The past of a series' target counts as an input.

    A part of the calendar and a target's age are no values of their column, so each is an input of its own.
    """
    places: dict[str, list[int]] = {}
    for place, feature in enumerate(schema.features):
        places.setdefault(feature.name if is_derived(feature) else feature.column.name, []).append(place)
    for own in places.values():
        own.sort(key=lambda place: (bool(schema.features[place].part), schema.features[place].lag))
    return places


def sample_rows(count: int, most: int, rng: np.random.Generator) -> np.ndarray:
    """At most `most` of `count` row numbers, in order."""
    return np.sort(rng.choice(count, min(count, most), replace=False))


def permutation_importance(
    model: TrainedModel,
    X: Floats,
    y: Floats,
    rng: np.random.Generator,
    *,
    repeats: int,
    max_rows: int,
    jobs: int | None = 1,
) -> pd.DataFrame:
    """The rise in error when an input, with all its lags, is shuffled among the rows of the feature matrix X.

    `y` is (rows, targets), with no missing value. The result has the columns target, input, importance (the
    mean of the repeats) and spread (their standard deviation), with each target's largest first.
    """
    rows = sample_rows(len(X), max_rows, rng)
    X, y = X[rows], y[rows]
    donors = np.concatenate([rng.permutation(len(X)) for _ in range(repeats)])
    inputs = features_by_input(model.schema)

    def errors(features: Floats) -> Floats:
        return metric(model.task.main_metric, y, model.predict_features(features).reshape(-1, *y.shape))

    def shuffled(places: list[int]) -> Floats:
        copies = np.tile(X, (repeats, 1))
        copies[:, places] = X[:, places][donors]
        return errors(copies)

    with Workers(jobs) as workers:
        rises = np.array(workers.map(shuffled, inputs.values())) - errors(X)  # (inputs, repeats, targets)
    importance, spread = rises.mean(axis=1), rises.std(axis=1)
    names = list(inputs)
    records = [
        (target, names[place], importance[place, column], spread[place, column])
        for column, target in enumerate(model.targets)
        for place in np.argsort(-importance[:, column], kind="stable")
    ]
    return pd.DataFrame(records, columns=["target", "input", "importance", "spread"])
