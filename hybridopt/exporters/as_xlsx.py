"""A workbook whose formulas compute the prediction from the weights on another sheet."""

import io
from typing import Any

from xlsxwriter.utility import xl_col_to_name

from hybridopt.errors import InputError
from hybridopt.exporters.blueprint import Blueprint, Input
from hybridopt.exporters.formulas import ROW, WEIGHTS_SHEET, Formulas
from hybridopt.graph import Affine, Trees
from hybridopt.i18n import tr
from hybridopt.tables.io.write import EXCEL_COLUMNS, EXCEL_ROWS, new_workbook, shown_width, write_text_cell

_MOST_WEIGHTS = 3_000_000
_EXCEL_1970 = 25_569
_WAY_OUT = "Export it with --format onnx, python or matlab"


def render(blueprint: Blueprint) -> bytes:
    formulas = _formulas_if_it_fits(blueprint)
    rows = max(100, min(1000, 4000 // len(blueprint.parts), 40_000 // len(formulas.cells)))
    content = io.BytesIO()
    with new_workbook(content) as book:
        _write_predict(book, blueprint, formulas, rows)
        _write_about(book, blueprint, rows)
        _write_weights(book, formulas)
    return content.getvalue()


def _formulas_if_it_fits(blueprint: Blueprint) -> Formulas:
    operations = [operation for part in blueprint.parts for operation in part.graph]
    if any(isinstance(operation, Trees) for operation in operations):
        raise InputError(
            tr(
                t"A workbook cannot hold this model, which contains decision trees. {_WAY_OUT}, "
                t"or train with @model dbn, bp, wnn or ridge."
            )
        )
    count = sum(operation.weights.size for operation in operations if isinstance(operation, Affine))
    if count <= _MOST_WEIGHTS:
        formulas = Formulas(blueprint)
        widest = max(formulas.width, 1 + max(len(values) for _, values in formulas.weights))
        if widest <= EXCEL_COLUMNS and len(formulas.weights) <= EXCEL_ROWS:
            return formulas
    raise InputError(
        tr(
            t"This model, with {count:,} weights in {len(blueprint.parts)} members, is too large for a workbook. "
            t"{_WAY_OUT}, or train a single network with @ensemble 1."
        )
    )


def _write_predict(book: Any, blueprint: Blueprint, formulas: Formulas, rows: int) -> None:
    sheet = book.add_worksheet("Predict")
    sheet.freeze_panes(1, 0)
    heading = book.add_format({"bold": True, "bottom": 1})
    result = book.add_format({"bg_color": "#E3F0F8", "bold": True})
    date = book.add_format({"num_format": "yyyy-mm-dd hh:mm"})
    names = [*(one.name for one in blueprint.inputs), *(f"{name}_pred" for name in blueprint.targets)]
    dates = {place for place, one in enumerate(blueprint.inputs) if one.kind == "date"}
    for place, name in enumerate(names):
        width = min(max(shown_width(name) + 3, 17 if place in dates else 12), 50)
        sheet.set_column(place, place, width, date if place in dates else None)
        write_text_cell(sheet, 0, place, name, heading)
    sheet.set_column(len(names), formulas.width - 1, 12, None, {"hidden": True, "level": 1})
    for cell in formulas.cells[len(blueprint.targets) :]:
        write_text_cell(sheet, 0, cell.column, cell.label, heading)

    for place, one in enumerate(blueprint.inputs):
        if one.kind != "category":
            sheet.write_number(1, place, one.median + (_EXCEL_1970 if place in dates else 0))
        else:
            write_text_cell(sheet, 1, place, one.categories[int(one.median)])
            choices = {"validate": "list", "source": f"={formulas.categories[place]}", "show_error": False}
            sheet.data_validation(1, place, rows, place, choices)
    for row in range(1, rows + 1):
        for cell in formulas.cells:
            text = cell.formula.replace(ROW, str(row + 1))
            # An empty stored result makes every program compute it, where a 0 would be believed.
            if cell.array_width:
                sheet.write_array_formula(
                    row, cell.column, row, cell.column + cell.array_width - 1, text, None, ""
                )
            else:
                sheet.write_formula(row, cell.column, text, result if cell.column < len(names) else None, "")


def _write_weights(book: Any, formulas: Formulas) -> None:
    sheet = book.add_worksheet(WEIGHTS_SHEET)
    sheet.set_column(0, 0, 36)
    for row, (label, values) in enumerate(formulas.weights):
        if label:
            write_text_cell(sheet, row, 0, label)
        write = write_text_cell if isinstance(values, tuple) else type(sheet).write_number
        for place, value in enumerate(values, 1):
            write(sheet, row, place, value)


def _write_about(book: Any, blueprint: Blueprint, rows: int) -> None:
    sheet = book.add_worksheet("About")
    sheet.set_column(0, 0, 32)
    sheet.set_column(1, 1, 70)
    last_input = xl_col_to_name(len(blueprint.inputs) - 1)
    lines = [
        ["A regression model exported by hybridopt (export format 1). It uses formulas only, and no macro."],
        [f"Type or paste values into columns A to {last_input} of the sheet Predict. Row 2 is an example."],
        [f"{rows:,} rows are ready. For more, copy a whole row and paste it below them."],
        ["An empty cell and an unseen category are filled from the training rows."],
        [f"Hidden columns after the predictions hold the workings, which read the sheet {WEIGHTS_SHEET}."],
        ["If no prediction shows, enable editing: Excel computes nothing in Protected View."],
        [],
        ["Input", "Values in training"],
        *([one.name, _extent(one)] for one in blueprint.inputs),
    ]
    for row, line in enumerate(lines):
        for place, text in enumerate(line):
            write_text_cell(sheet, row, place, text)


def _extent(one: Input) -> str:
    if one.kind == "category":
        return ", ".join(one.categories)
    if one.kind == "date":
        return "a date"
    return f"{one.low:.6g} to {one.high:.6g}" + ("; a row without it has no prediction" if one.needed else "")
