"""What a series' model may read: its lags, seasons, delays and calendar, found from the training rows."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.lags import CALENDAR, GROUP_SPAN, Feature, Timeline, locate
from hybridopt.tables.schema import Schema

# Steps behind the latest known row. Far lags are thinned, since their neighbours tell nearly the same.
SPANS = 0, 1, 2, 3, 4, 5, 6, 8, 10, 12, 15, 18, 23, 30, 38, 47, 60, 76, 96, 120, 150
_LONGEST_INPUT_SPAN, _MOST_INPUT_FEATURES = 47, 300
_LONGEST_DELAY, _LONGEST_SEASON = 200, 400
_MOST_ROWS = 20_000  # the latest ones are enough to find seasons and delays


def learn_history(schema: Schema, frame: pd.DataFrame, rows: Indices) -> Schema:
    """The schema with its features. `rows` train, and no row after the last of them is looked at."""
    frame = frame.iloc[: rows.max() + 1]
    line, history, lead = schema.timeline(frame), schema.history, schema.lead
    y = np.full(len(frame), np.nan)
    y[rows[-_MOST_ROWS:]] = frame[schema.target_names[0]].to_numpy()[rows[-_MOST_ROWS:]]
    length = int(pd.Series(line.steps[rows]).groupby(line.keys[rows] // GROUP_SPAN).agg(np.ptp).median()) + 1
    room = max(0, min(length // 3, length - schema.horizon - 8))  # how many steps the history may cost
    ages = [0]
    for name in schema.target_names if history.holds and history.reads_target else ():
        last = line.before(lead, frame[name].notna().to_numpy())[rows]
        ages.append(int((line.steps[rows] - line.steps[last]).max()) - lead)
    apart = int(np.median(np.diff(np.sort(line.keys[rows]))))
    # The rhythm of a laboratory would pass for a season.
    seasons = () if apart > 1 else tuple(_seasons(schema, line, y, room))
    apart = apart if len(ages) > 1 else 1
    oldest = max(*ages, apart - 1)
    history = replace(history, seasons=seasons, max_age=2 * oldest, sparse=apart > 1)

    features = list(schema.features)
    if history.automatic:
        history = replace(history, delays=dict(_delays(schema, frame, line, y, min(room, _LONGEST_DELAY))))
        features = list(_automatic(replace(schema, history=history), line, length, room))
    else:
        known = (column for column in schema.inputs if column.name in history.known)
        features += [Feature(column, lag) for column in known for lag in range(schema.lags + 1)]
    depth = max(feature.lag for feature in features) if history.holds else 0
    for target in schema.targets if history.reads_target else ():
        features += [Feature(target, season_lags(season, lead)[0]) for season in seasons]
        features += [Feature(target, lead, "age")] * (oldest > 0)
    numbers = [one for one in features if one.column in schema.inputs and one.column.kind == "number"]
    for one in numbers if oldest else ():
        features += [Feature(one.column, lag, "at last value") for lag in (0, one.lag * history.sparse)]
    return replace(schema, history=replace(history, features=tuple(dict.fromkeys(features)), depth=depth))


def season_lags(season: int, lead: int) -> list[int]:
    """The same point of the latest known season first; then its neighbours, and what led up to it."""
    same = season * math.ceil(lead / season)
    return [
        lag
        for lag in (same, same - 1, same + 1, same + lead, same + season, same + season + lead)
        if lag >= lead
    ]


def _automatic(schema: Schema, line: Timeline, length: int, room: int) -> Iterator[Feature]:
    history, lead = schema.history, schema.lead
    seasonal = [lag for season in history.seasons for lag in season_lags(season, lead) if lag <= lead + room]
    for target in schema.targets if history.reads_target else ():
        own = [lead + span for span in SPANS if span <= min(room, max(length // 6, 2))]
        yield from (Feature(target, lag) for lag in sorted({*own, *seasonal}))
    spans = [span for span in SPANS if span <= min(room, max(length // 12, 2), _LONGEST_INPUT_SPAN)]
    spans = spans[: max(1, _MOST_INPUT_FEATURES // max(len(schema.inputs), 1))]
    for column in schema.inputs:
        newest = 0 if column.name in history.known else schema.horizon
        lags = {newest + span for span in spans} | {schema.horizon}
        if delay := history.delays.get(column.name):
            lags |= {lag for lag in (delay - 1, delay, delay + 1) if lag >= newest}
        if column.name in history.known:
            lags |= {season_lags(season, lead)[0] for season in history.seasons}
        yield from (Feature(column, lag) for lag in (sorted(lags) if column.kind == "number" else [newest]))
    if schema.time and schema.time.kind == "date":
        days = np.nanmax(line.times) - np.nanmin(line.times)
        step = history.clock.days if history.clock else days / length
        # A part counts if a step is short against its cycle, and the cycle has come round twice.
        for part, cycle, longest in zip(CALENDAR, (1, 7, 365), (0.51, 2, 100), strict=True):
            if step < longest and days >= 2 * cycle:
                yield Feature(schema.time, 0, part)  # type: ignore[arg-type]


def _seasons(schema: Schema, line: Timeline, y: Floats, room: int) -> Iterator[int]:
    """A day, a week and a year where the series shows them; or else its clearest cycle."""
    known = ~np.isnan(y)
    if known.sum() < 12 or not np.nanstd(y):
        return
    trend = np.polynomial.Polynomial.fit(line.steps[known], y[known], 1)
    keys, level, change = _sorted(line, y - trend(line.steps))
    clock, found = schema.history.clock, False
    if clock and schema.time and schema.time.kind != "number":
        for season in (round(days / clock.days) for days in (1, 7, 365.25)):
            # Too long a season costs too much of the history; the calendar's month then stands in for it.
            if 2 < season <= room and season_lags(season, schema.lead)[0] <= schema.lead + room:
                link = _link(keys, change, season)
                peak = link - _link(keys, change, season // 2)
                if min(peak, link) > max(3 / known.sum() ** 0.5, 0.05):
                    found = True
                    yield season
    lags = range(1, min(room, _LONGEST_SEASON) + 1)
    for values in () if found else (change, level):
        links = np.array([1.0, *(_link(keys, values, lag) for lag in lags)])
        risen = np.minimum(links, links - np.minimum.accumulate(links))[
            :-1
        ]  # above 0, and above the dip before
        if len(risen) > 2 and risen.max() > max(0.3, 4 / known.sum() ** 0.5):
            season = int(np.argmax((risen >= 0.8 * risen.max()) & (np.diff(links) <= 0)))
            if season > 1:
                yield season
                return


def _delays(
    schema: Schema, frame: pd.DataFrame, line: Timeline, y: Floats, most: int
) -> Iterator[tuple[str, int]]:
    """Each input's lag at which its changes go best with the target's, if that is more than chance."""
    rows = np.flatnonzero(~np.isnan(y))[-_MOST_ROWS // 4 :]
    earlier = line.before(1, ~np.isnan(y))[rows]
    rows, earlier = rows[earlier >= 0], earlier[earlier >= 0]
    names = [column.name for column in schema.inputs if column.kind == "number"][:_MOST_INPUT_FEATURES]
    if len(rows) < 20 or not names:
        return
    order, values = line.keys.argsort(), frame[names].to_numpy()
    values, keys, moved = (
        np.vstack([values[order], values[0] * np.nan]),
        line.keys[order],
        y[rows] - y[earlier],
    )
    links = np.zeros((most + 1, len(names)))
    for lag in range(most + 1):
        now, then = (values[locate(keys, line.keys[one] - lag)] for one in (rows, earlier))
        links[lag] = np.abs(_correlation(np.nan_to_num(now - then), moved))
    for name, own in zip(names, links.T, strict=True):
        # A season repeats a peak, so the first one that is nearly as high counts.
        delay = int(np.argmax((own >= 0.8 * own.max()) & (np.diff(own, append=0) <= 0)))
        if own.max() > max(0.1, 4.5 / len(rows) ** 0.5) and delay:
            yield name, delay


def _sorted(line: Timeline, values: Floats) -> tuple[Indices, Floats, Floats]:
    """The keys in order, with the known values and their changes since the value before."""
    rows = np.flatnonzero(~np.isnan(values))
    rows = rows[line.keys[rows].argsort()]
    keys, level = line.keys[rows], values[rows]
    return keys, level, np.diff(level, prepend=level[0]) * (np.diff(keys // GROUP_SPAN, prepend=-1) == 0)


def _link(keys: Indices, values: Floats, lag: int) -> float:
    places = locate(keys, keys - lag)
    pairs = places >= 0
    return float(_correlation(values[places[pairs], None], values[pairs])[0]) if pairs.sum() >= 8 else 0.0


def _correlation(X: Floats, y: Floats) -> Floats:
    X, y = X - X.mean(axis=0), y - y.mean()
    return y @ X / np.maximum(np.linalg.norm(X, axis=0) * np.linalg.norm(y), 1e-300)
