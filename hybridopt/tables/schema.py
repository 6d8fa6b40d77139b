"""The columns that a model reads, and how they become one matrix of features, lags included."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.table import Column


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

    @cached_property
    def features(self) -> tuple[Feature, ...]:
        last = self.horizon + max(self.lags, 1) - 1 if self.horizon else self.lags
        return tuple(
            Feature(column, lag)
            for lag in range(self.horizon, last + 1)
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

    def runs_backwards(self, frame: pd.DataFrame) -> bool:
        """Whether a series is listed newest first: by its dates, or else as the training file was."""
        dates = frame[self.time.name].dropna() if self.time and self.time.name in frame else ()
        if not self.is_series or len(dates) < 2:
            return self.is_series and self.newest_first
        return bool(pd.Series(dates).is_monotonic_decreasing and pd.Series(dates).nunique() > 1)

    def matrix(self, frame: pd.DataFrame) -> Floats:
        """(rows, features), for every row of `frame`."""
        values = {
            column: self._numbers(frame, column) for column in {feature.column for feature in self.features}
        }
        earlier = {lag: self._earlier(frame, lag) for lag in {feature.lag for feature in self.features} - {0}}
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
            for lag in {feature.lag for feature in self.features} - {0}:
                complete &= known[self._earlier(frame, lag)]
        return complete

    def _earlier(self, frame: pd.DataFrame, lag: int) -> Indices:
        """The row `lag` steps before each row, or -1."""
        rows = pd.Series(np.arange(len(frame)))
        steps = rows.groupby(pd.factorize(frame[self.group.name])[0]) if self.group else rows
        return steps.shift(lag, fill_value=-1).to_numpy()

    def _numbers(self, frame: pd.DataFrame, column: Column) -> Floats:
        values = frame[column.name]
        if column.kind == "category":
            codes = pd.Index(self.categories[column.name], dtype="str").get_indexer(values)
            return np.where(codes < 0, np.nan, codes)
        if column.kind == "date":
            values = (values - pd.Timestamp(0, unit="s")) / pd.Timedelta(days=1)
        return values.to_numpy(dtype=float)
