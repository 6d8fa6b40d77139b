"""Gray-coded chromosomes. A row holds one integer per variable; its bits, high to low, are the genes."""

import numpy as np
from numpy.typing import NDArray

from hybridopt import Floats, Indices, Problem

Chromosomes = NDArray[np.int64]
MAX_BITS = 32


def encode(points: Floats, problem: Problem, bits: int) -> Chromosomes:
    """Every code owns an equal share of the box, so that uniform points give fair coin flips."""
    shares = (points - problem.lower) / (problem.upper - problem.lower)
    levels = np.minimum(shares * 2**bits, 2**bits - 1).astype(np.int64)
    return levels ^ (levels >> 1)


def decode(chromosomes: Chromosomes, problem: Problem, bits: int) -> Floats:
    levels = chromosomes.copy()
    for shift in (1, 2, 4, 8, 16):  # the running XOR from the highest of up to MAX_BITS bits
        levels ^= levels >> shift
    return problem.lower + (problem.upper - problem.lower) * (levels / (2**bits - 1))


def swap_tails(first: Chromosomes, second: Chromosomes, cuts: Indices, bits: int) -> None:
    """In each pair of rows, exchange all but the leading `cuts` genes."""
    ends = bits * np.arange(1, first.shape[1] + 1)
    tails = (1 << (ends - cuts[:, None]).clip(0, bits)) - 1
    differences = (first ^ second) & tails
    first ^= differences
    second ^= differences


def flip(chromosomes: Chromosomes, genes: Indices, bits: int) -> None:
    """Invert some genes, numbered through the whole population."""
    numbers, places = np.divmod(genes, bits)
    np.bitwise_xor.at(chromosomes, np.divmod(numbers, chromosomes.shape[1]), 1 << (bits - 1 - places))
