"""Targets that can be read off the inputs, so that a good score would mean nothing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hybridopt.space import Floats
from hybridopt.tables.io.grid import listed, quoted

_ROWS = 500
_MOST_FOR_SUMS, _MOST_FOR_PAIRS = 200, 500  # inputs
_TOLERANCE = 0.01  # of the target's spread
_PAIRS = {"plus": np.add, "less": np.subtract, "times": np.multiply, "over": np.divide}


@dataclass(frozen=True)
class Leak:
    message: str
    exact: bool  # in every row, apart from rounding


def find_leak(frame: pd.DataFrame, inputs: list[str], target: str, alone: bool = False) -> Leak | None:
    """`inputs` are numeric. No model depends on the answer, so it may look at any row.

    A straight line through an input that is `alone` is a calibration, and not a copy in another unit.
    """
    values = frame.iloc[:: max(len(frame) // _ROWS, 1)][[*inputs, target]].to_numpy()
    values = values[~np.isnan(values[:, -1])]
    X, y = values[:, :-1], values[:, -1]
    if len(y) < 8 or not inputs or not np.ptp(y):
        return None
    near, names = None, list(map(quoted, inputs))
    with np.errstate(all="ignore"):
        rounding = np.array([_rounding(column) for column in values.T])
        for words, guess, blur in _guesses(X, y, names, rounding[:-1]):
            if not _all_but_equal(guess, y):
                continue
            gap = np.abs(guess - y) - blur - rounding[-1] - 1e-6 * y.std()
            if np.mean(gap > 0) <= 0.01 and not (alone and words.endswith("scale")):
                return Leak(
                    f"The target {quoted(target)} is exactly {words}. Will you know that before the "
                    "target is measured? If not, leave it out with --ignore. If so, name the inputs with "
                    "--inputs.",
                    exact=True,
                )
            near = near or Leak(
                f"The target {quoted(target)} all but equals {words}. If that is not known at the time of a "
                "prediction, the scores will be far too good: leave it out with --ignore.",
                exact=False,
            )
    return near


def _rounding(values: Floats) -> float:
    """Half of the last decimal place that is used. Whole numbers may be counts, which are exact."""
    values = values[~np.isnan(values)]
    digits = next((digits for digits in range(10) if (values.round(digits) == values).all()), None)
    return 0.0 if digits is None or (not digits and np.abs(values).max(initial=0) < 50) else 0.5 / 10**digits


def _all_but_equal(guess: Floats, y: Floats) -> bool:
    """Close everywhere, or the same in nine rows of ten, not counting the target's commonest value."""
    known = np.isfinite(guess)
    if known.sum() < max(8, len(y) / 2):
        return False
    gap, y = np.abs(guess - y)[known], y[known]
    telling = y != np.median(y)
    close = np.sqrt(np.mean(gap**2)) < 3 * _TOLERANCE * y.std()
    return bool(close or (telling.any() and np.mean(gap[telling] <= 1e-6 * np.abs(y[telling])) >= 0.9))


def _guesses(
    X: Floats, y: Floats, names: list[str], rounding: Floats
) -> Iterator[tuple[str, Floats, Floats | float]]:
    """A relation in words, what it gives, and how far the rounding of its inputs may move that."""
    for x, name, blur in zip(X.T, names, rounding, strict=True):
        yield f"the input {name}", x, blur
        known = ~np.isnan(x)
        if known.sum() >= 8 and 1 - (link := np.corrcoef(x[known], y[known])[0, 1]) ** 2 < _TOLERANCE**2:
            slope = link * y[known].std() / x[known].std()
            line = y[known].mean() + slope * (x - x[known].mean())
            yield f"the input {name} on another scale", line, 1.5 * abs(slope) * blur + _rounding(y) / 2

    sums: list[np.ndarray] = [np.ones(len(names))]
    complete = ~np.isnan(X).any(axis=1)
    if len(names) <= min(_MOST_FOR_SUMS, int(complete.sum()) - 3):
        sums.append(np.linalg.lstsq(X[complete], y[complete])[0].round())
    for signs in sums:
        if len(used := np.flatnonzero(signs)) > 2 and (np.abs(signs) <= 1).all():
            added, taken = ([names[i] for i in used if signs[i] == sign] for sign in (1, -1))
            words = f"the sum of {listed(added, 8)}" + f" less {listed(taken, 8)}" * bool(taken)
            yield words, X[:, used] @ signs[used], float(rounding[used].sum())

    few = y.argsort()[np.linspace(0, len(y) - 1, 9, dtype=int)]  # these rule out nearly every pair
    for word, operation in _PAIRS.items() if len(names) <= _MOST_FOR_PAIRS else ():
        gaps = np.abs(operation(X[few, :, None], X[few, None]) - y[few, None, None])
        for a, b in np.argwhere((gaps <= 5 * _TOLERANCE * y.std()).sum(axis=0) > 4)[:200]:
            if a != b:
                guess = operation(X[:, a], X[:, b])
                moved = operation(X[:, a] + rounding[a], X[:, b]), operation(X[:, a], X[:, b] + rounding[b])
                yield f"{names[a]} {word} {names[b]}", guess, np.abs(np.array(moved) - guess).sum(axis=0)
