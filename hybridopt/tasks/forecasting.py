"""Forecasting: the rows are a series, and a model learns the change since the latest known target."""

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.predictors.baselines import LAST_VALUE, LINEAR_FIT, MEAN, baselines_named
from hybridopt.protocols import Preparation, SurrogateModel
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.roles import Roles
from hybridopt.tables.schema import Schema
from hybridopt.tasks.base import Samples
from hybridopt.tasks.regression import Regression


class Forecasting(Regression):
    name = "forecasting"
    has_replicates = False  # equal rows at different times are separate events

    def suits(self, schema: Schema) -> bool:
        return schema.is_series

    def pipeline(self, rows: Samples, how: Preparation, schema: Schema) -> Pipeline:
        return Pipeline.fit(rows.X, rows.y, how, schema.levels, schema.anchors)

    def time_column(self, roles: Roles) -> str | None:
        return super().time_column(roles) if roles.site else None  # `Schema.order` sorts a single series

    def notes_on_rows(self, frame: pd.DataFrame, schema: Schema) -> list[str]:
        usual = np.median(steps) if len(steps := schema.time_steps(frame)) else 0
        count = ((abs(steps - usual) > usual / 2) | (steps == 0)).sum()
        note = tr(t"Lags count rows, not time. Steps at which the dates skip or repeat: {count}.")
        return [note] if count else []

    def baselines(self) -> dict[str, SurrogateModel]:
        return baselines_named(LINEAR_FIT, LAST_VALUE, MEAN)

    def next_rows(self, columns: pd.DataFrame, schema: Schema) -> pd.DataFrame:
        if not schema.horizon and schema.inputs:
            raise InputError(
                tr(
                    "This model reads the inputs of the row that it predicts. Add the next row to the file, "
                    "with its inputs and an empty target; or train with @horizon=1 to use only the past."
                )
            )
        steps = pd.DataFrame({"steps_ahead": pd.array(range(1, max(schema.horizon, 1) + 1), dtype="Int64")})
        return (
            columns[[schema.group.name]].drop_duplicates().merge(steps, how="cross")
            if schema.group
            else steps
        )
