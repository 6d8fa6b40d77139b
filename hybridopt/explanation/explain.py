"""What drives a model's output: importance, mean impact values, effect curves, a surface, Shapley values."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.explanation.effects import Effects
from hybridopt.explanation.options import ExplainOptions
from hybridopt.explanation.shapley import require_shap, shapley_values
from hybridopt.files import PathLike
from hybridopt.i18n import tr
from hybridopt.options import ReadOptions
from hybridopt.search.seeds import stream
from hybridopt.search.workers import Workers
from hybridopt.space import Floats
from hybridopt.tables.io.read import read_table
from hybridopt.tables.table import Table
from hybridopt.trained.importance import permutation_importance, sample_rows
from hybridopt.trained.model import TrainedModel, load

_FEWEST_ROWS, _FEW_ROWS = 3, 30
_LARGE_MODEL = 800_000  # stored numbers
_CURVE_ROWS, _SURFACE_ROWS = 80, 40  # per 1,000 of `rows`


@dataclass(frozen=True, eq=False)
class Explanation:
    """Long tables, each with a column `target`. `hybridopt.reports.explanation` draws and writes them."""

    source: str
    rows: int  # how many were used
    scored: bool  # whether importance is measured against actual targets, or else the model's predictions
    importance: pd.DataFrame  # input, importance, spread; the largest first
    impact: pd.DataFrame  # input, miv, share; number inputs only, the largest first
    effects: pd.DataFrame  # input, value, prediction, low, high
    surface: pd.DataFrame  # input_1, value_1, input_2, value_2, prediction; empty without two number inputs
    shapley: pd.DataFrame  # row, input, value, shapley, base, prediction; empty unless asked for
    notes: list[str]

    def __repr__(self) -> str:
        return f"<Explanation on {self.rows:,} rows>\n{self.ranking.to_string(index=False)}"

    @property
    def ranking(self) -> pd.DataFrame:
        """`importance` and `impact` side by side."""
        return self.importance.merge(self.impact, how="left", on=["target", "input"])


def explain(
    model: TrainedModel | PathLike,
    data: Any,
    *,
    progress: Callable[[int, int, str], None] | None = None,
    **options: Any,
) -> Explanation:
    """Explain `model` on the rows of a DataFrame, array or file. `options` are the `ExplainOptions`.

    `progress(done, total, stage)` is called before each stage, and may raise to stop the work.
    """
    how = ExplainOptions(**options)
    if how.shapley:
        require_shap()
    model = model if isinstance(model, TrainedModel) else load(model)
    reading = ReadOptions(**{name: getattr(how, name) for name in ReadOptions.model_fields})
    table = data if isinstance(data, Table) else read_table(data, reading)
    X, y, row_numbers, notes = _usable_rows(model, table)
    shapley_rows = sample_rows(len(X), how.shapley_rows, stream(how.seed, "shapley rows"))
    most = how.rows or _usual_rows(model)
    used = sample_rows(len(X), most, stream(how.seed, "explained rows"))
    if len(used) < len(X):
        notes.append(tr(t"{len(used):,} of the {len(X):,} rows were drawn at random; @rows uses more."))

    def begin(done: int, stage: str) -> None:
        if progress:
            progress(done, 4 + how.shapley, stage)

    with Workers(how.jobs) as workers:
        begin(0, "importance")
        actual = model.predict_features(X[used]) if y is None else y[used]
        importance = permutation_importance(
            model,
            X[used],
            actual,
            stream(how.seed, "shuffles"),
            repeats=how.repeats,
            max_rows=most,
            jobs=how.jobs,
        )
        effects = Effects(model, X[used], workers)
        begin(1, "mean impact values")
        impact = effects.mean_impact()
        begin(2, "effect curves")
        curves = effects.curves(effects.typical_rows(max(20, _CURVE_ROWS * most // 1000)))
        begin(3, "response surface")
        surface = effects.surfaces(effects.typical_rows(max(20, _SURFACE_ROWS * most // 1000)), importance)
        shapley = pd.DataFrame()
        if how.shapley:
            begin(4, "Shapley values")
            shapley = shapley_values(effects, X[shapley_rows], row_numbers[shapley_rows], how.seed)
            if len(shapley_rows) < len(X):
                notes.append(tr(t"{len(shapley_rows):,} rows got Shapley values; @shapley_rows gives more."))
    notes += effects.remarks()
    return Explanation(
        table.source, len(used), y is not None, importance, impact, curves, surface, shapley, notes
    )


def _usual_rows(model: TrainedModel) -> int:
    """Keeps the work to a few seconds. It goes by size and not by a clock, so that results repeat."""
    size = sum(array.size for member in model.members for array in member.predictor.arrays().values())
    rows = 10_000 / max(len(model.inputs), 1) / max(size / _LARGE_MODEL, 1)
    return int(np.clip(rows, 100, 2000))


def _usable_rows(model: TrainedModel, table: Table) -> tuple[Floats, Floats | None, np.ndarray, list[str]]:
    """The features, the targets if the table has them, the rows' numbers in the file, and notes."""
    columns = model.columns(table)
    X, usable = model.features(columns)
    y = columns[model.targets].to_numpy(dtype=float)
    complete = usable & np.isfinite(y).all(axis=1)
    scored = complete.sum() >= min(_FEW_ROWS, max(usable.sum() / 2, _FEWEST_ROWS))
    notes = list(table.notes)
    if scored:
        usable = complete
    else:
        notes.append(
            tr(
                "The table has too few target values, so importance shows how far shuffling an input moves the "
                "predictions, and not how much it raises the error."
            )
        )
    if usable.sum() < _FEWEST_ROWS:
        raise InputError(
            tr(
                t"Explaining needs at least {_FEWEST_ROWS} usable rows, and {table.source} has {usable.sum()}. "
                t"Give a table like the one that the model was trained on."
            )
        )
    if not usable.all():
        notes.append(tr(t"Rows left out, for want of a target value or of its lags: {(~usable).sum():,}."))
    if usable.sum() < _FEW_ROWS:
        notes.append(tr(t"With only {usable.sum()} rows, the ranking may be down to chance."))
    return X[usable], y[usable] if scored else None, np.asarray(table.row_numbers)[usable], notes
