"""Whether a table's rows follow each other in time, and which column says so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.protocols import Indices
from hybridopt.tables.io.cells import spelling_key
from hybridopt.tables.io.dates import in_time_order, is_sorted, one_way, times_of
from hybridopt.tables.io.grid import quoted
from hybridopt.tables.neighbours import Neighbours
from hybridopt.tables.table import Table

_SPAN = (
    r"ms|s|secs?|seconds?|mins?|minutes?|h|hrs?|hours?|d|days?|weeks?|months?|yrs?|years?|秒|分钟?|小时|天"
)
_TIME_NAME = re.compile(
    rf"((elapsed|running|run|sampling|sample|log|unix|epoch|utc|local|clock|采样|运行|记录|监测|观测)?"
    rf"(time(stamp|step)?|elapsed|时间戳?|时刻)|ts|epoch|unix|clock)([(\[/]?({_SPAN})[)\]]?)?"
    rf"|t[(\[/]?({_SPAN})[)\]]?|(?!\w$|ms$)({_SPAN})|周次?|月份?|天数"
)
_YEAR_NAME = re.compile(r"years?|yr|年份?|年度|jahr")
_SITE_NAME = re.compile(
    r".*(site|station|sensor|well|plant|machine|batch|location|city|站|井|点|批|机).*|unit|id"
)
_FEWEST_TIMES = 12  # a factor of an experiment has fewer levels
_LONGEST_CYCLE = 31  # hours and days of the month start again, without being another site's

Verdict = Literal["sure", "doubtful", "no"]


@dataclass(frozen=True)
class Timing:
    """How the rows lie in time."""

    column: str | None = None
    in_time: bool = False  # with no column, in the order of the file
    backwards: bool = False  # the newest row is first
    why: str = "no column holds a time, and neighbouring rows do not give each other away"


def neighbours_in(
    frame: pd.DataFrame, inputs: Sequence[str], target: str, order: Indices | slice
) -> Neighbours:
    columns = [
        np.where(cells.isna(), np.nan, pd.factorize(cells, sort=True)[0])
        if (cells := frame[name]).dtype.kind == "O"
        else times_of(cells)
        for name in inputs
    ]
    X = np.array(columns).reshape(len(inputs), len(frame)).T
    return Neighbours(X[order], frame[target].to_numpy()[order])


def stated_time(table: Table, name: str) -> Timing:
    cells = table.frame[name]
    if 2 * np.isfinite(times_of(cells)).sum() <= cells.count() or cells.nunique() < 2:
        raise InputError(
            tr(
                t"The @time column {name:quoted} must hold dates, clock times or numbers, and they must change."
            )
        )
    return _by_column(table, name)


def _by_column(table: Table, name: str) -> Timing:
    times = times_of(table.frame[name])
    steps = np.diff(times[~np.isnan(times)])
    if name in table.problems and one_way(steps) < 1:
        raise InputError(table.problems[name])
    return Timing(name, True, bool(np.sign(steps).sum() < 0), f"{quoted(name)} holds the time")


def find_time_column(table: Table, names: Sequence[str]) -> tuple[Timing | None, list[str]]:
    """By the column of these that surely holds the time, if there is one; and the columns that may."""
    verdicts = {name: _verdict(table, name) for name in names}

    def merit(name: str) -> tuple[bool, bool, bool]:
        cells = table.frame[name]
        is_date, steps = cells.dtype.kind == "M", np.diff(times_of(cells.dropna()))
        return is_date or bool(_YEAR_NAME.fullmatch(spelling_key(name))), one_way(steps) == 1, is_date

    sure = max((name for name in names if verdicts[name] == "sure"), key=merit, default=None)
    return _by_column(table, sure) if sure else None, [n for n in names if verdicts[n] == "doubtful"]


def _verdict(table: Table, name: str) -> Verdict:
    cells, key = table.frame[name], spelling_key(name)
    named = bool(_TIME_NAME.fullmatch(key) or _YEAR_NAME.fullmatch(key))
    if cells.dtype.kind == "M":
        dates = cells.dropna()  # a few in order are merged cells; a few out of order date some event
        return "sure" if dates.nunique() > 1 and (2 * len(dates) >= len(cells) or is_sorted(dates)) else "no"
    if cells.dtype.kind == "O" and 2 * np.isfinite(times_of(cells.dropna().head(50))).sum() <= min(
        50, cells.count()
    ):
        return "no"
    times = times_of(cells)
    times = times[~np.isnan(times)]
    if len(times) < max(3, len(cells) / 2):
        return "no"
    low, high = times.min(), times.max()
    unix = any(6e8 * scale < low and high < 4e9 * scale for scale in (1, 1e3, 1e6, 1e9))
    nameless = not table.has_header and name == table.frame.columns[0]
    years = (named and low >= 1000 and high <= 2200) or (nameless and low >= 1800 and high <= 2100)
    if not (named or unix or years or cells.dtype.kind == "O" or key == "t") or low == high:
        return "no"

    count, way = len(np.unique(times)), one_way(np.diff(times))
    if named and (unix or years) and (way == 1 or count > min(len(times) / 2, _FEWEST_TIMES) or unix):
        # The year of a used car is an input, unless the table runs by it.
        return "sure" if unix or way >= 0.75 or count > len(times) / 2 else "doubtful"
    if count < min(_FEWEST_TIMES, len(times)):
        return "no"
    if named or years or cells.dtype.kind == "O":
        once = count > len(times) / 2 and (way >= 0.9 or (named and cells.dtype.kind == "O"))
        if way == 1 or once or (count > _LONGEST_CYCLE and way >= 0.9 and site_of(table, name)):
            return "sure"
    return "doubtful"


def site_of(table: Table, time: str, leaving: Sequence[str] = ()) -> str | None:
    """The column that tells apart several series over the same times, which are stacked or interleaved."""
    frame = table.frame
    times = pd.Series(times_of(frame[time]))
    if times.dropna().duplicated().mean() < 0.2:
        return None
    # Rows in order may as well be one series with several rows a day, so then only the name can tell.
    stacked = one_way(np.diff(times.dropna())) < 1
    for name, cells in frame.items():
        named = _SITE_NAME.fullmatch(spelling_key(name))
        stands_still = stacked and (cells != cells.shift()).sum() == cells.nunique()
        if name == time or name in leaving or not (named or stands_still):
            continue
        once_each = (
            pd.DataFrame({"site": cells.to_numpy(), "time": times}).dropna().duplicated().mean() < 0.02
        )
        if once_each and 1 < cells.nunique() <= len(frame) / 5:
            return name
    return None


def timing_by_neighbours(
    table: Table, frame: pd.DataFrame, inputs: list[str], targets: list[str], doubtful: list[str]
) -> Timing:
    """For a table without a sure time: whether it is a log, in a doubtful column's order or in its own."""
    for name in *doubtful[:3], None:
        order = in_time_order(times_of(frame[name])) if name else slice(None)
        others = [other for other in inputs if other != name]
        # Sorted by an input, rows are alike for that reason alone. With it among them, that is allowed for.
        used = [name, *others] if name in inputs else others
        if any(neighbours_in(frame, used, y, order).give_each_other_away() for y in targets[:5]):
            if name is None:
                return Timing(in_time=True, why="neighbouring rows give each other away, as in a log")
            why = f"rows that are neighbours by {quoted(name)} give each other away, as in a log"
            return Timing(name, True, _by_column(table, name).backwards, why)
    return Timing()
