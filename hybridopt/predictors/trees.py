"""The Predictor of every tree model: plain arrays, so a saved model outlives the library that grew it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np

from hybridopt.compiling import kernel
from hybridopt.graph import Operation, Trees
from hybridopt.model import Model
from hybridopt.protocols import Arrays, Preparation
from hybridopt.space import Floats

_STEPS = 2**23  # half of the whole numbers that single precision holds; the rest is for the widened gaps
_LEAN = 1e-4  # of the way to the next value, so that rounding does not decide for a row exactly midway
_ABREAST = 16  # rows that descend a tree together, so that their memory reads overlap
_BLOCK = 1024  # rows that visit a tree while it is in the cache


@dataclass(frozen=True, eq=False)
class Grid:
    """Inputs for a library that reads single precision: distinct values as whole numbers, in order."""

    values: tuple[Floats, ...]  # per input, ascending
    marks: tuple[np.ndarray, ...]  # the whole number of each value
    rows: np.ndarray  # the inputs as marks

    @classmethod
    def of(cls, X: Floats, *, to_scale: bool) -> Self:
        """The marks are ranks or, `to_scale`, as far apart as the values, with the finest gaps widened."""
        values, ranks = zip(*(np.unique(column, return_inverse=True) for column in X.T), strict=True)
        marks = tuple(
            (_to_scale(seen) if to_scale else np.arange(len(seen))).astype(np.float32) for seen in values
        )
        return cls(values, marks, np.column_stack([own[at] for own, at in zip(marks, ranks, strict=True)]))

    def thresholds(self, feature: Any, cuts: Floats) -> Floats:
        """Per node, a t for which x <= t parts the rows as mark <= cut does. A leaf's feature is negative."""
        thresholds, order = np.zeros(len(cuts)), feature.argsort()
        by_input = np.split(order, feature[order].searchsorted(np.arange(len(self.values))))[1:]
        for nodes, values, marks in zip(by_input, self.values, self.marks, strict=True):
            between = np.interp(cuts[nodes], marks, values)
            above = np.append(values, np.inf)[marks.searchsorted(cuts[nodes], "right")]
            # Between neighbouring doubles, a threshold could be rounded up to the value above.
            thresholds[nodes] = np.minimum(between + _LEAN * (above - between), np.nextafter(above, -np.inf))
        return thresholds


def _to_scale(values: Floats) -> Floats:
    gaps = np.diff(values)
    return np.cumulative_sum(np.rint(gaps / gaps.sum() * _STEPS).clip(min=1), include_initial=True)


@kernel
def _sum_leaves(
    roots: Any, outlets: Any, feature: Any, threshold: Any, children: Any, value: Any, X: Any, out: Any
) -> None:
    nodes = np.empty(_ABREAST, np.uint32)
    for block in range(0, len(X), _BLOCK):
        for tree, root in enumerate(roots):
            for first in range(block, min(block + _BLOCK, len(X)), _ABREAST):
                count, moved = min(_ABREAST, len(X) - first), 1
                nodes[:] = root
                while moved:
                    moved = 0
                    for i in range(count):
                        node = nodes[i]
                        right = X[np.uint64(first + i), feature[node]] > threshold[node]
                        nodes[i] = children[node, np.uint8(right)]
                        moved |= nodes[i] ^ node
                for column in range(value.shape[1]):
                    target = np.uint64(outlets[tree] + column)
                    for i in range(count):
                        out[np.uint64(first + i), target] += value[nodes[i], column]


@dataclass(frozen=True, eq=False)
class TreeSum:
    """The sum of one leaf per tree. A leaf is its own child, and other children come after their parent."""

    roots: np.ndarray
    outlets: np.ndarray  # per tree, the first of the targets that it adds to
    feature: np.ndarray
    threshold: Floats
    children: np.ndarray  # (nodes, 2): for x <= threshold, and for x > threshold
    value: Floats  # (nodes, the targets of one tree)

    @classmethod
    def of(
        cls, sizes: Sequence[int], feature: Any, threshold: Any, children: Any, value: Any, outlets: Any = 0
    ) -> Self:
        """From the trees' nodes laid end to end. `children` count within their tree, and are -1 at a leaf."""
        roots = np.cumsum(sizes) - sizes
        leaf = children[:, 0] < 0
        onward = children + np.repeat(roots, sizes)[:, None]
        return cls(
            roots.astype(np.uint32),
            np.full(len(roots), outlets, np.uint32),
            np.where(leaf, 0, feature).astype(np.uint32),
            np.where(leaf, 0, threshold).astype(float),
            np.where(leaf[:, None], np.arange(len(leaf))[:, None], onward).astype(np.uint32, order="C"),
            np.where(leaf[:, None], value, 0).astype(np.float32, order="C"),
        )

    @property
    def targets(self) -> int:
        return int(self.outlets.max()) + self.value.shape[1]

    def predict(self, X: Floats) -> Floats:
        if X.ndim != 2 or X.shape[1] <= self.feature.max():
            raise ValueError(f"These trees read more inputs than an array of shape {X.shape} has.")
        out = np.zeros((len(X), self.targets))
        X = np.require(X, float, ["C", "W"])
        _sum_leaves(self.roots, self.outlets, self.feature, self.threshold, self.children, self.value, X, out)
        return out

    def arrays(self) -> Arrays:
        return vars(self)

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        """The kernel checks neither its indices nor for cycles, and these arrays come from a file."""
        # Format 1 stored single thresholds and widened them to compare, so its rows take the same turns.
        trees = cls(**{**arrays, "threshold": arrays["threshold"].astype(float)})
        count, places = len(trees.value), np.arange(len(trees.value))[:, None]
        shapes = trees.feature.shape, trees.threshold.shape, trees.children.shape, trees.value.ndim
        indices = trees.roots, trees.outlets, trees.feature, trees.children
        if (
            shapes != ((count,), (count,), (count, 2), 2)
            or trees.outlets.shape != trees.roots.shape
            or any(part.dtype != np.uint32 for part in indices)
            or trees.outlets.max() >= len(trees.roots)
            or max(trees.roots.max(), trees.children.max()) >= count
            or not ((trees.children > places).all(axis=1) | (trees.children == places).all(axis=1)).all()
        ):
            raise ValueError("the trees' nodes do not fit together")
        return trees

    def graph(self) -> list[Operation]:
        left, right = self.children.T.astype(np.intp)
        feature = np.where(left == np.arange(len(left)), -1, self.feature.astype(np.intp))
        value = np.zeros((len(left), self.targets))
        outlets = np.repeat(self.outlets, np.diff(self.roots, append=len(left)))
        np.put_along_axis(value, outlets[:, None] + np.arange(self.value.shape[1]), self.value, axis=1)
        return [Trees(self.roots.astype(np.intp), feature, self.threshold, left, right, value)]


class TreeModel(Model):
    """The base of a model whose `fit` returns a `TreeSum`."""

    format_version: ClassVar[int] = 2

    def preparation(self) -> Preparation:
        return Preparation("none")  # trees need no scaling, and centring would round small values into one

    def restore(self, arrays: Arrays, version: int) -> TreeSum:
        return TreeSum.from_arrays(arrays)
