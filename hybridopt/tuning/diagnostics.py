"""What a reader has to know before trusting a run's numbers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from hybridopt.i18n import tr
from hybridopt.tuning.dataset import Dataset
from hybridopt.tuning.run import Run

_FEW_TEST_ROWS = 30
_BEYOND_CHANCE = 3  # binomial standard errors


def diagnostics(run: Run, dataset: Dataset) -> list[str]:
    return [
        *_on_the_scores(run),
        *_on_the_test_rows(run, dataset),
        *_on_the_gain(run, dataset),
        *_on_the_start(run),
        *_on_the_model(run),
    ]


def _on_the_scores(run: Run) -> Iterator[str]:
    tested = int((run.predictions["part"] == "test").sum())
    if not tested:
        yield tr("No rows were set aside, so there is no test score, and the other scores are optimistic.")
    elif tested < _FEW_TEST_ROWS:
        yield tr(
            t"With only {tested} test rows the test score says little: another split could change it a lot."
        )
    level = run.model.level
    for target, covered in run.coverage.items():
        if covered is not None and covered < level - _BEYOND_CHANCE * (level * (1 - level) / tested) ** 0.5:
            yield (
                tr(
                    t"The {level * 100:g}% intervals of {target} cover only {covered:.0%} of the test rows. "
                    t"Those rows may differ from the training rows, so expect the intervals to be too narrow."
                )
            )
        if zeros := int((run.predictions[f"{target}_actual"] == 0).sum()):
            yield tr(t"MAPE divides by the target, so it is blank where {target} has zeros (rows: {zeros}).")


def _on_the_test_rows(run: Run, dataset: Dataset) -> Iterator[str]:
    for reason, marks in run.model.doubts(dataset.test.X).items():
        if count := int(marks.any(axis=1).sum()):
            yield tr(t"Test rows whose interval is blank ({reason}): {count:,}.")
    if run.model.limits is not None:
        outside = (dataset.test.y < run.model.limits[0]) | (dataset.test.y > run.model.limits[1])
        for target, count in zip(run.metrics, outside.sum(axis=0), strict=True):
            if count:
                yield (
                    tr(
                        t"Test rows of {target} that lie outside its limits: {count:,}. "
                        t"If they are real, use @limits=none."
                    )
                )


def _on_the_gain(run: Run, dataset: Dataset) -> Iterator[str]:
    counts = {"cv": len(np.unique(dataset.rows.units)), "test": len(dataset.test)}
    for target, parts in run.metrics.items():
        part = "test" if "test" in parts else "cv"
        error, itself = _rmse(parts[part]), run.chosen[0]["model"]
        rivals = {name: metrics[target] for name, metrics in run.baselines.items()}
        if _no_link(parts, rivals, counts):
            yield tr(
                t"The model found no link between these inputs and {target}: the mean does about as well."
            )
        elif as_good := [
            name for name, own in rivals.items() if _rmse(own[part]) <= error and name != itself
        ]:
            rows = "test" if part == "test" else "cross-validated"
            yield tr(
                t"On the {rows} rows, the tuned model of {target} is no better than: {', '.join(as_good)}."
            )


def _no_link(own: dict[str, Any], rivals: dict[str, Any], counts: dict[str, int]) -> bool:
    """Whether no model takes more off the mean's squared error than chance would, on any fresh rows."""

    def gains(parts: dict[str, Any], part: str) -> bool:
        chance = min(0.3, 0.005 + counts[part] ** -0.5)
        return _rmse(parts[part]) ** 2 < (1 - chance) * _rmse(rivals["mean"][part]) ** 2

    if "mean" not in rivals or ("test" in own and gains(own, "test")):
        return False
    return not any(gains(parts, "cv") for parts in (own, *rivals.values()))


def _rmse(metrics: dict[str, float | None]) -> float:
    return math.inf if metrics["rmse"] is None else metrics["rmse"]


def _on_the_start(run: Run) -> Iterator[str]:
    if not (comparison := run.start_comparison):
        return
    starts, as_good = comparison["random"]["starts"], comparison["random_starts_as_good"]
    if as_good:
        yield tr(
            t"The weight search shows no gain: {as_good} of {starts} random starts did as well or better."
        )
    else:
        yield (
            tr(
                t"The searched start beat all {starts} random starts on the {comparison['rows']} rows. "
                t"One run can be luck; `hybridopt compare` tests whether it holds."
            )
        )


def _on_the_model(run: Run) -> Iterator[str]:
    if not run.model.calibration.supports(run.model.level):
        yield run.model.calibration.why_blank(run.model.level)
    yield from dict.fromkeys(
        note for member in run.model.members if (note := getattr(member.model, "file_note", ""))
    )
