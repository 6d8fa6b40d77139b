"""Targets that are classes: telling them from quantities, and their labels as the user typed them."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import Message, tr
from hybridopt.protocols import Indices
from hybridopt.tables import traits
from hybridopt.tables.io.cells import MISSING_NUMBER, category_key, quantity_of, text_of
from hybridopt.tables.table import Table

MAX_CLASSES = 100
_FEW_VALUES = 20
_CLASS_NAME = re.compile(
    r"(?i)((.*[\W_]|.*(?-i:[a-z](?=[A-Z])))?(class(es)?|labels?|type|category|grade|species)"
    r"([\W_]?(id|no\.?|code|number)|[\W_]of[\W_].*)?|.*(类别|标签|类型|分类|种类|等级|类)(号|编号|代码)?)"
    r"\s*([(（].*[)）])?"
)


def holds_classes(table: Table, targets: Sequence[str], stated: str | None, notes: list[str]) -> bool:
    """Whether the target is a class. Where that is a guess, a note says how to get the other task."""
    name, cells = targets[0], table.frame[targets[0]].dropna()
    is_text = any(table.column(target).kind == "category" for target in targets)
    if stated == "regression" or cells.dtype.kind == "M":
        return False
    if stated or is_text:
        if len(targets) > 1:
            raise InputError(
                tr(t"Classes need a single target, not {targets:quoted 5}. Make one run for each @target.")
            )
        if traits.is_labels(cells):
            raise InputError(
                tr(
                    t"The values of the target {name:quoted} hardly repeat, so they cannot be classes. "
                    t"See @target and @task."
                )
            )
        return True
    if len(targets) > 1 or (cells % 1).any() or traits.is_labels(cells):
        return False
    count = cells.nunique()
    if set(cells) == {0, 1} or (_CLASS_NAME.fullmatch(name) and count <= MAX_CLASSES):
        notes.append(tr(t"{name:quoted} is read as classes. If it is a quantity, use @task=regression."))
        return True
    if count <= _FEW_VALUES:
        notes.append(
            tr(
                t"{name:quoted} holds only {count} different whole numbers, and is read as a quantity. "
                t"If they are classes, use @task=classification."
            )
        )
    return False


def labels_of(table: Table, name: str) -> pd.Series:
    """A column as text. A number gets the spelling that it first has, such as 01 or TRUE."""
    cells = table.frame[name]
    if cells.dtype.kind != "f":
        return cells
    firsts, typed = cells.reset_index(drop=True).dropna().drop_duplicates(), table.originals.get(name, cells)
    return cells.map({value: text_of(typed.iloc[row]) for row, value in firsts.items()}).astype("str")


def classes_in(labels: pd.Series) -> tuple[str, ...]:
    """In order, with 2 before 10."""
    found, name = list(labels.dropna().unique()), str(labels.name)
    if not 2 <= (count := len(found)) <= MAX_CLASSES:
        raise InputError(
            tr(
                t"Classes in {name:quoted}: {count:,}. "
                t"There must be more than one class, and at most {MAX_CLASSES}."
            )
        )

    def order(label: str) -> tuple[object, ...]:
        key = _key(label)
        if isinstance(key, float):
            return 0, key, label
        return 1, re.sub(r"\d+", lambda digits: digits[0].zfill(20), label), label

    return tuple(sorted(found, key=order))


def _key(label: str) -> float | str:
    """Equal for 1, 01, 1.0 and true, and for the spellings of one word."""
    number = quantity_of(label, ".")
    return number.value if number and not number.unit else category_key(label)


def class_numbers(labels: pd.Series, classes: Sequence[str]) -> Indices:
    """Each label's place among the classes; -1 for an empty or an unknown one."""
    places = {_key(label): place for place, label in enumerate(classes)}
    codes, texts = pd.factorize(labels)
    found = [classes.index(text) if text in classes else places.get(_key(text), -1) for text in texts]
    return np.array([*found, -1])[codes]


def label_values(classes: Sequence[str]) -> np.ndarray:
    """The labels as truth values or numbers if nothing of their spelling is lost, and else as text."""
    if set(classes) == {"False", "True"}:
        return np.array([label == "True" for label in classes])
    numbers = pd.to_numeric(np.array(classes, dtype=object), errors="coerce")
    return (
        numbers if list(map(text_of, numbers.tolist())) == list(classes) else np.array(classes, dtype=object)
    )


def without_new_classes(
    labels: pd.Series, classes: Sequence[str], source: str, notes: list[str]
) -> pd.Series:
    """A class that the model has never seen is emptied, and named in a note."""
    new = labels.notna() & (class_numbers(labels, classes) < 0)
    if len(named := labels[new & ~labels.str.lower().isin(MISSING_NUMBER)]):
        unseen, count = list(named.unique()), len(named)
        note = tr(
            t"{source} has classes that the model never saw, and cannot predict: {unseen:quoted 5}. "
            t"The scores leave out their rows ({count:,}), and so are too good for this table."
        )
        notes += [note] * (note not in notes)
    return labels.mask(new)


def class_counts(labels: pd.Series) -> dict[str, int]:
    counts = labels.value_counts()
    return {label: int(counts[label]) for label in classes_in(labels)}


def describe_classes(labels: pd.Series) -> Message:
    counts = [tr(t"{label} ({rows:,})") for label, rows in class_counts(labels).items()]
    return tr(t"Classes, with their rows: {counts:listed 12}")
