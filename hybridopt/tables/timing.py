"""Whether a table's rows follow each other in time, which column says so, and whether it is swept."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import Message, tr
from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables import traits
from hybridopt.tables.io.cells import spelling_key
from hybridopt.tables.io.dates import in_time_order, is_sorted, one_way, times_of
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
_FEWEST_ROWS = 20
_FEWEST_PER_SITE, _MOST_SITES = 10, 200
_MOST_ROWS, _STRETCHES = 6000, 12  # a long table is judged by stretches from all over it
_MOST_INPUTS = 40
_ALIKE = 0.3  # the lag-1 autocorrelation of residuals from which wandering inputs give rows away
_DRIFTING = 0.6  # and from which the target drifts, whatever the inputs do
_ONE_WAY, _SORTED = 0.8, 0.9  # with this share of its steps in one direction, an input was set; or sorted
_SMALL_STEPS = 0.5  # mean squared step over variance; it is 2 for unrelated rows
_BY_CHANCE = 1e-3
_NO_TIME = tr("no column holds a time, and neighbouring rows do not reveal each other's target")


@dataclass(frozen=True)
class Timing:
    """How the rows lie in time."""

    column: str | None = None
    in_time: bool = False  # with no column, in the order of the file
    backwards: bool = False  # the newest row is first
    why: Message = _NO_TIME


def find_timing(
    table: Table, frame: pd.DataFrame, names: list[str], inputs: list[str], targets: list[str], series: bool
) -> Timing:
    """`frame` holds the table's trusted cells, and `names` are the columns that may hold the time."""
    verdicts = {name: _verdict(table, name) for name in names}
    if sure := [name for name in names if verdicts[name] == "sure"]:
        return _by_column(table, max(sure, key=lambda name: _time_likeness(table.frame[name])))
    counters = {name: table.frame[name].dropna() for name in names if traits.is_counter(table, name)}
    if series:
        first = counters.get(table.frame.columns[0])
        backwards = first is not None and first.is_monotonic_decreasing
        return Timing(None, True, backwards, tr("the rows are a series"))

    # Without a sure time, the table may be a log: in a doubtful column's order, or in its own.
    doubtful = [name for name in names if verdicts[name] == "doubtful"]
    doubtful += [name for name, cells in counters.items() if not cells.is_monotonic_increasing]
    swept = [name for name in list(counters)[:1] if name not in inputs]
    inputs = [name for name in swept if is_swept(frame, name, inputs, targets)] + inputs
    for column in *doubtful[:3], None:
        # Sorted by an input, rows are alike for that reason alone. With it among them, that is allowed for.
        used = sorted(inputs, key=lambda name: name != column)
        if any(rows.reveal_each_other() for rows in _neighbours(frame, used, targets, column, by_site=True)):
            if column is None:
                return Timing(None, True, why=tr("neighbouring rows reveal each other's target, as in a log"))
            why = tr(t"rows that are neighbours by {column:quoted} reveal each other's target, as in a log")
            return Timing(column, True, _by_column(table, column).backwards, why)
    return Timing()


def stated_time(table: Table, column: str) -> Timing:
    cells = table.frame[column]
    if not _mostly_times(cells.dropna()) or cells.nunique() < 2:
        raise InputError(
            tr(t"The @time column {column:quoted} must hold dates, clock times or numbers that change.")
        )
    return _by_column(table, column)


def _mostly_times(cells: pd.Series) -> bool:
    return bool(2 * np.isfinite(times_of(cells)).sum() > len(cells))


def _by_column(table: Table, name: str) -> Timing:
    times = times_of(table.frame[name])
    steps = np.diff(times[~np.isnan(times)])
    if name in table.problems and one_way(steps) < 1:
        raise InputError(table.problems[name])
    return Timing(name, True, bool(np.sign(steps).sum() < 0), tr(t"{name:quoted} holds the time"))


def _time_likeness(cells: pd.Series) -> tuple[bool, bool, bool]:
    is_date, steps = cells.dtype.kind == "M", np.diff(times_of(cells.dropna()))
    return is_date or bool(_YEAR_NAME.fullmatch(spelling_key(str(cells.name)))), one_way(steps) == 1, is_date


def _verdict(table: Table, name: str) -> Literal["sure", "doubtful", "no"]:
    cells, key = table.frame[name], spelling_key(name)
    named = bool(_TIME_NAME.fullmatch(key) or _YEAR_NAME.fullmatch(key))
    if cells.dtype.kind == "M":
        dates = cells.dropna()  # a few in order are merged cells; a few out of order date some event
        return "sure" if dates.nunique() > 1 and (2 * len(dates) >= len(cells) or is_sorted(dates)) else "no"
    if cells.dtype.kind == "O" and not _mostly_times(cells.dropna().head(50)):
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
        repeats = pd.DataFrame({"site": cells.to_numpy(), "time": times}).dropna().duplicated()
        if repeats.mean() < 0.02 and 1 < cells.nunique() <= len(frame) / 5:
            return name
    return None


def is_swept(
    frame: pd.DataFrame, name: str, inputs: list[str], targets: list[str], in_doubt: bool = False
) -> bool:
    """Whether a column that counts up is a quantity. `in_doubt`, one that does not begin at 0 or 1 is."""
    if traits.is_named_as_counter(name) or traits.is_named_as_quantity(name):
        return not traits.is_named_as_counter(name)
    rows, from_one = next(_neighbours(frame, inputs, targets, name)), frame[name].min() in (0, 1)
    if rows.sorted_by_target:  # a rank would give the target away
        return not from_one and rows.inputs_say_little()
    return (in_doubt and not (from_one or rows.has_replicates)) or drives_target(frame, name, inputs, targets)


def drives_target(frame: pd.DataFrame, name: str, inputs: list[str], targets: list[str]) -> bool:
    """Whether a target changes smoothly with this column, beyond what the inputs explain."""
    return any(rows.target_follows_order() for rows in _neighbours(frame, inputs, targets, name))


def _neighbours(
    frame: pd.DataFrame, inputs: list[str], targets: list[str], by: str | None, by_site: bool = False
) -> Iterator[Neighbours]:
    """For each of the first few targets, the rows in the order of the column `by`, or else of the table.

    `by_site`, they also come site after site, for each way in which several sites may take turns.
    """
    order = in_time_order(times_of(frame[by])) if by else slice(None)
    columns = [
        np.where(cells.isna(), np.nan, pd.factorize(cells, sort=True)[0])
        if (cells := frame[name]).dtype.kind == "O"
        else times_of(cells)
        for name in inputs
    ]
    X = np.array(columns).reshape(len(inputs), len(frame)).T[order]
    labelled = _labelled_sites(frame.drop(columns=targets).iloc[order]) if by_site else []
    for target in targets[:5]:
        y = frame[target].to_numpy()[order]
        yield (whole := Neighbours(X, y))
        if by_site and not whole.sorted_by_target:
            for sites in labelled + _cycling_sites(X, y):
                rows = sites.argsort(kind="stable")
                if one_way(np.diff(y[rows])[np.diff(sites[rows]) == 0]) < 1:
                    centred = _within_sites(np.column_stack([X, y]), sites)[rows]
                    yield Neighbours(centred[:, :-1], centred[:, -1])


def _labelled_sites(frame: pd.DataFrame) -> list[Indices]:
    """Each row's site, by the first few columns that may name sites which take turns."""
    named = [name for name in frame if _SITE_NAME.fullmatch(spelling_key(name))]
    found = []
    for name in dict.fromkeys(named + [name for name in frame if frame[name].dtype.kind == "O"]):
        sites, labels = pd.factorize(frame[name], use_na_sentinel=False)
        if len(labels) <= len(frame) / _FEWEST_PER_SITE and np.count_nonzero(np.diff(sites)) > 2 * len(
            labels
        ):
            found.append(sites)
    return found[:5]


def _cycling_sites(X: Floats, y: Floats) -> list[Indices]:
    """Sites that no column names show when the target is most like the one a whole round earlier."""
    ranks = pd.Series(y[:_MOST_ROWS]).rank().fillna(0).to_numpy()
    lags = range(1, min(len(ranks) // _FEWEST_PER_SITE, _MOST_SITES) + 1)
    steps = [np.abs(ranks[lag:] - ranks[:-lag]).mean() for lag in lags]
    if not steps or min(steps) >= 0.8 * steps[0]:
        return []
    period = lags[np.argmin(steps)]
    # An input that is swept again and again makes rounds too. If they are uneven, they are not of sites.
    for values, moves in zip(X.T, np.diff(X, axis=0).T, strict=True):
        swept = np.mean(moves != 0) > _ONE_WAY and _ONE_WAY <= one_way(moves) < 1
        if swept and len(np.unique(values)) <= 2 * period and (values[period:] != values[:-period]).any():
            return []
    return [np.arange(len(y)) % period]


def _within_sites(values: Floats, sites: Indices) -> Floats:
    """Less each site's mean, which the rows of a plain category share too."""
    frame = pd.DataFrame(values)
    frame -= frame.groupby(sites).transform("first")  # what a site keeps fixed becomes exactly 0
    return (frame - frame.groupby(sites).transform("mean")).to_numpy()


class Neighbours:
    """The rows in one order. X holds numbers and category codes, with NaN for an empty cell.

    A linear fit's residuals run alike from row to row both in a log and in a sorted table. But a log's inputs
    wander up and down in small steps, while an experimenter's stand still, jump, or only ever rise.
    """

    def __init__(self, X: Floats, y: Floats) -> None:
        X, y = X[~np.isnan(y)], y[~np.isnan(y)]
        if len(y) < 2:
            X, y = np.empty((2, 0)), np.zeros(2)
        if len(y) > _MOST_ROWS:
            length = _MOST_ROWS // _STRETCHES
            firsts = np.arange(_STRETCHES) * (len(y) - length) // (_STRETCHES - 1)
            rows = np.add.outer(firsts, np.arange(length)).ravel()
            X, y = X[rows], y[rows]
        most = min(_MOST_INPUTS, max(len(y) // 5, 1))
        inputs = pd.DataFrame(X[:, :: -(-X.shape[1] // most) or 1]).dropna(axis=1, how="all")
        # As a whole, or inside each stretch in which some input stands still.
        self.sorted_by_target = one_way(np.diff(y)) == 1 or any(
            np.mean(same) > 0.8 and one_way(np.diff(y)[same]) == 1 for same in np.diff(X, axis=0).T == 0
        )
        X = inputs.fillna(inputs.median()).to_numpy()
        # Replicates are alike for another reason, and count as one row.
        starts = np.flatnonzero(np.append(True, (np.diff(X, axis=0) != 0).any(axis=1) | (not X.shape[1])))
        self._X = X[starts][:, np.ptp(X, axis=0) > 0]
        self._y = np.add.reduceat(y, starts) / np.diff(starts, append=len(y))
        self.has_replicates = len(starts) < 0.8 * len(y)

    def reveal_each_other(self) -> bool:
        X, y = self._X, self._y
        if len(y) < _FEWEST_ROWS or self.sorted_by_target:
            return False
        steps = np.diff(X, axis=0)
        ways = np.array([one_way(column) for column in steps.T])
        # All that follows a sorted input changes smoothly too, so that part does not count.
        sorted_ = np.flatnonzero(ways >= _SORTED)
        finest = sorted_[np.argsort(-(steps[:, sorted_] != 0).sum(axis=0))[:2]]
        trend = np.hstack([np.empty((len(y), 0)), *(_curves(X[:, place], 25) for place in finest)])
        alike = _autocorrelation(_residuals(np.hstack([X, trend]), y))
        if alike < max(_ALIKE, 3 / len(y) ** 0.5):
            return False
        moved, wandering = steps != 0, ways < _ONE_WAY
        for values in (
            X,
            _residuals(trend, X),
        ):  # the second alone is mere rounding where the trend fits exactly
            jumps = (np.diff(values, axis=0) ** 2 * moved).sum(axis=0) / moved.sum(axis=0)
            wandering &= jumps < _SMALL_STEPS * values.var(axis=0)
        was_set = (ways >= _ONE_WAY) | (moved.mean(axis=0) < 0.25)
        return bool(wandering.any() or (alike >= _DRIFTING and not was_set.any()))

    def target_follows_order(self) -> bool:
        """Whether the target is a smooth function of the row's place, as in a sweep, plus plain noise."""
        from scipy.special import fdtrc

        X, y, curves = self._X, self._y, _curves(np.arange(len(self._y)), 8)
        steps, freedom = np.diff(X, axis=0), len(y) - X.shape[1] - curves.shape[1] - 1
        drifts = ((steps != 0).mean(axis=0) > 0.5) & ((steps**2).mean(axis=0) < _SMALL_STEPS * X.var(axis=0))
        if freedom < 3 or drifts.any():
            return False  # inputs that drift with the rows may be the true cause
        before, after = _residuals(X, y), _residuals(np.hstack([X, curves]), y)
        gain, left = before @ before - after @ after, after @ after + 1e-20 * (y @ y)
        chance = fdtrc(curves.shape[1], freedom, gain / curves.shape[1] / (left / freedom))
        plain = _autocorrelation(after) < 2.5 / len(y) ** 0.5 or left < 1e-3 * gain
        return bool(chance < _BY_CHANCE and gain > left / 4 and plain)

    def inputs_say_little(self) -> bool:
        """Whether the row's place tells much more of the target than the inputs do."""
        return bool(_residuals(self._X, self._y).var() > 0.7 * self._y.var())


def _curves(values: np.ndarray, rows_per_degree: int) -> Floats:
    """Polynomials in the values' ranks."""
    ranks = pd.Series(values).rank(pct=True).to_numpy()
    return np.polynomial.legendre.legvander(2 * ranks - 1, min(max(len(values) // rows_per_degree, 1), 12))[
        :, 1:
    ]


def _residuals(X: Floats, y: Floats) -> Floats:
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    X = X / np.abs(X).max(axis=0, initial=1e-300)
    return y - X @ np.linalg.lstsq(X, y)[0]


def _autocorrelation(values: Floats) -> float:
    """Of the ranks, so that a few spikes neither make nor hide it."""
    ranks = pd.Series(values).rank().to_numpy() - (len(values) + 1) / 2
    return float(ranks[1:] @ ranks[:-1] / max(float(ranks @ ranks), 1))
