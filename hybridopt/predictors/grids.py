"""Inputs for the libraries that grow trees in single precision, and the way back for their thresholds."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from hybridopt.space import Floats

_STEPS = 2**23  # half of the whole numbers that single precision holds; the rest is for the widened gaps
_LEAN = 1e-4  # of the way to the next value, so that rounding does not decide for a row exactly midway


@dataclass(frozen=True, eq=False)
class Grid:
    """Each input's distinct values as whole numbers in the same order, which single precision keeps apart."""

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
