"""How a series' raw rows become the values that its members read, as one program that every format runs.

It follows `Schema.matrix` and `Schema.has_history`. Each instruction gives a column, with a number per row:

input, constant     a raw column, and the same number in every row
add, subtract, multiply, divide, floor, log
less(a, b)          1 or 0; of NaN it is undefined
known(a)            0 for NaN, else 1
fill(a, b)          a, or b where a is NaN
total(a)            the sum down to this row
find(keys, wanted)  how many of the rising `keys` are at most the wanted one
take(a, row)        a in that row, counted from 1; NaN for row 0

No instruction reads a later row, so a workbook's rows can be copied down.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

from hybridopt.tables.lags import CALENDAR, Clock, Feature
from hybridopt.tables.schema import Schema
from hybridopt.tables.table import Column

type Operand = Value | float


@dataclass(frozen=True)
class Instruction:
    name: str
    operands: tuple[int, ...] = ()  # earlier instructions, by their places
    number: float = 0  # a constant's value, or an input's place


@dataclass(frozen=True)
class Program:
    """The other fields are places of instructions."""

    instructions: list[Instruction]
    features: list[int]
    ready: int  # 1 in the rows that get a prediction
    backwards: int  # 1 where the time goes back; then no row may get one


@dataclass(frozen=True, eq=False)
class Value:
    """A column of a program that is being written. Equal calculations share one instruction."""

    written: dict[Instruction, int]
    place: int

    def apply(self, name: str, *others: Operand) -> Value:
        places = (one.place if isinstance(one, Value) else self.constant(one).place for one in others)
        return _write(self.written, Instruction(name, (self.place, *places)))

    def constant(self, number: float) -> Value:
        return _write(self.written, Instruction("constant", number=float(number)))

    def __add__(self, other: Operand) -> Value:
        return self.apply("add", other)

    def __sub__(self, other: Operand) -> Value:
        return self.apply("subtract", other)

    def __mul__(self, other: Operand) -> Value:
        return self.apply("multiply", other)

    def __truediv__(self, other: Operand) -> Value:
        return self.apply("divide", other)

    def __floordiv__(self, other: Operand) -> Value:
        return (self / other).apply("floor")

    def __mod__(self, other: float) -> Value:
        return self - self // other * other

    def __lt__(self, other: Operand) -> Value:
        return self.apply("less", other)

    def __gt__(self, other: float) -> Value:
        return self.constant(other) < self

    def positive(self) -> Value:
        """max(x, 0), which keeps NaN."""
        return self * (self > 0)

    def rounded(self) -> Value:
        """A half goes to the even number, as in NumPy."""
        up = (self + 0.5).apply("floor")
        return up - (((up - self) < 0.5) < 1) * (up % 2)

    def latest_row(self) -> Value:
        """The last row so far in which it is known, or 0."""
        count = self.apply("known").apply("total")
        return (count.apply("find", count - 1) + 1) * (count > 0)

    def held(self) -> Value:
        return self.apply("take", self.latest_row())


def _write(written: dict[Instruction, int], instruction: Instruction) -> Value:
    return Value(written, written.setdefault(instruction, len(written)))


class HistoryWriter:
    """Writes the `Program` for raw rows with these `columns`: one series, oldest first."""

    def __init__(self, schema: Schema, columns: Sequence[Column]) -> None:
        written: dict[Instruction, int] = {}
        self._raw = {one: _write(written, Instruction("input", number=j)) for j, one in enumerate(columns)}
        self._schema, self._one = schema, self._raw[columns[0]].constant(1)
        self._rows = self._one.apply("total")
        self._time = self._raw[time] if (time := readable_time(schema)) else None
        clock = schema.history.clock
        self._steps = self._clock_steps(self._time, clock) if self._time and clock else self._rows - 1
        self._features: dict[int, int] = {}
        self._reads_calendar = False
        self._feature = cache(self._write_feature)

    def place_of(self, take: int, minus: int, offset: float) -> int:
        """Add one value of a pipeline's `Differences` to the program's features, and give its place there."""

        def logged(place: int) -> Value:
            value = self._feature(self._schema.features[place])
            return (value.positive() + offset).apply("log") if offset else value

        value = logged(take) - logged(minus) if minus >= 0 else logged(take)
        return self._features.setdefault(value.place, len(self._features))

    def finish(self) -> Program:
        schema, history, time = self._schema, self._schema.history, self._time
        ready = self._steps > history.depth - 1
        for target in schema.targets if history.reads_target else ():
            if history.holds:
                age = self._feature(Feature(target, schema.lead, "age"))
                ready *= age.apply("fill", history.max_age + 1) < history.max_age + 1
            if history.holds and history.sparse:
                measured = self._steps.apply("take", self._last_known(target))
                ready *= measured.apply("fill", -1) > history.depth - 1
            for lag in () if history.holds else filter(None, schema.stated_lags):
                ready *= self._feature(Feature(target, lag)).apply("known")
        backwards = self._one - 1
        if time:
            backwards = (time - self._previous(time.held())).apply("fill", 0) < 0
            ready = ready * time.apply("known") if self._reads_calendar else ready
        return Program(list(ready.written), list(self._features), ready.place, backwards.place)

    def _previous(self, value: Value) -> Value:
        return value.apply("take", self._rows - 1)

    def _clock_steps(self, time: Value, clock: Clock) -> Value:
        """`Timeline.steps`. A row without a time is one step after the last."""
        day = time.apply("floor")
        if clock.unit == "weekdays":
            ticks, start = _weekdays(day), _weekdays(day + 1) - 1  # from a weekend, the next step is Monday
        else:
            ticks = start = (_months(day) if clock.unit == "months" else time) / clock.step
        ticks = ticks.apply("fill", start.held() + (self._rows - time.latest_row()))
        skipped = ((ticks - self._previous(ticks)).apply("fill", 1).rounded() - 1).positive()
        return (skipped + 1).apply("total") - 1

    def _row_before(self, lag: int) -> Value:
        """The last row that is at least `lag` steps old."""
        return self._steps.apply("find", self._steps - lag)

    def _last_known(self, target: Column) -> Value:
        """The row of the target's latest value that a prediction may read, or 0."""
        row = self._row_before(self._schema.lead)
        return self._raw[target].latest_row().apply("take", row).apply("fill", 0)

    def _write_feature(self, feature: Feature) -> Value:
        schema, column, lag = self._schema, self._raw[feature.column], feature.lag
        if feature.part in CALENDAR:
            self._reads_calendar = True
            hours = (column * 86_400 + 0.5) // 3600
            counts = {"hour": hours, "weekday": hours // 24 + 3, "month": _months(hours // 24)}
            return counts[feature.part] % CALENDAR[feature.part]
        if feature.part == "age":
            return self._steps - self._steps.apply("take", self._last_known(feature.column)) - schema.lead
        if feature.part:
            earlier = column.held().apply("take", self._row_before(lag))
            return earlier.apply("take", self._last_known(schema.targets[0]))
        if not lag:
            return column
        row = self._row_before(lag)
        if schema.history.holds:
            value = column.held().apply("take", row)
        else:
            skipped = (self._steps - self._steps.apply("take", row)).apply("fill", 0) - lag
            value = column.apply("take", row * (skipped < 1))
        spare = schema.history.holds or (feature.column in schema.targets and lag not in schema.stated_lags)
        nearer = [f.lag for f in schema.features if f.column == feature.column and not f.part and f.lag < lag]
        if spare and nearer:
            return value.apply("fill", self._feature(Feature(feature.column, max(nearer))))
        return value


def readable_time(schema: Schema) -> Column | None:
    """A series' time column, unless it is text such as 12:30."""
    return schema.time if schema.is_series and schema.time and schema.time.kind != "category" else None


def _weekdays(day: Value) -> Value:
    """The days from Monday to Friday between the start of 1970 and this day."""
    weekday = (day + 3) % 7
    return (day + 3) // 7 * 5 + weekday - (weekday > 5) - 3


def _months(day: Value) -> Value:
    """Since January 1970, by years that start in March: Neri and Schneider (2023), Softw. Pract. Exp. 53."""
    quarters = (day + 719_468) * 4 + 3  # of a day, since 1 March of the year 0
    in_century = quarters % 146_097 // 4 * 4 + 3
    year = quarters // 146_097 * 100 + in_century // 1461
    return (year - 1970) * 12 + (in_century % 1461 // 4 * 5 + 2) // 153 + 2
