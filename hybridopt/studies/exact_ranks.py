"""Exact p-values for a sum of ranks. SciPy's ignore ties, and its permutations are only a sample."""

from functools import lru_cache

import numpy as np

from hybridopt.space import Floats


def rank_sum_p(ranks: Floats, total: float, size: int | None = None) -> float:
    """The two-sided p-value of `total` among the sums of the subsets of `ranks`: all, or those of `size`."""
    # Tied ranks can end in a half, so all are doubled.
    ways, place = _ways_to_sum(tuple(sorted(round(2 * rank) for rank in ranks)), size), round(2 * total)
    return min(1.0, float(2 * min(ways[: place + 1].sum(), ways[place:].sum()) / ways.sum()))


@lru_cache(maxsize=64)
def _ways_to_sum(numbers: tuple[int, ...], size: int | None) -> Floats:
    """How many subsets of the sorted `numbers` have each sum."""
    largest = size or len(numbers)
    ways = np.zeros((largest + 1, sum(numbers[-largest:]) + 1))  # by the subset's size and its sum
    ways[0, 0] = 1
    for number in numbers:
        ways[1:, number:] += ways[:-1, :-number]
    return ways[size].copy() if size else ways.sum(axis=0)
