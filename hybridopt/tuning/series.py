"""What a run on a series adds: the lags that it chose, its best simple method, and its error by step."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from hybridopt.i18n import tr
from hybridopt.predictors.baselines import SimpleModel, model_name
from hybridopt.space import Floats
from hybridopt.tables.io.dates import dates_of
from hybridopt.tables.lags import CALENDAR, GROUP_SPAN
from hybridopt.tables.schema import Schema
from hybridopt.tasks.base import Outputs, Preprocessing, Samples
from hybridopt.trained.model import TrainedModel
from hybridopt.tuning.dataset import Dataset
from hybridopt.tuning.ensemble import Fitted
from hybridopt.tuning.run import Run

_CELLS_AT_ONCE = 250_000  # forecasts x steps x targets
_CYCLES = {1: tr("a day"), 7: tr("a week"), 365.25: tr("a year")}  # by their days
_CALENDAR = tr("hour"), tr("weekday"), tr("month")
_LEARNS = {
    ("change", False): tr("It learns the change since the last known value, with no logarithm."),
    ("change", True): tr("It learns the change of the logarithm since the last known value."),
    ("level", False): tr("It learns the level itself, with no logarithm."),
    ("level", True): tr("It learns the logarithm of the level."),
}


def with_series(
    run: Run, dataset: Dataset, fitted: Fitted, outputs: Outputs, baselines: Mapping[str, Floats]
) -> Run:
    """`outputs` and the `baselines`' predictions cover the training rows and then the test rows."""
    schema, rows, predictions = dataset.schema, dataset.train.then(dataset.test), run.predictions.copy()
    if schema.group:
        predictions.insert(2, "series", pd.factorize(rows.keys // GROUP_SPAN)[0] + 1)
    if (times := shown_times(rows, schema)) is not None:
        predictions.insert(2, "time", times)
    best = dict(_best_simple(run, dataset))
    for target, name in best.items():
        predictions[f"{target}_simple"] = baselines[name][:, schema.target_names.index(target)]
    lags = _chosen_lags(dataset, fitted)
    return replace(
        run,
        predictions=predictions,
        lags=lags,
        choices=list(_in_words(lags, schema)),
        best_simple=best,
        by_step=errors_by_step(run.model, rows, outputs, len(dataset.train)),
    )


def shown_times(rows: Samples, schema: Schema) -> np.ndarray | None:
    """The rows' dates, or their numbers of time. None if the table has neither."""
    if not schema.time or schema.time.kind == "category":
        return None
    return dates_of(rows.times).to_numpy() if schema.time.kind == "date" else rows.times


def _best_simple(run: Run, dataset: Dataset) -> Iterator[tuple[str, str]]:
    """It is picked on the rows that judge the model, which makes it the hardest one to beat."""
    part, metric = "test" if len(dataset.test) else "cv", dataset.task.main_metric
    names = [name for name in dataset.task.baselines(dataset.schema) if name in run.baselines]
    for target in run.metrics:
        errors = [(run.baselines[name][target][part][metric], name) for name in names]
        if known := [pair for pair in errors if pair[0] is not None]:
            yield target, min(known)[1]


def errors_by_step(model: TrainedModel, rows: Samples, outputs: Outputs, first: int) -> pd.DataFrame:
    """Steps 1 to H of the forecast of each row from `first` on, scored where they fall on such a row."""
    schema, tested = model.schema, np.arange(first, len(rows))
    if not (schema.horizon and len(tested)):
        return pd.DataFrame()
    shape = schema.horizon, len(model.targets)
    sums, limits = np.zeros((7, *shape)), (None, None) if model.limits is None else model.limits
    batches = min(len(tested), math.ceil(len(tested) * math.prod(shape) / _CELLS_AT_ONCE))
    for last in np.array_split(tested, batches):
        places, ahead = model.task.ahead(model.calibration, outputs, rows, last)
        predicted, low, high = (ahead[name].clip(*limits) for name in ("pred", "low", "high"))
        actual = np.where(places[..., None] >= first, rows.y[places], np.nan)
        latest = rows.X[np.ix_(last, schema.anchors)][:, None] if schema.anchors else np.nan
        error, simple = np.abs(predicted - actual), np.abs(latest - actual)
        counts = np.isfinite(error), np.isfinite(actual + low), (low <= actual) & (actual <= high)
        sums += [np.nansum(values, axis=0) for values in (*counts, error**2, error, simple**2, simple)]
    count, with_interval, inside, *totals = sums.transpose(0, 2, 1).reshape(len(sums), -1)
    with np.errstate(invalid="ignore"):
        means, coverage = np.array(totals) / count, inside / with_interval
    means[2:] *= 1 if schema.anchors else np.nan
    return pd.DataFrame(
        {
            "target": np.repeat(model.targets, schema.horizon),
            "step": np.tile(np.arange(schema.horizon) + 1, len(model.targets)),
            "rows": count.astype(int),
            "rmse": np.sqrt(means[0]),
            "mae": means[1],
            "coverage": coverage,
            "last_value_rmse": np.sqrt(means[2]),
            "last_value_mae": means[3],
        }
    )


def _chosen_lags(dataset: Dataset, fitted: Fitted) -> dict[str, Any]:
    """Candidates that read alike share a window, and the windows come heaviest first."""
    schema, windows, simple = dataset.schema, dict[str, dict[str, Any]](), {}
    for one, member in zip(fitted.chosen, fitted.model.members, strict=False):
        name = model_name(one.model)
        if isinstance(one.model, SimpleModel):
            simple[name] = one.weight
            if not member.preprocessing:  # a rule reads no window
                continue
        read = _window(one.preprocessing or dataset.preprocessing.default, schema)
        window = windows.setdefault(repr(read), {"models": [], "weight": 0.0, **read})
        window["models"] += [name] * (name not in window["models"])
        window["weight"] += one.weight
    return {
        "automatic": schema.history.automatic,
        "seasons": list(schema.history.seasons),
        "delays": dict(schema.history.delays),
        "known": list(schema.history.known),
        "windows": sorted(windows.values(), key=lambda window: -window["weight"]),
        "simple_methods": simple,
    }


def _window(chosen: Preprocessing, schema: Schema) -> dict[str, Any]:
    """A history is the number of recent steps that its lags span; the seasons and delays come on top."""
    history = schema.history

    def steps(columns: Sequence[Any], most: int) -> int:
        own = [one for one in schema.features if one.column in columns and not one.part]
        own = [one for one in own if history.automatic or one.lag in schema.stated_lags]
        newest = {one.column: one.lag for one in sorted(own, key=lambda one: -one.lag)}
        return max((span + 1 for one in own if (span := one.lag - newest[one.column]) <= most), default=0)

    calendar = [one.part for one in schema.features if one.part in CALENDAR]
    by_change = chosen["learns"] != "level" and bool(schema.anchors)
    return {  # of a sparse target, only the last value is read
        "target_history": int(by_change) if history.sparse else steps(schema.targets, chosen["history"]),
        "input_history": steps(schema.inputs, chosen["input_history"]),
        "seasons": bool(chosen["seasons"] and history.seasons and not history.sparse),
        "calendar": [] if chosen["calendar"] == "none" else calendar,
        "learns": "change" if by_change else "level",
        "log": bool(chosen["log"]),
    }


def _in_words(lags: Mapping[str, Any], schema: Schema) -> Iterator[str]:
    if lags["automatic"]:
        seasons = [_season(steps, schema) for steps in lags["seasons"]]
        yield tr(t"Seasons found: {seasons:listed}.") if seasons else tr("No season was found.")
        if delays := [tr(t"{column:quoted} {steps}") for column, steps in lags["delays"].items()]:
            yield tr(t"Delays found, in steps: {delays:listed 12}.")
        elif schema.inputs:
            yield tr("No input has a clear delay.")
    if known := lags["known"]:
        yield tr(t"Known ahead: {known:quoted 12}.")
    for window in lags["windows"][:1]:
        share, reads = window["weight"], list(_reads(window, schema))
        parts = [
            tr(t"The model reads {reads:listed}.")
            if share > 0.995
            else tr(t"The largest part of the blend ({share:.0%}) reads {reads:listed}."),
            _LEARNS[window["learns"], window["log"]],
        ]
        yield tr(t"{parts:sentences}")
    if simple := [tr(t"{name} ({weight:.0%})") for name, weight in lags["simple_methods"].items()]:
        yield tr(t"Simple methods in the model: {simple:listed}.")
    else:
        yield tr("No simple method is part of the model.")


def _season(steps: int, schema: Schema) -> str:
    clock = schema.history.clock if schema.time and schema.time.kind != "number" else None
    for days, cycle in _CYCLES.items():
        if clock and math.isclose(steps * clock.days, days, rel_tol=0.01):
            return tr(t"{steps} steps ({cycle})")
    return tr(t"{steps} steps")


def _reads(window: Mapping[str, Any], schema: Schema) -> Iterator[str]:
    if steps := window["target_history"]:
        yield tr("the target's last value") if steps == 1 else tr(t"the target's last {steps} steps")
    if steps := window["input_history"]:
        yield tr("each input's last value") if steps == 1 else tr(t"each input's last {steps} steps")
        if schema.history.delays:
            yield tr("the inputs at their delays")
    elif schema.inputs:
        yield tr("none of the inputs")
    if window["seasons"]:
        yield tr("the last seasons")
    if parts := [word for word in _CALENDAR if word in window["calendar"]]:
        yield tr(t"the calendar ({parts:listed})")
