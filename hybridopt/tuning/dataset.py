"""From a table to training and test rows. The test rows are set aside before anything is learnt."""

import hashlib
import os
import re
from dataclasses import dataclass, replace
from functools import cached_property
from importlib.resources import as_file, files
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.options import DataOptions
from hybridopt.protocols import Indices
from hybridopt.search.seeds import stream
from hybridopt.space import Floats
from hybridopt.tables.io.dates import in_time_order, times_of
from hybridopt.tables.io.read import read_table
from hybridopt.tables.matching import match_columns, require_known_categories
from hybridopt.tables.odd_cells import cells_of, emptied, find_odd_cells, odd_cell_notes, short_rows_note
from hybridopt.tables.roles import Roles, choose_roles, describe_reading, split_of
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter, row_identities
from hybridopt.tables.table import Table
from hybridopt.tasks.replicates import FOR_REPEATS, splitter_for


@dataclass(frozen=True, eq=False)
class Samples:
    X: Floats  # (rows, features), as `Schema.matrix` gives it
    y: Floats  # (rows, targets)
    row_numbers: Indices  # in the user's file
    weights: Floats | None = None  # all positive

    def __len__(self) -> int:
        return len(self.y)

    def __getitem__(self, rows: Indices) -> Samples:
        weights = None if self.weights is None else self.weights[rows]
        return Samples(self.X[rows], self.y[rows], self.row_numbers[rows], weights)


@dataclass(frozen=True, eq=False)
class Dataset:
    """What there is to learn. Searching and training look at `train` alone."""

    schema: Schema
    train: Samples
    test: Samples
    rows: RowSplitter  # over the training rows
    source: str
    reading: tuple[str, ...] = ()  # how the table was read and split, in a few lines
    notes: tuple[str, ...] = ()
    separate_test: bool = False

    @property
    def split(self) -> str:
        return "separate" if self.separate_test else "ordered" if self.rows.ordered else "random"

    @cached_property
    def digest(self) -> str:
        """Changes if any number or name that the dataset holds does."""
        digest = hashlib.sha256(repr(self.schema).encode())
        for array in self.train.X, self.train.y, self.test.X, self.test.y, self.rows.units:
            digest.update(array.tobytes())
        for extra in self.rows.settings, self.train.weights:
            digest.update(b"" if extra is None else extra.tobytes())
        if self.rows.ordered and not (self.schema.time or self.schema.is_series):  # nothing above shows it
            digest.update(b"ordered")
        return digest.hexdigest()[:16]


MIN_TRAINING_ROWS = 5
MAX_FEATURE_CELLS = 200_000_000


def read_data(data: Any, options: DataOptions) -> Table:
    """A path, DataFrame, array or Table as a Table; None is the bundled concrete example."""
    if data is None:
        with as_file(files("hybridopt") / "data" / "concrete.csv") as path:
            return replace(read_table(path, options), source="concrete.csv")
    return data if isinstance(data, Table) else read_table(data, options)


def read_test(test: Any, data: Any, options: DataOptions) -> Table | None:
    """The separate table of test rows, if there is one: `test`, or else another sheet of the file `data`."""
    if test is None and options.test_sheet is None:
        return None
    if test is None and not isinstance(data, str | os.PathLike):
        raise InputError(tr("@test_sheet needs a workbook: give one as the data, or as @test."))
    if isinstance(test, float | str) and re.fullmatch(r"0?\.\d+", str(test)):
        raise InputError(tr(t"@test takes a table. To set a share of the rows aside, use @test_size {test}."))
    try:
        return read_data(data if test is None else test, options.replace(sheet=options.test_sheet))
    except InputError as error:
        raise InputError(_about_the_test(str(error))) from None


def _about_the_test(message: str) -> str:
    return f"Test table: {message.replace('--sheet', '--test-sheet')}"


def prepare(data: Any, options: DataOptions, test: Any = None) -> Dataset:
    """Read `data` and split it. A `test` table replaces the split: all of `data` then trains."""
    table = read_data(data, options)
    return split_table(table, choose_roles(table, options), options, read_test(test, data, options))


def split_table(table: Table, roles: Roles, options: DataOptions, test: Table | None = None) -> Dataset:
    """`prepare`, for a table whose columns' roles are settled."""
    if roles.question:
        raise InputError(roles.question)
    schema = Schema(
        tuple(roles.inputs),
        tuple(roles.targets),
        table.has_header,
        options.lags,
        options.horizon,
        roles.group or roles.site,
        roles.time,
        roles.timing.backwards,
    )
    split, why = split_of(roles, options.split)
    ordered, notes = split == "ordered", [*table.notes, *roles.notes]
    _require_room(len(table.frame) * schema.feature_count, "these lags", "Use fewer lags.")
    if roles.group:
        _require_groups(table, roles.group.name, schema.target_names)
    frame = roles.trusted_cells(table)
    order = _oldest_first(frame, schema, roles)
    frame, row_numbers = frame.iloc[order], table.row_numbers[order]
    weights = _weights(frame, roles, row_numbers)
    usable = _usable_rows(frame, schema, table.source, notes)
    usable = usable if weights is None else usable[weights[usable] > 0]
    _require_rows(len(usable), "usable")
    splitter = splitter_for(frame.iloc[usable], schema, roles, ordered, notes)
    train, held_out = np.arange(len(usable)), np.arange(0)
    if test is None and options.test_size:
        parts = splitter.holdout(options.test_size, stream(options.seed, "test rows"))
        train, held_out = parts.train, parts.judged
        if splitter.settings is not None and (unused := len(usable) - len(train) - len(held_out)):
            notes.append(
                tr(t"Rows left out, because they have a replicate on the other side of the split: {unused}.")
            )
    _require_rows(len(train), "training")

    schema = schema.with_categories(frame.iloc[usable[train]])
    if schema.categories:
        widest = max(schema.categories, key=lambda name: len(schema.categories[name]))
        advice = f"Leave out '{widest}', which has {len(schema.categories[widest]):,} categories."
        _require_room(len(train) * sum(schema.levels), "a column per category", advice)
    everything = replace(_samples(frame, schema, row_numbers), weights=weights)
    training, testing = everything[usable[train]], everything[usable[held_out]]
    if test is not None:
        testing = _test_rows(test, schema, frame, notes)
        testing = _unseen(testing, training, schema.is_series, test.source, notes)
    notes += _uneven_dates(frame, schema) + _remarks(training, testing, roles.timing.in_time and not ordered)
    how = "from a separate table" if test is not None else "the last" if ordered else "drawn at random"
    how += f", whole groups of {roles.group.name}" if roles.group and test is None else ""
    counts = f"{len(training):,} rows train; " + (
        f"{len(testing):,} test ({how})." if len(testing) else "none test."
    )
    reading = (*describe_reading(table, roles), why, counts)
    rows = splitter.subset(train)
    return Dataset(schema, training, testing, rows, table.source, reading, tuple(notes), test is not None)


def _oldest_first(frame: pd.DataFrame, schema: Schema, roles: Roles) -> Indices:
    """Stacked sites are merged by their times, so that the last rows are the latest of all of them."""
    order = schema.order(frame)
    if roles.time and (roles.site or not schema.is_series):
        return order[in_time_order(times_of(frame[roles.time.name])[order])]
    return order


def _weights(frame: pd.DataFrame, roles: Roles, row_numbers: Indices) -> Floats | None:
    if not roles.weights:
        return None
    name, labelled = roles.weights.name, frame[[target.name for target in roles.targets]].notna().all(axis=1)
    weights = pd.to_numeric(frame[name], errors="coerce").to_numpy(dtype=float)
    if (wrong := labelled.to_numpy() & ~(weights >= 0)).any() or roles.weights.kind == "date":
        raise InputError(
            tr(
                t"The weights in '{name}' must be numbers of 0 or more. See row {row_numbers[wrong.argmax()]}."
            )
        )
    return weights


def _require_rows(count: int, kind: str) -> None:
    if count < MIN_TRAINING_ROWS:
        raise InputError(
            tr(t"Only {count} {kind} rows are left, and at least {MIN_TRAINING_ROWS} are needed to train.")
        )


def _require_groups(table: Table, group: str, targets: list[str]) -> None:
    """Merged cells read as one value and then gaps. Taken as a group, the gaps would part the real ones."""
    empty = (table.frame[group].isna() & table.frame[targets].notna().all(axis=1)).to_numpy()
    if empty.any():
        raise InputError(
            tr(
                t"The group column '{group}' of {table.source} is empty in row {table.row_numbers[empty][0]} "
                t"(empty cells: {empty.sum():,}). Give every row its group."
            )
        )


def _require_room(cells: int, cause: str, advice: str) -> None:
    if cells > MAX_FEATURE_CELLS:
        raise InputError(
            tr(t"With {cause} the table has over {MAX_FEATURE_CELLS:,} cells, the limit. {advice}")
        )


def _samples(frame: pd.DataFrame, schema: Schema, row_numbers: Indices) -> Samples:
    return Samples(schema.matrix(frame), frame[schema.target_names].to_numpy(dtype=float), row_numbers)


def _usable_rows(frame: pd.DataFrame, schema: Schema, source: str, notes: list[str]) -> Indices:
    labelled, has_history = (
        frame[schema.target_names].notna().all(axis=1).to_numpy(),
        schema.has_history(frame),
    )
    if count := (~labelled).sum():
        notes.append(
            tr(t"Rows of {source} without a target value, which are neither trained on nor scored: {count}.")
        )
    if count := (labelled & ~has_history).sum():
        notes.append(
            tr(
                t"Rows of {source} that lack the earlier target values for their lags, and are skipped: {count}."
            )
        )
    return np.flatnonzero(labelled & has_history)


def _test_rows(table: Table, schema: Schema, known: pd.DataFrame, notes: list[str]) -> Samples:
    """`known` is the main table, beside which the odd cells of a short test table show."""
    wanted = list(dict.fromkeys((*schema.required, *schema.targets)))
    dates = [schema.time] if schema.time and schema.time not in wanted else []
    frame = match_columns(table, wanted, by_name=schema.by_name, optional=dates)
    require_known_categories(table, frame, schema.categories)
    notes += map(_about_the_test, table.notes)
    if table.short_rows:
        notes.append(short_rows_note(table, table.short_rows))
        frame = emptied(frame, cells_of(table.short_rows, schema.inputs + schema.targets))
    if not table.keeps_outliers:
        numeric = {
            c.name: known[c.name].to_numpy() for c in (*schema.inputs, *schema.targets) if c.kind == "number"
        }
        odd = find_odd_cells(frame, numeric, numeric)
        notes += odd_cell_notes(table, frame, odd)
        frame = emptied(frame, odd)
    order = schema.order(frame)
    frame = frame.iloc[order]
    usable = _usable_rows(frame, schema, table.source, notes)
    if not len(usable):
        raise InputError(tr(t"{table.source} has no row that can be scored."))
    if schema.time and schema.time.kind == "date":
        early = (frame[schema.time.name] < known[schema.time.name].max()).to_numpy()[usable]
        if early.mean() > 0.5:  # the user's own choice, such as another site
            notes.append(
                tr("Most test rows are older than the last training row: this is no test of the future.")
            )
        elif early.any():
            notes.append(
                tr(t"Test rows older than the last training row, which are not scored: {early.sum()}.")
            )
            usable = usable[~early]
    return _samples(frame, schema, table.row_numbers[order])[usable]


def _unseen(test: Samples, train: Samples, is_series: bool, source: str, notes: list[str]) -> Samples:
    """The rows of a separate test table that neither copy nor replicate a training row."""

    def among_training(*parts: list[Floats]) -> np.ndarray:
        identities = row_identities(pd.DataFrame(np.block(list(parts))))
        return np.isin(identities[len(train) :], identities[: len(train)])

    left_out = among_training([train.X, train.y], [test.X, test.y])
    if left_out.all():
        raise InputError(
            tr(t"Every row of {source} is a copy of a training row, so it cannot test the model.")
        )
    if left_out.any():
        notes.append(
            tr(
                t"Test rows that are copies of training rows, and are left out of the score: {left_out.sum()}."
            )
        )
    replicates = among_training([train.X], [test.X]) & ~left_out & (not is_series)
    if (left_out | replicates).all():
        notes.append(tr(t"Every test row has the inputs of a training row. {FOR_REPEATS}"))
    elif replicates.any():
        notes.append(
            tr(t"Test rows that replicate a training row, and are left out of the score: {replicates.sum()}.")
        )
        left_out |= replicates
    return test[np.flatnonzero(~left_out)]


def _uneven_dates(frame: pd.DataFrame, schema: Schema) -> list[str]:
    steps = schema.time_steps(frame) if schema.is_series else np.empty(0)
    usual = np.median(steps) if len(steps) else 0
    if uneven := int(((abs(steps - usual) > usual / 2) | (steps == 0)).sum()):
        return [f"Lags count rows, not time. Steps at which the dates skip or repeat: {uneven}."]
    return []


def _remarks(train: Samples, test: Samples, shuffled_in_time: bool) -> list[str]:
    notes: list[str] = []
    if empty := int(np.isnan(train.X).sum() + np.isnan(test.X).sum()):
        notes.append(
            tr(
                t"Input cells that are empty, or hold a category that no training row has: {empty}. "
                t"They are filled from the training rows alone (the median, or the categories' shares)."
            )
        )
    if shuffled_in_time:
        notes.append(
            tr("The rows follow each other in time, so the scores of a random split are optimistic.")
        )
    return notes
