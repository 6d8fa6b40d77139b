"""The columns that a model reads, and how they become one matrix of features, lags included."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.io.cells import category_key
from hybridopt.tables.io.dates import days_of, in_time_order, times_of
from hybridopt.tables.table import Column

_CLOCK_CHANGE = 1 / 24  # days: local time steps back by less than this when summer time ends
_MOST_REPEATS = 0.2  # with more repeated times, rows out of order are several series


@dataclass(frozen=True)
class Feature:
    """A column's value `lag` rows before the row that is predicted."""

    column: Column
    lag: int = 0

    @property
    def name(self) -> str:
        return f"{self.column.name}[t-{self.lag}]" if self.lag else self.column.name


@dataclass(frozen=True)
class Schema:
    """A category becomes its place in `categories`, and a date its days since 1970; unknown is NaN."""

    inputs: tuple[Column, ...]
    targets: tuple[Column, ...]
    by_name: bool = True  # False if the training table had no header
    lags: int = 0
    horizon: int = 0
    group: Column | None = None  # lags stay inside a group
    time: Column | None = None
    newest_first: bool = False
    categories: dict[str, tuple[str, ...]] = field(default_factory=dict)

    @property
    def is_series(self) -> bool:
        return bool(self.lags or self.horizon)

    @property
    def target_names(self) -> list[str]:
        return [column.name for column in self.targets]

    @property
    def _steps_back(self) -> range:
        """How many rows before the predicted one each row that the model reads lies."""
        return range(self.horizon, self.horizon + max(self.lags, 1)) if self.horizon else range(self.lags + 1)

    @property
    def feature_count(self) -> int:
        """`len(features)` without listing them, for checking limits."""
        rows = len(self._steps_back)
        return rows * len(self.inputs) + (rows - (0 in self._steps_back)) * len(self.targets)

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        return tuple(
            Feature(column, lag)
            for lag in self._steps_back
            for column in (*self.inputs, *(self.targets if lag else ()))
        )

    @cached_property
    def levels(self) -> tuple[int, ...]:
        """The number of categories of each feature; 0 for a number or a date."""
        return tuple(len(self.categories.get(feature.column.name, ())) for feature in self.features)

    @cached_property
    def anchors(self) -> tuple[int, ...]:
        """For a series, the feature that holds each target's latest known value."""
        latest = [Feature(target, max(self.horizon, 1)) for target in self.targets] if self.is_series else []
        return tuple(map(self.features.index, latest))

    @property
    def required(self) -> tuple[Column, ...]:
        """The columns that a prediction needs."""
        history = (*self.targets, *([self.group] if self.group else ())) if self.is_series else ()
        return tuple(dict.fromkeys((*self.inputs, *history)))

    def with_categories(self, training_rows: pd.DataFrame) -> Self:
        names = [column.name for column in self.inputs if column.kind == "category"]
        return replace(
            self, categories={name: tuple(sorted(training_rows[name].dropna().unique())) for name in names}
        )

    def order(self, frame: pd.DataFrame) -> Indices:
        """A series' rows, oldest first: by their times, or else as the training file ran."""
        rows, steps = np.arange(len(frame)), self.time_steps(frame) if self.is_series else np.empty(0)
        if not (self.time and steps.any()):
            return rows[::-1] if self.is_series and self.newest_first else rows
        way, times = -1 if np.sign(steps).sum() < 0 else 1, pd.Series(times_of(frame[self.time.name]))
        repeats = pd.DataFrame({"time": times, "group": self._groups(frame)}).dropna().duplicated()
        clock_change = _CLOCK_CHANGE if self.time.kind == "date" and repeats.any() else 0
        if (steps * way >= -clock_change).all():
            return rows[::way]
        if repeats.mean() > _MOST_REPEATS:
            raise InputError(
                tr(
                    t"The rows are not in the order of '{self.time.name}', and its values repeat, so their "
                    t"lags would be wrong. For several series, set @group. If it is not their time, "
                    t"leave it out with @ignore."
                )
            )
        after_the_end = times.isna()[::-1].cummin()[::-1]  # rows that are still to come have no time yet
        return in_time_order(times.mask(after_the_end, np.inf).to_numpy())

    def time_steps(self, frame: pd.DataFrame) -> Floats:
        """The time from each dated row to the next one of its group."""
        if not self.time or self.time.name not in frame:
            return np.empty(0)
        times = times_of(frame[self.time.name])
        dated = ~np.isnan(times)
        times, earlier = times[dated], self._earlier(frame[dated], 1)
        return (times - times[earlier])[earlier >= 0]

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """(rows, features), for every row of `frame`."""
        values = {column: self._numbers(frame, column) for column in {one.column for one in self.features}}
        earlier = {lag: self._earlier(frame, lag) for lag in self._steps_back if lag}
        X = np.empty((len(self.features), len(frame)))
        for place, feature in enumerate(self.features):
            column = values[feature.column]
            X[place] = np.append(column, np.nan)[earlier[feature.lag]] if feature.lag else column
        return X.T

    def has_history(self, frame: pd.DataFrame) -> np.ndarray:
        """Which rows have all the earlier target values that their lags need."""
        complete = np.ones(len(frame), dtype=bool)
        if self.is_series:
            known = np.append(frame[self.target_names].notna().all(axis=1), False)
            for lag in filter(None, self._steps_back):
                complete &= known[self._earlier(frame, lag)]
        return complete

    def _earlier(self, frame: pd.DataFrame, lag: int) -> Indices:
        """The row `lag` steps before each row, or -1. A row whose group is empty has none."""
        rows = pd.Series(np.arange(len(frame)))
        if not self.group:
            return rows.shift(lag, fill_value=-1).to_numpy()
        groups = self._groups(frame)
        return np.where(groups < 0, -1, rows.groupby(groups).shift(lag, fill_value=-1))

    def _groups(self, frame: pd.DataFrame) -> Indices:
        return pd.factorize(frame[self.group.name])[0] if self.group else np.zeros(len(frame), dtype=np.intp)

    def _numbers(self, frame: pd.DataFrame, column: Column) -> Floats:
        values = frame[column.name]
        if column.kind == "category":
            known = self.categories[column.name]
            places = {category_key(text): place for place, text in enumerate(known)}
            places |= {text: place for place, text in enumerate(known)}
            codes, texts = pd.factorize(values)
            found = [places.get(text, places.get(category_key(text), np.nan)) for text in texts]
            return np.array([*found, np.nan])[codes]
        if column.kind == "date":
            values = days_of(values)
        return values.to_numpy(dtype=float)
