"""What each column is for, and why."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.options import ColumnOptions, DataOptions
from hybridopt.tables import traits
from hybridopt.tables.io.cells import Sort, sort_of
from hybridopt.tables.io.dates import in_time_order, one_way, times_of
from hybridopt.tables.io.grid import listed, quoted
from hybridopt.tables.io.header import UNIT
from hybridopt.tables.leaks import find_leak
from hybridopt.tables.names import pick_columns
from hybridopt.tables.odd_cells import (
    OddCells,
    cells_of,
    emptied,
    find_odd_cells,
    odd_cell_notes,
    short_rows_note,
)
from hybridopt.tables.table import BLANK, COUNTER, KIND_LETTERS, Column, Table
from hybridopt.tables.timing import (
    Timing,
    find_time_column,
    neighbours_in,
    site_of,
    stated_time,
    timing_by_neighbours,
)

_REMARKS = re.compile(r"(?i)remarks?|notes?|comments?|source|units?|备注|说明|注释?|单位|来源")
_COUNTS_ROWS, _CONSTANT, _EMPTY = "only counts the rows", "never changes", "is empty"
_WHY = {"time": "puts the rows in order", "group": "tells the series apart"}
_LARGEST = 1e100  # of a column's largest value, and of one over it: squared errors must fit a float


@dataclass
class Roles:
    """`reasons` holds each column's role (input, target, group, time, weights or ignored), and why."""

    inputs: list[Column]
    targets: list[Column]
    group: Column | None = None
    weights: Column | None = None
    time: Column | None = None
    site: Column | None = None  # tells apart the series of one table, whose lags must not mix
    timing: Timing = field(default_factory=Timing)
    odd_cells: OddCells = field(default_factory=dict)
    reasons: dict[str, tuple[str, str]] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    question: str = ""  # which the user must answer before any training

    def trusted_cells(self, table: Table) -> pd.DataFrame:
        """The table without its odd cells, and without the values of rows in which they may have shifted."""
        return emptied(
            emptied(table.frame, self.odd_cells), cells_of(table.short_rows, self.inputs + self.targets)
        )


def choose_roles(table: Table, options: ColumnOptions) -> Roles:
    """The options decide; the other columns are inputs unless there is a reason against it."""
    lags, horizon = (options.lags, options.horizon) if isinstance(options, DataOptions) else (0, 0)
    is_series = bool(lags or horizon)
    _require_samples_in_rows(table, options)
    targets, inputs, ignored = (
        pick_columns(getattr(options, name), table.positions, f"--{name}")
        for name in ("target", "inputs", "ignore")
    )
    special = {role: _one_column(table, options, role) for role in ("time", "group", "weights")}
    reasons = dict.fromkeys(ignored, ("ignored", "named in --ignore"))
    reasons |= {column.name: (role, f"named in --{role}") for role, column in special.items() if column}
    if clash := [name for name in targets if name in reasons]:
        option = reasons[clash[0]][1].split()[-1]
        raise InputError(tr(t"{clash[0]:quoted} is a target, so it cannot also be in {option}."))

    roles = Roles([], [], special["group"], special["weights"], special["time"])
    objections = _objections(table, targets)
    if targets:
        reasons |= dict.fromkeys(targets, ("target", "named in --target"))
    else:
        targets = [_last_column(table, {*reasons, *inputs}, objections)]
        reasons[targets[0]] = ("target", "the last column of numbers; --target chooses another")
    if not is_series and (both := [name for name in inputs if name in targets]):
        roles.notes.append(tr(t"{both[0]:quoted} is a target, so it is not used as an input."))
    for name in table.positions:
        if name in inputs and name not in (*targets, *ignored):
            reasons[name] = ("input", "named in --inputs")
        elif name not in reasons and (inputs or name in objections):
            reasons[name] = ("ignored", "not in --inputs" if inputs else objections[name])
        elif name not in reasons:
            is_text = table.column(name).kind == "category"
            reasons[name] = ("input", f"{table.frame[name].nunique()} categories" if is_text else "numbers")

    def with_role(wanted: str) -> list[Column]:
        return [table.column(name) for name in table.positions if reasons[name][0] == wanted]

    roles.inputs, roles.targets = with_role("input"), list(map(table.column, targets))
    _check(table, roles)
    require_workable_sizes(table, roles)
    group = [roles.group.name] if roles.group and is_series else []
    examine_rows(table, roles, is_series, [*ignored, *group])
    if not inputs:
        reasons |= _ordering_columns(table, roles, reasons, is_series)
    for role, column in ("time", roles.time), ("group", roles.site):
        if column and reasons[column.name][0] == "ignored":
            reasons[column.name] = role, _WHY[role]

    left_out: dict[str, list[str]] = {}
    for name, why in objections.items():
        if reasons[name] == ("ignored", why):
            left_out.setdefault(why, []).append(quoted(name))
    roles.notes[:0] = [
        f"Left out, because {'each' if len(names) > 1 else 'it'} {why}: {listed(names)}."
        for why, names in left_out.items()
    ]
    roles.reasons = {name: reasons[name] for name in table.positions}
    roles.inputs = with_role("input")
    roles.targets = [replace(target, layout=_layout(table, objections)) for target in roles.targets]
    _require_inputs(table, roles, is_series)
    if not horizon:  # with one, only earlier rows' inputs are read
        _look_for_leaks(table, roles, answered=bool(inputs))
    return roles


def _one_column(table: Table, options: ColumnOptions, option: str) -> Column | None:
    typed = getattr(options, option)
    names = pick_columns([typed] if typed else [], table.positions, f"--{option}")
    if len(names) > 1:
        raise InputError(tr(t"--{option} takes one column, not {listed(names)}."))
    return table.column(names[0]) if names else None


def examine_rows(table: Table, roles: Roles, is_series: bool = False, ignored: Sequence[str] = ()) -> None:
    """Given the inputs and targets, add to `roles` the odd cells and how the rows lie in time."""
    inputs, targets = _names(roles.inputs), _names(roles.targets)
    if not table.keeps_outliers:
        numeric = [column.name for column in (*roles.inputs, *roles.targets) if column.kind == "number"]
        roles.odd_cells = find_odd_cells(roles.trusted_cells(table), numeric)
        roles.notes += odd_cell_notes(table, table.frame, roles.odd_cells)
    if table.short_rows:
        roles.notes.append(short_rows_note(table, table.short_rows))

    others = [*ignored, *targets, *_names([roles.weights] if roles.weights else [])]
    names = [name for name in table.positions if name not in others]
    timing, doubtful = (
        (stated_time(table, roles.time.name), []) if roles.time else find_time_column(table, names)
    )
    counters = [] if timing else [name for name in names if traits.is_counter(table, name)]
    if is_series and not timing:
        first = table.frame.columns[0]
        backwards = first in counters and table.frame[first].dropna().is_monotonic_decreasing
        timing = Timing(None, True, backwards, "the rows are a series")
        if backwards:
            roles.notes.append(tr(t"{first:quoted} counts down, so the newest row is taken to be first."))
    elif not timing:
        doubtful += [name for name in counters if not table.frame[name].dropna().is_monotonic_increasing]
        frame = roles.trusted_cells(table)
        swept = [
            name for name in counters[:1] if name not in inputs and _is_swept(frame, name, inputs, targets)
        ]
        timing = timing_by_neighbours(table, frame, [*swept, *inputs], targets, doubtful)
    roles.timing, roles.time = timing, table.column(timing.column) if timing.column else None
    if is_series and timing.column and not roles.group:
        site = site_of(table, timing.column, others)
        roles.site = table.column(site) if site else None


def _ordering_columns(
    table: Table, roles: Roles, reasons: dict[str, tuple[str, str]], is_series: bool
) -> dict[str, tuple[str, str]]:
    """The time and a first column that counts up are inputs only if they are what the experiment varies."""
    frame, time = roles.trusted_cells(table), roles.timing.column
    others, targets = [name for name in _names(roles.inputs) if name != time], _names(roles.targets)
    found = {}
    for name, (role, why) in reasons.items():
        is_time, cells = name == time and role in ("input", "ignored"), frame[name]
        if not (is_time or why == _COUNTS_ROWS):
            continue
        if cells.dtype.kind != "f" or cells.nunique() < 5:  # the hours of the day, or two years' harvests
            swept = role == "input" and cells.nunique() <= min(cells.count() / 5, 100)
        elif is_series or not others:
            swept = not is_series
        elif is_time:
            order = in_time_order(cells.to_numpy())
            swept = any(neighbours_in(frame, others, y, order).target_follows_order() for y in targets[:5])
        else:
            in_doubt = table.has_header and not roles.timing.in_time
            swept = _is_swept(frame, name, others, targets, in_doubt)
        if swept:
            found[name] = ("input", why if role == "input" else "numbers")
        elif is_time:
            found[name] = ("time", _WHY["time"])
    return found


def _is_swept(
    frame: pd.DataFrame, name: str, inputs: list[str], targets: list[str], in_doubt: bool = False
) -> bool:
    """Whether a column that counts up is a quantity. `in_doubt`, one that does not begin at 0 or 1 is."""
    if traits.is_named_as_counter(name) or traits.is_named_as_quantity(name):
        return not traits.is_named_as_counter(name)
    rows = [neighbours_in(frame, inputs, y, in_time_order(frame[name].to_numpy())) for y in targets[:5]]
    from_one = frame[name].min() in (0, 1)
    if rows[0].sorted_by_target:  # a rank would give the target away
        return not from_one and rows[0].inputs_say_little()
    return any(one.target_follows_order() for one in rows) or (
        in_doubt and not (from_one or rows[0].has_replicates)
    )


def _look_for_leaks(table: Table, roles: Roles, answered: bool) -> None:
    frame = roles.trusted_cells(table)
    numeric = [column.name for column in roles.inputs if column.kind == "number"]
    for target in _names(roles.targets):
        if leak := find_leak(frame, numeric, target, alone=len(roles.inputs) == 1):
            if not leak.exact:
                roles.notes.append(leak.message)
            elif not answered:
                roles.question = roles.question or leak.message


def _names(columns: list[Column]) -> list[str]:
    return [column.name for column in columns]


def split_of(roles: Roles, stated: str | None) -> tuple[str, str]:
    """Whether rows are split at random or in order, and a sentence that says why."""
    split = stated or ("ordered" if roles.timing.in_time else "random")
    why = "--split says so" if stated else roles.timing.why
    return split, f"Split: {'at random' if split == 'random' else 'forward in time'}, because {why}."


def require_workable_sizes(table: Table, roles: Roles) -> None:
    for name in (column.name for column in (*roles.targets, *roles.inputs) if column.kind == "number"):
        values = table.frame[name].to_numpy()
        row = np.fmax(np.abs(values), 0).argmax()
        if abs(values[row]) > _LARGEST or 0 < abs(values[row]) < 1 / _LARGEST:
            raise InputError(
                tr(
                    t"{table.source}: {name:quoted} reaches {values[row]:g} in row {table.row_numbers[row]}, "
                    t"and a column's largest size must be from {1 / _LARGEST:g} to {_LARGEST:g}. "
                    t"Use another unit, or empty the cells that stand for no value."
                )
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
        order = "newest first" if roles.timing.backwards else "oldest first"
        in_order = one_way(np.diff(times_of(table.frame[roles.time.name].dropna()))) == 1
        lines.append(f"Time: {roles.time.name}, {order if in_order else 'by which the rows are sorted'}")
    if roles.site:
        lines.append(f"Each value of {roles.site.name} is a series of its own.")
    if roles.weights:
        lines.append(f"Weights: {roles.weights.name}")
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
            tr(
                t"{table.source} has {rows} rows and {columns:,} columns. If each sample is a column, "
                t"add @transpose=true. If each is a row, say so by naming the @inputs."
            )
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
        elif traits.numbers_replicates(cells):
            found[name] = "only numbers the replicates"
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
                tr(
                    t"The last column of {table.source}, {name:quoted}, {why or 'holds text'}, so it cannot be "
                    t"the target. Name the column to predict with @target."
                )
            )
        if not why or (why == _COUNTS_ROWS and not traits.is_named_as_counter(name)):
            return name
    raise InputError(
        tr(
            t"{table.source} has no column of numbers to predict. See `hybridopt inspect`, @header and @target."
        )
    )


def _layout(table: Table, objections: dict[str, str]) -> str:
    letters = np.full(max(table.positions.values()), BLANK)
    for name, position in table.positions.items():
        special = {_COUNTS_ROWS: COUNTER, _EMPTY: BLANK}.get(objections.get(name, ""))
        letters[position - 1] = special or KIND_LETTERS[table.column(name).kind]
    return "".join(letters).rstrip(BLANK)


def _check(table: Table, roles: Roles) -> None:
    for column in (*roles.targets, *roles.inputs):
        cells = table.frame[column.name]
        if problem := table.problems.get(column.name):
            raise InputError(problem)
        if cells.first_valid_index() is None:
            raise InputError(tr(t"The column {column.name:quoted} of {table.source} is empty."))
        if column in roles.targets and column.kind != "number":
            example = quoted(str(cells.dropna().iloc[0]))
            raise InputError(
                tr(t"The target {column.name:quoted} must hold numbers, not {example}. See @target.")
            )
        if column in roles.targets and traits.is_constant(cells):
            raise InputError(
                tr(
                    t"The target {column.name:quoted} never changes, so there is nothing to learn. See @target."
                )
            )


def _require_inputs(table: Table, roles: Roles, is_series: bool) -> None:
    for name in (column.name for column in roles.inputs if column.kind == "category"):
        if (count := table.frame[name].nunique()) > traits.MAX_CATEGORIES:
            raise InputError(
                tr(
                    t"{name:quoted} has {count:,} categories, and the limit is {traits.MAX_CATEGORIES:,}. "
                    t"Merge the rare ones, or leave the column out with @ignore."
                )
            )
    if not roles.inputs and not is_series:
        raise InputError(
            tr(
                t"{table.source} has no column that can be an input. Name some with @inputs, or add @lags to "
                t"predict {roles.targets[0].name:quoted} from its own past."
            )
        )
    if len(roles.inputs) > len(table.frame) > 4:
        roles.notes.append(
            tr("There are more inputs than rows. If each sample is a column, add @transpose=true.")
        )
