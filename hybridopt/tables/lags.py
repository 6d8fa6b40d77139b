"""Where each row of a series lies in time, and which row lies some steps before it."""

from dataclasses import dataclass, field
from typing import Literal, Self

import numpy as np
import pandas as pd

from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.io.dates import dates_of, times_of
from hybridopt.tables.table import Column

GROUP_SPAN = 2**40  # a row's key is its group's number times this, plus its step
CALENDAR = {"hour": 24, "weekday": 7, "month": 12}  # how many values each takes, from 0
_REGULAR = 0.7  # of a clock's steps have the usual length, and nearly all the others are multiples of it

type Part = Literal["", "age", "at last value", "hour", "weekday", "month"]


@dataclass(frozen=True)
class Feature:
    """A column's value `lag` steps before the row that is predicted, or a `part` that is made from it.

    `age` counts the steps since a target was last known, and `at last value` is an input `lag` steps before
    the first target's last known row. The parts of `CALENDAR` are those of the predicted row's time.
    """

    column: Column
    lag: int = 0
    part: Part = ""

    @property
    def name(self) -> str:
        where = self.part or (f"t-{self.lag}" if self.lag else "")
        where += f"-{self.lag}" if self.lag and self.part == "at last value" else ""
        return f"{self.column.name}[{where}]" if where else self.column.name


@dataclass(frozen=True)
class Clock:
    """The regular step of a time column. `plain` counts in its own numbers, or in days."""

    unit: Literal["plain", "months", "weekdays"]
    step: float

    @classmethod
    def of(cls, cells: pd.Series, groups: Indices) -> Self | None:
        """None if the times are not regular. Weekends that are always missing are no gaps."""
        times = times_of(cells)
        known = ~np.isnan(times)
        units: list[Literal["plain", "months", "weekdays"]] = ["plain"]
        if cells.dtype.kind == "M" and known.sum() > 10 and cells.dt.day_of_week.max() < 5:
            units.insert(0, "weekdays")
        if cells.dtype.kind == "M" and (cells.dt.day.nunique() == 1 or cells.dropna().dt.is_month_end.all()):
            units.insert(0, "months")
        for unit in units:
            steps = pd.Series(cls(unit, 1).ticks(times[known])).groupby(groups[known]).diff().dropna()
            if not len(steps) or (usual := float(steps.quantile(0.5, "lower"))) <= 0:
                continue
            counts = steps.to_numpy() / usual
            whole = np.abs(counts - counts.round()) < 0.1
            regular = np.mean(whole & (counts.round() == 1)) >= _REGULAR and whole.mean() >= 0.95
            if regular and (unit != "weekdays" or usual == 1):
                return cls(unit, float(steps[whole & (counts.round() == 1)].mean()))
        return None

    def ticks(self, times: Floats) -> Floats:
        """Known times, in steps since 1970."""
        if self.unit == "plain":
            return times / self.step
        days = np.floor(times).astype(np.int64).astype("M8[D]")
        counts = np.busday_count("1970-01-01", days) if self.unit == "weekdays" else days.astype("M8[M]")
        return counts.astype(np.int64) / self.step

    def later(self, times: Floats, steps: Indices) -> Floats:
        """Known times, moved on by some steps each."""
        if self.unit == "plain":
            return times + steps * self.step
        days, count = np.floor(times).astype(np.int64).astype("M8[D]"), steps * round(self.step)
        if self.unit == "weekdays":
            return times + (np.busday_offset(days, count, "backward") - days).astype(float)
        month, next_day = days.astype("M8[M]"), days + np.timedelta64(1, "D")
        from_end = next_day.astype("M8[M]") > month  # the last day of a month stays the last
        first = (month + (count + from_end).astype("m8[M]")).astype("M8[D]").astype(float)
        return times % 1 + first + np.where(from_end, -1, (days - month).astype(float))

    @property
    def days(self) -> float:
        """The length of a step, if the times are dates."""
        return self.step * {"plain": 1, "months": 365.25 / 12, "weekdays": 7 / 5}[self.unit]


@dataclass(frozen=True)
class History:
    """How a series is read. By default its lags count rows, and are those that `Schema` states."""

    features: tuple[Feature, ...] = ()
    clock: Clock | None = None  # with one, lags count time
    known: tuple[str, ...] = ()  # inputs that are known ahead
    reads_target: bool = True
    automatic: bool = False  # each candidate reads its own choice of the features
    holds: bool = False  # a value that is missing at a lag is the last one known before it
    depth: int = 0  # then a prediction needs this many earlier steps,
    max_age: int = GROUP_SPAN // 2  # and a target that is at most this much older than the horizon
    sparse: bool = False  # most targets are measured some steps apart, as in a laboratory
    seasons: tuple[int, ...] = ()
    delays: dict[str, int] = field(default_factory=dict)


class Timeline:
    """Rows that are oldest first inside each group. A row without a time is one step after the last."""

    def __init__(self, groups: Indices, times: Floats, clock: Clock | None) -> None:
        self._order = groups.argsort(kind="stable")
        by, times = groups[self._order], times[self._order]
        rows, known = np.arange(len(by)), np.isfinite(times)
        first = np.searchsorted(by, by)
        dated = np.maximum.accumulate(np.where(known, rows, -1))  # the latest row with a time
        steps = np.ones(len(by), dtype=np.intp)
        if clock:
            missing = ~known & (dated >= first)
            times[missing] = clock.later(times[dated[missing]], (rows - dated)[missing])
            ticks = np.full(len(by), np.nan)
            ticks[np.isfinite(times)] = clock.ticks(times[np.isfinite(times)])
            steps[1:] = np.fmax(np.diff(ticks).round(), 1).clip(max=2**24)
        counted = steps.cumsum()
        self._keys = by * GROUP_SPAN + counted - counted[first]
        back = self._order.argsort()
        self.keys, self.times = self._keys[back], times[back]
        self.steps = np.where(groups < 0, -1, self.keys % GROUP_SPAN)  # since the first row of the group

    def before(self, lag: int, among: np.ndarray | None = None) -> Indices:
        """The row `lag` steps before each row, or -1. With `among`, the latest of those rows by then."""
        usable = slice(None) if among is None else among[self._order]
        found = locate(self._keys[usable], self.keys - lag, exactly=among is None)
        return np.where(self.steps >= lag, np.append(self._order[usable], -1)[found], -1)

    def calendar(self, part: str) -> Floats:
        dates = dates_of(self.times)
        return np.asarray(
            {"hour": dates.hour, "weekday": dates.day_of_week, "month": dates.month - 1}[part], float
        )


def locate(keys: Indices, wanted: Indices, exactly: bool = True) -> Indices:
    """The place of each wanted key among sorted `keys`, or else of its group's latest before it; or -1."""
    places = np.searchsorted(keys, wanted, "right") - 1
    found = np.append(keys, -GROUP_SPAN * 2)[places]
    return np.where(found == wanted if exactly else found // GROUP_SPAN == wanted // GROUP_SPAN, places, -1)
