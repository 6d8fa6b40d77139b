"""A candidate's window: which of a series' features it reads, and in what form. The optimizer searches it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from hybridopt.predictors.baselines import LAST_VALUE, LINEAR_FIT, SMOOTHING, ridge_path
from hybridopt.protocols import Preparation
from hybridopt.space import Choice, Floats
from hybridopt.tables.lags import CALENDAR
from hybridopt.tables.pipeline import Differences, Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter
from hybridopt.tasks.base import Preprocessing, PreprocessingSpace, Samples
from hybridopt.tasks.history import SPANS, season_lags

NO_INPUTS = -1
_HISTORIES, _INPUT_HISTORIES = (0, 2, 6, 12, 23, 47, 150), (NO_INPUTS, 0, 2, 6, 12, 23, 47)
_SCREENED_ROWS = 8000
_CLEAR_GAIN = 0.995  # a smaller gain in the screening is taken for chance
# Factors on the error of a model that depends on the level, since the folds cannot show it a new one.
_LEVEL_RISK = {"change alone": 1.0, "change": 1.06, "level": 1.15}
_SHARPNESS = 14.0  # an error that is 5% larger halves a candidate's weight
_TRUSTED_ROWS = 1000, 5000
# Stated lags are all read. `history` and `input_history` count the steps behind the newest one.
STATED = {
    "history": 10**6,
    "input_history": 10**6,
    "seasons": False,
    "calendar": "none",
    "learns": "change",
    "log": False,
}


def windowed(rows: Samples, how: Preparation, schema: Schema, window: Preprocessing) -> Pipeline:
    """Each column enters as its newest value, and its older ones as differences from that."""
    offsets = np.zeros(len(schema.targets))
    if window["log"]:  # the offset keeps values near zero from looking like large changes
        low, mean = rows.y.min(axis=0), rows.y.mean(axis=0)
        offsets = np.where(low >= 0, np.maximum(0.1 * mean - low, 0.001 * mean), 0)
    take, minus, logs, levels = zip(*_entries(schema, window, offsets), strict=True)
    differences = Differences(np.array(take), np.array(minus), np.array(logs))
    anchors = schema.anchors if window["learns"] != "level" else ()
    log_offset = offsets if window["log"] else None
    pipeline = Pipeline.fit(rows.X, rows.y, how, levels, anchors, differences, log_offset)
    return sequenced(pipeline, schema, window) if how.sequence else pipeline


def sequenced(pipeline: Pipeline, schema: Schema, window: Preprocessing) -> Pipeline:
    """The same prepared inputs as (steps, channels). A column's run of lags is a channel, with the newest in
    the last step. Any other value, such as a season's lag or the hour, is a channel of its own.

    A channel that is shorter than the longest repeats its oldest value, so a single one is in every step.
    """
    values, newest = pipeline.graph_values(), dict[str, int]()
    for feature in sorted((one for one in schema.features if not one.part), key=lambda one: one.lag):
        newest.setdefault(feature.column.name, feature.lag)
    channels: dict[Any, list[tuple[int, int]]] = {}
    pieces: Counter[tuple[int, int]] = Counter()
    for place, (source, level) in enumerate(
        zip(pipeline.source.tolist(), pipeline.level.tolist(), strict=True)
    ):
        feature = schema.features[values.take[source]]
        span = feature.lag - newest.get(feature.column.name, 0)
        most = window["history" if feature.column in schema.targets else "input_history"]
        in_run = not feature.part and (not schema.history.automatic or (span <= most and span in SPANS))
        pieces[source, level] += 1
        run = feature.column.name, values.minus[source] >= 0, level, pieces[source, level]
        channels.setdefault(run if in_run else place, []).append((feature.lag, place))
    runs = [np.array(sorted(channel))[:, 1] for channel in channels.values()]
    back = np.arange(max(map(len, runs)))[::-1]
    return pipeline.in_steps(np.column_stack([run.take(back, mode="clip") for run in runs]))


def _entries(schema: Schema, window: Preprocessing, offsets: Floats) -> Iterator[tuple[int, int, float, int]]:
    """For each value: the feature, the one that is taken from it, its log offset and its categories."""
    history, features, count = schema.history, schema.features, 0
    seasonal = {
        lag for season in history.seasons if window["seasons"] for lag in season_lags(season, schema.lead)
    }
    newest: dict[str, int] = {}
    # Regular lab values are always equally old in training, where a plain lag could then stand in for the
    # time of the last one, and fail on the rows between. So the change of the target is read from the
    # inputs' changes since that time, and its level from the inputs alone.
    by_change = history.sparse and window["learns"] != "level"
    then = {(f.column, f.lag): place for place, f in enumerate(features) if f.part == "at last value"}
    for place, feature in sorted(enumerate(features), key=lambda pair: (bool(pair[1].part), pair[1].lag)):
        name, is_target = feature.column.name, feature.column in schema.targets
        offset = offsets[schema.targets.index(feature.column)] if is_target and not feature.part else 0.0
        base, entry = newest.setdefault(name, place), None
        span, most = feature.lag - features[base].lag, window["history" if is_target else "input_history"]
        if feature.part in CALENDAR:
            levels = CALENDAR[feature.part] * (window["calendar"] == "categories")
            entry = (place, -1, 0.0, levels) if window["calendar"] != "none" else None
        elif history.sparse and is_target and not (by_change and (place == base or feature.part)):
            continue
        elif feature.part:
            unread = most == NO_INPUTS or (
                history.sparse and not (by_change and (is_target or not feature.lag))
            )
            entry = None if unread else (place, -1 if is_target else base, 0.0, 0)
        elif place == base or feature.column.kind == "category":
            unread = most == NO_INPUTS or (is_target and window["learns"] == "change alone")
            entry = None if unread else (place, -1, offset, schema.levels[place])
        elif not history.automatic:
            entry = (place, base, offset, 0) if not is_target or feature.lag in schema.stated_lags else None
        elif most != NO_INPUTS:
            delayed = abs(feature.lag - history.delays.get(name, -9)) <= 1
            at_origin = name in history.known and feature.lag == schema.horizon
            seasonal_lag = feature.lag in seasonal and (is_target or name in history.known)
            entry = (place, base, offset, 0) if span <= most or delayed or at_origin or seasonal_lag else None
        if entry and by_change and not feature.part and (feature.column, feature.lag) in then:
            since = place, then[feature.column, feature.lag], 0.0, 0
            yield from [entry] * (place == base)
            entry = since if feature.lag else None  # that of lag 0 comes with its own feature
        if entry:
            count += 1
            yield entry
    if not count:
        yield 0, 0, 0.0, 0  # a constant, since a model needs some input


def window_space(schema: Schema, samples: Samples, splitter: RowSplitter) -> PreprocessingSpace:
    """Ridge regression screens the windows by forward validation, which gives the search its starts."""
    history = schema.history
    if not history.automatic:
        return PreprocessingSpace({}, [STATED], STATED)

    def lengths(offered: tuple[int, ...], of_targets: bool) -> list[int]:
        lags = [f.lag for f in schema.features if (f.column in schema.targets) == of_targets and not f.part]
        longest = max(lags, default=0) - min(lags, default=0)
        return [
            one for one, before in zip(offered, (-9, *offered), strict=False) if lags and before < longest
        ] or [0]

    has_calendar = any(feature.part in CALENDAR for feature in schema.features)
    options: dict[str, list[Any]] = {
        "history": lengths(_HISTORIES, True),
        "input_history": lengths(_INPUT_HISTORIES[not history.reads_target :], False),
        "seasons": [False, True][: 1 + bool(history.seasons)],
        "calendar": ["none", "categories", "numbers"][: 1 + 2 * has_calendar],
        "learns": ["change alone", "change", "level"][2 * (not history.reads_target) :],
        "log": [False, True][: 1 + bool((samples.y.min(axis=0) >= 0).any())],
    }

    def near(**wishes: Any) -> Preprocessing:
        return {name: wishes[name] if wishes[name] in own else own[-1] for name, own in options.items()}

    rows = np.arange(len(samples))[-_SCREENED_ROWS:]
    samples, folds = samples[rows], splitter.subset(rows).folds(4, np.random.default_rng(0))
    known: dict[tuple[Any, ...], float] = {}

    def error(window: Preprocessing) -> float:
        if (key := tuple(window.values())) not in known:
            pipeline = windowed(samples, Preparation(), schema, window)
            X, y = pipeline.inputs(samples.X), pipeline.targets(samples.X, samples.y)
            squares: Any = 0.0
            for fold in folds:
                weights, bias = ridge_path(X[fold.train], y[fold.train])
                predicted = pipeline.original_targets(samples.X[fold.judged], X[fold.judged] @ weights + bias)
                squares += ((predicted - samples.y[fold.judged]) ** 2).sum(axis=1)
            known[key] = float(np.min(np.log(np.add(squares, 1e-300)).mean(axis=1))) / 2
        return known[key]

    def screened(best: Preprocessing, names: list[str]) -> Preprocessing:
        for name in names * 2:
            rival = min(({**best, name: one} for one in options[name]), key=error)
            best = rival if error(rival) < error(best) + np.log(_CLEAR_GAIN) else best
        return best

    first = near(history=12, input_history=2, seasons=True, calendar="none", learns="change", log=False)
    best = screened(first, list(options))
    level_free = screened(
        {**best, "learns": options["learns"][0]}, [one for one in options if one != "learns"]
    )
    best = min(best, level_free, key=error)
    # Trees and networks find links that a line cannot, so they also start from the inputs and the calendar.
    rich = near(
        history=12, input_history=2, seasons=True, calendar="numbers", learns="change", log=best["log"]
    )
    long = {
        **rich,
        "learns": "level",
        "history": best["history"],
        "input_history": max(best["input_history"], rich["input_history"]),
    }
    widest = {name: own[-1] for name, own in options.items()}
    if history.sparse:  # a blend of both trusts a noisy lab value in part
        long = {**best, "learns": "change" if best["learns"] == "level" else "level"}
    return PreprocessingSpace(
        {name: Choice(own) for name, own in options.items()}, [best, rich, long, level_free], widest
    )


def steadier_weights(
    fitted: Floats, costs: Floats, kinds: Sequence[tuple[str, Preprocessing]], rows: int
) -> Floats:
    """A blend of candidates that are listed best first, from the weights that were `fitted` to the folds.

    A series' errors come in runs, so few rows mislead such a fit, and an average of good, unlike forecasts
    does better (Smith and Wallis, 2009). The fitted weights take over as the rows grow.
    """
    scores, seen = np.zeros(len(costs)), set()
    for place, (name, window) in enumerate(kinds):
        if (kind := (name, window.get("learns"))) not in seen and name != LINEAR_FIT:
            risk = _LEVEL_RISK[kind[1] or ("change alone" if name in (LAST_VALUE, SMOOTHING) else "change")]
            scores[place] = (costs[place] / costs[0] * risk) ** -_SHARPNESS
        seen.add(kind)
    trust = np.interp(rows, _TRUSTED_ROWS, (0, 1))
    return trust * fitted + (1 - trust) * scores / scores.sum() if scores.sum() > 1e-9 else fitted
