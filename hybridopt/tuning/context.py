"""Fitting models on parts of a dataset's training rows. Test rows never come in here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from hybridopt.errors import PluginError, SearchError
from hybridopt.i18n import tr
from hybridopt.predictors.baselines import SimpleModel
from hybridopt.predictors.member import Member
from hybridopt.protocols import Fitness, Indices, Preparation, Shape, Split, SurrogateModel
from hybridopt.search.seeds import stream
from hybridopt.search.workers import Workers
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter
from hybridopt.tuning.dataset import Samples
from hybridopt.tuning.plan import Effort

_REPEATS = 4  # of a row of average weight


class Fold:
    """One split of the training rows. It keeps its fitted pipelines, which many candidates share."""

    def __init__(self, context: TrainingContext, split: Split) -> None:
        self._context = context
        self.train, self.judged = np.asarray(split.train), np.asarray(split.judged)
        if not len(self.train):
            raise PluginError(tr("The fitness gave a split without training rows."))
        self._pipelines: dict[Preparation, Pipeline] = {}

    @cached_property
    def trained(self) -> np.ndarray:
        return np.isin(self.judged, self.train)

    def pipeline(self, how: Preparation) -> Pipeline:
        if how not in self._pipelines:
            rows, schema = self._context.samples[self.train], self._context.schema
            self._pipelines[how] = Pipeline.fit(rows.X, rows.y, how, schema.levels, schema.anchors)
        return self._pipelines[how]

    def fit(self, model: SurrogateModel, rng: np.random.Generator) -> Member:
        rows, pipeline = self._context.samples[self.train], self.pipeline(model.preparation())
        if isinstance(model, SimpleModel):
            pipeline = model.adapted(pipeline, rows.y, rows.weights)
        return Member.fit(model, pipeline, rows.X, rows.y, rng, rows.weights)

    def predict(self, member: Member) -> Floats:
        """The member's predictions for the judged rows."""
        predicted = member.predict(self._context.samples.X[self.judged])
        if not np.isfinite(predicted).all():
            raise SearchError(tr("The model predicted NaN or an infinite value."))
        return predicted

    def costs(self, fitness: Fitness, predicted: Floats) -> Floats:
        """The cost of each candidate's (judged rows, targets) predictions."""
        actual, predicted, counted = self._context.as_counted(self.judged, predicted)
        costs = fitness.costs(actual, predicted, self.trained[counted])
        return np.asarray(costs, dtype=float).reshape(len(predicted))


@dataclass(frozen=True, eq=False)
class TrainingContext:
    schema: Schema
    samples: Samples
    rows: RowSplitter
    seed: int
    effort: Effort
    workers: Workers
    limits: Floats  # (2, targets)

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        return stream(self.seed, purpose, *numbers)

    @cached_property
    def shape(self) -> Shape:
        inputs = sum(level or 1 for level in self.schema.levels)
        columns = zip(self.samples.X.T, self.schema.levels, strict=True)
        distinct = tuple(0 if level else len(pd.unique(values)) for values, level in columns)
        return Shape(len(self.samples), inputs, len(self.schema.targets), self.effort.fit_scale, distinct)

    @cached_property
    def target_spread(self) -> Floats:
        spread = self.samples.y.std(axis=0)
        return np.where(spread > 0, spread, 1)

    def as_counted(self, rows: Indices, predicted: Floats) -> tuple[Floats, Floats, Indices | slice]:
        """The targets of `rows` and some candidates' predictions, as any metric may take them.

        Several targets are divided by their spreads. Rows are repeated in proportion to their weights, and
        the third result says which.
        """
        counted: Indices | slice = slice(None)
        if self.samples.weights is not None:
            ends, count = self.samples.weights[rows].cumsum(), _REPEATS * len(rows)
            counted = np.searchsorted(ends, (np.arange(count) + 0.5) * (ends[-1] / count))
        actual, predicted = self.samples.y[rows[counted]], predicted[:, counted]
        if actual.shape[1] > 1:
            actual, predicted = actual / self.target_spread, predicted / self.target_spread
        return actual, predicted, counted

    @cached_property
    def whole(self) -> Fold:
        """All the training rows."""
        return Fold(self, Split(np.arange(len(self.samples)), np.arange(0)))

    @cached_property
    def fresh_folds(self) -> list[Fold]:
        """Folds that no search has used, for the final members, the intervals and the reported CV score."""
        return [
            Fold(self, split) for split in self.rows.folds(self.effort.fresh_folds, self.rng("fresh folds"))
        ]

    def folds_of(self, fitness: Fitness) -> list[Fold]:
        folds = [Fold(self, split) for split in fitness.splits(self.rows, self.rng("search folds"))]
        if not folds or not all(len(fold.judged) for fold in folds):
            raise PluginError(
                tr(t"{type(fitness).__name__}.splits must give at least one split, each with judged rows.")
            )
        return folds

    @cached_property
    def cross_validated_rows(self) -> Indices:
        """The rows that the fresh folds judge, in the order in which `out_of_fold` gives them."""
        return np.concatenate([fold.judged for fold in self.fresh_folds])

    def out_of_fold(self, members: Sequence[Member]) -> Floats:
        """Predictions of `cross_validated_rows`, given one member per fresh fold."""
        parts = [fold.predict(member) for fold, member in zip(self.fresh_folds, members, strict=True)]
        return np.concatenate(parts).clip(*self.limits)

    def fit_everywhere(self, model: SurrogateModel, purpose: str) -> tuple[Member, Floats]:
        """The model trained on all the rows, and its out-of-fold predictions."""
        folds = [self.whole, *self.fresh_folds]
        whole, *rest = self.workers.map(
            lambda i: folds[i].fit(model, self.rng(purpose, i)), range(len(folds))
        )
        return whole, self.out_of_fold(rest)
