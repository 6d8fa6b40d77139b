"""Choosing an ensemble's candidates and their weights from out-of-fold predictions."""

from collections.abc import Callable, Sequence

import numpy as np

from hybridopt.space import Floats

_PICKS = 20
FEW_ROWS = 100  # below this, folds tell candidates apart too poorly to be trusted alone


def blend_weights(predictions: Sequence[Floats], cost: Callable[[Floats], Floats], size: int) -> Floats:
    """Weights for candidates that are listed best first; at most `size` are above zero.

    Forward selection with replacement, begun from the best few (Caruana et al., 2004). It overfits the
    folds far less than freely fitted weights do. `cost` scores a stack of blended predictions.
    """
    stack = np.array(predictions)
    counts = np.zeros(len(stack))
    counts[: min(2, size)] = 1
    total = np.tensordot(counts, stack, 1)
    while size > 1 and counts.sum() < _PICKS:
        open_to = np.arange(len(stack)) if np.count_nonzero(counts) < size else np.flatnonzero(counts)
        pick = open_to[np.argmin(cost((total + stack[open_to]) / (counts.sum() + 1)))]
        counts[pick] += 1
        total += stack[pick]
    return counts / counts.sum()


def hedged(weights: Floats, costs: Floats, suggested: np.ndarray, rows: int, size: int) -> Floats:
    """With few rows, move up to half of the weight to the suggested candidates, the better ones first."""
    if rows >= FEW_ROWS or not suggested.any() or costs.min() <= 0:
        return weights
    general = suggested * (costs.min() / costs) ** 4
    share = min(0.5, 15 / rows) * general.max()  # next to nothing if the search found far better
    mixed = (1 - share) * weights + share * general / (general.sum() or 1)
    mixed[np.argsort(-mixed, kind="stable")[size:]] = 0
    return mixed / mixed.sum()
