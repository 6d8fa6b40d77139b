"""Warnings that the target can be read off the inputs, so that a good score means little."""

from itertools import combinations

import numpy as np
import pandas as pd

from hybridopt.space import Floats
from hybridopt.tables.grid import listed, quoted

_ROWS = 500
_MOST_FOR_SUMS = 200  # inputs
_MOST_FOR_PRODUCTS = 40
_TOLERANCE = 0.01  # of the target's spread


def leak_warning(frame: pd.DataFrame, inputs: list[str], target: str) -> str | None:
    """`inputs` are numeric. Nothing but the warning depends on the answer, so it may look at any row."""
    values = frame.iloc[:: max(len(frame) // _ROWS, 1)][[*inputs, target]].to_numpy()
    values = values[~np.isnan(values[:, -1])]
    X, y = values[:, :-1], values[:, -1]
    if len(y) < 8 or not inputs or not np.ptp(y):
        return None
    with np.errstate(all="ignore"):
        relation = _copy(X, y, inputs) or _sum(X, y, inputs) or _product(X, y, inputs)
    return relation and (
        f"The target {quoted(target)} {relation}. If that is not known at the time of a prediction, the "
        "scores will be far too good: leave it out with --ignore."
    )


def _all_but_equal(guess: Floats, y: Floats) -> bool:
    """Close everywhere, or the same in nine rows of ten, not counting the target's commonest value."""
    known = np.isfinite(guess)
    if known.sum() < max(8, len(y) / 2):
        return False
    gap, y = np.abs(guess - y)[known], y[known]
    telling = y != np.median(y)
    close = np.sqrt(np.mean(gap**2)) < 3 * _TOLERANCE * y.std()
    return bool(close or np.mean(gap[telling] <= 1e-6 * np.abs(y[telling])) >= 0.9)


def _copy(X: Floats, y: Floats, names: list[str]) -> str | None:
    for x, name in zip(X.T, names, strict=True):
        if _all_but_equal(x, y):
            return f"all but equals the input {quoted(name)}"
        known = ~np.isnan(x)
        if known.sum() >= 8 and 1 - np.corrcoef(x[known], y[known])[0, 1] ** 2 < _TOLERANCE**2:
            return f"is the input {quoted(name)} on another scale"
    return None


def _sum(X: Floats, y: Floats, names: list[str]) -> str | None:
    guesses: list[np.ndarray] = [np.ones(len(names))]
    complete = ~np.isnan(X).any(axis=1)
    if len(names) <= min(_MOST_FOR_SUMS, int(complete.sum()) - 3):
        guesses.append(np.linalg.lstsq(X[complete], y[complete])[0].round())
    for signs in guesses:
        used = np.flatnonzero(signs)
        if len(used) > 1 and (np.abs(signs) <= 1).all() and _all_but_equal(X[:, used] @ signs[used], y):
            added, taken = ([quoted(names[i]) for i in used if signs[i] == sign] for sign in (1, -1))
            return f"all but equals the sum of {listed(added, 8)}" + f" less {listed(taken, 8)}" * bool(taken)
    return None


def _product(X: Floats, y: Floats, names: list[str]) -> str | None:
    for a, b in combinations(range(len(names)), 2) if len(names) <= _MOST_FOR_PRODUCTS else ():
        product = X[:, a] * X[:, b]
        if np.mean(np.abs(product - y) <= _TOLERANCE * y.std()) > 0.5 and _all_but_equal(product, y):
            return f"all but equals {quoted(names[a])} times {quoted(names[b])}"
    return None
