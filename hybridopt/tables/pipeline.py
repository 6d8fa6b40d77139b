"""The one owner of filling, encoding and scaling. It is fitted on training rows, and stored as arrays."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from hybridopt.compiling import kernel
from hybridopt.graph import AddFeatures, Clip, Elementwise, Encode, Softmax, Step
from hybridopt.protocols import Arrays, Indices, Preparation
from hybridopt.space import Floats

TRANSFORMS = ("none", "sqrt", "log")
_LOG = TRANSFORMS.index("log")
_FAR = 1e6  # scaled inputs are held within this, which single precision can square
_NARROWEST_PIECE = 1e-300  # one over less would overflow
_CELLS_AT_ONCE = 2048
# The names of the arrays in a model file. They stay the same if a field is renamed.
_STORED_INPUTS = "feature_count", "source", "level", "numbers"
_STORED_TARGETS = "anchors", "transform", "target_offset", "target_centre", "target_spread", "target_ceiling"


@kernel
def _prepare(X: Any, source: Any, level: Any, numbers: Any, out: Any) -> None:
    """Column by column, which keeps a step's numbers in registers, in blocks of rows that fit the cache."""
    count = max(8, _CELLS_AT_ONCE // max(len(source), 1))
    for first in range(0, len(out), count):
        given, prepared = X[first : first + count], out[first : first + count]
        for j in range(len(source)):
            feature, code = np.uintp(source[j]), level[j]
            fill, centre, factor = numbers[j, 0], numbers[j, 1], numbers[j, 2]
            low, high = numbers[j, 3], numbers[j, 4]
            for row in range(len(prepared)):
                x = given[row, feature]
                if x != x:
                    x = fill
                elif code >= 0:
                    x = 1.0 if x == code else 0.0
                prepared[row, j] = min(max((x - centre) * factor, low), high)


@dataclass(frozen=True, eq=False)
class Differences:
    """Value j is f(feature `take[j]`) - f(feature `minus[j]`), where a `minus` of -1 takes nothing away.

    f(x) is log(max(x, 0) + offset[j]), or x itself where the offset is 0.
    """

    take: Indices
    minus: Indices
    offset: Floats

    def __call__(self, X: Floats) -> Floats:
        values, less = logged(X[:, self.take], self.offset), np.flatnonzero(self.minus >= 0)
        values[:, less] -= logged(X[:, self.minus[less]], self.offset[less])
        return values


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=-1, keepdims=True), dtype=float)
    return powers / powers.sum(axis=-1, keepdims=True)


def logged(values: Floats, offset: Floats) -> Floats:
    """In place, in the columns whose offset is not 0."""
    if len(columns := np.flatnonzero(offset)):
        values[:, columns] = np.log(np.maximum(values[:, columns], 0) + offset[columns])
    return values


@dataclass(frozen=True, eq=False)
class Pipeline:
    """Prepared input j is clip((x - centre) * factor, low, high), with x the feature `source[j]`.

    If `level[j]` is not -1, x is instead 1 where the feature equals it, and 0 elsewhere. A missing feature
    gives x = fill. The prepared target is (transform(y) - anchor - target_centre) / target_spread, where the
    transform is y, √y or log(y + target_offset), and the anchor is a series' latest known value, else 0.
    A logarithm's anchor is `logged` too. With `differences`, `source` counts their values, not features.
    With `gives_classes` the targets are left as they are, and a softmax turns scores into probabilities.
    With `steps`, the prepared inputs are a sequence of that many equal blocks, oldest first.
    """

    feature_count: Indices  # a 0-d array
    source: Indices
    level: Indices
    numbers: Floats  # per prepared input: fill, centre, factor, low, high
    anchors: Indices  # the feature per target, or empty
    transform: Indices  # per target, an index into TRANSFORMS
    target_offset: Floats
    target_centre: Floats
    target_spread: Floats
    target_ceiling: Floats  # caps a transformed prediction, whose inverse would otherwise explode
    differences: Differences | None = None
    gives_classes: bool = False
    steps: int = 0

    @classmethod
    def fit(
        cls,
        X: Floats,
        y: Floats,
        how: Preparation,
        levels: Sequence[int] = (),
        anchors: Sequence[int] = (),
        differences: Differences | None = None,
        log_offset: Floats | None = None,
    ) -> Self:
        """`levels` is the number of categories per feature (0 for a number), and `anchors` as in `Schema`.

        A `log_offset` replaces the model's own transform; a target whose offset is 0 then gets none.
        A sequence has one prepared input in each step, until `in_steps` lays them out in another way.
        """
        values = differences(X) if differences else X
        source, level, numbers = _input_steps(values, replace(how, clip=False) if anchors else how, levels)
        transformable = (y.min(axis=0) >= 0) & (y.max(axis=0) > 0) & (not anchors)
        transform = np.where(transformable, TRANSFORMS.index(how.target_transform), 0)
        offset: Floats = 0.01 * np.abs(y).mean(axis=0)
        if log_offset is not None:
            transform, offset = np.where(log_offset > 0, _LOG, 0), log_offset
        shaped = _transformed(y, transform, offset)
        ceiling = shaped.max(axis=0) + np.ptp(shaped, axis=0)
        shaped -= logged(X[:, anchors], offset * (transform == _LOG)) if anchors else 0
        centre, spread = _centre_and_spread(shaped.T, "standard" if how.scaling == "none" else how.scaling)
        inputs = np.array(X.shape[1]), source, level, numbers, np.array(anchors, dtype=np.intp)
        steps = len(source) * how.sequence
        return cls(*inputs, transform, offset, centre, spread, ceiling, differences, steps=steps)

    def in_steps(self, places: Indices) -> Self:
        """As a sequence. `places` is (steps, channels), and picks among the prepared inputs."""
        kept = places.ravel()
        picked = replace(self, source=self.source[kept], level=self.level[kept], numbers=self.numbers[kept])
        return replace(picked, steps=len(places))

    def for_classes(self) -> Self:
        """The same inputs, for one-hot targets."""
        zeros = np.zeros(len(self.transform))
        return replace(
            self,
            transform=zeros.astype(np.intp),
            target_centre=zeros,
            target_spread=zeros + 1,
            gives_classes=True,
        )

    def reading(self, features: Indices) -> Self:
        """With only the prepared inputs that come from these features, or else with one that is always 0."""
        kept = np.flatnonzero(np.isin(self.graph_values().take[self.source], features))
        least = self.steps or 1
        kept, numbers = (kept, self.numbers[kept]) if len(kept) else (np.arange(least), np.zeros((least, 5)))
        return replace(self, source=self.source[kept], level=self.level[kept], numbers=numbers)

    def inputs(self, X: Floats) -> Floats:
        if X.shape[1:] != (self.feature_count,):
            raise ValueError(f"Expected rows of {self.feature_count} inputs, not the shape {X.shape}.")
        out, X = np.empty((len(X), len(self.source))), self.differences(X) if self.differences else X
        _prepare(np.require(X, float, ["C", "W"]), self.source, self.level, self.numbers, out)
        return out.reshape(len(out), self.steps, len(self.source) // self.steps) if self.steps else out

    def targets(self, X: Floats, y: Floats) -> Floats:
        shaped = _transformed(y, self.transform, self.target_offset) - self._anchor(X) - self.target_centre
        return shaped / np.where(self.target_spread > 0, self.target_spread, 1)

    def original_targets(self, X: Floats, prepared: Floats) -> Floats:
        """The inverse of `targets`. `prepared` may have a leading axis of candidates."""
        if self.gives_classes:
            return softmax(prepared)
        y = prepared * self.target_spread + (self.target_centre + self._anchor(X))
        for target in np.flatnonzero(self.transform):
            shaped = np.minimum(y[..., target], self.target_ceiling[target])
            is_root = TRANSFORMS[self.transform[target]] == "sqrt"
            y[..., target] = (
                np.maximum(shaped, 0) ** 2 if is_root else np.exp(shaped) - self.target_offset[target]
            )
        return y

    def _anchor(self, X: Floats) -> Floats | float:
        return (
            logged(X[:, self.anchors], self.target_offset * (self.transform == _LOG))
            if len(self.anchors)
            else 0.0
        )

    def graph_values(self) -> Differences:
        """The row that the graph starts from: the values that `source` counts, and then the anchors."""
        count = int(self.feature_count)
        own = self.differences or Differences(np.arange(count), np.full(count, -1), np.zeros(count))
        offset = (self.target_offset * (self.transform == _LOG))[: len(self.anchors)]
        minus = np.append(own.minus, np.full(len(self.anchors), -1))
        return Differences(np.append(own.take, self.anchors), minus, np.append(own.offset, offset))

    def input_graph(self) -> list[Step]:
        """`inputs`, as graph operations on `graph_values`."""
        fill, centre, factor, low, high = self.numbers.T
        scaling = Elementwise("add", -centre), Elementwise("multiply", factor)
        return [Encode(self.source, self.level, fill), *scaling, Clip(low, high)]

    def output_graph(self) -> Iterator[Step]:
        """`original_targets`, as graph operations."""
        if self.gives_classes:
            yield Softmax()
            return
        root, log = (self.transform == TRANSFORMS.index(name) for name in ("sqrt", "log"))
        yield from (Elementwise("multiply", self.target_spread), Elementwise("add", self.target_centre))
        if len(self.anchors):
            yield AddFeatures(np.arange(len(self.graph_values().take))[-len(self.anchors) :])
        if self.transform.any():
            yield Clip(np.where(root, 0, -np.inf), np.where(root | log, self.target_ceiling, np.inf))
        if root.any():
            yield Elementwise("power", 1.0 + root)
        if log.any():
            yield from (Elementwise("exp", 1.0 * log), Elementwise("add", -self.target_offset * log))

    def arrays(self) -> Arrays:
        inputs = self.feature_count, self.source, self.level, self.numbers
        scales = self.target_offset, self.target_centre, self.target_spread, self.target_ceiling
        values = *inputs, self.anchors, self.transform, *scales
        arrays = dict(zip(_STORED_INPUTS + _STORED_TARGETS, values, strict=True))
        if given := self.differences:
            arrays |= {"take": given.take, "minus": given.minus, "log_offset": given.offset}
        arrays |= {"steps": np.array(self.steps)} if self.steps else {}
        return arrays | ({"softmax": np.array(True)} if self.gives_classes else {})

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        stored: list[Any] = [arrays[name] for name in _STORED_INPUTS + _STORED_TARGETS]
        pipeline = replace(cls(*stored), gives_classes="softmax" in arrays, steps=int(arrays.get("steps", 0)))
        source, count, width = pipeline.source, len(pipeline.source), int(pipeline.feature_count)
        if "take" in arrays:
            pipeline = replace(
                pipeline, differences=Differences(arrays["take"], arrays["minus"], arrays["log_offset"])
            )
            width = len(arrays["take"])
        # The kernel does not check its indices, and these come from a file.
        if (source.shape, pipeline.level.shape, pipeline.numbers.shape) != ((count,), (count,), (count, 5)):
            raise ValueError("the pipeline's arrays differ in length")
        if source.dtype != np.intp or not np.isin(source, range(width)).all():
            raise ValueError("the pipeline reads an input that does not exist")
        if pipeline.steps < 0 or count % (pipeline.steps or 1):
            raise ValueError("the pipeline's inputs do not fill its steps")
        return pipeline


def _transformed(y: Floats, transform: Indices, offset: Floats) -> Floats:
    y = y.astype(float)
    for target in np.flatnonzero(transform):
        is_root = TRANSFORMS[transform[target]] == "sqrt"
        y[:, target] = np.sqrt(y[:, target]) if is_root else np.log(y[:, target] + offset[target])
    return y


def _centre_and_spread(values: Floats, scaling: str) -> tuple[Floats, Floats]:
    """Of each row of `values`, without its NaNs."""
    if scaling == "none":
        return np.zeros(len(values)), np.ones(len(values))
    low = np.fmin.reduce(values, axis=1)
    span = np.fmax.reduce(values, axis=1) - low
    if scaling == "unit":
        return low, span
    if scaling == "symmetric":
        return low + span / 2, span / 2
    unit = values - low[:, None]
    unit /= np.where(span > 0, span, 1)[:, None]  # squaring the raw values could overflow
    empty = np.isnan(unit)
    count = unit.shape[1] - empty.sum(axis=1)
    unit[empty] = 0
    mean = unit.sum(axis=1) / count
    unit -= mean[:, None]
    unit[empty] = 0
    return low + span * mean, span * np.sqrt(np.square(unit, out=unit).sum(axis=1) / count)


def _input_steps(X: Floats, how: Preparation, levels: Sequence[int]) -> tuple[Indices, Indices, Floats]:
    """The steps are built as rows of source, level, fill, centre, factor, low and high."""
    ordered = np.array(X.T, dtype=float, order="C")
    ordered.sort(axis=1)  # which puts the empty cells last
    ordered[np.isnan(ordered[:, 0]), 0] = 0
    last = len(X) - 1 - np.isnan(ordered).sum(axis=1)
    steps = _scaling_steps(ordered, last, how)
    if how.pieces:
        steps = np.vstack([steps, _piece_steps(ordered, last, steps[:, 2], how)])
    if categories := [feature for feature, count in enumerate(levels) if count]:
        one_hot = [_level_steps(j, ordered[j, : last[j] + 1], levels[j], how) for j in categories]
        steps = np.vstack([steps[~np.isin(steps[:, 0], categories)], *one_hot])
    steps = steps[steps[:, 0].argsort(kind="stable")]
    return steps[:, 0].astype(np.intp), steps[:, 1].astype(np.intp), steps[:, 2:].copy()


def _rows_of(*columns: Any) -> Floats:
    rows = np.empty((len(columns[0]), len(columns)))
    for place, column in enumerate(columns):
        rows[:, place] = column
    return rows


def _scaling_steps(ordered: Floats, last: Indices, how: Preparation) -> Floats:
    """`ordered` holds each feature's values in order, up to the place `last`."""
    features = np.arange(len(ordered))
    median = ordered[features, last // 2] / 2 + ordered[features, (last + 1) // 2] / 2
    centre, spread = _centre_and_spread(ordered, how.scaling)
    factor, reach = 1 / np.where(spread > 0, spread, np.inf), np.inf if how.scaling == "none" else _FAR
    low, high = (ordered[:, 0] - centre) * factor, (ordered[features, last] - centre) * factor
    limits = (1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low) if how.clip else (-reach, reach)
    return _rows_of(features, -1, median, centre, factor, *limits)


def _piece_steps(ordered: Floats, last: Indices, fill: Floats, how: Preparation) -> Floats:
    """A ramp for each stretch between quantiles, unless one alone would only repeat its feature."""
    places = (np.arange(how.pieces + 1) * (last[:, None] / how.pieces)).round().astype(np.intp)
    knots = np.take_along_axis(ordered, places, axis=1)
    wide = np.diff(knots) > _NARROWEST_PIECE
    features, pieces = np.nonzero(wide & (wide.sum(axis=1, keepdims=True) > 1))
    start, stop = knots[features, pieces], knots[features, pieces + 1]
    centre, low = (start, 0.0) if how.scaling == "unit" else (start / 2 + stop / 2, -0.5)
    return _rows_of(features, -1, fill[features], centre, 1 / (stop - start), low, low + 1)


def _level_steps(feature: int, codes: Floats, count: int, how: Preparation) -> Floats:
    shares = np.bincount(codes.astype(int), minlength=count) / len(codes)
    centre = shares * (how.scaling in ("standard", "symmetric"))
    return _rows_of([feature] * count, range(count), shares, centre, shares > 0, -1, 1)
