"""Classification: the one target is a class. It is encoded one-hot, and a prediction is its probabilities."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from hybridopt import metrics
from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.options import DataOptions
from hybridopt.predictors.baselines import COMMONEST, LOGISTIC, SimpleModel, baselines_named, unscaled
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.member import Member
from hybridopt.protocols import Arrays, Indices, Preparation, SurrogateModel
from hybridopt.space import Floats
from hybridopt.tables.classes import class_numbers, classes_in, label_values, without_new_classes
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.roles import Roles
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
from hybridopt.tasks.class_sets import SMALLEST_PROBABILITY, ClassCalibration
from hybridopt.tasks.forecasting import Forecasting
from hybridopt.tasks.windows import STATED, sequenced

SET_SEPARATOR = " | "
_FEW_ROWS = 10  # of one class, in training


class Classification(Task):
    """Its outputs have a column per class: the probabilities as "pred", and 0 or 1 as "choice" and "set"."""

    name: ClassVar[str] = "classification"
    main_metric, main_metric_power = "brier", 1
    metric_names = headline = metrics.OF_CLASSES
    key_metrics = "balanced_accuracy", "accuracy", "auc"
    costs = (*metrics.OF_CLASSES, "rmse", "mse", "mae", "ee", "rr", "max_error")
    fit_keywords = MappingProxyType({"classify": True})
    training_loss = tr("training loss")
    about_metrics = tr(
        "Balanced accuracy is the mean of the classes' recalls. F1 and AUC are means over the classes too. "
        "Log loss and Brier judge the probabilities, and lower is better."
    )

    @property
    def capability(self) -> str:
        return Classification.name

    def suits(self, schema: Schema) -> bool:
        return schema.targets[0].kind == "category"

    def output_names(self, schema: Schema) -> list[str]:
        return [f"{schema.targets[0].name}_prob_{label}" for label in schema.classes]

    def with_labels(self, schema: Schema, frame: pd.DataFrame) -> Schema:
        return replace(schema, classes=classes_in(frame[schema.targets[0].name]))

    def scorable(self, frame: pd.DataFrame, schema: Schema, source: str, notes: list[str]) -> pd.DataFrame:
        name, frame = schema.targets[0].name, frame.copy(deep=False)
        frame[name] = without_new_classes(frame[name], schema.classes, source, notes)
        return frame

    def strata(self, frame: pd.DataFrame, schema: Schema) -> Indices:
        return class_numbers(frame[schema.targets[0].name], schema.classes)

    def encode(self, frame: pd.DataFrame, schema: Schema) -> Floats:
        count = len(schema.classes)
        return np.vstack([np.eye(count), np.full(count, np.nan)])[self.strata(frame, schema)]

    def pipeline(
        self, rows: Samples, how: Preparation, schema: Schema, preprocessing: Preprocessing
    ) -> Pipeline:
        return Pipeline.fit(rows.X, rows.y, how, schema.levels).for_classes()

    def limits(self, rows: Samples, schema: Schema, stated: str | None) -> Floats:
        if stated is not None:
            raise InputError(tr("@limits is for a target of numbers, and this one holds classes. See @task."))
        return np.repeat([[0.0], [1.0]], len(schema.classes), axis=1)

    def notes_on_split(self, rows: Samples, test: Samples, schema: Schema) -> Iterator[str]:
        counts = dict(zip(schema.classes, rows.y.sum(axis=0).astype(int).tolist(), strict=True))
        if len(present := [label for label, count in counts.items() if count]) < 2:
            raise InputError(
                tr(t"The training rows hold only one class, {present:quoted}. See @split and @test_size.")
            )
        if rare := [tr(t"{label:quoted} ({count})") for label, count in counts.items() if count < _FEW_ROWS]:
            yield tr(
                t"Classes with too few training rows to be learnt or scored well: {rare:listed 12}. "
                t"Add rows, or merge classes."
            )
        if len(test) and (
            absent := [label for label, y in zip(counts, test.y.T, strict=True) if not y.any()]
        ):
            yield tr(
                t"No test row is of these classes, so the test scores leave them out: {absent:quoted 12}. "
                t"If the file is sorted by class, use @split=random."
            )

    def scale(self, y: Floats) -> Floats:
        return np.ones(y.shape[1])

    def metrics(self, actual: Floats, predicted: Floats, calibration: Any = None) -> list[Scores]:
        choices = calibration.choices(predicted) if calibration else None
        return [metrics.class_metrics(actual, predicted, choices)]

    def baselines(self, schema: Schema) -> dict[str, SurrogateModel]:
        return baselines_named(LOGISTIC, COMMONEST)

    def rule(self, model: SimpleModel, rows: Samples, schema: Schema) -> Member | None:
        if model.name != COMMONEST:
            return None
        scores = np.log(np.maximum(np.average(rows.y, 0, rows.weights), SMALLEST_PROBABILITY))
        member = unscaled(model, rows.X, LinearPredictor(np.zeros((1, len(scores))), scores))
        return replace(member, pipeline=member.pipeline.for_classes())

    def calibrate(
        self, training: TrainingRows, members: Sequence[Member], found: OutOfFold, level: float
    ) -> ClassCalibration:
        y, weights = training.samples.y, training.samples.weights
        weights = np.ones(len(y)) if weights is None else weights
        shares = np.average(y, 0, weights)
        return ClassCalibration.fit(y[found.rows], found.predicted, weights[found.rows], shares, len(y))

    def restore_calibration(self, folders: Mapping[str, Arrays], schema: Schema) -> ClassCalibration:
        return ClassCalibration.from_folders(folders)

    def calibrated(self, calibration: ClassCalibration, blend: Floats) -> Floats:
        return calibration.probabilities(blend)

    def typical_error(self, calibration: ClassCalibration, predicted: Floats) -> Floats:
        return predicted * (1 - predicted)  # an error of 1 in the log odds

    def outputs(
        self,
        calibration: ClassCalibration,
        X: Floats,
        beyond: Floats,
        blend: tuple[Floats, Floats],
        level: float,
    ) -> Outputs:
        probabilities = blend[0]
        choice = np.eye(probabilities.shape[1])[calibration.choices(probabilities)]
        likely = probabilities >= calibration.threshold(level)
        return {"pred": probabilities, "choice": choice, "set": np.maximum(choice, likely)}

    def answers(self, schema: Schema, calibration: ClassCalibration, predicted: Floats) -> np.ndarray:
        return _labels(schema, predicted * calibration.favour)

    def columns(self, schema: Schema, outputs: Outputs) -> dict[str, np.ndarray]:
        target, classes = schema.targets[0].name, np.array(schema.classes, dtype=object)
        sets, places = np.unique(outputs["set"] == 1, axis=0, return_inverse=True)
        texts = np.array([SET_SEPARATOR.join(classes[held]) or None for held in sets], dtype=object)
        return {
            **({f"{target}_actual": _labels(schema, outputs["actual"])} if "actual" in outputs else {}),
            f"{target}_pred": _labels(schema, outputs["choice"]),
            **dict(zip(self.output_names(schema), outputs["pred"].T, strict=True)),
            f"{target}_set": texts[places],
        }

    def coverage(self, actual: Floats, outputs: Outputs) -> list[float | None]:
        held = (actual * outputs["set"]).sum(axis=1)
        return [float(np.nanmean(held)) if np.isfinite(held).any() else None]

    def describe_coverage(self, target: str, rows: pd.DataFrame, level: float, share: float) -> CoverageWords:
        tested, percent = len(rows), level * 100
        inside, single = (
            round(share * tested),
            (~rows[f"{target}_set"].str.contains(SET_SEPARATOR, regex=False)).mean(),
        )
        return CoverageWords(
            tr(t"Inside the {percent:g}% set"),
            tr(
                t"The {percent:g}% sets hold the actual class in {inside:,} of the {tested:,} test rows "
                t"({share:.1%}). {single:.0%} of the sets have a single class."
            ),
            tr(
                t"The {percent:g}% sets of {target} cover only {share:.0%} of the test rows. "
                t"Those rows may differ from the training rows, so expect the sets to be too small."
            ),
        )

    def details(self, schema: Schema, actual: Floats, outputs: Outputs) -> dict[str, pd.DataFrame]:
        classes, counts = list(schema.classes), (actual.T @ outputs["choice"]).astype(int)
        scores = metrics.by_class(actual, outputs["pred"], outputs["choice"].argmax(axis=1))
        pairs = pd.MultiIndex.from_product([classes, classes], names=["actual", "predicted"])
        return {
            "by_class": pd.DataFrame({"class": classes, "rows": counts.sum(axis=1), **scores}),
            "confusion": pd.DataFrame({"rows": counts.ravel()}, pairs).reset_index(),
        }

    def notes_on_calibration(self, schema: Schema, calibration: ClassCalibration) -> Iterator[str]:
        if (most := calibration.favour.max()) > 1.05:
            common = schema.classes[calibration.favour.argmin()]
            yield tr(
                t"Most rows are {common:quoted}, so a rarer class is predicted even where it is up to "
                t"{most:.1f} times less likely. This finds more of its rows, with more false alarms. "
                t"The probabilities are not changed."
            )


class WindowClassification(Classification):
    """The class of a row of a series, from the inputs' stated lags. Earlier classes are not read."""

    name = "window classification"
    has_replicates = False
    _series = Forecasting()

    def suits(self, schema: Schema) -> bool:
        return schema.is_series and super().suits(schema)

    def time_column(self, roles: Roles) -> str | None:
        return self._series.time_column(roles)

    def with_options(self, schema: Schema, frame: pd.DataFrame, options: DataOptions) -> Schema:
        if schema.history.automatic or options.known or not schema.inputs:
            raise InputError(
                tr(
                    "A series of classes needs inputs and a number of lags, such as @lags=5, and takes no "
                    "@known. To forecast the target as a number, use @task=regression."
                )
            )
        schema = self._series.with_options(schema, frame, options.replace(target_history=False))
        return replace(schema, history=replace(schema.history, depth=schema.stated_lags[-1]))

    def pipeline(
        self, rows: Samples, how: Preparation, schema: Schema, preprocessing: Preprocessing
    ) -> Pipeline:
        pipeline = super().pipeline(rows, how, schema, preprocessing)
        return sequenced(pipeline, schema, STATED) if how.sequence else pipeline

    def notes_on_rows(self, frame: pd.DataFrame, schema: Schema) -> list[str]:
        return self._series.notes_on_rows(frame, schema)

    def next_rows(self, columns: pd.DataFrame, schema: Schema) -> tuple[pd.Series, pd.DataFrame]:
        raise InputError(tr("@next_steps is not for classes. Add the rows to predict to the table instead."))


def _labels(schema: Schema, scores: Floats) -> np.ndarray:
    """The label of each row's largest score, or None."""
    labels, blank = label_values(schema.classes)[scores.argmax(axis=1)], np.isnan(scores[:, 0])
    return np.where(blank, np.array(None), labels) if blank.any() else labels
