"""A table as a block of a comparison: each run splits it anew, fits, and scores the test rows."""

import time
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from threading import Event

import numpy as np

from hybridopt.errors import InputError, SearchError
from hybridopt.i18n import tr
from hybridopt.metrics import all_metrics, cost
from hybridopt.options import DataOptions
from hybridopt.protocols import Indices
from hybridopt.search.seeds import stream
from hybridopt.space import Floats
from hybridopt.studies.experiment import Job, Outcome, thin_curve
from hybridopt.tables.roles import Roles
from hybridopt.tables.table import Table
from hybridopt.trained.model import TrainedModel
from hybridopt.tuning.combine import open_context
from hybridopt.tuning.dataset import MIN_TRAINING_ROWS, Dataset, split_table
from hybridopt.tuning.ensemble import Chosen, fit_chosen, fit_plan
from hybridopt.tuning.monitor import Monitor
from hybridopt.tuning.plan import Plan

TUNING_SHARE = 1 / 3
_TUNING_TEST_SHARE = 0.25
_JACKKNIFE_PARTS = 8  # stretches of consecutive test rows, since neighbours in a series err alike
_SHOWN_ROWS, _SHOWN_TARGETS = 200, 4  # of the first run's predictions, which are kept for the figures


@dataclass(frozen=True, eq=False)
class DataBlock:
    name: str
    key: str
    table: Table
    roles: Roles
    test: Table | None
    options: DataOptions
    tuned: bool  # some rows are kept for tuning

    @cached_property
    def fixed_split(self) -> bool:
        return self.test is not None or _split(self, self.options.seed).rows.ordered

    def without_test(self) -> Dataset:
        return split_table(self.table, self.roles, self.options.replace(test_size=0))

    @cached_property
    def _tuning_rows(self) -> Dataset:
        """Its training rows are all that tuning sees. No run is ever scored on one of them."""
        if self.fixed_split:
            return _split(self, self.options.seed)
        try:
            return split_table(self.table, self.roles, self.options.replace(test_size=1 - TUNING_SHARE))
        except InputError:
            raise self._too_few_to_tune() from None

    def _too_few_to_tune(self) -> InputError:
        return InputError(tr(t"{self.name} has too few rows or groups to keep some for @tune."))

    def dataset(self, job: Job) -> Dataset:
        seed = job.seed(self.options.seed)
        if job.for_tuning:
            kept = self._tuning_rows
            split = kept.rows.holdout(_TUNING_TEST_SHARE, stream(seed, "test rows"))
            if len(split.train) < MIN_TRAINING_ROWS:
                raise self._too_few_to_tune()
            train, test = kept.train[split.train], kept.train[split.judged]
            return replace(kept, train=train, test=test, rows=kept.rows.subset(split.train))
        dataset = _split(self, seed)
        if not self.tuned or self.fixed_split:
            return dataset
        unseen = np.flatnonzero(~np.isin(dataset.test.row_numbers, self._tuning_rows.train.row_numbers))
        if not len(unseen):
            raise self._too_few_to_tune()
        return replace(dataset, test=dataset.test[unseen])

    def run(self, job: Job, stop: Event | None) -> Outcome:
        dataset, seed, monitor = self.dataset(job), job.seed(self.options.seed), Monitor(stop=stop)
        began = time.perf_counter()
        model = train(dataset, job, monitor, seed=seed, jobs=1)
        seconds = time.perf_counter() - began
        parts = {"train": dataset.train, "test": dataset.test}
        predicted = {part: model.predict_features(rows.X) for part, rows in parts.items()}
        score = _score(dataset, predicted["test"])
        if not np.isfinite(score):
            raise SearchError(tr("The model predicted NaN or an infinite value for a test row."))
        scored = {part: all_metrics(rows.y, predicted[part]) for part, rows in parts.items()}
        outcome = {
            "score": score,
            "evaluations": monitor.done,
            "seconds": seconds,
            "seed": seed,
            "metrics": {
                target: {part: scored[part][place] for part in parts}
                for place, target in enumerate(model.targets)
            },
            **_convergence(monitor),
        }
        if self.fixed_split:
            parts_left_out = np.array_split(
                np.arange(len(dataset.test)), min(_JACKKNIFE_PARTS, len(dataset.test))
            )
            outcome["jackknife"] = [
                _score(dataset, predicted["test"], part)
                for part in parts_left_out
                if len(part) < len(dataset.test)
            ]
        if job.run == 1 and not job.for_tuning:
            shown = np.s_[:_SHOWN_ROWS, :_SHOWN_TARGETS]
            outcome |= {
                "actual": dataset.test.y[shown].T.tolist(),
                "predicted": predicted["test"][shown].T.tolist(),
            }
        return outcome


def _score(dataset: Dataset, predicted: Floats, left_out: Indices | slice = slice(0)) -> float:
    """The test RMSE; for several targets, the mean of each one's relative to its spread."""
    spread = dataset.train.y.std(axis=0) if dataset.train.y.shape[1] > 1 else np.ones(1)
    spread[spread == 0] = 1
    actual, predicted = (
        np.delete(values, left_out, axis=0) / spread for values in (dataset.test.y, predicted)
    )
    return float(cost("rmse", actual, predicted))


@lru_cache(maxsize=1)  # the arms take their turns on one split before the next is needed
def _split(block: DataBlock, seed: int) -> Dataset:
    return split_table(block.table, block.roles, block.options.replace(seed=seed), block.test)


def plan_of(job: Job, **options: int | None) -> Plan:
    plan: Plan = job.arm.plan
    optimizer = plan.optimizer if job.arm.optimizer is None else job.optimizer()
    return replace(plan, optimizer=optimizer, options=plan.options.replace(**options))


def train(dataset: Dataset, job: Job, monitor: Monitor, **options: int | None) -> TrainedModel:
    """The model that the job's arm arrives at. An untuned one is blended if the others are."""
    plan = plan_of(job, **options)
    with open_context(dataset, plan) as context:
        if job.arm.optimizer is not None:
            return fit_plan(context, plan, monitor).model
        single = plan.options.ensemble == 1 or plan.options.search != "hyper"
        untuned = Chosen(plan.models[0].configure({}, context.shape), 1.0, None)
        return fit_chosen(context, [untuned], plan.options.level, single).model


def _convergence(monitor: Monitor) -> Outcome:
    """Of the last search alone: hyperparameters and weights are judged by different costs."""
    if not monitor.done:
        return {}
    history = monitor.history()
    of_weights = history["stage"] == "weights"
    costs = history["cost"][of_weights == of_weights.iloc[-1]].to_numpy(dtype=float)
    return {"curve": thin_curve(np.fmin.accumulate(costs)), "curve_length": len(costs)}
