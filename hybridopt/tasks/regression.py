"""Regression: each row is one measurement of numeric targets."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.metrics import HEADLINE, OF_NUMBERS, all_metrics
from hybridopt.options import ranges_in
from hybridopt.predictors.baselines import LINEAR_FIT, MEAN, SimpleModel, baselines_named, unscaled
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.member import Member
from hybridopt.protocols import Arrays, Preparation, SurrogateModel
from hybridopt.space import Floats
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tasks.base import (
    CoverageWords,
    OutOfFold,
    Outputs,
    Preprocessing,
    Samples,
    Scores,
    Task,
    TrainingRows,
)
from hybridopt.tasks.intervals import Calibration


class Regression(Task):
    name: ClassVar[str] = "regression"
    main_metric = "rmse"
    metric_names = costs = OF_NUMBERS
    headline, key_metrics = HEADLINE, ("r2", "rmse", "mae")
    about_metrics = tr("MBE is the mean of predicted minus actual.")
    training_loss = tr("scaled training MSE")

    def suits(self, schema: Schema) -> bool:
        return True

    def encode(self, frame: pd.DataFrame, schema: Schema) -> Floats:
        return frame[schema.target_names].to_numpy(dtype=float)

    def pipeline(
        self, rows: Samples, how: Preparation, schema: Schema, preprocessing: Preprocessing
    ) -> Pipeline:
        return Pipeline.fit(rows.X, rows.y, how, schema.levels)

    def limits(self, rows: Samples, schema: Schema, stated: str | None) -> Floats:
        y, count = rows.y, len(schema.targets)
        if stated is None:
            return np.array([np.where(y.min(axis=0) >= 0, 0, -np.inf), np.full(count, np.inf)])
        if len(ranges := ranges_in(stated)) not in (1, count):
            raise InputError(tr(t"@limits takes one range, or one for each of the {count} targets."))
        limits = np.broadcast_to(ranges, (count, 2)).T.copy()
        for place, target in np.argwhere((y < limits[0]) | (y > limits[1])):
            column, value, row = schema.target_names[target], y[place, target], rows.row_numbers[place]
            raise InputError(
                tr(t"{column:quoted} is {value:.10g} in row {row}, outside @limits. Change one of the two.")
            )
        return limits

    def scale(self, y: Floats) -> Floats:
        spread = y.std(axis=0)
        return np.where((spread > 0) & (y.shape[1] > 1), spread, 1)  # a single target keeps its units

    def metrics(self, actual: Floats, predicted: Floats, calibration: Any = None) -> list[Scores]:
        return all_metrics(actual, predicted)

    def baselines(self, schema: Schema) -> dict[str, SurrogateModel]:
        return baselines_named(LINEAR_FIT, MEAN)

    def rule(self, model: SimpleModel, rows: Samples, schema: Schema) -> Member | None:
        if model.name != MEAN:
            return None
        mean = np.average(rows.y, 0, rows.weights)
        return unscaled(model, rows.X, LinearPredictor(np.zeros((1, len(mean))), mean))

    def calibrate(
        self, training: TrainingRows, members: Sequence[Member], found: OutOfFold, level: float
    ) -> Calibration:
        from hybridopt.tasks.calibration import calibrate  # training code, which predicting does not load

        return calibrate(training, members, found, level)

    def typical_error(self, calibration: Any, predicted: Floats) -> Floats:
        return calibration.typical_root**2

    def restore_calibration(self, folders: Mapping[str, Arrays], schema: Schema) -> Calibration:
        return Calibration.from_folders(folders, schema)

    def outputs(
        self, calibration: Calibration, X: Floats, beyond: Floats, blend: tuple[Floats, Floats], level: float
    ) -> Outputs:
        down, up = calibration.reach(X, beyond, *blend, level)
        return {"pred": blend[0], "low": blend[0] - down, "high": blend[0] + up}

    def coverage(self, actual: Floats, outputs: Outputs) -> list[float | None]:
        held = (outputs["low"] <= actual) & (actual <= outputs["high"])
        known = np.isfinite(actual + outputs["low"]).sum(axis=0)
        return [int(hits) / int(n) if n else None for hits, n in zip(held.sum(axis=0), known, strict=True)]

    def describe_coverage(self, target: str, rows: pd.DataFrame, level: float, share: float) -> CoverageWords:
        tested, percent = int(rows[f"{target}_low"].count()), level * 100
        inside = round(share * tested)
        return CoverageWords(
            tr(t"Inside the {percent:g}% interval"),
            tr(t"The {percent:g}% intervals hold {inside:,} of the {tested:,} test rows ({share:.1%})."),
            tr(
                t"The {percent:g}% intervals of {target} cover only {share:.0%} of the test rows. "
                t"Those rows may differ from the training rows, so expect the intervals to be too narrow."
            ),
        )

    def notes_on_scores(self, target: str, actual: Floats, limits: Floats) -> Iterator[str]:
        if zeros := (actual == 0).sum():
            yield tr(t"MAPE divides by the target, so it is blank where {target} has zeros (rows: {zeros}).")
        if count := (actual != actual.clip(*limits)).sum():
            yield tr(
                t"Test rows outside the limits of {target}: {count:,}. If they are real, use @limits=none."
            )
