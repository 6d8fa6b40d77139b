"""Growing one tree by squared error, which for classes as 0 and 1 is Gini's impurity."""

import random
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from hybridopt import Floats, kernel

_LEAN = 1e-4  # of the way to the next value, so that rounding does not decide for a row exactly midway


class Tree(NamedTuple):
    feature: np.ndarray
    threshold: Floats
    children: np.ndarray  # -1 at a leaf
    value: Floats


@kernel
def _gain(left: Any, total: Any) -> float:
    """The fall in squared error, plus a constant. Both hold each target's weighted sum, then the weight."""
    inside, outside = 0.0, 0.0
    for t in range(len(total) - 1):
        inside += left[t] ** 2
        outside += (total[t] - left[t]) ** 2
    return inside / left[-1] + outside / (total[-1] - left[-1])


@kernel
def _best_cut(x: Any, rows: Any, sums: Any, total: Any, left: Any, fewest: int) -> tuple[float, float]:
    """The gain and the threshold. `rows` are in the order of x."""
    gain, cut = -1.0, 0.0
    for place in range(len(rows) - fewest):
        for t in range(len(left)):
            left[t] += sums[rows[place], t]
        low, high = x[rows[place]], x[rows[place + 1]]
        found = _gain(left, total) if place + 1 >= fewest and low < high else -1.0
        if found > gain:
            gain, cut = found, low + (0.5 + _LEAN / 2) * (high - low)
            cut = cut if cut < high else low  # neighbouring doubles have nothing between them
    return gain, cut


@kernel
def _random_cut(
    x: Any, rows: Any, sums: Any, total: Any, left: Any, fewest: int, draw: float
) -> tuple[float, float]:
    low, high, count = np.inf, -np.inf, 0
    for row in rows:
        low, high = min(low, x[row]), max(high, x[row])
    cut = low + draw * (high - low)
    cut = cut if cut < high else low
    for row in rows:
        goes = x[row] <= cut
        count += goes
        for t in range(len(left)):
            left[t] += goes * sums[row, t]
    gain = _gain(left, total) if min(count, len(rows) - count) >= fewest else -1.0
    return gain, cut


@kernel
def _varies(x: Any, rows: Any) -> bool:
    for place in range(len(rows) - 1, 0, -1):  # noqa: SIM110  numba has no generator expressions
        if x[rows[place]] != x[rows[0]]:
            return True
    return False


@kernel
def _grow(data: Any, lists: Any, length: int, how: Any, tree: Any, scratch: Any) -> int:
    """Level by level. A node's rows are one stretch of each of the `lists`, which keep their order."""
    (columns, kinds, sums), (best, fewest, tries) = data, how
    (feature, threshold, children, value), (spans, inputs, spare, total, left) = tree, scratch
    for j in range(len(inputs)):
        inputs[j] = j
    spans[0, 0], spans[0, 1], node, count = 0, length, 0, 1
    while node < count:
        first, stop = spans[node, 0], spans[node, 1]
        rows, gain, tried = lists[0, first:stop], -1.0, 0
        for t in range(len(total)):
            total[t] = 0
        for row in rows:
            for t in range(len(total)):
                total[t] += sums[row, t]
        for t in range(value.shape[1]):
            value[node, t] = total[t] / total[-1]
        for place in range(len(inputs) if len(rows) >= 2 * fewest and _varies(kinds, rows) else 0):
            other = place + int(random.random() * (len(inputs) - place))
            inputs[place], inputs[other] = inputs[other], inputs[place]
            j = inputs[place]
            own = lists[j * best, first:stop]
            if not _varies(columns[j], own):
                continue
            for t in range(len(left)):
                left[t] = 0
            if best:
                found, cut = _best_cut(columns[j], own, sums, total, left, fewest)
            else:
                found, cut = _random_cut(columns[j], own, sums, total, left, fewest, random.random())
            if found > gain:
                gain, feature[node], threshold[node] = found, j, cut
            tried += 1
            if tried == tries:
                break
        if gain >= 0:
            x, cut, middle = columns[feature[node]], threshold[node], first
            for listed in lists:
                middle, waiting = first, 0
                for place in range(first, stop):  # without a branch, which the processor could not predict
                    listed[middle] = spare[waiting] = row = listed[place]
                    middle, waiting = middle + (x[row] <= cut), waiting + (x[row] > cut)
                for place in range(waiting):
                    listed[middle + place] = spare[place]
            spans[count, 0], spans[count, 1] = first, middle
            spans[count + 1, 0], spans[count + 1, 1] = middle, stop
            children[node, 0], children[node, 1], count = count, count + 1, count + 2
        node += 1
    return count


@kernel
def _grow_each(data: Any, draws: Any, how: Any, nodes: Any, scratch: Any, ends: Any) -> None:
    """Many trees in one call, since on few rows a call costs more than a tree."""
    (columns, kinds, targets, order), (weights, seeds), (lists, sums, rest) = data, draws, scratch
    first, length = 0, 0
    for number in range(len(seeds)):
        random.seed(seeds[number])  # numba has one state per thread
        for j in range(len(order)):
            length = 0
            for row in order[j]:
                lists[j, length] = row
                length += weights[number, row] > 0
        for row in range(len(sums)):
            for t in range(sums.shape[1]):
                sums[row, t] = targets[row, t] * weights[number, row]
        tree = nodes[0][first:], nodes[1][first:], nodes[2][first:], nodes[3][first:]
        first += _grow((columns, kinds, sums), lists, length, how, tree, rest)
        ends[number] = first


class Grower:
    """What the trees of one forest share."""

    def __init__(self, X: Floats, y: Floats, best: bool, leaf_rows: int, tries: int) -> None:
        """A split takes the best of `tries` inputs, each cut at its `best` place or else at random."""
        self._columns, self._how = np.array(X.T, float, order="C"), (int(best), leaf_rows, tries)
        self._kinds = np.unique(y, axis=0, return_inverse=True)[1].astype(float)  # equal for equal targets
        self._targets = np.ascontiguousarray(np.column_stack([y, np.ones(len(y))]))
        self._order = self._columns.argsort(axis=1, kind="stable") if best else np.arange(len(X))[None]

    def grow(self, weights: Floats, seeds: np.ndarray) -> list[Tree]:
        """A tree for each seed and row of `weights`, on the rows whose weight is above 0."""
        most, (count, width), ends = 2 * weights.size, self._targets.shape, np.zeros(len(seeds), np.intp)
        nodes: Any = (
            np.zeros(most, np.intp),
            np.zeros(most),
            np.full((most, 2), -1),
            np.empty((most, width - 1)),
        )
        spans, spare = np.empty((2 * count, 2), np.intp), np.empty(count, np.uint32)
        rest = spans, np.empty(len(self._columns), np.intp), spare, np.empty(width), np.empty(width)
        scratch = np.empty(self._order.shape, np.uint32), np.empty((count, width)), rest
        data = self._columns, self._kinds, self._targets, self._order
        _grow_each(data, (weights, seeds), self._how, nodes, scratch, ends)
        return [Tree(*(part[first:stop] for part in nodes)) for first, stop in pairwise([0, *ends.tolist()])]
