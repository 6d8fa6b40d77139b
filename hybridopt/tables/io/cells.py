"""What one cell means: a number as people type it, a mark for "no value", a date or a word."""

import datetime
import re
import unicodedata
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache
from numbers import Number
from typing import Any, NamedTuple

from hybridopt.tables.io.dates import looks_like_date

LONG_CODE = 1e15  # a float, and Excel, would lose digits of an identifier this long
ALWAYS_MISSING = frozenset({"", "nan", "n/a", "#n/a", "null", "<na>", "nat"})
DASHES = frozenset({"-", "--", "---", "–", "—", "——", "/", "\\"})
# In a column of categories, these can be meant.
MISSING_NUMBER = (
    ALWAYS_MISSING | DASHES | {"na", "n.a.", "none", "missing", "?", ".", "无", "空", "缺失", "缺测"}
)
_TRUTH = {"true": 1.0, "false": 0.0}
_FAULT = re.compile(r"#[A-Z][A-Z/0_]+[!?]|#{3,}|Err:\d+|(?i:[+-]?inf(inity)?)")
_INVISIBLE = re.compile("[\0\u200b\u200e\u200f\ufeff]")
_DEFUSED = re.compile(r"^'(?=\s*[=+\-@＝＋－＠])")
# The full-width comma is left alone: between digits it is a slip, and could stand for either mark.
_HALF_WIDTH = {code + 0xFEE0: code for code in range(0x21, 0x7F) if chr(code) != ","}
_HALF_WIDTH |= {ord(sign): ord("-") for sign in "−–"} | {ord("￥"): ord("¥")}
_WRITTEN = re.compile(
    r"(?P<sign>[+-]?)(?P<currency>[$€£¥]?) ?(?P<later_sign>-?)"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,]|[ '’](?=[0-9]{3}))*)"
    r"(?:[eEdD](?P<power>[+-]?[0-9]+))?(?P<minus>-?) ?"
    r"(?P<unit>[%‰$€£¥℃℉]|(?:°|[^\W\d])[^\W0-9]{0,5}(?:/\w{1,4})?|°)?"
)
_DIGITS = {
    ".": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[, '’]\d{3})+)(?:\.\d*)?"),
    ",": re.compile(r"(?:\d*|[1-9]\d{0,2}(?:[. '’]\d{3})+)(?:,\d*)?"),
}
_MARKED_DIGITS = re.compile(
    r"^[^\w\n]{0,3}?(\d[\d '’]*[.,][\d.,]*\d|\d+[.,]\d)(?:[eE][+-]?\d+|\W{0,2}| \S{1,6})$", re.M
)
_SCALES = {"%": -2, "‰": -3}


class Sort(IntEnum):
    EMPTY = 0
    NUMBER = 1
    NO_VALUE = 2  # such as NA or #DIV/0!
    ODD = 3  # begins like a number: a date, a slip, or a name such as 28d
    WORD = 4


class Quantity(NamedTuple):
    value: float
    unit: str = ""


def text_of(cell: Any) -> str:
    """A cell as tidy text: single spaces, composed accents, and 3 rather than 3.0."""
    if cell is None:
        return ""
    if isinstance(cell, float):
        return str(float(cell)).removesuffix(".0")
    if isinstance(cell, datetime.datetime):
        return str(cell).removesuffix(" 00:00:00")
    text = " ".join(_INVISIBLE.sub("", str(cell)).split())
    return _DEFUSED.sub("", unicodedata.normalize("NFC", text))


def spelling_key(text: str) -> str:
    """Equal for texts that differ only in letter case, spaces, underscores or the width of their letters."""
    return re.sub(r"[\s_]", "", unicodedata.normalize("NFKC", text_of(text))).casefold()


def category_key(text: str) -> str:
    """Equal for spellings of one word. Short codes, such as Co and CO, stay apart."""
    return spelling_key(text) if len(text) > 2 and text[0].isalpha() else text


def is_fault(text: str) -> bool:
    """Whether a formula or a program failed to give this cell a number."""
    return bool(_FAULT.fullmatch(text))


def quantity_of(text: str, decimal: str) -> Quantity | None:
    """The number in tidy text such as 1,234.5, (3.2), 12% or 7 kg. A percentage is a share, as in Excel."""
    if (truth := _TRUTH.get(text.lower())) is not None:
        return Quantity(truth)
    text = text.translate(_HALF_WIDTH)
    bracketed = text[:1] == "(" and text[-1:] == ")"
    parts = _WRITTEN.fullmatch(text[1:-1] if bracketed else text)
    if not parts or not _DIGITS[decimal].fullmatch(parts["digits"]):
        return None
    signs = "-" * bracketed + parts["sign"] + parts["later_sign"] + parts["minus"]
    unit = parts["currency"] + (parts["unit"] or "")
    digits = re.sub(rf"[^\d{decimal}]", "", parts["digits"]).replace(",", ".")
    if len(signs) > 1 or len(parts["power"] or "") > 3:
        return None
    value = float(f"{signs}{digits}e{int(parts['power'] or 0) + _SCALES.get(unit, 0)}")
    return Quantity(value, unit) if value - value == 0 else None


def decimal_votes(cells: Iterable[Any]) -> dict[str, int]:
    """For each decimal mark, the number of text cells that make sense with that mark alone."""
    votes = {".": 0, ",": 0}
    marked = (cell for cell in cells if type(cell) is str and ("." in cell or "," in cell))
    for digits in _MARKED_DIGITS.findall(re.sub(r"[^\S\n]", " ", "\n".join(marked))):
        fitting = [mark for mark, form in _DIGITS.items() if form.fullmatch(digits)]
        if len(fitting) == 1:
            votes[fitting[0]] += 1
    return votes


def likelier_decimal(votes: dict[str, int]) -> str | None:
    """None without evidence, or if both marks are in real use."""
    fewer, more = sorted(votes.values())
    return None if fewer == more or fewer > max(4, more / 5) else max(votes, key=votes.__getitem__)


def sort_of(cell: Any) -> Sort:
    if isinstance(cell, str):
        return _sort_of_text(cell)
    if cell is None:
        return Sort.EMPTY
    if isinstance(cell, Number):
        return Sort.NUMBER if cell == cell else Sort.NO_VALUE
    return Sort.ODD


@lru_cache(maxsize=4096)
def _sort_of_text(cell: str) -> Sort:
    if cell.isascii() and cell.removeprefix("-").replace(".", "", 1).isdigit():
        return Sort.NUMBER
    if not (text := text_of(cell)):
        return Sort.EMPTY
    if text.lower() in MISSING_NUMBER or is_fault(text):
        return Sort.NO_VALUE
    quantity = quantity_of(text, ".") or quantity_of(text, ",")
    if quantity and not any(map(str.isalpha, quantity.unit)):
        return Sort.NUMBER
    return Sort.ODD if re.match(r"[<>≤≥~+-]?\.?\d", text) or looks_like_date(text) else Sort.WORD
