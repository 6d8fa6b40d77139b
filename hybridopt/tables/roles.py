"""What each column is for, and why."""

import re
from dataclasses import dataclass, field, replace

import numpy as np

from hybridopt.errors import InputError
from hybridopt.options import ColumnOptions, DataOptions
from hybridopt.tables import traits
from hybridopt.tables.cells import Sort, sort_of
from hybridopt.tables.dates import is_sorted
from hybridopt.tables.grid import listed, quoted
from hybridopt.tables.header import UNIT
from hybridopt.tables.leaks import leak_warning
from hybridopt.tables.names import pick_columns
from hybridopt.tables.schema import Schema
from hybridopt.tables.table import BLANK, COUNTER, KIND_LETTERS, Column, Table

_REMARKS = re.compile(r"(?i)remarks?|notes?|comments?|source|units?|备注|说明|注释?|单位|来源")
_COUNTS_ROWS, _CONSTANT, _EMPTY = "only counts the rows", "never changes", "is empty"
_LARGEST = 1e100  # of a column's largest value, and of one over it: squared errors must fit a float


@dataclass
class Roles:
    """`reasons` holds each column's role (input, target, group, time or ignored) and why it has it."""

    inputs: list[Column]
    targets: list[Column]
    group: Column | None = None
    time: Column | None = None  # dates by which the rows are sorted
    newest_first: bool = False
    reasons: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def choose_roles(table: Table, options: ColumnOptions) -> Roles:
    """The options decide; the other columns are inputs unless there is a reason against it."""
    lags, horizon = (options.lags, options.horizon) if isinstance(options, DataOptions) else (0, 0)
    is_series = bool(lags or horizon)
    _require_samples_in_rows(table, options)
    targets, inputs, ignored = (
        pick_columns(getattr(options, name), table.positions, f"--{name}")
        for name in ("target", "inputs", "ignore")
    )
    groups = pick_columns([options.group] if options.group else [], table.positions, "--group")
    if len(groups) > 1:
        raise InputError(f"--group takes one column, not {listed(groups)}.")
    if clash := [name for name in targets if name in (*ignored, *groups)]:
        raise InputError(f"{quoted(clash[0])} is a target, so it cannot also be in --ignore or --group.")

    roles = Roles([], [])
    objections = _objections(table, targets)
    reasons = dict.fromkeys(ignored, ("ignored", "named in --ignore"))
    reasons |= dict.fromkeys(groups, ("group", "named in --group"))
    if targets:
        reasons |= dict.fromkeys(targets, ("target", "named in --target"))
    else:
        targets = [_last_column(table, {*reasons, *inputs}, objections)]
        reasons[targets[0]] = ("target", "the last column of numbers; --target chooses another")
    if not is_series and (both := [name for name in inputs if name in targets]):
        roles.notes.append(f"{quoted(both[0])} is a target, so it is not used as an input.")
    stated = [name for name in inputs if name not in (*targets, *ignored)]
    reasons |= dict.fromkeys(stated, ("input", "named in --inputs"))
    roles.group = table.column(groups[0]) if groups else None
    _find_time(table, roles, ignored, is_series)

    rest = [name for name in table.positions if name not in reasons]
    if not inputs and not is_series and all(name in objections for name in rest):
        # With nothing else to go by, 1, 2, 3 ... is the x of a curve.
        objections = {name: why for name, why in objections.items() if why != _COUNTS_ROWS}
    left_out: dict[str, list[str]] = {}
    for name in rest:
        if roles.time and name == roles.time.name:
            reasons[name] = ("time", "its dates put the rows in order")
        elif inputs:
            reasons[name] = ("ignored", "not in --inputs")
        elif name in objections:
            reasons[name] = ("ignored", objections[name])
            left_out.setdefault(objections[name], []).append(quoted(name))
        else:
            is_text = table.column(name).kind == "category"
            reasons[name] = ("input", f"{table.frame[name].nunique()} categories" if is_text else "numbers")
    for why, names in left_out.items():
        roles.notes.append(f"Left out, because {'each' if len(names) > 1 else 'it'} {why}: {listed(names)}.")

    roles.reasons = {name: reasons[name] for name in table.positions}
    roles.inputs = [table.column(name) for name, (role, _) in roles.reasons.items() if role == "input"]
    roles.targets = [replace(table.column(name), layout=_layout(table, objections)) for name in targets]
    _check(table, roles, is_series)
    require_workable_sizes(table, roles)
    numeric = [column.name for column in roles.inputs if column.kind == "number"]
    if not horizon:  # with one, only earlier rows' inputs are read
        roles.notes += filter(None, (leak_warning(table.frame, numeric, name) for name in targets))
    return roles


def require_workable_sizes(table: Table, roles: Roles) -> None:
    for name in (column.name for column in (*roles.targets, *roles.inputs) if column.kind == "number"):
        values = table.frame[name].to_numpy()
        row = np.fmax(np.abs(values), 0).argmax()
        if abs(values[row]) > _LARGEST or 0 < abs(values[row]) < 1 / _LARGEST:
            raise InputError(
                f"{table.source}: {quoted(name)} reaches {values[row]:g} in row {table.row_numbers[row]}, "
                f"and a column's largest size must be from {1 / _LARGEST:g} to {_LARGEST:g}. "
                "Use another unit, or empty the cells that stand for no value."
            )


def describe_reading(table: Table, roles: Roles) -> list[str]:
    """How the table was read, in a few lines."""
    inputs, targets = ([column.name for column in columns] for columns in (roles.inputs, roles.targets))
    lines = [
        f"{table.source}: {len(table.frame):,} rows" + (f" ({table.origin})." if table.origin else "."),
        f"Target{'s' * (len(targets) > 1)}: {listed(targets, 12)}",
        f"Inputs ({len(inputs)}): {listed(inputs, 12) or 'only the earlier values of the target'}",
    ]
    if roles.time:
        lines.append(f"Time: {roles.time.name}, {'newest' if roles.newest_first else 'oldest'} first")
    return lines


def _require_samples_in_rows(table: Table, options: ColumnOptions) -> None:
    rows, columns = table.frame.shape
    if options.transpose or options.header or options.inputs or columns < max(rows + 1, 8):
        return
    first = table.frame.iloc[:, 0]
    labelled = first.dtype.kind == "O" and first.dropna().is_unique
    unnamed = not table.has_header or all(sort_of(name) != Sort.WORD for name in list(table.positions)[1:])
    if (columns > 2 * rows and (rows < 20 or not table.has_header)) or (labelled and unnamed and rows < 20):
        raise InputError(
            f"{table.source} has {rows} rows and {columns:,} columns. If each sample is a column, "
            "add --transpose. If each is a row, say so by naming the --inputs."
        )


def _objections(table: Table, targets: list[str]) -> dict[str, str]:
    """The columns that are no inputs unless the user says so, each with the reason."""
    found = {}
    predictions, aside = traits.earlier_predictions(list(table.positions)), traits.beside_the_table(table)
    for name, cells in table.frame.items():
        if cells.first_valid_index() is None and name not in table.problems:
            found[name] = _EMPTY
        elif name in aside:
            found[name] = "stands beside the table"
        elif name in predictions and (predictions[name] in targets or not targets):
            found[name] = f"comes from earlier predictions of {quoted(predictions[name])}"
        elif traits.is_constant(cells) and name not in table.problems:
            found[name] = _CONSTANT
        elif cells.dtype.kind == "M":
            found[name] = "holds dates"
        elif cells.dtype.kind == "O" and traits.is_labels(cells):
            found[name] = "holds text that hardly repeats"
        elif traits.is_counter(table, name):
            found[name] = _COUNTS_ROWS
    return found


def _last_column(table: Table, taken: set[str], objections: dict[str, str]) -> str:
    """Notes and the like are passed over, but not a column that may be a target gone wrong."""
    free = [name for name in table.positions if name not in taken]
    for name in reversed(free):
        why, is_text = objections.get(name), table.column(name).kind == "category"
        if (why or is_text) and (UNIT.fullmatch(name) or _REMARKS.fullmatch(name)):
            continue
        if (why in (_EMPTY, _CONSTANT) and not is_text) or (is_text and not why):
            raise InputError(
                f"The last column of {table.source}, {quoted(name)}, {why or 'holds text'}, so it cannot be "
                "the target. Name the column to predict with --target."
            )
        if not why or (why == _COUNTS_ROWS and not traits.is_named_as_counter(name)):
            return name
    raise InputError(
        f"{table.source} has no column of numbers to predict. See `hybridopt inspect`, --header and --target."
    )


def _find_time(table: Table, roles: Roles, ignored: list[str], is_series: bool) -> None:
    frame = table.frame
    kept = [name for name in table.positions if name not in ignored]
    dates = [
        name for name in kept if table.column(name).kind == "date" and not traits.is_constant(frame[name])
    ]
    # A series may be sorted only within its groups; `runs_backwards` refuses one that is not even that.
    times = [name for name in dates if is_sorted(frame[name])] or (dates if is_series else [])
    first = frame.columns[0]
    if times:
        roles.time = table.column(times[0])
        roles.newest_first = Schema(
            (), (), lags=1, group=roles.group if is_series else None, time=roles.time
        ).runs_backwards(frame)
    elif is_series and first in kept and traits.is_counter(table, first):
        roles.newest_first = frame[first].dropna().is_monotonic_decreasing
        if roles.newest_first:
            roles.notes.append(f"{quoted(first)} counts down, so the newest row is taken to be first.")


def _layout(table: Table, objections: dict[str, str]) -> str:
    letters = np.full(max(table.positions.values()), BLANK)
    for name, position in table.positions.items():
        special = {_COUNTS_ROWS: COUNTER, _EMPTY: BLANK}.get(objections.get(name, ""))
        letters[position - 1] = special or KIND_LETTERS[table.column(name).kind]
    return "".join(letters).rstrip(BLANK)


def _check(table: Table, roles: Roles, is_series: bool) -> None:
    for column in (*roles.targets, *roles.inputs):
        cells = table.frame[column.name]
        if problem := table.problems.get(column.name):
            raise InputError(problem)
        if cells.first_valid_index() is None:
            raise InputError(f"The column {quoted(column.name)} of {table.source} is empty.")
        if column in roles.targets and column.kind != "number":
            example = quoted(str(cells.dropna().iloc[0]))
            raise InputError(
                f"The target {quoted(column.name)} must hold numbers, not {example}. See --target."
            )
        if column in roles.targets and traits.is_constant(cells):
            raise InputError(
                f"The target {quoted(column.name)} never changes, so there is nothing to learn. See --target."
            )
        if column.kind == "category" and cells.nunique() > traits.MAX_CATEGORIES:
            raise InputError(
                f"{quoted(column.name)} has {cells.nunique():,} categories, "
                f"and the limit is {traits.MAX_CATEGORIES:,}."
            )
    if not roles.inputs and not is_series:
        raise InputError(
            f"{table.source} has no column that can be an input. Name some with --inputs, or add --lags to "
            f"predict {quoted(roles.targets[0].name)} from its own past."
        )
    if len(roles.inputs) > len(table.frame) > 4:
        roles.notes.append("There are more inputs than rows. If each sample is a column, add --transpose.")
