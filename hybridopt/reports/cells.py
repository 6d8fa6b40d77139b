"""How a value looks in a table, on a page, in the terminal or in JSON."""

import math
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from hybridopt.i18n import shown

_KEYS = (
    *("best_simple", "finding", "kind", "lags", "model", "role", "rows", "simple_methods", "source"),
    *("split", "stage", "status", "stop_reason"),
)


def json_values(value: Any) -> Any:
    """`value` with its prose as the reader should see it. Programs read the words under `_KEYS`."""
    if isinstance(value, Mapping):
        return {key: item if key in _KEYS else json_values(item) for key, item in value.items()}
    return list(map(json_values, value)) if isinstance(value, list | tuple) else shown(value)


def is_number(value: object) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def numeric_columns(rows: Sequence[Sequence[object]], count: int) -> list[bool]:
    """Which of the `count` columns hold only numbers, and so are set to the right."""
    return [all(row[place] is None or is_number(row[place]) for row in rows) for place in range(count)]


def format_cell(value: object) -> str:
    """Four significant digits for a float, nothing for None or NaN, and anything else as it is."""
    if value is None:
        return ""
    if not isinstance(value, Real) or isinstance(value, Integral):
        return str(value)
    number = float(value)
    if math.isnan(number):
        return ""
    if number == 0 or 999.95 <= abs(number) < 1e6:
        return f"{number + 0:.0f}"
    if 1e-3 <= abs(number) < 1e3:
        return f"{number:#.4g}"
    return f"{number:.2e}".replace("e+0", "e").replace("e+", "e").replace("e-0", "e-")
