"""Fitting models on parts of a dataset's training rows. Test rows never come in here."""

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import PluginError, SearchError
from hybridopt.i18n import tr
from hybridopt.predictors.baselines import SimpleModel
from hybridopt.predictors.member import Member, weighing
from hybridopt.protocols import Fitness, Indices, Preparation, Shape, Split, SurrogateModel, preparation_of
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tasks.base import Preprocessing, Task, TrainingRows
from hybridopt.tuning.plan import Effort

LEFT_OUT = "left_out"  # in a candidate's preprocessing: the names of the inputs that it does not read
_ROWS_FOR_A_SHAPE = 5000
_REPEATS = 4  # of a row of average weight


class Fold:
    """One split of the training rows. It keeps its fitted pipelines, which many candidates share."""

    def __init__(self, context: TrainingContext, split: Split) -> None:
        self._context = context
        self.train, self.judged = np.asarray(split.train), np.asarray(split.judged)
        if not len(self.train):
            raise PluginError(tr("The fitness gave a split without training rows."))
        self._pipelines: dict[tuple[Any, ...], Pipeline] = {}

    @cached_property
    def trained(self) -> np.ndarray:
        return np.isin(self.judged, self.train)

    def pipeline(self, how: Preparation, preprocessing: Preprocessing | None = None) -> Pipeline:
        context = self._context
        preprocessing = dict(preprocessing or {})
        left_out = preprocessing.pop(LEFT_OUT, ()) or context.screen(self.train)
        preprocessing = preprocessing or dict(context.preprocessing.default)
        if (key := (how, *preprocessing.items())) not in self._pipelines:
            rows = context.samples[self.train]
            self._pipelines[key] = context.task.pipeline(rows, how, context.schema, preprocessing)
        pipeline, schema = self._pipelines[key], context.schema
        return pipeline.reading(schema.places_of(schema.without(left_out))) if left_out else pipeline

    def fit(
        self, model: SurrogateModel, rng: np.random.Generator, preprocessing: Preprocessing | None = None
    ) -> Member:
        """A candidate is its preprocessing and its model, and both learn from this fold's rows alone."""
        context, rows = self._context, self._context.samples[self.train]
        if isinstance(model, SimpleModel) and (rule := context.task.rule(model, rows, context.schema)):
            return rule
        pipeline = self.pipeline(preparation_of(model), preprocessing)
        member = Member.fit(
            model, pipeline, rows.X, rows.y, rng, **weighing(rows.weights), **context.task.fit_keywords
        )
        return replace(member, preprocessing=preprocessing or context.preprocessing.default)

    def predict(self, member: Member) -> Floats:
        """The member's predictions for the judged rows."""
        predicted = member.predict(self._context.samples.X[self.judged])
        if not np.isfinite(predicted).all():
            raise SearchError(tr("The model predicted NaN or an infinite value."))
        return predicted

    def costs(self, fitness: Fitness, predicted: Floats) -> Floats:
        """The cost of each candidate's (judged rows, targets) predictions."""
        context = self._context
        counted = context.counted(self.judged)
        actual, predicted = context.samples.y[self.judged[counted]], predicted[:, counted]
        costs = fitness.costs(actual / context.scale, predicted / context.scale, self.trained[counted])
        return np.asarray(costs, dtype=float).reshape(len(predicted))


@dataclass(frozen=True, eq=False)
class TrainingContext(TrainingRows):
    task: Task
    effort: Effort
    limits: Floats  # (2, targets)
    screen: Callable[[Indices], Collection[str]] = (
        lambda rows: ()
    )  # the inputs that those rows' fits leave out

    def narrowed(self, schema: Schema) -> TrainingContext:
        """The same rows, with only the inputs of `schema`."""
        if schema is self.schema:
            return self
        samples = self.samples.reading(self.schema.places_of(schema))
        return replace(self, schema=schema, samples=samples, screen=lambda rows: ())

    def without(self, inputs: Collection[str]) -> TrainingContext:
        return self.narrowed(self.schema.without(inputs))

    @cached_property
    def shape(self) -> Shape:
        if left_out := self.screen(self.whole.train):
            return self.without(left_out).shape
        X, levels = self.samples.X, self.schema.levels
        if widest := self.preprocessing.widest:
            X = self.whole.pipeline(Preparation(), widest).inputs(X[-_ROWS_FOR_A_SHAPE:])
            levels = (0,) * X.shape[1]
        inputs = sum(level or 1 for level in levels)
        distinct = tuple(
            0 if level else len(pd.unique(values)) for values, level in zip(X.T, levels, strict=True)
        )
        return Shape(
            len(self.samples),
            inputs,
            self.samples.y.shape[1],
            self.effort.fit_scale,
            distinct,
            **self.task.fit_keywords,
        )

    def shape_for(self, model: SurrogateModel, preprocessing: Preprocessing) -> Shape:
        """The work of reading a sequence depends on the candidate's own window."""
        if not (how := preparation_of(model)).sequence:
            return self.shape
        window = {name: value for name, value in preprocessing.items() if name != LEFT_OUT}
        pipeline = self.whole.pipeline(how, window)
        return replace(
            self.shape, inputs=len(pipeline.source) // pipeline.steps, steps=pipeline.steps, distinct=()
        )

    @cached_property
    def scale(self) -> Floats:
        return self.task.scale(self.samples.y)

    def counted(self, rows: Indices) -> Indices | slice:
        """Places among `rows`, repeated in proportion to their weights, so that any metric is weighted."""
        if self.samples.weights is None:
            return slice(None)
        ends, count = self.samples.weights[rows].cumsum(), _REPEATS * len(rows)
        return np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))

    @cached_property
    def whole(self) -> Fold:
        """All the training rows."""
        return Fold(self, Split(np.arange(len(self.samples)), np.arange(0)))

    @cached_property
    def fresh_folds(self) -> list[Fold]:
        """Folds that no search has used, for the final members, the intervals and the reported CV score."""
        splits = self.splitter.folds(self.effort.fresh_folds, self.rng("fresh folds"))
        return [Fold(self, split) for split in splits]

    def folds_of(self, fitness: Fitness) -> list[Fold]:
        folds = [Fold(self, split) for split in fitness.splits(self.splitter, self.rng("search folds"))]
        if not folds or not all(len(fold.judged) for fold in folds):
            name = type(fitness).__name__
            raise PluginError(tr(t"{name}.splits must give at least one split, each with judged rows."))
        return folds

    @cached_property
    def cross_validated_rows(self) -> Indices:
        """The rows that the fresh folds judge, in their order."""
        return np.concatenate([fold.judged for fold in self.fresh_folds])

    def cross_validate(
        self, fit: Callable[[Fold, np.random.Generator], Member], purpose: str
    ) -> tuple[Member, Floats]:
        """What `fit` makes of all the rows, and its predictions of `cross_validated_rows`."""
        folds = [self.whole, *self.fresh_folds]
        whole, *rest = self.workers.map(lambda i: fit(folds[i], self.rng(purpose, i)), range(len(folds)))
        return whole, np.concatenate(list(map(Fold.predict, folds[1:], rest, strict=True))).clip(*self.limits)

    def baseline(self, model: SurrogateModel) -> tuple[Member, Floats]:
        return self.cross_validate(lambda fold, rng: fold.fit(model, rng), "baseline")
