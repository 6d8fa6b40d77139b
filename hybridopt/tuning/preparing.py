"""From a table to training and test rows. The test rows are set aside before anything is learnt."""

import os
import re
from dataclasses import replace
from importlib.resources import as_file, files
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.options import DataOptions
from hybridopt.protocols import Indices
from hybridopt.search.seeds import stream
from hybridopt.tables.matching import match_columns
from hybridopt.tables.names import pick_columns
from hybridopt.tables.reading import read_table
from hybridopt.tables.roles import Roles, choose_roles, describe_reading
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter, join_units, row_identities
from hybridopt.tables.table import Table
from hybridopt.tuning.task import Samples, Task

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
        raise InputError("--test-sheet needs a workbook: give one as the data, or as --test.")
    if isinstance(test, float | str) and re.fullmatch(r"0?\.\d+", str(test)):
        raise InputError(f"--test takes a table. To set a share of the rows aside, use --test-size {test}.")
    try:
        return read_data(data if test is None else test, options.replace(sheet=options.test_sheet))
    except InputError as error:
        raise InputError(_about_the_test(str(error))) from None


def _about_the_test(message: str) -> str:
    return f"Test table: {message.replace('--sheet', '--test-sheet')}"


def prepare(data: Any, options: DataOptions, test: Any = None) -> Task:
    """Read `data` and split it. A `test` table replaces the split: all of `data` then trains."""
    table = read_data(data, options)
    return split_table(table, choose_roles(table, options), options, read_test(test, data, options))


def split_table(table: Table, roles: Roles, options: DataOptions, test: Table | None = None) -> Task:
    """`prepare`, for a table whose columns' roles are settled."""
    schema = _schema(table, roles, options)
    ordered = options.split == "ordered" or (options.split is None and bool(schema.is_series or roles.time))
    notes = [*table.notes, *roles.notes]
    _require_room(len(table.frame) * schema.feature_count, "these lags", "Use fewer lags.")
    if roles.group:
        _require_groups(table, roles.group.name, schema.target_names)
    step = -1 if schema.newest_first else 1
    frame, row_numbers = table.frame[::step], table.row_numbers[::step]
    usable = _usable_rows(frame, schema, table.source, notes)
    _require_rows(len(usable), "usable")
    units = _units(frame.iloc[usable], schema, notes)
    splitter = RowSplitter(units, ordered, 0 if roles.group else options.horizon)
    train, held_out = np.arange(len(usable)), np.arange(0)
    if test is None and options.test_size:
        split = splitter.holdout(options.test_size, stream(options.seed, "test rows"))
        train, held_out = split.train, split.judged
    _require_rows(len(train), "training")

    schema = schema.with_categories(frame.iloc[usable[train]])
    if schema.categories:
        widest = max(schema.categories, key=lambda name: len(schema.categories[name]))
        advice = f"Leave out '{widest}', which has {len(schema.categories[widest]):,} categories."
        _require_room(len(train) * sum(schema.levels), "a column per category", advice)
    everything = _samples(frame, schema, row_numbers)
    training = everything[usable[train]]
    testing = everything[usable[held_out]] if test is None else _test_rows(test, schema, notes)
    notes += _uneven_dates(frame, schema) + _remarks(schema, training, testing, ordered, test is not None)
    how = "from a separate table" if test is not None else "the last" if ordered else "drawn at random"
    how += f", whole groups of {roles.group.name}" if roles.group and test is None else ""
    split_line = f"{len(training):,} rows train; " + (
        f"{len(testing):,} test ({how})." if len(testing) else "none test."
    )
    reading = (*describe_reading(table, roles), split_line)
    return Task(schema, training, testing, splitter.subset(train), table.source, reading, tuple(notes))


def _schema(table: Table, roles: Roles, options: DataOptions) -> Schema:
    schema = Schema(
        tuple(roles.inputs),
        tuple(roles.targets),
        table.has_header,
        options.lags,
        options.horizon,
        roles.group,
        roles.time,
        roles.newest_first,
    )
    if not schema.is_series:
        return schema
    # Dates that are in order only inside each group still tell which way a file runs.
    ignored = pick_columns(options.ignore, table.positions, "--ignore")
    columns = (table.column(name) for name in table.positions if name not in ignored)
    dates = (
        c for c in columns if c.kind == "date" and c != roles.group and table.frame[c.name].nunique() > 1
    )
    schema = replace(schema, time=roles.time or next(dates, None))
    return replace(schema, newest_first=schema.runs_backwards(table.frame))


def _require_rows(count: int, kind: str) -> None:
    if count < MIN_TRAINING_ROWS:
        raise InputError(
            f"Only {count} {kind} rows are left, and at least {MIN_TRAINING_ROWS} are needed to train."
        )


def _require_groups(table: Table, group: str, targets: list[str]) -> None:
    """Merged cells read as one value and then gaps. Taken as a group, the gaps would part the real ones."""
    empty = (table.frame[group].isna() & table.frame[targets].notna().all(axis=1)).to_numpy()
    if empty.any():
        raise InputError(
            f"The group column '{group}' of {table.source} is empty in row {table.row_numbers[empty][0]} "
            f"(empty cells: {empty.sum():,}). Give every row its group."
        )


def _require_room(cells: int, cause: str, advice: str) -> None:
    if cells > MAX_FEATURE_CELLS:
        raise InputError(f"With {cause} the table has over {MAX_FEATURE_CELLS:,} cells, the limit. {advice}")


def _samples(frame: pd.DataFrame, schema: Schema, row_numbers: Indices) -> Samples:
    return Samples(schema.matrix(frame), frame[schema.target_names].to_numpy(dtype=float), row_numbers)


def _usable_rows(frame: pd.DataFrame, schema: Schema, source: str, notes: list[str]) -> Indices:
    labelled, has_history = (
        frame[schema.target_names].notna().all(axis=1).to_numpy(),
        schema.has_history(frame),
    )
    if count := (~labelled).sum():
        notes.append(
            f"Rows of {source} without a target value, which are neither trained on nor scored: {count}."
        )
    if count := (labelled & ~has_history).sum():
        notes.append(
            f"Rows of {source} that lack the earlier target values for their lags, and are skipped: {count}."
        )
    return np.flatnonzero(labelled & has_history)


def _units(frame: pd.DataFrame, schema: Schema, notes: list[str]) -> Indices:
    """In a series, equal rows at different times are separate events rather than duplicates."""
    names = dict.fromkeys(c.name for c in (*schema.inputs, *schema.targets, schema.time) if c)
    copies = np.arange(len(frame)) if schema.is_series else row_identities(frame[list(names)])
    if not schema.group:
        return copies
    groups = row_identities(frame[[schema.group.name]])
    joined = join_units(copies, groups)
    # A row that many groups have in common, such as the origin of a curve, would chain them all into one.
    if np.bincount(joined).max() > max(len(frame) / 2, int(np.bincount(groups).max())):
        notes.append(
            f"Most groups of {schema.group.name} have rows in common, so equal rows may lie on both sides of "
            "a split. The groups stay whole."
        )
        return groups
    return joined


def _test_rows(table: Table, schema: Schema, notes: list[str]) -> Samples:
    wanted = list(dict.fromkeys((*schema.required, *schema.targets)))
    dates = [schema.time] if schema.time and schema.time not in wanted else []
    frame = match_columns(table, wanted, by_name=schema.by_name, optional=dates)
    notes += map(_about_the_test, table.notes)
    step = -1 if schema.runs_backwards(frame) else 1
    frame = frame[::step]
    usable = _usable_rows(frame, schema, table.source, notes)
    if not len(usable):
        raise InputError(f"{table.source} has no row that can be scored.")
    return _samples(frame, schema, table.row_numbers[::step])[usable]


def _uneven_dates(frame: pd.DataFrame, schema: Schema) -> list[str]:
    steps = schema.time_steps(frame) if schema.is_series else np.empty(0)
    usual = np.median(steps) if len(steps) else 0
    if uneven := int(((abs(steps - usual) > usual / 2) | (steps == 0)).sum()):
        return [f"Lags count rows, not time. Steps at which the dates skip or repeat: {uneven}."]
    return []


def _remarks(schema: Schema, train: Samples, test: Samples, ordered: bool, separate_test: bool) -> list[str]:
    notes = []
    if empty := int(np.isnan(train.X).sum() + np.isnan(test.X).sum()):
        notes.append(
            f"Input cells that are empty, or hold a category that no training row has: {empty}. "
            "They are filled from the training rows alone (the median, or the categories' shares)."
        )
    if schema.is_series and not ordered:
        notes.append(
            "A random split of a series puts test targets among the training inputs: scores are optimistic."
        )
    if separate_test:
        identities = row_identities(pd.DataFrame(np.block([[train.X, train.y], [test.X, test.y]])))
        if shared := np.isin(identities[len(train) :], identities[: len(train)]).sum():
            notes.append(f"Test rows that are copies of training rows, and flatter the test score: {shared}.")
    return notes
