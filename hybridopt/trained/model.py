"""A finished model: raw columns in, predictions and intervals out."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.files import PathLike
from hybridopt.i18n import tr
from hybridopt.options import ReadOptions
from hybridopt.predictors.member import Member
from hybridopt.search.workers import Workers
from hybridopt.space import Floats
from hybridopt.tables.io.read import read_table
from hybridopt.tables.matching import match_columns, require_known_categories
from hybridopt.tables.odd_cells import (
    OddCells,
    cells_of,
    codes_among,
    emptied,
    find_odd_cells,
    odd_cell_notes,
    shifted_rows,
    short_rows_note,
)
from hybridopt.tables.schema import Schema
from hybridopt.tables.table import Table
from hybridopt.tasks.intervals import Calibration, blend
from hybridopt.trained.domain import Domain

_ROWS_AT_ONCE = 8192
_FAR, _FAR_FOR_A_LEVEL = 0.25, 1.0  # past the training range, as a share of it


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """A weighted list of members, of which a single network is the case of one."""

    schema: Schema
    members: tuple[Member, ...]
    calibration: Calibration
    domain: Domain
    level: float = 0.9
    about: dict[str, Any] = field(default_factory=dict)  # how it was made; for people, never read by code
    limits: Floats | None = None  # (2, targets): the lowest and highest possible value; infinite for none
    test_scores: dict[str, dict[str, float | None]] = field(default_factory=dict)  # by target, with coverage

    def __repr__(self) -> str:
        sizes = f"{len(self.inputs)} inputs, {len(self.members)} members"
        return f"<TrainedModel of {', '.join(self.targets)}: {sizes}>"

    @property
    def inputs(self) -> list[str]:
        return [column.name for column in self.schema.inputs]

    @property
    def targets(self) -> list[str]:
        return self.schema.target_names

    def predict(self, data: Any, **reading: Any) -> Floats:
        """Predictions for a DataFrame, array or file: (rows,) for one target, else (rows, targets).

        A row of a series that lacks its earlier target values gets NaN. `reading` holds `ReadOptions`.
        """
        with _as_table(data, reading) as table:
            X, known = self.features(self.columns(table))
            known[shifted_rows(table)] = False
        predicted = self.predict_features(X, jobs=None)
        predicted[~known] = np.nan
        return predicted[:, 0] if len(self.targets) == 1 else predicted

    def predict_table(
        self, data: Any, level: float | None = None, *, next_steps: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """The given rows with `<target>_pred`, `_low` and `_high`, and flags, as the CLI writes them.

        With `next_steps`, a series gains the rows that follow its end, as far as its horizon reaches.
        """
        from hybridopt.trained.predictions import predict_table

        with _as_table(data, reading) as table:
            frame = predict_table(self, table, level, next_steps).frame
        if isinstance(data, pd.DataFrame) and not reading.get("transpose"):
            frame.index = _index_for(data.index, frame["steps_ahead"].notna() if next_steps else None)
        return frame

    def save(self, path: PathLike) -> Path:
        from hybridopt.trained.file import save

        return save(self, path)

    def columns(self, data: Any, **reading: Any) -> pd.DataFrame:
        """The columns that the model reads, matched by name, and the targets and dates if they are there."""
        schema = self.schema
        extras = (*schema.targets, *([schema.time] if schema.time and schema.is_series else ()))
        optional = [column for column in extras if column not in schema.required]
        with _as_table(data, reading) as table:
            frame = match_columns(table, schema.required, by_name=schema.by_name, optional=optional)
            require_known_categories(table, frame, schema.categories)
            shifted = shifted_rows(table)
            frame = emptied(frame, cells_of(shifted, schema.inputs + schema.targets))
            odd = {} if table.keeps_outliers else self._odd_cells(frame)
            notes = odd_cell_notes(table, frame, odd) + ([short_rows_note(table, shifted)] if shifted else [])
            table.notes += [note for note in notes if note not in table.notes]
            return emptied(frame, odd)

    def _odd_cells(self, frame: pd.DataFrame) -> OddCells:
        """Of the inputs only codes are taken out, since a far value may well be what the user asks about."""
        schema, domain = self.schema, self.domain
        places = {f.column.name: p for p, f in enumerate(schema.features) if f.column.kind == "number"}
        names = [name for name in places if name not in self.targets]
        values, odd = frame[names].to_numpy(), {}
        ends = np.array([domain.low, domain.high])[:, [places[name] for name in names]]
        for place in np.flatnonzero(((values < ends[0]) | (values > ends[1])).any(axis=0)):
            if len(rows := np.flatnonzero(codes_among(values[:, place], ends[:, place]))):
                odd[names[place]] = rows
        ends = np.array([domain.target_low, domain.target_high])
        ranges = dict(zip(self.targets, ends.T, strict=True))
        outside = (name for name, (low, high) in ranges.items() if _leaves(frame[name].to_numpy(), low, high))
        return odd | find_odd_cells(frame, outside, ranges)

    def features(self, columns: pd.DataFrame) -> tuple[Floats, np.ndarray]:
        """The feature matrix for the result of `columns`, and which of its rows can be predicted."""
        if not self.schema.is_series:
            return self.schema.matrix(columns), np.ones(len(columns), dtype=bool)
        order = self.schema.order(columns)
        ordered, back = columns.iloc[order], order.argsort()
        return self.schema.matrix(ordered)[back], self.schema.has_history(ordered)[back]

    def predict_features(self, X: Floats, jobs: int | None = 1) -> Floats:
        """(rows, targets) predictions for a feature matrix. A long one is shared among `jobs` threads."""
        return self.predict_with_disagreement(X, jobs)[0]

    def predict_with_disagreement(self, X: Floats, jobs: int | None = 1) -> tuple[Floats, Floats]:
        """The predictions, and the spread among members that were trained on the same rows."""
        predicted, disagreement = np.zeros((2, len(X), len(self.targets)))
        replicates = [
            list(members) for _, members in groupby(self.members, key=lambda member: member.replicate)
        ]

        def fill(first: int) -> None:
            rows = slice(first, first + _ROWS_AT_ONCE)
            block = np.ascontiguousarray(X[rows])
            for members in replicates:
                weights = [member.weight for member in members]
                mean, spread = blend([member.predict(block) for member in members], weights)
                predicted[rows] += sum(weights) * mean
                disagreement[rows] += sum(weights) * spread

        if len(X) <= _ROWS_AT_ONCE:  # opening a pool imports SciPy, which takes longer than this
            fill(0)
        else:
            with Workers(jobs) as workers:
                workers.map(fill, range(0, len(X), _ROWS_AT_ONCE))
        return self._limited(predicted), disagreement

    def _limited(self, values: Floats) -> Floats:
        return values if self.limits is None else values.clip(*self.limits)

    def predict_interval(
        self, X: Floats, level: float | None = None, jobs: int | None = 1
    ) -> tuple[Floats, Floats, Floats]:
        """Predictions, lower ends and upper ends for a feature matrix.

        The ends are NaN with too few rows for the level, and in the rows that `doubts` marks.
        """
        level = self.level if level is None else level
        if not 0 < level < 1:
            raise InputError(tr(t"The level must lie between 0 and 1, as in 0.9, not {level}."))
        predicted, disagreement = self.predict_with_disagreement(X, jobs)
        reach = self.calibration.reach(X, predicted, disagreement, level)
        rows = np.flatnonzero((np.isnan(X) | self.domain.outside(X)).any(axis=1))
        odd = X[rows]
        reach[:, rows] = self.calibration.widened(
            reach[:, rows], np.isnan(odd), self.domain.beyond(odd), level
        )
        for marks in self.doubts(odd).values():
            reach[:, rows[marks.any(axis=1)]] = np.nan
        return predicted, self._limited(predicted - reach[0]), self._limited(predicted + reach[1])

    def doubts(self, X: Floats) -> dict[str, np.ndarray]:
        """Why no true interval can be given: for each reason, the (rows, features) that it holds for."""
        if self.calibration.shifts is None:
            return {}
        schema, empty = self.schema, np.isnan(X)
        is_category = np.array(schema.levels) > 0
        # A series' model learns the change, and so can follow the target's level further.
        reach = [
            _FAR_FOR_A_LEVEL if feature.column in schema.targets else _FAR for feature in schema.features
        ]
        far = np.array(reach) + 2 / len(self.calibration.scores)  # few rows show too little of the range
        return {
            "new or empty category": empty & is_category,
            "empty input of unknown effect": empty
            & ~is_category
            & np.isnan(self.calibration.shifts[:, 0, 0]),
            "far outside the training range": (self.domain.beyond(X) > far) & ~is_category,
        }


def _leaves(values: Floats, low: float, high: float) -> bool:
    return bool(((values < low) | (values > high)).any())


def _index_for(given: pd.Index, added: pd.Series | None) -> pd.Index:
    """The user's labels stay with their rows. Added rows count on from whole numbers, and else have none."""
    if added is None:
        return given
    marks = added.to_numpy()
    count = int(marks.sum())
    new = given.max() + 1 + np.arange(count) if given.dtype.kind in "iu" else [None] * count
    labels = given.append(pd.Index(new, dtype=given.dtype if given.dtype.kind in "iuM" else object))
    return labels[marks.argsort(kind="stable").argsort()].rename(given.name)


@contextmanager
def _as_table(data: Any, reading: dict[str, Any]) -> Iterator[Table]:
    """Whoever passes a Table shows its notes. Otherwise only the log can name a cell that was not read."""
    table = data if isinstance(data, Table) else read_table(data, ReadOptions(**reading))
    yield table
    for note in table.notes if table is not data else ():
        logging.getLogger("hybridopt").warning(note)
