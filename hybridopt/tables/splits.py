"""Splitting rows so that nothing leaks: duplicates and groups stay together, and time runs forward."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.protocols import Indices, Split


@dataclass(frozen=True, eq=False)
class RowSplitter:
    """The `Rows` protocol. Rows that share a unit are never parted."""

    units: Indices  # per row, numbered from 0 in order of first appearance
    ordered: bool = False
    gap: int = 0  # rows left out before each judged block of an ordered split

    @property
    def count(self) -> int:
        return len(self.units)

    def subset(self, rows: Indices) -> Self:
        return type(self)(pd.factorize(self.units[rows])[0], self.ordered, self.gap)

    def holdout(self, share: float, rng: np.random.Generator) -> Split:
        sizes = self._sizes()
        order = np.arange(len(sizes))[::-1] if self.ordered else rng.permutation(len(sizes))
        wanted = math.ceil(share * self.count - 1e-9)
        taken = 1 + int(np.abs(np.cumsum(sizes[order])[:-1] - wanted).argmin())
        if self.ordered:
            return self._forward(len(sizes) - taken, len(sizes))
        return _parted(np.isin(self.units, order[:taken]))

    def folds(self, count: int, rng: np.random.Generator) -> list[Split]:
        sizes = self._sizes()
        if self.ordered:  # the later half is judged block by block, each by all that came before it
            half = min((len(sizes) + self.gap + 1) // 2, len(sizes) - 1)
            blocks = np.array_split(np.arange(half, len(sizes)), min(count, len(sizes) - half))
            return [self._forward(block[0], block[-1] + 1) for block in blocks]
        count = min(count, len(sizes))
        shuffled = rng.permutation(len(sizes))
        fold_of = np.empty(len(sizes), dtype=int)
        fold_of[shuffled[np.argsort(-sizes[shuffled], kind="stable")]] = np.arange(len(sizes)) % count
        return [_parted(fold_of[self.units] == fold) for fold in range(count)]

    def _sizes(self) -> Indices:
        sizes = np.bincount(self.units)
        if len(sizes) < 2:
            raise InputError("The rows cannot be split: too few groups, or too few rows that differ.")
        return sizes

    def _forward(self, first: int, stop: int) -> Split:
        train = np.flatnonzero(self.units < first - self.gap)
        if not len(train):
            raise InputError(f"Too few rows to train on before a gap of {self.gap}. Use a shorter --horizon.")
        return Split(train, np.flatnonzero((self.units >= first) & (self.units < stop)))


def _parted(judged: np.ndarray) -> Split:
    return Split(np.flatnonzero(~judged), np.flatnonzero(judged))


def row_identities(frame: pd.DataFrame) -> Indices:
    """A number per row, shared by exact duplicates."""
    return frame.groupby(list(frame), sort=False, dropna=False).ngroup().to_numpy()


def join_units(first: Indices, second: Indices) -> Indices:
    """Units under which rows stay together if either numbering joins them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, offset + second)), shape=(size, size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]
