"""A forecast's earlier steps, and intervals that follow the errors as these become known."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hybridopt.errors import SearchError
from hybridopt.predictors.baselines import SimpleModel, ridge_path
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.predictors.member import Member, stored_pipeline
from hybridopt.protocols import Arrays, Indices, Split
from hybridopt.registry import name_of, resolve
from hybridopt.space import Floats
from hybridopt.tables.lags import GROUP_SPAN, locate
from hybridopt.tables.pipeline import Pipeline
from hybridopt.tables.schema import Schema
from hybridopt.tasks.base import OutOfFold, Outputs, TrainingRows

_GAIN = 0.1  # how far one miss widens the next intervals, on a log scale, at a horizon of 1
_NARROWEST, _WIDEST = np.log(0.2), np.log(20)
_MOST_CELLS = 4_000_000  # rows x steps that the earlier steps learn from


@dataclass(frozen=True, eq=False)
class AtOnce:
    """A sequence model with an output for each earlier step, and its part of a blend with the ridge."""

    member: Member  # with the outputs of `Steps.member`
    share: Floats  # (steps, targets)

    @classmethod
    def fit(
        cls, training: TrainingRows, like: Member, X: Floats, y: Floats, folds: list[Split], ridge: Floats
    ) -> tuple[Self, Floats]:
        """With the settings and the window of `like`. Turns the `ridge`'s errors into the blend's."""
        parts = [np.arange(len(X)), *(fold.train for fold in folds)]

        def fit(number: int) -> Member:
            rows = parts[number]
            pipeline = _with_outputs(like.pipeline, y[rows].mean(axis=0), y[rows].std(axis=0))
            return Member.fit(like.model, pipeline, X[rows], y[rows], training.rng("steps at once", number))

        whole, *rest = training.workers.map(fit, range(len(parts)))
        errors = [one.predict(X[fold.judged]) - y[fold.judged] for one, fold in zip(rest, folds, strict=True)]
        own = np.vstack(errors).reshape(ridge.shape)
        share = _best_share(own, ridge)
        return cls(whole, share), ridge + share * (own - ridge)

    def blended(self, X: Floats, ridge: Floats) -> Floats:
        return ridge + self.share * (self.member.predict(X).reshape(ridge.shape) - ridge)

    def folders(self) -> dict[str, Arrays]:
        model = self.member.model
        plugin = np.frombuffer(name_of("model", model).encode(), np.uint8)
        own = {"share": self.share, "plugin": plugin, "plugin_format": np.array(model.format_version)}
        return {"at_once": own, **self.member.folders("at_once")}

    @classmethod
    def from_folders(cls, folders: Mapping[str, Arrays], schema: Schema) -> Self:
        stored, pipeline = (
            folders["at_once"],
            stored_pipeline(folders["at_once/pipeline"], schema.feature_count),
        )
        if stored["share"].shape != folders["steps"]["share"].shape:
            raise ValueError("its steps do not match its horizon")
        model = resolve("model", stored["plugin"].tobytes().decode())
        predictor = model.restore(folders.get("at_once/model", {}), int(stored["plugin_format"]))
        return cls(Member(model, pipeline, predictor), stored["share"])


@dataclass(frozen=True, eq=False)
class Steps:
    """Steps 1 to H - 1, from the same features as step H: all that is known when the forecast is made.

    Each is a ridge regression, blended with what the searched model said of that row from older data.
    A model that reads a sequence also forecasts them all at once, and that joins the ridge in the blend.
    """

    member: Member  # it gives each step's change since the latest known target, step by step
    share: Floats  # (steps, targets): the ridge's part of the blend
    width: Floats  # (steps, targets): of the interval, relative to step H
    at_once: AtOnce | None = None

    @classmethod
    def fit(
        cls, training: TrainingRows, pipeline: Pipeline, found: OutOfFold, members: Sequence[Member]
    ) -> Self:
        """`pipeline` is the ridge's, and the `members` come heaviest first."""
        schema, samples, count = training.schema, training.samples, training.schema.horizon - 1
        order, older = samples.keys.argsort(), np.arange(count, 0, -1)
        rows = np.arange(len(samples))[-max(_MOST_CELLS // count, 4 * count) :]
        places = locate(samples.keys[order], samples.keys[rows, None] - older, exactly=False)
        earlier = np.where(places < 0, rows[:, None], order[places])  # (rows, steps): the row of each step
        X, latest = pipeline.inputs(samples.X[rows]), _latest(samples.X[rows], schema)
        y = (samples.y[earlier] - latest).reshape(len(rows), -1)

        searched = np.full(samples.y.shape, np.nan)
        searched[found.rows] = found.predicted
        folds = training.splitter.subset(rows).folds(4, training.rng("steps"))
        judged, paths = np.concatenate([fold.judged for fold in folds]), []
        for fold in folds:
            weights, bias = ridge_path(X[fold.train], y[fold.train])
            paths.append(X[fold.judged] @ weights + bias - y[fold.judged])
        errors = np.hstack(paths)
        best, outputs = np.square(errors).sum(axis=1).argmin(axis=0), np.arange(y.shape[1])
        linear = errors[best, :, outputs].T.reshape(len(judged), count, -1)
        at_once = None
        for like in [one for one in members if one.pipeline.steps][:1]:
            with suppress(SearchError):  # if it diverges, the ridge is still there
                at_once, linear = AtOnce.fit(training, like, samples.X[rows], y, folds, linear)
        other = (searched - samples.y)[earlier[judged]]
        other = np.where(np.isnan(other), linear, other)
        gap = linear - other
        share = _best_share(linear, other)
        last = np.nanmean(np.square(searched - samples.y), axis=0)
        width = np.sqrt(np.square(other + share * gap).mean(axis=0) / np.maximum(last, 1e-300))
        # Errors grow with the step, and each interval is a little wider than the one before it.
        width = np.minimum(np.maximum.accumulate(width), 1) * (1 - 0.02 * older[:, None] / count)

        weights, bias = ridge_path(X, y)
        plain = _with_outputs(pipeline, np.zeros(len(outputs)), np.ones(len(outputs)))
        return cls(
            Member(
                SimpleModel(), plain, LinearPredictor(weights[best, :, outputs].T, bias[best, 0, outputs])
            ),
            share,
            width,
            at_once,
        )

    def forecast(self, X: Floats, searched: Floats, schema: Schema) -> Floats:
        """(rows, steps, targets), from the features of step H and the searched model's earlier steps."""
        linear = self.member.predict(X).reshape(searched.shape)
        linear = (self.at_once.blended(X, linear) if self.at_once else linear) + _latest(X, schema)
        return self.share * linear + (1 - self.share) * np.where(np.isnan(searched), linear, searched)

    def folders(self) -> dict[str, Arrays]:
        own = {"steps": {"share": self.share, "width": self.width}, **self.member.folders("steps")}
        return own | (self.at_once.folders() if self.at_once else {})

    @classmethod
    def from_folders(cls, folders: Mapping[str, Arrays], schema: Schema) -> Self:
        pipeline, stored = stored_pipeline(folders["steps/pipeline"], schema.feature_count), folders["steps"]
        if {stored["share"].shape, stored["width"].shape} != {(schema.horizon - 1, len(schema.targets))}:
            raise ValueError("its steps do not match its horizon")
        member = Member(SimpleModel(), pipeline, SimpleModel().restore(folders["steps/model"], 1))
        at_once = AtOnce.from_folders(folders, schema) if "at_once" in folders else None
        return cls(member, stored["share"], stored["width"], at_once)


def _best_share(errors: Floats, others: Floats) -> Floats:
    """The first forecast's part of the blend of two with the least squared error over the rows."""
    gap = errors - others
    return (1 - (errors * gap).sum(axis=0) / np.maximum(np.square(gap).sum(axis=0), 1e-300)).clip(0, 1)


def _with_outputs(pipeline: Pipeline, centre: Floats, spread: Floats) -> Pipeline:
    """The same inputs, for outputs that are only scaled."""
    zeros = np.zeros(len(centre))
    plain = replace(
        pipeline, anchors=pipeline.anchors[:0], transform=zeros.astype(np.intp), target_offset=zeros
    )
    return replace(plain, target_centre=centre, target_spread=spread, target_ceiling=zeros)


def _latest(X: Floats, schema: Schema) -> Floats | float:
    return X[:, None, schema.anchors] if schema.anchors else 0.0


def following_the_errors(
    outputs: Outputs, actual: Floats, keys: Indices, fresh: np.ndarray, lead: int, level: float
) -> Outputs:
    """Adaptive conformal inference (Gibbs and Candès, 2021), on the width itself (Angelopoulos et al., 2023).

    A miss widens the later intervals and a hit narrows them, once it is known, `lead` steps later.
    The width starts again at each row that is marked `fresh`, and at each group.
    """
    predicted, order = outputs["pred"], keys.argsort(kind="stable")
    with np.errstate(all="ignore"):  # how many times wider the interval would have had to be
        needed = np.log(
            np.abs(
                (actual - predicted)
                / (np.where(actual > predicted, outputs["high"], outputs["low"]) - predicted)
            )
        )
    starts = (fresh[order] | (np.diff(keys[order] // GROUP_SPAN, prepend=-2) != 0)).tolist()
    known = np.searchsorted(keys[order], keys[order] - lead, "right").tolist()  # rows before this are known
    widths, gain = np.zeros_like(predicted), _GAIN / lead**0.5
    for target in range(predicted.shape[1]):
        needs, width, heard = needed[order, target].tolist(), 0.0, 0
        used: list[float] = []
        for row, (start, upto) in enumerate(zip(starts, known, strict=True)):
            width, heard = (0.0, row) if start else (width, heard)
            for past in range(heard, upto):
                if needs[past] == needs[past]:
                    width = min(
                        max(width + gain * ((needs[past] > used[past]) - (1 - level)), _NARROWEST), _WIDEST
                    )
            heard = max(heard, upto)
            used.append(width)
        widths[order, target] = used
    return outputs | {end: predicted + (outputs[end] - predicted) * np.exp(widths) for end in ("low", "high")}
