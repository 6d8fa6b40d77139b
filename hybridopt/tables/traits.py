"""Columns that are no inputs although they look like some: row counters, labels and earlier predictions."""

import re

import numpy as np
import pandas as pd

from hybridopt.tables.io.cells import spelling_key
from hybridopt.tables.names import unnamed
from hybridopt.tables.table import Table, unit_in_name

MAX_CATEGORIES = 1000
_COUNTER_NAME = re.compile(
    r"(sample|row|run|test|exp|experiment|record|case|specimen)?(id|no\.?|nr\.?|#|index|idx)|(sample|row|run)(number)?"
    r"|unnamed:\d+|.*(序号|编号)|(样本|试验|实验|行)号"
)
_REPLICATE_NAME = re.compile(
    r"(rep|replicate|replication|repeat|repetition)(id|no\.?|number)?|(平行|重复)(样|号)?"
)
_QUANTITY_NAME = re.compile(
    r".*(temp|press|speed|veloc|angle|wavel|freq|dose|depth|height|length|thick|load|volt|conc|distance|rpm).*"
    r"|ph|age|.*(度|压|速|角|波长|频率|剂量|距离|荷载|载荷|电流|含量|掺量|龄期)"
)
_PREDICTED = re.compile(
    r"(?P<a>.+?)(pred(ict(ed|ion)?)?|预测值?|hat)(earlier)*|(pred(ict(ed)?)?|预测)(?P<b>.+)"
)
_BESIDE_PREDICTIONS = {"outsidetrainingrange", "filledinputs", "stepsahead", "whyblank"}


def counts_up(values: np.ndarray) -> bool:
    """Whole numbers, no two alike, that mostly go up by one, or mostly down."""
    if len(values) < 3 or not _are_distinct_integers(values):
        return False
    steps = np.diff(values)
    return bool(max(np.mean(steps == 1), np.mean(steps == -1)) >= 0.8)


def _are_distinct_integers(values: np.ndarray) -> bool:
    return all(not (part % 1).any() and len(pd.unique(part)) == len(part) for part in (values[:50], values))


def is_named_as_counter(name: str) -> bool:
    return bool(_COUNTER_NAME.fullmatch(spelling_key(name)))


def is_named_as_quantity(name: str) -> bool:
    return bool(unit_in_name(name) or _QUANTITY_NAME.fullmatch(spelling_key(name)))


def numbers_replicates(cells: pd.Series) -> bool:
    """As an input, it would make the repeats of one setting look like different settings."""
    if not _REPLICATE_NAME.fullmatch(spelling_key(str(cells.name))):
        return False
    return cells.dtype.kind == "O" or set(cells.dropna()) == set(range(1, cells.nunique() + 1))


def is_counter(table: Table, name: str) -> bool:
    """Levels 1, 2, 3 ... of a designed experiment are not counters, unless they come first and in order."""
    values = table.frame[name].to_numpy()
    if values.dtype.kind != "f" or not _are_distinct_integers(values[:50][~np.isnan(values[:50])]):
        return False
    values = values[~np.isnan(values)]
    if len(values) < max(3, len(table.frame) / 2):
        return False
    first = name == table.frame.columns[0]
    index = first and table.has_header and name == unnamed(table.positions[name])
    if index or is_named_as_counter(name):
        return _are_distinct_integers(values)
    if first:
        shuffled = len(values) > 50 and values.min() in (0, 1) and np.ptp(values) == len(values) - 1
        return counts_up(values) or (shuffled and _are_distinct_integers(values))
    return len(values) >= 10 and values[0] in (0, 1) and bool((np.diff(values) == 1).all())


def is_constant(cells: pd.Series) -> bool:
    return cells.head(100).nunique() < 2 and cells.nunique() < 2


def is_labels(cells: pd.Series) -> bool:
    """Text with too few repeats to learn from."""
    return cells.nunique() > max(cells.count() / 2, 2)


def earlier_predictions(names: list[str]) -> dict[str, str]:
    """Columns such as y_pred, y_low and y_high, each with the column that they predict."""
    by_key = {spelling_key(name): name for name in names}
    found: dict[str, str] = {}
    for key, name in by_key.items():
        if (parts := _PREDICTED.fullmatch(key)) and (stem := parts["a"] or parts["b"]) in by_key:
            related = {f"{stem}low", f"{stem}high", f"{stem}set", *_BESIDE_PREDICTIONS} & by_key.keys()
            related |= {other for other in by_key if other.startswith(f"{stem}prob")}
            found |= dict.fromkeys([name, *map(by_key.__getitem__, related)], by_key[stem])
    return found


def beside_the_table(table: Table) -> set[str]:
    """Mostly empty columns without a name, or past a blank column: notes and scratch work."""
    aside: list[str] = []
    found = set()
    columns = list(table.positions.items())
    for place in reversed(range(1, len(columns))):
        name, position = columns[place]
        if 2 * table.frame[name].count() >= len(table.frame):
            break
        aside.append(name)
        if position > columns[place - 1][1] + 1:
            found.update(aside)
        elif name == unnamed(position) and table.frame[name].count() < len(table.frame) / 5:
            found.add(name)
    return found
