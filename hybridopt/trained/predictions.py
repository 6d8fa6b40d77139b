"""The table that `predict` writes: the user's rows, with predictions, intervals and flags."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.metrics import all_metrics
from hybridopt.space import Floats
from hybridopt.tables.io.write import as_given
from hybridopt.tables.odd_cells import shifted_rows
from hybridopt.tables.table import Table
from hybridopt.tasks.intervals import coverage
from hybridopt.trained.model import TrainedModel


@dataclass(frozen=True)
class Predictions:
    frame: pd.DataFrame
    notes: list[str]
    metrics: dict[str, dict[str, float | None]]  # for the targets that the file also holds; with `coverage`


def predict_table(
    model: TrainedModel, table: Table, level: float | None = None, next_steps: bool = False
) -> Predictions:
    """With `next_steps`, a series gains the rows that follow its end, as far as its horizon reaches."""
    columns, frame = model.columns(table), as_given(table)
    shifted = np.isin(np.arange(len(frame)), shifted_rows(table))
    if next_steps:
        columns, frame = _extended(model, columns, frame)
        shifted = np.isin(columns.index, np.flatnonzero(shifted))
    X, has_history = model.features(columns)
    known = has_history & ~shifted
    results = np.where(known[:, None], model.predict_interval(X, level, jobs=None), np.nan)
    added = {
        f"{target}_{suffix}": values[:, place]
        for place, target in enumerate(model.targets)
        for suffix, values in zip(("pred", "low", "high"), results, strict=True)
    }
    outside, filled = model.domain.outside(X) & known[:, None], np.isnan(X) & known[:, None]
    names = [feature.name for feature in model.schema.features]
    added["outside_training_range"] = _listed(outside, names)
    if filled.any():
        added["filled_inputs"] = _listed(filled, names)

    counts = {
        "Rows with an input outside the training range, where predictions are less sure": outside.any(axis=1),
        "Rows with an empty input or an unseen category, filled from the training rows": filled.any(axis=1),
        "Rows left blank, because the earlier target values for their lags are missing": ~has_history,
    }
    notes = [*table.notes, *(f"{text}: {rows.sum():,}." for text, rows in counts.items() if rows.any())]
    odd, why = np.flatnonzero((outside | filled).any(axis=1)), np.full(len(X), "", dtype=object)
    for reason, marks in model.doubts(X[odd]).items():
        if (rows := marks.any(axis=1)).any():
            why[odd[rows]] += (
                np.where(why[odd[rows]] == "", "", "; ") + f"{reason}: " + _listed(marks[rows], names)
            )
            notes.append(tr(t"Rows whose interval is blank ({reason}): {rows.sum():,}."))
    why[shifted] = "too few values in the row"
    if (why != "").any():
        added["why_blank"] = why
    if not model.calibration.supports(level or model.level):
        notes.append(model.calibration.why_blank(level or model.level))
    kept = frame.rename(columns=lambda name: _unused(name, added, frame))
    frame = pd.concat([kept, pd.DataFrame(added, frame.index)], axis=1)
    return Predictions(frame, notes, _scores(model, columns, results))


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


def _scores(model: TrainedModel, columns: pd.DataFrame, results: Floats) -> dict[str, dict]:
    scores = {}
    for place, target in enumerate(model.targets):
        actual, (predicted, low, high) = columns[target].to_numpy(dtype=float), results[..., place]
        if (rows := np.isfinite(predicted) & np.isfinite(actual)).any():
            metrics = all_metrics(actual[rows, None], predicted[rows, None])[0]
            scores[target] = metrics | {"coverage": coverage(actual, low, high)}
    return scores


def _extended(
    model: TrainedModel, columns: pd.DataFrame, frame: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame]:
    schema = model.schema
    if not schema.is_series:
        raise InputError(tr("@next_steps needs a model of a series, trained with @lags or @horizon."))
    if not schema.horizon and schema.inputs:
        raise InputError(
            tr(
                "This model reads the inputs of the row that it predicts. Add the next row to the file, with its "
                "inputs and an empty target; or train with @horizon 1 to predict from the past alone."
            )
        )
    steps = pd.DataFrame({"steps_ahead": pd.array(range(1, max(schema.horizon, 1) + 1), dtype="Int64")})
    if schema.group:
        steps = columns[[schema.group.name]].drop_duplicates().merge(steps, how="cross")
    order = schema.order(columns)
    step = -1 if len(order) > 1 and (np.diff(order) == -1).all() else 1
    steps.index = pd.RangeIndex(len(frame), len(frame) + len(steps))
    longer = [pd.concat([rows, steps[::step]][::step]) for rows in (columns, frame)]
    names = [*frame, *(name for name in steps if name not in frame)]
    return longer[0], longer[1][names].reset_index(drop=True)
