"""A finished model: raw columns in, predictions and intervals out."""

import logging
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.files import PathLike
from hybridopt.options import ReadOptions
from hybridopt.search.workers import Workers
from hybridopt.space import Floats
from hybridopt.tables.matching import match_columns
from hybridopt.tables.reading import read_table
from hybridopt.tables.schema import Schema
from hybridopt.tables.table import Table
from hybridopt.tuning.intervals import Calibration, blend
from hybridopt.tuning.member import Member
from hybridopt.tuning.summary import TrainingSummary

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModel:
    """A weighted list of members, of which a single network is the case of one."""

    schema: Schema
    members: tuple[Member, ...]
    calibration: Calibration
    summary: TrainingSummary
    level: float = 0.9
    about: dict[str, Any] = field(default_factory=dict)  # how it was made; for people, never read by code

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
        X, known = self.features(self.columns(data, **reading))
        predicted = self.predict_features(X, jobs=None)
        predicted[~known] = np.nan
        return predicted[:, 0] if len(self.targets) == 1 else predicted

    def predict_table(
        self, data: Any, level: float | None = None, *, next_steps: bool = False, **reading: Any
    ) -> pd.DataFrame:
        """The given rows with `<target>_pred`, `_low` and `_high`, and flags, as the CLI writes them.

        With `next_steps`, a series gains the rows that follow its end, as far as its horizon reaches.
        """
        from hybridopt.tuning.predicting import predict_table

        return predict_table(self, _as_table(data, reading), level, next_steps).frame

    def save(self, path: PathLike) -> Path:
        from hybridopt.tuning.model_file import save

        return save(self, path)

    def columns(self, data: Any, **reading: Any) -> pd.DataFrame:
        """The columns that the model reads, matched by name, and the targets and dates if they are there."""
        schema = self.schema
        extras = (*schema.targets, *([schema.time] if schema.time and schema.is_series else ()))
        optional = [column for column in extras if column not in schema.required]
        return match_columns(
            _as_table(data, reading), schema.required, by_name=schema.by_name, optional=optional
        )

    def features(self, columns: pd.DataFrame) -> tuple[Floats, np.ndarray]:
        """The feature matrix for the result of `columns`, and which of its rows can be predicted."""
        step = -1 if self.schema.runs_backwards(columns) else 1
        return self.schema.matrix(columns[::step])[::step], self.schema.has_history(columns[::step])[::step]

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
        return predicted, disagreement

    def predict_interval(
        self, X: Floats, level: float | None = None, jobs: int | None = 1
    ) -> tuple[Floats, Floats, Floats]:
        """Predictions, lower ends and upper ends for a feature matrix. With too few rows the ends are NaN."""
        level = self.level if level is None else level
        if not 0 < level < 1:
            raise InputError(f"The level must lie between 0 and 1, as in 0.9, not {level}.")
        predicted, disagreement = self.predict_with_disagreement(X, jobs)
        half_width = self.calibration.half_width(X, predicted, disagreement, level)
        return predicted, predicted - half_width, predicted + half_width


def _as_table(data: Any, reading: dict[str, Any]) -> Table:
    """Whoever passes a Table shows its notes. Otherwise only the log can name a cell that was not read."""
    if isinstance(data, Table):
        return data
    table = read_table(data, ReadOptions(**reading))
    for note in table.notes:
        logging.getLogger("hybridopt").warning(note)
    return table
