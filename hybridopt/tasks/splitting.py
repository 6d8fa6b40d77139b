"""Which rows must stay on one side of a split: replicates, groups, and rows of the same time."""

import numpy as np
import pandas as pd

from hybridopt.i18n import tr
from hybridopt.protocols import Indices
from hybridopt.tables.replicates import near_identities
from hybridopt.tables.roles import Roles
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter, join_units, row_identities
from hybridopt.tasks.base import Task

FOR_REPEATS = tr("The score is for repeats of known settings, and not for new settings.")
_FEWEST_SETTINGS = 10
_LONGEST_TIE = 0.25  # of the rows; a longer run of equal times has to be cut


def splitter_for(
    task: Task, frame: pd.DataFrame, schema: Schema, roles: Roles, ordered: bool, notes: list[str]
) -> RowSplitter:
    """`frame` holds the usable rows, oldest first."""
    (equal, copies), rows = task.identities(frame, schema), np.arange(len(frame))
    near = near_identities(frame[[one.name for one in schema.inputs]]) if task.has_replicates else equal
    if roles.group:
        groups = row_identities(frame[[roles.group.name]])
        return RowSplitter(_whole_groups(groups, [near, equal, copies], roles.group.name, notes), ordered)

    settings, count = near, int(near.max()) + 1
    one_category = [column.kind for column in schema.inputs] == ["category"] and count < len(rows)
    if one_category or _too_few(near, ordered):
        notes.append(tr(t"The {len(rows):,} rows hold only {count} different settings. {FOR_REPEATS}"))
        settings = equal
        if one_category or _too_few(equal, ordered):
            settings = copies if not ordered and copies.max() + 1 >= _FEWEST_SETTINGS else rows
    elif near.max() < equal.max():
        notes.append(
            tr(
                t"Rows with almost equal inputs are taken as replicates, and stay on one side of each split. "
                t"The {len(rows):,} rows hold {count:,} settings."
            )
        )
    if not ordered:
        return RowSplitter(settings, gap=schema.horizon)
    time = task.time_column(roles)
    units = _without_long_runs(_runs(frame[time].ffill().bfill())) if time else rows
    if settings.max() + 1 == len(rows):
        return RowSplitter(units, True, schema.horizon)
    runs = _without_long_runs(join_units(units, _runs(pd.Series(settings))))
    return RowSplitter(runs if runs.max() + 1 < len(rows) else units, True, settings=settings)


def _too_few(settings: Indices, ordered: bool) -> bool:
    count = settings.max() + 1
    # In a log, a setting that comes back later in most rows leaves nothing to judge or to train on.
    recurs = ordered and (np.diff(settings, prepend=-1) != 0).sum() > 2 * count
    return bool(recurs or (count < _FEWEST_SETTINGS and len(settings) >= 2 * count))


def _runs(values: pd.Series) -> Indices:
    return (values != values.shift()).to_numpy().cumsum() - 1


def _without_long_runs(units: Indices) -> Indices:
    long = np.bincount(units)[units] > _LONGEST_TIE * len(units)
    return (long | (np.diff(units, prepend=-1) != 0)).cumsum() - 1


def _whole_groups(groups: Indices, links: list[Indices], column: str, notes: list[str]) -> Indices:
    """Groups that share a setting are joined. One that most have, such as an origin, would join all."""
    most = max(len(groups) / 2, int(np.bincount(groups).max()))
    joins = [join_units(link, groups) for link in (*links, groups)]
    if np.bincount(joins[0]).max() > most:
        notes.append(
            tr(t"Most groups of {column} have rows in common. The score is for new groups, not new settings.")
        )
    return next(joined for joined in joins if np.bincount(joined).max() <= most)
