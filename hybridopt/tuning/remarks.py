"""What a reader has to know before trusting a run's numbers."""

import math
from collections.abc import Iterator

from hybridopt.tuning.run import Run

_FEW_TEST_ROWS = 30
_BEYOND_CHANCE = 3  # binomial standard errors
_NEAR_CONSTANT = 0.05  # the predictions' spread, as a share of the target's


def remarks_on(run: Run) -> list[str]:
    return [*_on_the_scores(run), *_on_the_gain(run), *_on_the_start(run), *_on_the_model(run)]


def _on_the_scores(run: Run) -> Iterator[str]:
    tested = int((run.predictions["part"] == "test").sum())
    if not tested:
        yield "No rows were set aside, so there is no test score, and the other scores are optimistic."
    elif tested < _FEW_TEST_ROWS:
        yield f"With only {tested} test rows the test score says little: another split could change it a lot."
    level = run.model.level
    for target, covered in run.coverage.items():
        if covered is not None and covered < level - _BEYOND_CHANCE * (level * (1 - level) / tested) ** 0.5:
            yield (
                f"The {level * 100:g}% intervals of {target} cover only {covered:.0%} of the test rows. "
                "Those rows may differ from the training rows, so expect the intervals to be too narrow."
            )
        if zeros := int((run.predictions[f"{target}_actual"] == 0).sum()):
            yield f"MAPE divides by the target, so it is blank where {target} has zeros (rows: {zeros})."


def _on_the_gain(run: Run) -> Iterator[str]:
    for target, parts in run.metrics.items():
        part = "test" if "test" in parts else "cv"
        error = _rmse(parts[part])
        as_good = [name for name, metrics in run.baselines.items() if _rmse(metrics[target][part]) <= error]
        if as_good:
            rows = "test" if part == "test" else "cross-validated"
            yield f"On the {rows} rows, the tuned model of {target} is no better than: {', '.join(as_good)}."


def _rmse(metrics: dict[str, float | None]) -> float:
    return math.inf if metrics["rmse"] is None else metrics["rmse"]


def _on_the_start(run: Run) -> Iterator[str]:
    if not (comparison := run.start_comparison):
        return
    starts, as_good = comparison["random"]["starts"], comparison["random_starts_as_good"]
    if as_good:
        yield f"The weight search shows no gain: {as_good} of {starts} random starts did as well or better."
    else:
        yield (
            f"The searched start beat all {starts} random starts on the {comparison['rows']} rows. "
            "One run can be luck; `hybridopt compare` tests whether it holds."
        )


def _on_the_model(run: Run) -> Iterator[str]:
    training = run.predictions[run.predictions["part"] == "train"]
    for target in run.metrics:
        if training[f"{target}_pred"].std() < _NEAR_CONSTANT * training[f"{target}_actual"].std():
            yield f"The model predicts nearly a constant for {target}: it found no link with these inputs."
    if not run.model.calibration.supports(run.model.level):
        yield run.model.calibration.why_blank(run.model.level)
    yield from dict.fromkeys(
        note for member in run.model.members if (note := getattr(member.model, "file_note", ""))
    )
