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
from hybridopt.inverse.region import read_number
from hybridopt.options import ReadOptions, RunOptions
from hybridopt.reports.html import Grid
from hybridopt.reports.run_tables import new_scores_table
from hybridopt.tables.io.read import read_table
from hybridopt.tables.io.write import write_table
from hybridopt.tables.table import Column
from hybridopt.trained.model import TrainedModel
from hybridopt.trained.predictions import Predictions

_MOST_ROWS_SHOWN, _MOST_COLUMNS_SHOWN = 100, 60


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
    if model.schema.is_series:
        about = "Also predict the steps after the last row."
        shown["next"] = form.select("next", {"true": "yes"}, default="no", help=about)
    else:
        shown["inputs"] = list(_input_fields(form, kept))
    try:
        shown["percent"] = f"{100 * _level(tab):g}"
    except InputError as error:
        form.complain("typed", str(error))
        return shown
    if "inputs" in shown:
        try:
            shown["one"] = _predict_typed(model, shown["inputs"], _level(tab))
        except InputError as error:
            form.complain("typed", str(error))
    if upload := tab.answers.get("predict"):
        shown["file"] = upload.path.name
        try:
            shown |= _about_file(_predict_file(tab), model, bool(typed(form.entries, "next")))
        except InputError as error:
            form.errors["file"] = str(error)
    return shown


def _level(tab: Tab) -> float:
    given = stated(tab.entries["predict"], RunOptions, ["level"])
    return RunOptions(level=given.get("level", model_of(tab).trained.level)).level


def _input_fields(form: Form, kept: KeptModel) -> Iterator[Field]:
    """Numbers begin at their medians."""
    model = kept.trained
    for place, column in enumerate(model.schema.inputs):
        name, details = f"input.{column.name}", {"verbatim": True, "cues": [f"'{column.name}'"]}
        if known := model.schema.categories.get(column.name):
            field = form.select(name, as_choices(known), column.name, initial=known[:1], **details)
            field.values = field.values if field.value in known else [known[0]]
            yield field
        else:
            median = number_text(model, place, model.domain.median[place])
            yield form.add(name, column.name, [median], help=training_range(model, place), **details)


def _cell(text: str, column: Column) -> str | float | None:
    return read_number(half_width(text), column.name) if text and column.kind == "number" else text or None


def _predict_typed(model: TrainedModel, fields: list[Field], level: float) -> dict[str, Any]:
    row = {
        column.name: _cell(field.value.strip(), column)
        for column, field in zip(model.schema.inputs, fields, strict=True)
    }
    result = model.predictions(read_table(row), level)
    values = result.frame.iloc[0]
    ends = {
        target: [values[f"{target}_{end}"] for end in ("pred", "low", "high")] for target in model.targets
    }
    flags = {
        "outside_training_range": "An input lies outside the training range, where predictions are less sure",
        "filled_inputs": "Left empty, and filled from the training rows",
        "why_blank": "No interval can be given",
    }
    notes = [f"{words}: {values[flag]}." for flag, words in flags.items() if values.get(flag)]
    # The library counts the rows that these flags mark, which says little of a single row.
    return {
        "values": ends,
        "notes": [*notes, *(note for note in result.notes if not note.startswith("Rows "))],
    }


def _predict_file(tab: Tab) -> Predictions:
    kept, upload, entries = model_of(tab), tab.answers["predict"], tab.entries["predict"]
    reading, level = ReadOptions(**stated(entries, ReadOptions, ReadOptions.model_fields)), _level(tab)
    ahead = kept.trained.schema.is_series and bool(typed(entries, "next"))
    return tab.remembered(
        "predictions",
        (kept, upload, reading, level, ahead),
        lambda: kept.trained.predictions(read_table(upload.path, reading), level, ahead),
    )


def _about_file(result: Predictions, model: TrainedModel, from_the_end: bool) -> dict[str, Any]:
    """The predictions come first here, where they need no scrolling."""
    frame = result.frame
    first = [f"{target}_{end}" for target in model.targets for end in ("pred", "low", "high")]
    rows = frame.tail(_MOST_ROWS_SHOWN) if from_the_end else frame.head(_MOST_ROWS_SHOWN)
    names = [*first, *(name for name in frame if name not in first)][:_MOST_COLUMNS_SHOWN]
    return {
        "many": result,
        "rows": Grid(rows[names]),
        "scores": Grid(new_scores_table(model, result.metrics)),
    }


def _use_file(tab: Tab, upload: Upload) -> None:
    tab.answers["predict"] = upload
    for name in ReadOptions.model_fields:
        tab.entries["predict"].pop(name, None)


def _download(tab: Tab, ending: str) -> Path:
    upload = tab.answers["predict"]
    name = f"{upload.path.stem}_predictions{'.csv' if ending == 'csv' else '.xlsx'}"
    return write_table(_predict_file(tab).frame, upload.folder / tab.key / name)


ACTIONS = {"download": _download}
UPLOADS = {"file": _use_file}
