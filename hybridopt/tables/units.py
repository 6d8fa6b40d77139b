"""The unit that a file states for a column."""

import re
import unicodedata

SHARE = "% read as a share"  # 12% in a cell is 0.12, while 12 under a header of % stays 12
_BRACKETED = re.compile(r".*?[(\[（]\s*([^\s()\[\]（）]{1,12})\s*[)\]）]")
_SPELLINGS = {"lbs": "lb", "hr": "h", "hrs": "h", "sec": "s", "mins": "min", "days": "d", "day": "d"}
_SPELLINGS |= {
    "°c": "c",
    "°f": "f",
    "千克": "kg",
    "公斤": "kg",
    "克": "g",
    "米": "m",
    "毫米": "mm",
    "天": "d",
}


def unit_in_name(name: str) -> str:
    """The kg of `mass (kg)`."""
    found = _BRACKETED.fullmatch(name)
    return found[1] if found else ""


def unit_under_name(cell: str) -> str:
    """From a second row of the header, which may as well hold the names in another language."""
    return unit_in_name(cell) or (cell if re.fullmatch(r"\S{1,8}", cell) and cell.strip("-–—/") else "")


def same_unit(one: str, other: str) -> bool:
    """Letter case counts only where it parts milli from mega."""
    keys = [unicodedata.normalize("NFKC", unit) for unit in (one, other)]
    if {key[:1] for key in keys} == {"m", "M"} and keys[0][1:].lower() in ("pa", "w", "v", "j", "n", "ω"):
        return keys[0][1:] != keys[1][1:] and keys[0].lower() == keys[1].lower()  # mpa is a lazy MPa
    return len({_SPELLINGS.get(key.lower(), key.lower()) for key in keys}) == 1
