"""The Predict view: one row of typed values, or the rows of a file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.gui.forms import Field, Form, as_choices, half_width, stated, typed
from hybridopt.gui.kept import KeptModel
from hybridopt.gui.scratch import Upload
from hybridopt.gui.tabs import Tab
from hybridopt.gui.views.results import model_of
from hybridopt.i18n import tr
from hybridopt.inverse.region import read_number
from hybridopt.options import ReadOptions, RunOptions
from hybridopt.reports.html import Grid
from hybridopt.reports.next_steps import next_steps_grid
from hybridopt.reports.run_tables import new_scores_table, with_shown_cells, worded
from hybridopt.tables.io.read import read_table
from hybridopt.tables.io.write import write_table
from hybridopt.tables.table import Column
from hybridopt.trained.model import TrainedModel
from hybridopt.trained.predictions import Predictions

_MOST_ROWS_SHOWN, _MOST_COLUMNS_SHOWN, _MOST_CLASSES_SHOWN = 100, 60, 12


def number_text(model: TrainedModel, place: int, value: float) -> str:
    """A value of the input at `place`, as one would type it."""
    if np.isnan(value):
        return ""
    is_date = model.schema.inputs[place].kind == "date"
    return str(pd.Timestamp(value, unit="D").date()) if is_date else f"{value:.6g}"


def training_range(model: TrainedModel, place: int) -> str:
    return " – ".join(
        number_text(model, place, ends[place]) for ends in (model.domain.low, model.domain.high)
    )


def show(tab: Tab, form: Form) -> dict[str, Any]:
    kept = model_of(tab)
    model = kept.trained
    (level,) = form.settings(RunOptions(level=model.level), ["level"])
    shown: dict[str, Any] = {"level": level, "reading": form.settings(ReadOptions, ReadOptions.model_fields)}
    shown["left_out"] = model.about.get("left_out", [])
    if model.schema.classes:
        level.label = tr("Level of the set")
    if model.schema.is_series:
        about = tr("Also predict the steps after the last row.")
        shown["next"] = form.select("next_steps", {"true": tr("yes")}, default=tr("no"), help=about)
    else:
        shown["inputs"] = list(_input_fields(form, kept))
    try:
        shown["percent"] = f"{100 * _level(tab):g}"
        if "inputs" in shown:
            shown["one"] = _predict_typed(model, shown["inputs"], _level(tab))
    except InputError as error:
        form.complain("typed", error.message)
    if "percent" in shown and (upload := tab.answers.get("predict")):
        shown["file"] = upload.path.name
        try:
            result, ahead = _predict_file(tab), "next" in shown and bool(typed(form.entries, "next_steps"))
            shown |= _about_file(result, model, ahead)
            shown["ahead"] = ahead and next_steps_grid(model, result.frame, _level(tab))
        except InputError as error:
            form.errors["file"] = error.message
    return shown


def _level(tab: Tab) -> float:
    given = stated(tab.entries["predict"], RunOptions, ["level"])
    return RunOptions(level=given.get("level", model_of(tab).trained.level)).level


def _input_fields(form: Form, kept: KeptModel) -> Iterator[Field]:
    """Numbers begin at their medians."""
    model = kept.trained
    for place, column in enumerate(model.schema.inputs):
        field = form.add(f"input.{column.name}", column.name, subjects=[column.name])
        if known := model.schema.categories.get(column.name):
            field.kind, field.choices = "select", as_choices(known)
            field.values = field.values if field.value in known else [known[0]]
        else:
            field.values = field.values or [number_text(model, place, model.domain.median[place])]
            field.help = training_range(model, place)
        yield field


def _cell(text: str, column: Column) -> str | float | None:
    return read_number(half_width(text), column.name) if text and column.kind == "number" else text or None


def _predict_typed(model: TrainedModel, fields: list[Field], level: float) -> dict[str, Any]:
    row = {
        column.name: _cell(field.value.strip(), column)
        for column, field in zip(model.schema.inputs, fields, strict=True)
    }
    result = model.predictions(read_table(row), level)
    values = result.frame.iloc[0]
    outside, filled, why = map(values.get, ("outside_training_range", "filled_inputs", "why_blank"))
    notes = [
        outside
        and tr(t"An input lies outside the training range, where predictions are less sure: {outside}."),
        filled and tr(t"Left empty, and filled from the training rows: {filled}."),
        why and tr(t"No interval can be given: {why}."),
    ]
    answer = _class_answer(model, result.frame) if model.schema.classes else _number_answer(model, values)
    return {**answer, "notes": [*filter(None, notes), *result.notes]}


def _number_answer(model: TrainedModel, row: pd.Series) -> dict[str, Any]:
    ends = "pred", "low", "high"
    return {"values": {target: [row[f"{target}_{end}"] for end in ends] for target in model.targets}}


def _class_answer(model: TrainedModel, frame: pd.DataFrame) -> dict[str, Any]:
    """The probabilities come highest first."""
    label, *probabilities, likely = (frame[name].iloc[0] for name in _answer_columns(model))
    ranked = sorted(zip(model.schema.classes, probabilities, strict=True), key=lambda pair: -pair[1])
    return {"label": str(label), "set": likely, "probabilities": ranked[:_MOST_CLASSES_SHOWN]}


def _answer_columns(model: TrainedModel) -> list[str]:
    """The names that the task gives to what it says of a row."""
    return list(model.named(model.outputs(np.nan_to_num(model.domain.median)[None])))


def _predict_file(tab: Tab) -> Predictions:
    kept, upload, entries = model_of(tab), tab.answers["predict"], tab.entries["predict"]
    reading, level = ReadOptions(**stated(entries, ReadOptions, ReadOptions.model_fields)), _level(tab)
    ahead = kept.trained.schema.is_series and bool(typed(entries, "next_steps"))
    return tab.remembered(
        "predictions",
        (kept, upload, reading, level, ahead, tab.language),
        lambda: kept.trained.predictions(read_table(upload.path, reading), level, ahead),
    )


def _about_file(result: Predictions, model: TrainedModel, from_the_end: bool) -> dict[str, Any]:
    """The predictions come first here, where they need no scrolling."""
    frame = result.frame
    first = _answer_columns(model)
    rows = frame.tail(_MOST_ROWS_SHOWN) if from_the_end else frame.head(_MOST_ROWS_SHOWN)
    names = [*first, *(name for name in frame if name not in first)][:_MOST_COLUMNS_SHOWN]
    return {
        "many": result,
        "rows": Grid(rows[names]),
        "scores": worded(new_scores_table(model, result.metrics)),
    }


def _use_file(tab: Tab, upload: Upload) -> None:
    tab.answers["predict"] = upload
    for name in ReadOptions.model_fields:
        tab.entries["predict"].pop(name, None)


def _download(tab: Tab, ending: str) -> Path:
    upload = tab.answers["predict"]
    name = f"{upload.path.stem}_predictions{'.csv' if ending == 'csv' else '.xlsx'}"
    return write_table(with_shown_cells(_predict_file(tab).frame), upload.folder / tab.key / name)


ACTIONS = {"download": _download}
UPLOADS = {"file": _use_file}
