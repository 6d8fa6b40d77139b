"""Workbooks (xlsx, xls, ods), known by their content rather than their name, and the choice of a sheet."""

import re
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.parsers import expat

import python_calamine as calamine

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.tables.io.cells import Sort, sort_of
from hybridopt.tables.io.grid import HEAD_ROWS, Grid, require_bytes, require_size
from hybridopt.tables.names import pick_one

_CHUNK = 1 << 22
_FAR_CELL = re.compile(rb' r="(?:[A-Z]{2}|[A-Z]\d{6})')
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')
_DAMAGE = (calamine.CalamineError, zipfile.BadZipFile, zlib.error, expat.ExpatError, EOFError, RuntimeError)
_PLAIN = frozenset({float, type(None)})


def survey(path: Path) -> tuple[str, bool]:
    """The format, and whether cells may be merged."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return "xls", True
    with zipfile.ZipFile(path) as archive:
        require_bytes(sum(part.file_size for part in archive.infolist()), tr(t"{path.name}, once unpacked,"))
        if "content.xml" in archive.namelist():
            _check_ods_span(archive, path.name)
            return "ods", False
        sheets = [name for name in archive.namelist() if re.fullmatch(r"xl/worksheets/[^/]+\.xml", name)]
        has_merges = False
        for name in sheets:
            reaches_far = False
            for chunk in _chunks(archive, name):
                has_merges |= b"mergeCell " in chunk
                reaches_far = reaches_far or bool(_FAR_CELL.search(chunk))
            if reaches_far:  # one stray cell makes calamine allocate the whole rectangle up to it
                _check_xlsx_span(_chunks(archive, name), path.name)
    return "xlsx", has_merges


def _chunks(archive: zipfile.ZipFile, name: str) -> Iterator[bytes]:
    with archive.open(name) as part:
        overlap = b""
        while chunk := part.read(_CHUNK):
            yield overlap + chunk
            overlap = chunk[-200:]


def _check_xlsx_span(chunks: Iterator[bytes], source: str) -> None:
    rows = columns = 0
    for chunk in chunks:
        if cells := _FILLED_CELL.findall(chunk):
            letters = {column for column, _ in cells}
            numbers = (sum((code - 64) * 26**i for i, code in enumerate(name[::-1])) for name in letters)
            rows, columns = max(rows, int(cells[-1][1])), max(columns, *numbers)
            require_size(rows, columns, source)


def _check_ods_span(archive: zipfile.ZipFile, source: str) -> None:
    """One element can stand for a million rows."""
    row = column = widest = 0

    def count(tag: str, attributes: dict[str, str]) -> None:
        nonlocal row, column, widest
        if tag == "table:table":
            row = widest = 0
        elif tag == "table:table-row":
            row, column = row + int(attributes.get("table:number-rows-repeated", 1)), 0
        elif tag.endswith("table-cell"):
            column += int(attributes.get("table:number-columns-repeated", 1))
            if "office:value-type" in attributes:
                widest = max(widest, column)
                require_size(row, widest, source)

    parser = expat.ParserCreate()
    parser.StartElementHandler = count
    with archive.open("content.xml") as content:
        parser.ParseFile(content)


def read_workbook(path: Path, sheet: str | None, sheet_option: str) -> Grid:
    try:
        form, has_merges = survey(path)
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            chosen, notes = _choose(book, sheet, has_merges, path.name, sheet_option)
    except calamine.PasswordError:
        raise InputError(tr(t"{path.name} is protected by a password. Save a copy without one.")) from None
    except _DAMAGE as error:
        raise InputError(
            tr(t"{path.name} cannot be read as a workbook ({error}). Open it in Excel, and save it as .xlsx.")
        ) from None
    source, sheet = path.name, chosen.name
    place = tr(t"{source}, sheet '{sheet}'")
    rows = _rows(chosen, place)
    for (top, left), (bottom, right) in (chosen.merged_cell_ranges or ()) if has_merges else ():
        if left == right and top < len(rows) and left < len(rows[top]):  # it holds for each of its rows
            for row in rows[top + 1 : bottom + 1]:
                row[left] = rows[top][left]
    return Grid(rows, place, tr(t"{form} workbook, sheet '{sheet}'"), notes, lettered=True)


def sheet_names(path: Path) -> list[str]:
    """Empty for a file that is not a workbook, or not one that can be opened."""
    try:
        survey(path)
        with path.open("rb") as file, calamine.CalamineWorkbook.from_filelike(file) as book:
            return book.sheet_names
    except (InputError, *_DAMAGE):
        return []


def _choose(
    book: Any, wanted: str | None, has_merges: bool, source: str, option: str
) -> tuple[Any, list[str]]:
    def load(name: str) -> Any:
        return book.get_sheet_by_name(name, load_merged_cells=has_merges)

    if wanted is not None:
        return load(pick_one(wanted, book.sheet_names, tr("sheet"))), []
    worksheets = [about for about in book.sheets_metadata if about.typ == calamine.SheetTypeEnum.WorkSheet]
    shown = [about.name for about in worksheets if about.visible == calamine.SheetVisibleEnum.Visible]
    likeness, chosen = dict[str, int](), None
    for sheet in map(load, shown):
        if sheet.end is not None:
            likeness[sheet.name] = _table_likeness(_rows(sheet, source, HEAD_ROWS))
            chosen = sheet if likeness[sheet.name] == max(likeness.values()) else chosen
    if chosen is None:
        raise InputError(tr(t"{source} is empty."))
    if len(names := [name for name in likeness if likeness[name] == likeness[chosen.name]]) > 1:
        raise InputError(
            tr(t"{source} has several sheets with data: {names:quoted 20}. Choose one with @{option}.")
        )
    sheet, others = chosen.name, [name for name in likeness if name != chosen.name]
    note = tr(t"The table is on sheet '{sheet}'. Not read: {others:quoted 5}. @{option} chooses another.")
    return chosen, [note] if others else []


def _table_likeness(rows: list[list[Any]]) -> int:
    """0 for prose, 1 for a list of single numbers, and 2 for rows of them."""
    counts = [sum(sort_of(cell) == Sort.NUMBER for cell in row) for row in rows]
    return 2 if sum(map(bool, counts)) > 20 else min(max(counts, default=0), 2)


def _rows(sheet: Any, place: str, most: int | None = None) -> list[list[Any]]:
    """With `most`, only that many rows from where the sheet's content begins."""
    if sheet.end is None:
        raise InputError(tr(t"{place} is empty."))
    require_size(sheet.end[0] + 1, sheet.end[1] + 1, place)
    rows = sheet.to_python(skip_empty_area=bool(most), nrows=most, preserve_errors=True, empty_as_none=True)
    for row in rows:
        if not _PLAIN.issuperset(map(type, row)):
            row[:] = map(_plain, row)
    return rows


def _plain(cell: Any) -> Any:
    if isinstance(cell, str):
        return cell.strip() or None
    return cell.value if isinstance(cell, calamine.CellError) else cell
