"""Random numbers and batches inside kernels. A NumPy generator there costs more than a training step."""

from typing import Any

import numpy as np

from hybridopt.compiling import subroutine
from hybridopt.nets.simd import at, copy, prefetch

_CACHED = 100_000  # cells; the rows of a larger table come from main memory, in random order
_AHEAD = 32


@subroutine
def random_bits(counter: int) -> int:
    """24 random bits for a counter: the top of SplitMix64 (Steele, Lea and Flood, 2014)."""
    z = np.uint64(counter) * np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z >> np.uint64(40))  # type: ignore[return-value]


@subroutine
def shuffle(order: Any, count: int, counter: int) -> None:
    """Fisher-Yates, using the `count` counters from `counter` on."""
    for i in range(1, count):
        j = (random_bits(counter + i) * (i + 1)) >> 24
        order[i], order[j] = order[j], order[i]


@subroutine
def gather(batch: Any, width: int, source: Any, columns: int, picks: Any, rows: int) -> None:
    """Copy the picked rows of a `with_slack` matrix into rows of `width`. The padding is left arbitrary."""
    for row in range(rows):
        copy(columns, (at(batch, row * width), at(source, picks[row] * columns)))


@subroutine
def fetch_ahead(source: Any, columns: int, order: Any, span: Any) -> None:
    """Start loading the rows that come some way after the span (first, count, rows in all) of `order`."""
    first, count, rows = span
    if rows * columns > _CACHED:
        for place in range(first + _AHEAD, min(first + count + _AHEAD, rows)):
            prefetch(at(source, order[place] * columns))
            prefetch(at(source, (order[place] + 1) * columns - 1))


def first_counter(rng: np.random.Generator) -> int:
    return int(rng.integers(2**62))
