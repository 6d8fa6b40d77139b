"""Targets that can be read off the inputs, so that a good score would mean nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from hybridopt.i18n import Message, tr
from hybridopt.space import Floats

_ROWS = 500
_MOST_FOR_SUMS, _MOST_FOR_PAIRS = 200, 500  # inputs
_TOLERANCE = 0.01  # of the target's spread
_QUESTION = tr(
    "Will you know that before the target is measured? If not, leave it out with @ignore. "
    "If so, name the inputs with @inputs."
)
_WARNING = tr(
    "If that is not known when you predict, the scores are far too good: leave it out with @ignore."
)
_PAIRS: dict[np.ufunc, Callable[[str, str], Message]] = {
    np.add: lambda a, b: tr(t"{a:quoted} plus {b:quoted}"),
    np.subtract: lambda a, b: tr(t"{a:quoted} minus {b:quoted}"),
    np.multiply: lambda a, b: tr(t"{a:quoted} times {b:quoted}"),
    np.divide: lambda a, b: tr(t"{a:quoted} divided by {b:quoted}"),
}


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
    near = None
    with np.errstate(all="ignore"):
        rounding = np.array([_rounding(column) for column in values.T])
        for relation, guess, blur in _guesses(X, y, inputs, rounding[:-1], alone):
            if not _all_but_equal(guess, y):
                continue
            gap = np.abs(guess - y) - blur - rounding[-1] - 1e-6 * y.std()
            if np.mean(gap > 0) <= 0.01:
                return Leak(tr(t"The target {target:quoted} is exactly {relation}. {_QUESTION}"), exact=True)
            note = tr(t"The target {target:quoted} almost equals {relation}. {_WARNING}")
            near = near or Leak(note, exact=False)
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
    X: Floats, y: Floats, names: list[str], rounding: Floats, alone: bool
) -> Iterator[tuple[Message, Floats, Floats | float]]:
    """A relation in words, what it gives, and how far the rounding of its inputs may move that."""
    for x, name, blur in zip(X.T, names, rounding, strict=True):
        yield tr(t"the input {name:quoted}"), x, blur
        known = ~np.isnan(x)
        if known.sum() >= 8 and 1 - (link := np.corrcoef(x[known], y[known])[0, 1]) ** 2 < _TOLERANCE**2:
            slope = link * y[known].std() / x[known].std()
            line = y[known].mean() + slope * (x - x[known].mean())
            blur = -np.inf if alone else 1.5 * abs(slope) * blur + _rounding(y) / 2  # -inf: never exact
            yield tr(t"the input {name:quoted} on another scale"), line, blur

    sums: list[np.ndarray] = [np.ones(len(names))]
    complete = ~np.isnan(X).any(axis=1)
    if len(names) <= min(_MOST_FOR_SUMS, int(complete.sum()) - 3):
        sums.append(np.linalg.lstsq(X[complete], y[complete])[0].round())
    for signs in sums:
        if len(used := np.flatnonzero(signs)) > 2 and (np.abs(signs) <= 1).all():
            added, taken = ([names[i] for i in used if signs[i] == sign] for sign in (1, -1))
            total = tr(t"the sum of {added:quoted 8}")
            words = tr(t"{total} minus {taken:quoted 8}") if taken else total
            yield words, X[:, used] @ signs[used], float(rounding[used].sum())

    few = y.argsort()[np.linspace(0, len(y) - 1, 9, dtype=int)]  # these rule out nearly every pair
    for operation, in_words in _PAIRS.items() if len(names) <= _MOST_FOR_PAIRS else ():
        gaps = np.abs(operation(X[few, :, None], X[few, None]) - y[few, None, None])
        for a, b in np.argwhere((gaps <= 5 * _TOLERANCE * y.std()).sum(axis=0) > 4)[:200]:
            if a != b:
                guess = operation(X[:, a], X[:, b])
                moved = operation(X[:, a] + rounding[a], X[:, b]), operation(X[:, a], X[:, b] + rounding[b])
                yield in_words(names[a], names[b]), guess, np.abs(np.array(moved) - guess).sum(axis=0)
