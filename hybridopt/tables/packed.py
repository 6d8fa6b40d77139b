"""A look inside a zipped workbook, to refuse what would fill the memory before it is unpacked."""

import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from xml.parsers import expat

from hybridopt.errors import InputError
from hybridopt.tables.grid import MAX_BYTES, require_size

_CHUNK = 1 << 22
_FAR_CELL = re.compile(rb' r="(?:[A-Z]{2}|[A-Z]\d{6})')
_FILLED_CELL = re.compile(rb' r="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>')


def survey(path: Path) -> tuple[str, bool]:
    """The format, and whether cells may be merged."""
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return "xls", True
    with zipfile.ZipFile(path) as archive:
        if (size := sum(part.file_size for part in archive.infolist())) > MAX_BYTES:
            raise InputError(
                f"{path.name} unpacks to {size // 10**6:,} MB, and the limit is {MAX_BYTES // 10**6} MB. "
                "Save the sheet that you need as .csv."
            )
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
