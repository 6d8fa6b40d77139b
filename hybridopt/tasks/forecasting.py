"""Forecasting: the rows are a series, and a model reads what was known some steps before each of them."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.options import DataOptions
from hybridopt.predictors import baselines as simple
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.member import Member
from hybridopt.protocols import Arrays, Indices, Preparation, SurrogateModel
from hybridopt.space import Floats
from hybridopt.tables.io.dates import dates_of
from hybridopt.tables.lags import GROUP_SPAN, Clock, Feature, History, locate
from hybridopt.tables.names import pick_columns
from hybridopt.tables.pipeline import Differences, Pipeline
from hybridopt.tables.roles import Roles
from hybridopt.tables.schema import Schema
from hybridopt.tables.splits import RowSplitter
from hybridopt.tasks.base import OutOfFold, Outputs, Preprocessing, PreprocessingSpace, Samples, TrainingRows
from hybridopt.tasks.history import learn_history, season_lags
from hybridopt.tasks.intervals import Calibration
from hybridopt.tasks.regression import Regression
from hybridopt.tasks.steps import Steps, following_the_errors
from hybridopt.tasks.windows import STATED, steadier_weights, window_space, windowed

MAX_HORIZON = 2000
_SPARSE = 0.8  # with a target in a smaller share of the rows, a model reads the last one known


@dataclass(frozen=True, eq=False)
class ForecastCalibration(Calibration):
    """A model of format 1 has neither: its steps are all of horizon H, and its intervals do not adapt."""

    last_row: Floats | None = None  # the `_fingerprint` of the last training row
    steps: Steps | None = None

    def folders(self) -> dict[str, Arrays]:
        own = {} if self.last_row is None else {"series": {"last_row": self.last_row}}
        return super().folders() | own | (self.steps.folders() if self.steps else {})


def _fingerprint(X: Floats, schema: Schema) -> Floats:
    """One number per row, by which a file shows where the training rows end."""
    places = [
        p
        for p, one in enumerate(schema.features)
        if schema.horizon <= one.lag <= schema.lead + 2 and not one.part
    ]
    return np.einsum("rf,f->r", np.nan_to_num(X[:, places]), np.sqrt(np.arange(2.0, len(places) + 2)))


class Forecasting(Regression):
    name = "forecasting"
    has_replicates = False  # equal rows at different times are separate events
    blends_baselines = True

    def suits(self, schema: Schema) -> bool:
        return schema.is_series

    def time_column(self, roles: Roles) -> str | None:
        return super().time_column(roles) if roles.site else None  # `Schema.order` sorts a single series

    def with_options(self, schema: Schema, frame: pd.DataFrame, options: DataOptions) -> Schema:
        if schema.horizon > MAX_HORIZON:
            raise InputError(
                tr(t"The limit of @horizon is {MAX_HORIZON:,}. Average the rows to longer steps.")
            )
        if not (options.target_history or schema.inputs):
            raise InputError(tr("With @target_history=false a model needs inputs, and the table has none."))
        positions = {column.name: column.position for column in schema.inputs}
        known = tuple(pick_columns(options.known, positions, "known")) if options.known else ()
        automatic, present = schema.history.automatic, frame[schema.target_names].notna().all(axis=1)
        measured = present[present.cummax() & present[::-1].cummax()[::-1]]  # rows still to come do not count
        clock = Clock.of(frame[schema.time.name], schema.groups(frame)) if schema.time else None
        holds = automatic or (options.target_history and measured.mean() < _SPARSE)
        return replace(
            schema, history=History((), clock, known, options.target_history, automatic, bool(holds))
        )

    def require_length(self, schema: Schema, rows: int, usable: int, test_size: float) -> None:
        def works(usable: int, horizon: int) -> bool:
            train = usable - (math.ceil(test_size * usable - 1e-9) + horizon if test_size else 0)
            return train >= 5 and min((train + horizon + 1) // 2, train - 1) > horizon

        gap, lost = 0 if schema.group else schema.horizon, schema.stated_lags[-1] or 1
        if usable < 5 or not works(usable, gap):
            least = next(n for n in count(5) if works(n, gap)) + lost * schema.history.reads_target
            fitting = [h for h in range(1, gap) if works(usable + gap - h, h)]
            parts = [
                tr(
                    t"The series is too short: it has {rows:,} target values, "
                    t"and these settings need at least {least:,}."
                )
            ]
            parts += [tr(t"The most that would work is @horizon={fitting[-1]}.")] if fitting else []
            parts += [tr("Fewer @lags would need fewer rows.")] if schema.lags > 1 else []
            raise InputError(tr(t"{parts:sentences}"))

    def learn_schema(self, schema: Schema, frame: pd.DataFrame, rows: Indices) -> Schema:
        return learn_history(schema, frame, rows)

    def notes_on_rows(self, frame: pd.DataFrame, schema: Schema) -> list[str]:
        if schema.history.clock:
            keys = np.sort(schema.timeline(frame).keys)
            skipped = (np.diff(keys)[np.diff(keys // GROUP_SPAN) == 0] - 1).sum()
            return (
                [tr(t"Lags count time, not rows. Steps that the clock skips: {skipped:,}.")]
                if skipped
                else []
            )
        usual = np.median(steps) if len(steps := schema.time_steps(frame)) else 0
        uneven = ((abs(steps - usual) > usual / 2) | (steps == 0)).sum()
        return (
            [tr(t"The times are not regular, so lags count rows. Uneven steps: {uneven:,}.")]
            if uneven
            else []
        )

    def preprocessing_space(
        self, schema: Schema, samples: Samples, splitter: RowSplitter
    ) -> PreprocessingSpace:
        return window_space(schema, samples, splitter)

    def blend(
        self, fitted: Floats, costs: Floats, kinds: Sequence[tuple[str, Preprocessing]], rows: int
    ) -> Floats | None:
        return steadier_weights(fitted, costs, kinds, rows) if costs[0] > 0 else None

    def pipeline(
        self, rows: Samples, how: Preparation, schema: Schema, preprocessing: Preprocessing
    ) -> Pipeline:
        return windowed(rows, how, schema, preprocessing or STATED)

    def baselines(self, schema: Schema) -> dict[str, SurrogateModel]:
        own = [simple.LAST_VALUE, *[simple.LAST_SEASON] * bool(schema.history.seasons), simple.SMOOTHING]
        own = own if schema.history.reads_target else []
        return simple.baselines_named(simple.LINEAR_FIT, simple.RIDGE, *own, simple.MEAN)

    def rule(self, model: simple.SimpleModel, rows: Samples, schema: Schema) -> Member | None:
        """The last value, the last season and smoothing are weights on the target's own lags."""
        if model.name not in (simple.LAST_VALUE, simple.LAST_SEASON, simple.SMOOTHING):
            return super().rule(model, rows, schema)
        lags = np.array(
            sorted(f.lag for f in schema.features if f.column == schema.targets[0] and not f.part)
        )
        if model.name == simple.SMOOTHING:  # a thinned lag stands for all the steps up to the next one
            lags = lags[schema.history.automatic | np.isin(lags, schema.stated_lags)]
            kept = (1 - np.geomspace(0.02, 1, 30))[:, None] ** (lags - lags[0])
            rivals = -np.diff(kept, append=0)
        else:
            seasonal = [season_lags(season, schema.lead)[0] for season in schema.history.seasons]
            rivals = 1.0 * np.equal.outer(seasonal if model.name == simple.LAST_SEASON else lags[:1], lags)
        take = np.array(
            [[schema.features.index(Feature(y, int(lag))) for lag in lags] for y in schema.targets]
        )
        weights = np.zeros((*take.shape, len(take)))
        for target, places in enumerate(take):
            errors = np.square(rows.X[:, places] @ rivals.T - rows.y[:, [target]])
            weights[target, :, target] = rivals[np.average(errors, 0, rows.weights).argmin()]
        raw = Differences(take.ravel(), np.full(take.size, -1), np.zeros(take.size))
        return simple.unscaled(
            model, rows.X, LinearPredictor(weights.reshape(take.size, -1), np.zeros(len(take))), raw
        )

    def calibrate(
        self, training: TrainingRows, members: Sequence[Member], found: OutOfFold, level: float
    ) -> Calibration:
        from hybridopt.tasks.calibration import calibrate

        schema, samples = training.schema, training.samples
        # How large the errors are depends on the level and the time of day, and hardly on the far lags.
        brief = {**STATED, "history": 2, "input_history": 0, "calendar": "numbers"}
        noise = (
            windowed(samples, Preparation(), schema, brief).differences if schema.history.automatic else None
        )
        steps = None
        if schema.horizon > 1:
            window = {**training.preprocessing.default, "log": False}
            steps = Steps.fit(training, windowed(samples, Preparation(), schema, window), found, members)
        plain = calibrate(training, members, found, level, noise)
        return ForecastCalibration(**vars(plain), last_row=_fingerprint(samples.X[-1:], schema), steps=steps)

    def restore_calibration(self, folders: Mapping[str, Arrays], schema: Schema) -> Calibration:
        steps = Steps.from_folders(folders, schema) if "steps" in folders else None
        last_row = folders.get("series", {}).get("last_row")
        return ForecastCalibration(
            **vars(Calibration.from_folders(folders, schema)), last_row=last_row, steps=steps
        )

    def final_schema(
        self, schema: Schema, members: Sequence[Member], calibration: ForecastCalibration
    ) -> Schema:
        """A prediction needs only the history that some member reads."""
        if not schema.history.automatic:
            return schema
        read = [*members, *([calibration.steps.member] if calibration.steps else [])]
        taken = (place for one in read if one.pipeline.differences for place in one.pipeline.differences.take)
        depth = max((schema.features[place].lag for place in taken), default=schema.horizon)
        return replace(schema, history=replace(schema.history, depth=depth))

    def follow(
        self, calibration: ForecastCalibration, outputs: Outputs, rows: Samples, level: float
    ) -> Outputs:
        if calibration.last_row is None:
            return outputs
        # Errors on the training rows are too small to learn from, so the width starts again after the last.
        last = np.isclose(_fingerprint(rows.X, calibration.schema), calibration.last_row, rtol=1e-12, atol=0)
        fresh = np.zeros(len(rows), dtype=bool)
        for key in rows.keys[last][:1]:
            later = np.sort(rows.keys[rows.keys % GROUP_SPAN > key % GROUP_SPAN])  # a gap may follow it
            fresh = np.isin(rows.keys, later[np.diff(later // GROUP_SPAN, prepend=-2) != 0])
        return following_the_errors(outputs, rows.y, rows.keys, fresh, calibration.schema.lead, level)

    def next_rows(self, columns: pd.DataFrame, schema: Schema) -> tuple[pd.Series, pd.DataFrame]:
        history, horizon = schema.history, schema.lead
        unknown = [
            column.name for column in schema.inputs if schema.horizon and column.name not in history.known
        ]
        ahead = [column.name for column in schema.inputs if column.name not in unknown]
        line, measured = (
            schema.timeline(columns),
            columns[[*schema.target_names, *unknown]].notna().any(axis=1),
        )
        steps, added = pd.Series(pd.NA, columns.index, "Int64"), []
        groups = pd.Series(line.keys // GROUP_SPAN)[line.steps >= 0]
        for rows in groups.groupby(groups).groups.values():
            own = line.steps[rows]
            after = own - (own[measured.iloc[rows]].max() if measured.iloc[rows].any() else own.max())
            coming = (after > 0) & (after <= horizon)
            steps.iloc[rows[coming]] = after[coming]
            lacking = np.arange(after.max() + 1, horizon + 1)
            if ahead and (len(lacking) or columns[ahead].iloc[rows[coming]].isna().any(axis=None)):
                raise InputError(
                    tr(
                        t"This model reads {ahead:quoted 5} in the rows that it predicts. "
                        t"After the last measured row, add {horizon} more with those values "
                        t"and an empty target."
                    )
                )
            new = pd.DataFrame({"steps_ahead": pd.array(lacking, dtype="Int64")})
            if schema.group:
                new[schema.group.name] = columns[schema.group.name].iloc[rows[-1]]
            if (
                schema.time
                and schema.time.kind != "category"
                and history.clock
                and np.isfinite(line.times[rows[-1]])
            ):
                times = history.clock.later(np.full(len(new), line.times[rows[-1]]), lacking - after.max())
                new[schema.time.name] = dates_of(times) if schema.time.kind == "date" else times
            added.append(new)
        return steps, pd.concat(added, ignore_index=True)

    def ahead(
        self, calibration: ForecastCalibration, outputs: Outputs, rows: Samples, last: Indices
    ) -> tuple[Indices, Outputs]:
        order, horizon = rows.keys.argsort(), calibration.schema.lead
        places = locate(rows.keys[order], rows.keys[last, None] - np.arange(horizon - 1, -1, -1))
        places = np.where(places < 0, -1, order[places])
        given = {name: np.vstack([v, np.full(v.shape[1], np.nan)])[places] for name, v in outputs.items()}
        if steps := calibration.steps:
            predicted = steps.forecast(rows.X[last], given["pred"][:, :-1], calibration.schema)
            # Where errors follow the time of day, a step starts from the interval of its own hour.
            hourly = any(feature.part == "hour" for feature in calibration.schema.features)
            for name, reach in {name: values - given["pred"] for name, values in given.items()}.items():
                own = np.where(hourly & np.isfinite(reach[:, :-1]), reach[:, :-1], reach[:, -1:])
                given[name][:, :-1] = predicted + steps.width * own
        return places, given
