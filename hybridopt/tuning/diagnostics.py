"""What a reader has to know before trusting a run's numbers."""

import math
from collections.abc import Iterator

import numpy as np

from hybridopt.i18n import tr
from hybridopt.metrics import LABELS
from hybridopt.predictors.baselines import model_name
from hybridopt.protocols import capabilities_of
from hybridopt.tasks.base import Scores
from hybridopt.tuning.dataset import Dataset
from hybridopt.tuning.monitor import Monitor
from hybridopt.tuning.run import Run

_FEW_TEST_ROWS = 30
_BEYOND_CHANCE = 3  # binomial standard errors
_ROWS = {"train": tr("training rows"), "cv": tr("cross-validated rows"), "test": tr("test rows")}
_STOPS = {"stopped": tr("stopped"), "time limit": tr("time limit")}


def diagnostics(run: Run, dataset: Dataset, monitor: Monitor) -> list[str]:
    gain = *_on_the_gain(run, dataset), *_on_the_simple_methods(run, dataset)
    return [*_on_the_search(run, monitor), *_on_the_scores(run, dataset), *gain]


def _on_the_search(run: Run, monitor: Monitor) -> Iterator[str]:
    done = run.evaluations
    if run.failures:
        first = tr(t"The first: {monitor.cause()}") if monitor.first_error else ""
        parts = [tr(t"{run.failures} of {done} evaluations failed, and were never counted as best."), first]
        yield tr(t"{parts:sentences}")
    if monitor.stopped_by:
        why = _STOPS[monitor.stopped_by]
        yield tr(
            t"The search ended early ({why}), after {done} of {monitor.total} evaluations. "
            t"@stop_after={done} repeats this result."
        )
    if run.starting_weights:
        yield tr(
            "The weight search saw every fold. So a random start was cross-validated too, and the larger "
            "of the two errors is reported."
        )
    if comparison := run.start_comparison:
        starts, as_good = comparison["random"]["starts"], comparison["random_starts_as_good"]
        rows = _ROWS[comparison["rows"]]
        if as_good:
            yield tr(
                t"The weight search shows no clear gain: {as_good} of {starts} random starts did as well "
                t"or better."
            )
        else:
            yield tr(
                t"The searched start beat all {starts} random starts on the {rows}. "
                t"One run can be luck; a comparison tests whether it holds."
            )
    for name in {
        model_name(m.model) for m in run.model.members if capabilities_of(m.model).holds_training_rows
    }:
        yield tr(t"A saved {name} model holds training rows: share it as you would share the data.")


def _on_the_scores(run: Run, dataset: Dataset) -> Iterator[str]:
    model, tested = run.model, len(dataset.test)
    if not tested:
        yield tr("No rows were set aside, so there is no test score, and the other scores are optimistic.")
    elif tested < _FEW_TEST_ROWS:
        yield tr(
            t"With only {tested} test rows the test score says little: another split could change it a lot."
        )
    level, rows = model.level, run.predictions[run.predictions["part"] == "test"]
    yield from dataset.task.notes_on_calibration(model.schema, model.calibration)
    for place, (target, covered) in enumerate(run.coverage.items()):
        if covered is not None and covered < level - _BEYOND_CHANCE * (level * (1 - level) / tested) ** 0.5:
            yield dataset.task.describe_coverage(target, rows, level, covered).warning
        if model.limits is not None:
            actual = run.predictions[f"{target}_actual"].to_numpy()
            yield from dataset.task.notes_on_scores(target, actual, model.limits[:, place])
    for reason, marks in model.blank_reasons(dataset.test.X).items():
        if count := marks.any(axis=1).sum():
            yield tr(t"Test rows whose interval is blank ({reason}): {count:,}.")
    if not model.calibration.supports(level):
        yield model.calibration.why_blank(level)


def _on_the_gain(run: Run, dataset: Dataset) -> Iterator[str]:
    counts = {"cv": len(np.unique(dataset.rows.units)), "test": len(dataset.test)}
    part, blind = "test" if len(dataset.test) else "cv", list(dataset.task.baselines(dataset.schema))[-1]

    def error(scores: Scores) -> float:
        return math.inf if (value := scores[dataset.task.main_metric]) is None else value

    def gains(own: dict[str, Scores], without_inputs: dict[str, Scores], part: str) -> bool:
        """Whether it takes more off the squared error than chance would."""
        chance = min(0.3, 0.005 + counts[part] ** -0.5)
        power = dataset.task.main_metric_power
        return error(own[part]) ** power < (1 - chance) * error(without_inputs[part]) ** power

    for target, own in run.metrics.items():
        rivals = {name: metrics[target] for name, metrics in run.baselines.items()}
        checks = [(own, part), *((one, "cv") for one in (own, *rivals.values()))]
        as_good = [name for name, one in rivals.items() if error(one[part]) <= error(own[part])]
        if blind in rivals and not any(gains(one, rivals[blind], rows) for one, rows in checks):
            yield tr(
                t"The model found no link between these inputs and {target}: the {blind} does about as well."
            )
        elif names := [name for name in as_good if name != run.chosen[0]["model"]]:
            rows = _ROWS[part]
            yield tr(t"On the {rows}, the tuned model of {target} is no better than: {names:listed}.")


def _on_the_simple_methods(run: Run, dataset: Dataset) -> Iterator[str]:
    part, metric = "test" if len(dataset.test) else "cv", dataset.task.main_metric
    rows, measure = _ROWS[part], LABELS[metric]
    for target, name in run.best_simple.items():
        own, simple = (scores[target][part][metric] for scores in (run.metrics, run.baselines[name]))
        if own is None or simple is None:
            continue
        gap = abs(own / simple - 1) if simple else math.inf if own else 0
        parts = [
            tr(t"On the {rows}, the best simple method for {target} is '{name}' ({measure} {simple:.5g})."),
            tr("The model does about as well.")
            if gap < 0.005
            else tr(t"The model's error is {gap:.0%} lower.")
            if own < simple
            else tr(t"The model's error is {gap:.0%} higher.")
            if gap < 10
            else tr(t"The model's error is far higher: {own:.5g}."),
        ]
        yield tr(t"{parts:sentences}")
