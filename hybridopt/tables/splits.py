"""Splitting rows so that nothing leaks: replicates and groups stay together, and time runs forward."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.protocols import Indices, Split


@dataclass(frozen=True, eq=False)
class RowSplitter:
    """The `Rows` protocol. Rows that share a unit are never parted."""

    units: Indices  # per row, numbered from 0 in order of first appearance
    ordered: bool = False
    gap: int = 0  # rows left out before each judged block of an ordered split
    settings: Indices | None = None  # shared by replicates; an ordered split trains on none that it judges
    strata: Indices | None = None  # per row; each side of a random split gets its share of each

    @property
    def count(self) -> int:
        return len(self.units)

    def subset(self, rows: Indices) -> Self:
        settings = None if self.settings is None else self.settings[rows]
        strata = None if self.strata is None else self.strata[rows]
        return type(self)(pd.factorize(self.units[rows])[0], self.ordered, self.gap, settings, strata)

    def holdout(self, share: float, rng: np.random.Generator) -> Split:
        sizes = self._sizes()
        order = np.arange(len(sizes))[::-1] if self.ordered else rng.permutation(len(sizes))
        if not self.ordered:  # a unit that is most of the table must train
            order = self._interleaved(order, sizes)
            order = order[np.argsort(2 * sizes[order] > self.count, kind="stable")]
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
        fold_of[shuffled[np.lexsort((-sizes[shuffled], self._unit_strata()[shuffled]))]] = (
            np.arange(len(sizes)) % count
        )
        return [_parted(fold_of[self.units] == fold) for fold in range(count)]

    def _unit_strata(self) -> Indices:
        """A unit of mixed rows counts for the rarest stratum in it."""
        found = np.zeros(self.units.max() + 1, dtype=np.intp)
        if self.strata is not None:
            rarity = np.argsort(-np.bincount(self.strata), kind="stable").argsort()
            np.maximum.at(found, self.units, rarity[self.strata])
        return found

    def _interleaved(self, order: Indices, sizes: Indices) -> Indices:
        """The units, so that any first part of them holds each stratum's share."""
        if self.strata is None:
            return order
        own = pd.Series(sizes[order]).groupby(self._unit_strata()[order])
        progress = (own.cumsum() - sizes[order] / 2) / own.transform("sum")
        return order[progress.to_numpy().argsort(kind="stable")]

    def _sizes(self) -> Indices:
        sizes = np.bincount(self.units)
        if len(sizes) < 2:
            raise InputError(tr("The rows cannot be split: too few groups, or too few rows that differ."))
        return sizes

    def _forward(self, first: int, stop: int) -> Split:
        train = np.flatnonzero(self.units < first - self.gap)
        if not len(train):
            raise InputError(
                tr(t"Too few rows to train on before a gap of {self.gap}. Use a shorter @horizon.")
            )
        judged = np.flatnonzero((self.units >= first) & (self.units < stop))
        if self.settings is None:
            return Split(train, judged)
        # Where most of the earlier rows would go, the replicates leave the judged side instead.
        known = np.isin(self.settings[judged], self.settings[train])
        kept = ~np.isin(self.settings[train], self.settings[judged])
        if kept.mean() >= 0.8 or (known.all() and kept.any()):
            return Split(train[kept], judged)
        return Split(train, judged if known.all() else judged[~known])


def _parted(judged: np.ndarray) -> Split:
    return Split(np.flatnonzero(~judged), np.flatnonzero(judged))


def row_identities(frame: pd.DataFrame) -> Indices:
    """A number per row, shared by equal rows."""
    return frame.groupby(list(frame), sort=False, dropna=False).ngroup().to_numpy()


def join_units(first: Indices, second: Indices) -> Indices:
    """Units under which rows stay together if either numbering joins them."""
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    offset = first.max() + 1
    size = offset + second.max() + 1
    links = coo_array((np.ones(len(first)), (first, offset + second)), shape=(size, size))
    return pd.factorize(connected_components(links, directed=False)[1][first])[0]
