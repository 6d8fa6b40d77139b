"""Splitting lines of text into cells, and checking that each value is under its own name."""

import csv
import re
from collections import Counter
from typing import Any

import pandas as pd

from hybridopt.errors import InputError
from hybridopt.tables.cells import Sort, sort_of
from hybridopt.tables.grid import HEAD_ROWS, Grid
from hybridopt.tables.header import Layout

SEPARATORS = {
    ",": "commas",
    ";": "semicolons",
    "\t": "tabs",
    "|": "bars",
    "，": "full-width commas",
    " ": "blanks",
}


def find_separator(lines: list[str], decimal: str | None) -> str:
    if lines and (hint := re.fullmatch(r'"?sep=([,;\t|])"?\s*', lines[0])):
        return hint[1]
    start = [line[:2000].strip(" \n") for line in lines[: 2 * HEAD_ROWS] if line.strip() and line[:2] != "# "]
    start = [line for line in start if re.search(r"\d", line)][-30:] or start
    start = [re.sub(r" *([,;|\t]) *| +", lambda gap: gap[1] or " ", line) for line in start]
    bare = [re.sub(r'"[^"]*"', "", line) for line in start]
    if decimal == ",":
        bare = [re.sub(r"(?<=\d),(?=\d)", "", line) for line in bare]
    counts = {mark: sum(mark in line for line in bare) for mark in SEPARATORS}
    found = [mark for mark, count in counts.items() if count and 2 * count >= max(counts.values())]
    if " " in found and _are_bare_numbers(bare[len(bare) // 2 :]):
        return " "
    if 2 * max(counts.values()) < len(bare) or not found:
        return ";" if decimal == "," else ","  # a single column
    marks = [mark for mark in found if mark != " "] or [" "]
    if len(marks) == 1:
        return marks[0]
    import clevercsv  # slow to load, so only where there is a choice

    dialect = clevercsv.Sniffer().sniff("\n".join(start), delimiters=marks)
    return dialect.delimiter if dialect and dialect.delimiter else marks[0]


def _are_bare_numbers(lines: list[str]) -> bool:
    """Then a blank between two of them is no part of a value, unless it groups thousands."""
    text = "\n".join(lines)
    return bool(re.fullmatch(r"[-+.,\deE\s]+", text)) and not re.search(r"(?<![\d.,])\d{1,3} \d{3}\b", text)


def split_lines(lines: list[str], separator: str) -> list[list[Any]]:
    """Raises csv.Error."""
    return _split_at_blanks(lines) if separator == " " else _split(lines, separator)


def _split(lines: list[str], separator: str) -> list[list[Any]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    rows: list[list[Any]] = []
    for row in reader:
        if reader.line_num > len(rows) + 1 and any(_holds_rows(c, separator) for c in row):
            raise csv.Error(f"a quotation mark in row {len(rows) + 1} is not closed")
        rows.append([cell.strip() or None for cell in row])
    return rows


def _holds_rows(cell: str, separator: str) -> bool:
    """Whether a quoted cell has swallowed the lines after it."""
    swallowed = [line.split(separator) for line in cell.split("\n")[1:]]
    return any(len(cells) > 1 and any(sort_of(c) == Sort.NUMBER for c in cells) for cells in swallowed)


def _split_at_blanks(lines: list[str]) -> list[list[Any]]:
    rows = [_words(line) if '"' in line else line.split() for line in lines]
    usual = usual_length(rows)
    for number, row in enumerate(rows[: 2 * HEAD_ROWS]):
        commented = lines[number].lstrip().startswith(("#", "%"))
        if len(row) > usual or commented:  # names with spaces, or behind a comment sign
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


def usual_length(rows: list[list[Any]]) -> int:
    """Of the first rows that hold a number."""
    lengths = Counter(len(row) for row in rows[: 2 * HEAD_ROWS] if Sort.NUMBER in map(sort_of, row))
    return max(lengths, key=lambda length: (lengths[length], length), default=1)


def check_lengths(grid: Grid, kept: pd.Index, layout: Layout) -> list[int]:
    """A row with a separator too many or too few has its values under the wrong names.

    A long row is refused. The short rows are returned, unless all that they lack is text, such as a remark.
    """
    header = layout.header
    rows = {n: grid.rows[n] for n in kept[kept < len(grid.rows)].tolist()}
    usual = usual_length(list(rows.values()))
    width = usual if header is None else len(grid.rows[header])
    blanks = grid.separator == " "
    one_name = header is None and grid.separator == "," and usual == 2 and len(grid.rows[0]) == 1
    if (
        one_name
        and kept[0] == 1
        and all("".join(map(str, row)).lstrip("-").isdigit() for row in rows.values())
    ):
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
        lacking = grid.rows[kept[0] if header is None else header][len(row) :]
        remarks = len(row) > max(layout.numeric, default=0) and sort_of(row[-1]) == Sort.NUMBER
        if len(row) < usual and any(lacking) and not remarks:
            short.append(number)
    return short
