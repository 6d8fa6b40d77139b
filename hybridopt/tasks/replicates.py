"""Which rows must stay on one side of a split: replicates, groups, and rows of the same time."""

import numpy as np
import pandas as pd

from hybridopt.i18n import tr
from hybridopt.protocols import Indices
from hybridopt.tables.roles import Roles
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter, join_units, row_identities

FOR_REPEATS = "The score is for repeats of known settings, and not for new settings."
_FEWEST_SETTINGS = 10
_LONGEST_TIE = 0.25  # of the rows; a longer run of equal times has to be cut


def splitter_for(
    frame: pd.DataFrame, schema: Schema, roles: Roles, ordered: bool, notes: list[str]
) -> RowSplitter:
    """`frame` holds the usable rows, oldest first."""
    rows = np.arange(len(frame))
    if schema.is_series:  # equal rows at different times are separate events
        settings = copies = rows
    else:
        inputs = [column.name for column in schema.inputs]
        settings = row_identities(frame[inputs])
        copies = row_identities(frame[[*inputs, *schema.target_names]])
    if roles.group:
        groups = row_identities(frame[[roles.group.name]])
        return RowSplitter(_whole_groups(groups, [settings, copies], roles.group.name, notes), ordered)

    count = int(settings.max()) + 1
    one_category = [column.kind for column in schema.inputs] == ["category"] and not schema.is_series
    # In a log, a setting that comes back later in most rows leaves nothing to judge or to train on.
    recurs = ordered and (np.diff(settings, prepend=-1) != 0).sum() > 2 * count
    if one_category or recurs or (count < _FEWEST_SETTINGS and len(frame) >= 2 * count):
        notes.append(
            tr(
                t"Too few different settings to keep some apart: {count} in {len(frame):,} rows. {FOR_REPEATS}"
            )
        )
        settings = copies if not ordered and copies.max() + 1 >= _FEWEST_SETTINGS else rows
    if not ordered:
        return RowSplitter(settings, gap=schema.horizon)
    units = rows
    if roles.time and (roles.site or not schema.is_series):
        units = _without_long_runs(_runs(frame[roles.time.name].ffill().bfill()))
    if settings.max() + 1 == len(frame):
        return RowSplitter(units, True, schema.horizon)
    runs = _without_long_runs(join_units(units, _runs(pd.Series(settings))))
    return RowSplitter(runs if runs.max() + 1 < len(frame) else units, True, settings=settings)


def _runs(values: pd.Series) -> Indices:
    return (values != values.shift()).to_numpy().cumsum() - 1


def _without_long_runs(units: Indices) -> Indices:
    long = np.bincount(units)[units] > _LONGEST_TIE * len(units)
    return (long | (np.diff(units, prepend=-1) != 0)).cumsum() - 1


def _whole_groups(groups: Indices, links: list[Indices], name: str, notes: list[str]) -> Indices:
    """Groups that share a setting are joined. One that most have, such as an origin, would join all."""
    for tried, link in enumerate([*links, groups]):
        joined = join_units(link, groups)
        if np.bincount(joined).max() <= max(len(groups) / 2, int(np.bincount(groups).max())):
            if tried:
                notes.append(
                    tr(
                        t"Most groups of {name} have rows in common, so equal inputs may lie on both sides of a "
                        t"split. The score is for new groups, which stay whole."
                    )
                )
            break
    return joined
