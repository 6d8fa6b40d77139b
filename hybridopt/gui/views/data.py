"""The Data view: how the table was read, what its columns are for, and which rows test."""

from collections.abc import Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np

from hybridopt.defaults import RECIPES
from hybridopt.errors import InputError
from hybridopt.gui.forms import Field, Form, as_choices, declared, stated, typed
from hybridopt.gui.scratch import Upload
from hybridopt.gui.tabs import Tab
from hybridopt.i18n import Message, tr
from hybridopt.options import DataOptions, ReadOptions
from hybridopt.reports.repeating import repeat_command
from hybridopt.tables.io.cells import text_of
from hybridopt.tables.io.excel import sheet_names
from hybridopt.tables.roles import Roles, choose_roles
from hybridopt.tables.table import Table
from hybridopt.tuning.dataset import Dataset, prepare, read_data

_ROLE_LISTS = "target", "inputs", "ignore"
_COLUMN_LISTS = *_ROLE_LISTS, "known"
_ROWS_PER_PAGE, _MOST_COLUMNS_SHOWN, _MOST_STRIPES = 50, 60, 400
_SINGLE_COLUMNS = {"time": tr("auto"), "group": tr("none"), "weights": tr("none")}  # with their defaults


def data_keywords(tab: Tab) -> dict[str, Any]:
    entries = tab.entries["data"]
    lists = {name: list(entries[name]) for name in _COLUMN_LISTS if entries.get(name)}
    others = (name for name in DataOptions.model_fields if name not in _COLUMN_LISTS)
    return {**lists, **stated(entries, DataOptions, others)}


def table_of(tab: Tab) -> Table:
    """Without a file, the task chooses the bundled example, as it does for the commands."""
    names = [*ReadOptions.model_fields, *([] if tab.data else ["task"])]
    options = DataOptions(**stated(tab.entries["data"], DataOptions, names))
    return tab.remembered(
        "table", (tab.data, options), lambda: read_data(tab.data and tab.data.path, options)
    )


def file_of_test(tab: Tab) -> Path | None:
    """The file that holds separate test rows, which is the data's own if only a sheet is named."""
    upload = tab.test or (tab.data if "test_sheet" in data_keywords(tab) else None)
    return upload.path if upload else None


def dataset_of(tab: Tab) -> Dataset:
    """The chosen recipe has a say in the split, as it has in `combine`."""
    recipe = RECIPES.get(typed(tab.entries["optimize"], "recipe"))
    options = DataOptions(**{"split": recipe.split if recipe else None, **data_keywords(tab)})
    key = tab.data, tab.test, options
    try:
        return tab.remembered("dataset", key, lambda: prepare(table_of(tab), options, file_of_test(tab)))
    except InputError as error:
        if not _is_question(asked := error.message):
            raise
        button = tr("Yes, use these inputs")  # @ignore and @inputs are one tick here, so the answers differ
        question = tr(
            t"Will you know that before the target is measured? "
            t"If not, remove its tick under @inputs. If so, press “{button}”."
        )
        raise InputError(Message(asked.id, asked.arguments | {"question": question}, asked.formats)) from None


def _is_question(message: Message | None) -> bool:
    return message is not None and "question" in message.arguments


def repeating_command(
    verb: str, data: Upload | None, test: Upload | None, record: type, keywords: dict
) -> str:
    """`keywords` are those that the library was given. It is to be run in the folder of the files."""
    options = {"test": test and test.path.name, **keywords, "jobs": None}
    for name, info in declared(record).items():
        if info.type == "boolean" and name in options:  # only the value that is not the default has a flag
            options[name] = None if (options[name] == "true") == info.default else not info.default
    files = [data.path.name] if data else []
    return repeat_command([verb, *(f"./{name}" if name[0] in "-~" else name for name in files)], options)


def show(tab: Tab, form: Form) -> dict[str, Any]:
    table = dataset = problem = None
    try:
        table = table_of(tab)
        dataset = dataset_of(tab)
    except InputError as error:
        problem = error.message
    shown: dict[str, Any] = {
        "reading": form.settings(DataOptions, ("header", "transpose", "encoding", "decimal", "outliers")),
        "table": table,
        "dataset": dataset,
    }
    (sheet,) = form.settings(DataOptions, ["sheet"])
    # Only a workbook that passed the reader's limits is opened for its sheets' names.
    if (table or (problem and "sheet" in problem.options) or sheet.value) and len(names := _sheets(tab)) > 1:
        shown["sheet"] = form.select("sheet", as_choices(names), default=tr("auto"))
    elif tab.data and tab.data.path.suffix.lower() == ".mat":
        shown["sheet"] = sheet
    else:
        shown["reading"].append(sheet)
    if table:
        shown["split"] = form.settings(DataOptions, ("test_size", "split", "seed"))
        shown["test_sheet"] = form.settings(DataOptions, ["test_sheet"])
        shown["series"] = _series_fields(tab, form, table)
        for name, default in _SINGLE_COLUMNS.items():
            (field,) = form.settings(DataOptions, [name])
            field.kind, field.choices, field.default = "select", as_choices(table.positions), default
            shown["split"].append(field)
        form.add("columns", cues=_ROLE_LISTS)
        shown["task"] = _task_field(form, dataset)
        shown["asks_for_class"] = problem is not None and "@task=classification" in problem.id
        shown["is_question"] = _is_question(problem)
        shown |= {"columns": _columns(tab, table), **_rows(tab, table, dataset)}
    if shown.get("asks_for_class"):  # the answers are a button and a tick here
        form.fields["columns"].error = tr(
            "The last column holds text. Is it the class to predict? If not, tick the target below."
        )
    elif problem:
        form.complain("data", problem)
    return shown


def _task_field(form: Form, dataset: Dataset | None) -> Field:
    (field,) = form.settings(DataOptions, ["task"])
    field.help = tr(
        "Regression predicts a quantity. Classification predicts a class, such as a kind of fault."
    )
    if dataset and not field.value:
        found = tr("classification") if dataset.schema.classes else tr("regression")
        field.default = tr(t"auto: {found}")
    return field


def _series_fields(tab: Tab, form: Form, table: Table) -> list[Field]:
    horizon, lags, history, known = form.settings(DataOptions, ("horizon", "lags", "target_history", "known"))
    lags.default = tr("auto") if horizon.value.strip("0 ") or history.value == "false" else tr("none")
    lags.choices = as_choices(["auto"])
    inputs = [name for name, (role, _) in _roles(tab, table).items() if role == "input"]
    known.kind, known.choices = "checks", dict.fromkeys([*inputs, *known.values], "")
    return [horizon, lags, history, *[known] * bool(known.choices)]


def _sheets(tab: Tab) -> list[str]:
    return tab.remembered("sheets", tab.data, lambda: sheet_names(tab.data.path) if tab.data else [])


def _chosen_roles(tab: Tab, table: Table) -> Roles:
    keywords = data_keywords(tab)
    return tab.remembered("roles", (tab.data, keywords), lambda: choose_roles(table, DataOptions(**keywords)))


def _roles(tab: Tab, table: Table) -> Mapping[str, tuple[str, str]]:
    """Each column's role and the reason. While the library objects, only what was ticked is known."""
    keywords = data_keywords(tab)
    try:
        return _chosen_roles(tab, table).reasons
    except InputError:
        roles = dict.fromkeys(table.positions, "ignored")
        roles |= dict.fromkeys(keywords.get("inputs", table.positions), "input")
        roles |= dict.fromkeys(keywords.get("ignore", ()), "ignored")
        roles |= dict.fromkeys(keywords.get("target", ()), "target")
        return {name: (roles[name], "") for name in table.positions}


def _columns(tab: Tab, table: Table) -> list[dict[str, Any]]:
    empty, guessed = table.frame.isna().sum(), "target" not in data_keywords(tab)
    columns = []
    for name, (role, why) in _roles(tab, table).items():
        if getattr(why, "options", ()):  # on the page, ticks stand for those options
            why = tr("the last column of numbers") if role == "target" and guessed else tr("your choice")
        columns.append({"name": name, "role": role, "why": why, "empty": empty[name]})
    return columns


def _rows(tab: Tab, table: Table, dataset: Dataset | None) -> dict[str, Any]:
    parts = np.full(len(table.frame), "unused" if dataset else "", dtype=object)
    if dataset:
        parts[np.isin(table.row_numbers, dataset.train.row_numbers)] = "train"
        if not file_of_test(tab):
            parts[np.isin(table.row_numbers, dataset.test.row_numbers)] = "test"
    last = (len(parts) - 1) // _ROWS_PER_PAGE
    page = min(int(typed(tab.entries["data"], "page") or 0), last)
    rows = slice(page * _ROWS_PER_PAGE, (page + 1) * _ROWS_PER_PAGE)
    frame = table.frame.iloc[rows, :_MOST_COLUMNS_SHOWN]
    cells = frame.astype(object).where(frame.notna(), "").map(_cell_text).to_numpy().tolist()
    return {
        "names": list(frame),
        "rows": list(zip(table.row_numbers[rows], parts[rows], cells, strict=True)),
        "page": page,
        "last_page": last,
        "stripes": _stripes(parts),
    }


def _stripes(parts: np.ndarray) -> list[tuple[str, float, float]]:
    """Each run of equal values, with its start and width in percent. A long table is sampled evenly."""
    shown = parts[np.linspace(0, len(parts) - 1, min(len(parts), _MOST_STRIPES)).round().astype(int)]
    runs, start = [], 0.0
    for part, group in groupby(shown):
        width = 100 * len(list(group)) / len(shown)
        runs.append((str(part), round(start, 3), round(width, 3)))
        start += width
    return runs


def _cell_text(cell: object) -> str:
    return f"{cell:.10g}" if isinstance(cell, float) else text_of(cell)


def enter(tab: Tab, name: str, values: list[str]) -> None:
    entries = tab.entries["data"]
    if name == "inputs":
        return _tick_inputs(tab, values)
    if name == "target":
        for other in "inputs", "ignore", "known":
            entries[other] = [column for column in entries.get(other, ()) if column not in values]
    elif name in ReadOptions.model_fields and name not in ("decimal", "outliers"):
        _forget_columns(tab)  # they may now be others
    elif name == "task" and not tab.data:
        _forget_columns(tab)  # so may the example
    entries[name] = values


def _tick_inputs(tab: Tab, ticked: list[str]) -> None:
    """An unticked column is ignored. The inputs are named only if one would otherwise be left out."""
    entries, table = tab.entries["data"], table_of(tab)

    def inputs() -> list[str]:
        return [name for name, (role, _) in _roles(tab, table).items() if role == "input"]

    entries["ignore"] = [name for name in (*entries.get("ignore", ()), *inputs()) if name not in ticked]
    entries["inputs"], entries["known"] = [], [name for name in entries.get("known", ()) if name in ticked]
    if set(ticked) != set(inputs()):
        entries["inputs"] = ticked


def _confirm_inputs(tab: Tab, _: str) -> None:
    tab.entries["data"]["inputs"] = [column.name for column in _chosen_roles(tab, table_of(tab)).inputs]


def _forget_columns(tab: Tab, _: str = "") -> None:
    for name in *_COLUMN_LISTS, *_SINGLE_COLUMNS:
        tab.entries["data"].pop(name, None)


def _use(tab: Tab, data: Upload | None) -> None:
    """A file of the same name is taken for a corrected one, and keeps every choice."""
    if not (data and tab.data and data.path.name == tab.data.path.name):
        entries, tab.test = tab.entries["data"], None
        tab.entries["data"] = {name: entries[name] for name in ("test_size", "seed") if name in entries}
    tab.has_data, tab.data = True, data


def _use_classes(tab: Tab, _: str) -> None:
    enter(tab, "task", ["classification"])


def _use_class_example(tab: Tab, _: str) -> None:
    _use(tab, None)
    _use_classes(tab, "")


ACTIONS = {
    "example": lambda tab, _: _use(tab, None),
    "class-example": _use_class_example,
    "classes": _use_classes,
    "no-test": lambda tab, _: setattr(tab, "test", None),
    "automatic": _forget_columns,
    "confirm": _confirm_inputs,
    "page": lambda tab, page: enter(tab, "page", [str(max(int(page), 0))]),
}
UPLOADS = {"data": _use, "test": lambda tab, upload: setattr(tab, "test", upload)}
