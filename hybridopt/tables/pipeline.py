"""The one owner of filling, encoding and scaling. It is fitted on training rows, and stored as arrays."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np

from hybridopt.compiling import kernel
from hybridopt.protocols import Arrays, Indices, Preparation
from hybridopt.space import Floats

TRANSFORMS = ("none", "sqrt", "log")
_FAR = 1e6  # scaled inputs are held within this, which single precision can square
_NARROWEST_PIECE = 1e-300  # one over less would overflow
_CELLS_AT_ONCE = 2048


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
class Pipeline:
    """Prepared input j is clip((x - centre) * factor, low, high), with x the feature `source[j]`.

    If `level[j]` is not -1, x is instead 1 where the feature equals it, and 0 elsewhere. A missing feature
    gives x = fill. The prepared target is (transform(y) - anchor - target_centre) / target_spread, where the
    transform is y, √y or log(y + target_offset), and the anchor is a series' latest known value, else 0.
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

    @classmethod
    def fit(
        cls, X: Floats, y: Floats, how: Preparation, levels: Sequence[int] = (), anchors: Sequence[int] = ()
    ) -> Self:
        """`levels` is the number of categories per feature (0 for a number), and `anchors` as in `Schema`."""
        source, level, numbers = _input_steps(
            X, replace(how, clip=False) if anchors else how, levels or [0] * X.shape[1]
        )
        transformable = (y.min(axis=0) >= 0) & (y.max(axis=0) > 0) & (not anchors)
        transform = np.where(transformable, TRANSFORMS.index(how.target_transform), 0)
        offset = 0.01 * np.abs(y).mean(axis=0)
        shaped = _transformed(y, transform, offset) - (X[:, anchors] if anchors else 0)
        centre, spread = _centre_and_spread(shaped, "standard" if how.scaling == "none" else how.scaling)
        ceiling = shaped.max(axis=0) + np.ptp(shaped, axis=0)
        anchored = np.array(anchors, dtype=np.intp)
        return cls(
            np.array(X.shape[1]), source, level, numbers, anchored, transform, offset, centre, spread, ceiling
        )

    def inputs(self, X: Floats) -> Floats:
        if X.shape[1:] != (self.feature_count,):
            raise ValueError(
                f"Expected rows of {self.feature_count} inputs, not an array of shape {X.shape}."
            )
        out = np.empty((len(X), len(self.source)))
        _prepare(np.require(X, float, ["C", "W"]), self.source, self.level, self.numbers, out)
        return out

    def targets(self, X: Floats, y: Floats) -> Floats:
        shaped = _transformed(y, self.transform, self.target_offset) - self._anchor(X) - self.target_centre
        return shaped / np.where(self.target_spread > 0, self.target_spread, 1)

    def original_targets(self, X: Floats, prepared: Floats) -> Floats:
        """The inverse of `targets`. `prepared` may have a leading axis of candidates."""
        y = prepared * self.target_spread + (self.target_centre + self._anchor(X))
        for target in np.flatnonzero(self.transform):
            shaped = np.minimum(y[..., target], self.target_ceiling[target])
            is_root = TRANSFORMS[self.transform[target]] == "sqrt"
            y[..., target] = (
                np.maximum(shaped, 0) ** 2 if is_root else np.exp(shaped) - self.target_offset[target]
            )
        return y

    def _anchor(self, X: Floats) -> Floats | float:
        return X[:, self.anchors] if len(self.anchors) else 0.0

    def arrays(self) -> Arrays:
        return {part.name: getattr(self, part.name) for part in fields(self)}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        pipeline = cls(**arrays)
        count = len(pipeline.source)
        # The kernel does not check its indices, and these come from a file.
        if (
            pipeline.source.shape != (count,)
            or pipeline.level.shape != (count,)
            or pipeline.numbers.shape != (count, 5)
        ):
            raise ValueError("the pipeline's arrays differ in length")
        if (
            pipeline.source.dtype != np.intp
            or not np.isin(pipeline.source, range(pipeline.feature_count)).all()
        ):
            raise ValueError("the pipeline reads an input that does not exist")
        return pipeline


def _transformed(y: Floats, transform: Indices, offset: Floats) -> Floats:
    y = y.astype(float)
    for target in np.flatnonzero(transform):
        is_root = TRANSFORMS[transform[target]] == "sqrt"
        y[:, target] = np.sqrt(y[:, target]) if is_root else np.log(y[:, target] + offset[target])
    return y


def _centre_and_spread(values: Floats, scaling: str) -> tuple[Any, Any]:
    low, span = values.min(axis=0), np.ptp(values, axis=0)
    if scaling == "unit":
        return low, span
    if scaling == "symmetric":
        return low + span / 2, span / 2
    unit = (values - low) / np.where(span > 0, span, 1)  # squaring the raw values could overflow
    return low + span * unit.mean(axis=0), span * unit.std(axis=0)


def _pieces(ordered: Floats, count: int) -> list[tuple[float, float]]:
    """Up to `count` stretches with equally many of these values. One alone would only repeat the input."""
    places = (round(knot * ((len(ordered) - 1) / count)) for knot in range(count + 1)) if count else ()
    knots = ordered[list(places)].tolist()
    pieces = [(start, stop) for start, stop in pairwise(knots) if stop - start > _NARROWEST_PIECE]
    return pieces if len(pieces) > 1 else []


def _input_steps(X: Floats, how: Preparation, levels: Sequence[int]) -> tuple[Indices, Indices, Floats]:
    steps: list[tuple[float, ...]] = []
    for feature, level_count in enumerate(levels):
        known = np.sort(X[:, feature])
        known = known[: np.searchsorted(known, np.nan)] if np.isfinite(known[0]) else np.zeros(1)
        if level_count:
            shares = np.bincount(known.astype(int), minlength=level_count) / len(known)
            centred = how.scaling in ("standard", "symmetric")
            steps += [
                (feature, k, share, share * centred, share > 0, -1, 1) for k, share in enumerate(shares)
            ]
            continue
        fill = known[(len(known) - 1) // 2] / 2 + known[len(known) // 2] / 2
        centre, spread = (0.0, 1.0) if how.scaling == "none" else _centre_and_spread(known, how.scaling)
        factor, reach = 1 / spread if spread else 0, np.inf if how.scaling == "none" else _FAR
        low, high = (known[[0, -1]] - centre) * factor
        limits = (1.5 * low - 0.5 * high, 1.5 * high - 0.5 * low) if how.clip else (-reach, reach)
        steps.append((feature, -1, fill, centre, factor, *limits))
        for start, stop in _pieces(known, how.pieces):
            if how.scaling == "unit":
                steps.append((feature, -1, fill, start, 1 / (stop - start), 0, 1))
            else:
                steps.append((feature, -1, fill, start / 2 + stop / 2, 1 / (stop - start), -0.5, 0.5))
    table = np.array(steps, dtype=float)
    return table[:, 0].astype(np.intp), table[:, 1].astype(np.intp), table[:, 2:].copy()
