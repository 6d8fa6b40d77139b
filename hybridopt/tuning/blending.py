"""The weights of the candidates in an ensemble."""

from collections.abc import Callable, Sequence

import numpy as np

from hybridopt.space import Floats

_PICKS, _BEST_OF_A_MODEL = 20, 2
_TRUSTED_ROWS = 20, 300  # between these, fitted weights take over from the average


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


def priors_of(models: Sequence[str], suggested: np.ndarray, shares: dict[str, float]) -> Floats:
    """Each model's share, split among its suggested candidates and its best few, which come first."""
    priors = np.zeros(len(models))
    for name in set(models):
        own = np.equal(models, name)
        counted = own & (suggested | (own.cumsum() <= _BEST_OF_A_MODEL))
        priors[counted] = shares.get(name, 1) / counted.sum()
    return priors


def hedged(fitted: Floats, costs: Floats, priors: Floats, rows: int) -> Floats:
    """Weights that were `fitted` to few rows follow their noise, so an average of good candidates steps in.

    The noise in a cost falls with the root of the rows, and the average favours low costs to that degree.
    """
    if costs.min() <= 0:
        return fitted
    average, trust = priors * (costs.min() / costs) ** rows**0.5, np.interp(rows, _TRUSTED_ROWS, (0, 1))
    return trust * fitted + (1 - trust) * average / average.sum()


def heaviest(weights: Floats, size: int) -> Floats:
    weights[np.argsort(-weights, kind="stable")[size:]] = 0
    weights[weights < 0.02 * weights.sum()] = 0
    return weights / weights.sum()
