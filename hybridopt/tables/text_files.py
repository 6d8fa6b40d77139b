"""Text files: csv, tsv, and txt or dat with blanks between the values."""

import codecs
import csv
import io
import re
import warnings
from collections import Counter
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from hybridopt.errors import InputError
from hybridopt.options import ReadOptions
from hybridopt.tables.cells import Sort, decimal_votes, likelier_decimal, sort_of
from hybridopt.tables.grid import HEAD_ROWS, Grid, listed, require_size, require_width

HEAD_BYTES = 200_000  # a longer file's layout is learnt from this much, and pandas reads the rest
_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "gb18030", "cp1252")
_SEPARATORS = {
    ",": "commas",
    ";": "semicolons",
    "\t": "tabs",
    "|": "bars",
    "，": "full-width commas",
    " ": "blanks",
}
_LEADING_ZERO = re.compile(r"0\d+")


def read_text(path: Path, options: ReadOptions) -> Grid:
    size = path.stat().st_size
    if size > HEAD_BYTES:
        start = _parse(path, options, HEAD_BYTES)
        require_size(size * len(start.rows) // HEAD_BYTES, _usual_length(start.rows), path.name)
        if len(start.rows) > 2 * HEAD_ROWS + int(options.header if str(options.header).isdecimal() else 0):
            return start
    return _parse(path, options)


@dataclass(kw_only=True)
class _LongGrid(Grid):
    """The start of a long file. Its body comes from pandas' parser, unless its rows differ in length."""

    path: Path
    options: ReadOptions
    encoding: str

    def all_rows(self) -> list[list[Any]]:
        whole = _parse(self.path, self.options)
        self.rows, self.form = whole.rows, whole.form
        return self.rows

    def body(self, first: int) -> pd.DataFrame:
        body = self._regular_body(first)
        if body is None:
            self.all_rows()
            return super().body(first)
        require_size(*body.shape, self.place)
        return body.set_axis(range(first, first + len(body)))

    def _regular_body(self, first: int) -> pd.DataFrame | None:
        start = self.rows[first : first + HEAD_ROWS]
        width = len(start[0])
        require_width(width, self.place)
        if not self.separator.isascii() or any(len(row) not in (0, width) for row in start):
            return None
        codes = {c for row in start for c, cell in enumerate(row) if cell and _LEADING_ZERO.fullmatch(cell)}
        try:
            with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
                body = pd.read_csv(
                    self.path,
                    sep=r"\s+" if self.separator == " " else self.separator,
                    encoding=self.encoding,
                    decimal=self.options.decimal or likelier_decimal(decimal_votes(chain(*start))) or ".",
                    header=None,
                    skiprows=first,
                    dtype=dict.fromkeys(codes, "str") or None,
                    skip_blank_lines=False,
                    skipinitialspace=True,
                    keep_default_na=False,
                    na_values=[""],
                    compression=None,
                )
        except (pd.errors.ParserError, pd.errors.EmptyDataError, UnicodeError):
            return None
        # pandas pads a short row in silence, so empty cells at the end of a row call for a second look.
        last = max(c for row in start for c, cell in enumerate(row) if cell)
        if body.shape[1] != width or (body[last].hasnans and not self._is_rectangular(body, first)):
            return None
        return body

    def _is_rectangular(self, body: pd.DataFrame, first: int) -> bool:
        filled = body.notna().any(axis=1)
        if self.separator == " ":
            return bool(body.iloc[:, -1][filled].notna().all())
        above = sum(len(row) - 1 for row in self.rows[:first] if row)
        separators = self.path.read_bytes().count(self.separator.encode())
        return separators == above + filled.sum() * (body.shape[1] - 1)


def _parse(path: Path, options: ReadOptions, most_bytes: int | None = None) -> Grid:
    with path.open("rb") as file:
        text, encoding = _decode(file.read(most_bytes), options.encoding, path.name, whole=not most_bytes)
    if text.lstrip()[:1] in ("<", "{") and re.match(r'\s*(<(\?xml|!doctype|html|table)|\{\s*")', text, re.I):
        raise InputError(f"{path.name} is a web page, XML or JSON. Open it in Excel, and save it as .xlsx.")
    lines = io.StringIO(text, newline=None).readlines()
    separator = _separator(lines, options.decimal)
    require_size(
        len(lines), text.count(separator) // max(len(lines), 1) if separator != " " else 1, path.name
    )
    try:
        rows = _split_at_blanks(lines) if separator == " " else _split(lines, separator, whole=not most_bytes)
    except csv.Error as error:
        raise InputError(f"{path.name} is not a readable table: {error}.") from None
    form = f"text in {encoding.upper().removesuffix('-SIG')}, separated by {_SEPARATORS[separator]}"
    if most_bytes:
        return _LongGrid(
            rows[:-1], path.name, form, [], separator, path=path, options=options, encoding=encoding
        )
    return Grid(rows, path.name, form, separator=separator)


def _decode(content: bytes, encoding: str | None, name: str, whole: bool) -> tuple[str, str]:
    if encoding is None and content.isascii() and b"\0" not in content:
        encoding = "utf-8"  # every candidate reads it alike, so the detector need not be loaded
    elif encoding is None:
        import chardet

        encoding = chardet.detect(content, include_encodings=_ENCODINGS, max_bytes=len(content))["encoding"]
    if encoding is None:
        raise InputError(f"{name} is not a table in a known format. If it is text, state its --encoding.")
    try:
        "".encode(encoding)  # refuses codecs that are not for text
        text = codecs.getincrementaldecoder(encoding)().decode(content, final=whole)
    except LookupError:
        raise InputError(f"Unknown --encoding '{encoding}'. Try utf-8, gbk, utf-16 or cp1252.") from None
    except UnicodeError:
        raise InputError(
            f"{name} is not {encoding} text. State its --encoding, such as gbk or utf-8."
        ) from None
    return text.removeprefix("\ufeff"), codecs.lookup(encoding).name


def _separator(lines: list[str], decimal: str | None) -> str:
    if lines and (hint := re.fullmatch(r'"?sep=([,;\t|])"?\s*', lines[0])):
        return hint[1]
    start = [line.strip(" \n") for line in lines[: 2 * HEAD_ROWS] if line.strip() and line[:2] != "# "]
    start = [line for line in start if re.search(r"\d", line)][-30:] or start
    start = [re.sub(r" *([,;|\t]) *| +", lambda gap: gap[1] or " ", line) for line in start]
    bare = [re.sub(r'"[^"]*"', "", line) for line in start]
    if decimal == ",":
        bare = [re.sub(r"(?<=\d),(?=\d)", "", line) for line in bare]
    counts = {mark: sum(mark in line for line in bare) for mark in _SEPARATORS}
    found = [mark for mark, count in counts.items() if count and 2 * count >= max(counts.values())]
    if " " in found and all(re.fullmatch(r"[-+.,\deE\s]+", line) for line in bare[len(bare) // 2 :]):
        # Among bare numbers, a blank is no part of a value, unless it groups thousands.
        if not any(re.search(r"(?<![\d.,])\d{1,3} \d{3}\b", line) for line in bare) or found == [" "]:
            return " "
    if 2 * max(counts.values()) < len(bare) or not found:
        return ";" if decimal == "," else ","  # a single column
    if len(found) == 1:
        return found[0]
    import clevercsv  # slow to load, so only where there is a choice

    dialect = clevercsv.Sniffer().sniff("\n".join(start), delimiters=[m for m in found if m != " "])
    return dialect.delimiter if dialect and dialect.delimiter else found[0]


def _split(lines: list[str], separator: str, whole: bool) -> list[list[Any]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[list[Any]] = []
    for row in reader:
        if reader.line_num > len(rows) + 1 and whole and any(_holds_rows(c, separator) for c in row):
            raise csv.Error(f"a quotation mark in row {len(rows) + 1} is not closed")
        rows.append([cell.strip() or None for cell in row])
    return rows


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a quoted cell has swallowed the lines after it."""
    swallowed = [line.split(separator) for line in cell.split("\n")[1:]]
    return any(len(cells) > 1 and any(sort_of(c) == Sort.NUMBER for c in cells) for cells in swallowed)


def _split_at_blanks(lines: list[str]) -> list[list[Any]]:
    rows = [_words(line) if '"' in line else line.split() for line in lines]
    usual = _usual_length(rows)
    for number, row in enumerate(rows[: 2 * HEAD_ROWS]):
        commented = lines[number].lstrip().startswith(("#", "%"))
        if len(row) > usual or (commented):  # names with spaces, or behind a comment sign
            line = lines[number].strip().lstrip("#% ")
            ways = _words(line), re.split(r"\s{2,}|\t", line), re.split(r"\s+(?![(\[（])", line)
            named = next((names for names in ways if len(names) == usual), None)
            if named and sort_of(named[-1]) != Sort.NUMBER:
                rows[number] = named
            elif commented:
                rows[number] = [lines[number].strip()]
    return rows


def _words(line: str) -> list[Any]:
    return [word.strip('"') or None for word in re.findall(r'"[^"]*"|\S+', line)]


def _usual_length(rows: list[list[Any]]) -> int:
    lengths = Counter(len(row) for row in rows[: 2 * HEAD_ROWS] if Sort.NUMBER in map(sort_of, row))
    return max(lengths, key=lambda length: (lengths[length], length), default=1)


def check_lengths(grid: Grid, kept: pd.Index, header: int | None) -> None:
    """A row with a separator too many or too few has its values under the wrong names."""
    rows = {n: grid.rows[n] for n in kept[kept < len(grid.rows)].tolist()}
    usual = _usual_length(list(rows.values()))
    width = usual if header is None else len(grid.rows[header])
    blanks = grid.separator == " "
    if header is None and grid.separator == "," and usual == 2 and kept[0] and len(grid.rows[0]) == 1:
        if all(len(row) <= 2 and "".join(map(str, row)).lstrip("-").isdigit() for row in rows.values()):
            raise InputError(
                f"{grid.place} may be one column with decimal commas, or two without names. "
                "Add --decimal , for the first, or name both columns."
            )
    short = []
    for number, row in rows.items():
        if len(row) == width:
            continue
        if Sort.NUMBER in map(sort_of, row[width:]) or (blanks and len(row) < width):
            advice = (
                "Write NaN for an empty cell, and put names that hold spaces in quotes."
                if blanks
                else "Look for a stray separator or an unquoted decimal comma, or name every column."
            )
            others = "the other rows have" if header is None else f"the header (row {header + 1}) has"
            raise InputError(
                f"{grid.place}: row {number + 1} has {len(row)} values, but {others} {width}. {advice}"
            )
        if len(row) < usual and any(
            other for other in grid.rows[kept[0] if header is None else header][len(row) :]
        ):
            short.append(number + 1)
    if short:
        grid.notes.append(
            f"Rows with fewer than {usual} values, whose last cells are read as empty: {listed(short)}. "
            "Check that no separator is missing."
        )
