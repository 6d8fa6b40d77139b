"""The table that `predict` writes: the user's rows, with predictions, intervals and flags."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.metrics import all_metrics
from hybridopt.space import Floats
from hybridopt.tables.table import Table
from hybridopt.tables.writing import as_given
from hybridopt.tuning.trained import TrainedModel


@dataclass(frozen=True)
class Predictions:
    frame: pd.DataFrame
    notes: list[str]
    metrics: dict[str, dict[str, float | None]]  # for the targets that the file also holds


def predict_table(
    model: TrainedModel, table: Table, level: float | None = None, next_steps: bool = False
) -> Predictions:
    """With `next_steps`, a series gains the rows that follow its end, as far as its horizon reaches."""
    columns, frame = model.columns(table), as_given(table)
    if next_steps:
        columns, frame = _extended(model, columns, frame)
    X, known = model.features(columns)
    results = dict(zip(("pred", "low", "high"), model.predict_interval(X, level, jobs=None), strict=True))
    added = {
        f"{target}_{suffix}": np.where(known, values[:, place], np.nan)
        for place, target in enumerate(model.targets)
        for suffix, values in results.items()
    }
    outside, filled = model.summary.outside(X) & known[:, None], np.isnan(X) & known[:, None]
    names = [feature.name for feature in model.schema.features]
    added["outside_training_range"] = _listed(outside, names)
    if filled.any():
        added["filled_inputs"] = _listed(filled, names)

    counts = {
        "Rows with an input outside the training range, where predictions are less sure": outside.any(axis=1),
        "Rows with an empty input or an unseen category, filled from the training rows": filled.any(axis=1),
        "Rows left blank, because the earlier target values for their lags are missing": ~known,
    }
    notes = [*table.notes, *(f"{text}: {rows.sum():,}." for text, rows in counts.items() if rows.any())]
    if not model.calibration.supports(level or model.level):
        notes.append(model.calibration.why_blank(level or model.level))
    kept = frame.rename(columns=lambda name: _unused(name, added, frame))
    frame = pd.concat([kept, pd.DataFrame(added, frame.index)], axis=1)
    return Predictions(frame, notes, _scores(model, columns, results["pred"], known))


def _unused(name: str, added: Collection[str], frame: pd.DataFrame) -> str:
    """A column of the user's that has one of our names is kept, under another."""
    new = name
    while name in added and (new in added or new in frame):
        new += "_earlier"
    return new


def _listed(marks: np.ndarray, names: list[str]) -> np.ndarray:
    text = np.full(len(marks), "", dtype=object)
    for place in np.flatnonzero(marks.any(axis=0)):
        rows = marks[:, place]
        text[rows] = np.where(text[rows] == "", names[place], text[rows] + f", {names[place]}")
    return text


def _scores(
    model: TrainedModel, columns: pd.DataFrame, predicted: Floats, known: np.ndarray
) -> dict[str, dict]:
    scores = {}
    for place, target in enumerate(model.targets):
        actual = columns[target].to_numpy(dtype=float)
        if (rows := known & np.isfinite(actual)).any():
            scores[target] = all_metrics(actual[rows, None], predicted[rows, place, None])[0]
    return scores


def _extended(
    model: TrainedModel, columns: pd.DataFrame, frame: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    schema = model.schema
    if not schema.is_series:
        raise InputError("--next needs a model of a series, trained with --lags or --horizon.")
    if not schema.horizon and schema.inputs:
        raise InputError(
            "This model reads the inputs of the row that it predicts. Add the next row to the file, with its "
            "inputs and an empty target; or train with --horizon 1 to predict from the past alone."
        )
    steps = pd.DataFrame({"steps_ahead": pd.array(range(1, max(schema.horizon, 1) + 1), dtype="Int64")})
    if schema.group:
        steps = columns[[schema.group.name]].drop_duplicates().merge(steps, how="cross")
    step = -1 if schema.runs_backwards(columns) else 1
    longer = [pd.concat([rows, steps[::step]][::step], ignore_index=True) for rows in (columns, frame)]
    return longer[0], longer[1][[*frame, *(name for name in steps if name not in frame)]]
