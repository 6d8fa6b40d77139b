"""Targets that can be read off the inputs, so that a good score would mean nothing."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import pandas as pd

from hybridopt.i18n import Message, tr
from hybridopt.protocols import Indices
from hybridopt.space import Floats
from hybridopt.tables.io.dates import one_way

_ROWS = 500
_MOST_FOR_SUMS, _MOST_FOR_PAIRS = 200, 500  # inputs
_TOLERANCE = 0.01  # of the target's spread
_WRONG_CELLS = 0.05  # the share of the rows that may miss a relation without hiding it
_FEWEST_RANKS = 50  # fewer rows fall into the order of a strong input by chance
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
    exact: bool  # apart from rounding, and from a wrong cell or one in a hundred


def find_leak(frame: pd.DataFrame, inputs: list[str], target: str, alone: bool = False) -> Leak | None:
    """`inputs` are numeric. No model depends on the answer, so it may look at any row.

    A line or a curve through an input that is `alone` is a calibration, and not a copy.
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
            if np.sum(gap > 0) <= max(len(y) // 100, 1):
                return Leak(tr(t"The target {target:quoted} is exactly {relation}. {_QUESTION}"), exact=True)
            note = tr(t"The target {target:quoted} almost equals {relation}. {_WARNING}")
            near = near or Leak(note, exact=False)
    for x, name in zip(X.T, inputs, strict=True) if not (near or alone) else ():
        if _same_order(x, y):
            said = tr(
                t"The input {name:quoted} gives the exact order of the target {target:quoted}. {_QUESTION}"
            )
            return Leak(said, exact=True)
    return near


def find_class_leak(frame: pd.DataFrame, inputs: list[str], target: str) -> Leak | None:
    """An input that has one value for each class, as a class's name has beside its code."""
    count = frame[target].nunique()
    for name in inputs if len(inputs) > 1 else ():
        pairs = frame[[name, target]].dropna()
        if len(pairs) >= max(20, 3 * count) and pairs[name].nunique() == count == len(
            pairs.drop_duplicates()
        ):
            said = tr(t"The input {name:quoted} has one value for each class of {target:quoted}. {_QUESTION}")
            return Leak(said, exact=True)
    return None


def _same_order(x: Floats, y: Floats) -> bool:
    """Whether y only rises, or only falls, with x. Two running totals do so too, but in the rows' order."""
    x, y = x[known := ~np.isnan(x)], y[known]
    if abs(_rank_link(x, y)) < 0.85 or one_way(np.diff(y)) > 0.9:
        return False
    count, y = len(np.unique(y)), y * np.sign(_rank_link(x, y))
    falls = np.sum(np.diff(y[np.lexsort((y, x))]) < 0)
    return bool(count >= _FEWEST_RANKS and len(np.unique(x)) > 0.8 * count and falls <= max(count // 100, 1))


def _rank_link(x: Floats, y: Floats) -> float:
    """Spearman's correlation; 0 where there are too few values to tell."""
    if len(y) < 8 or not (np.ptp(x) and np.ptp(y)):
        return 0.0
    ranks = [(own := np.sort(one)).searchsorted(one) + own.searchsorted(one, "right") for one in (x, y)]
    return float(np.corrcoef(ranks)[0, 1])


def _best_rows(gaps: Floats) -> Indices:
    """All rows but those few that miss most."""
    return np.abs(gaps).argsort()[: -max(int(_WRONG_CELLS * len(gaps)), 1)]


def _rounding(values: Floats) -> float:
    """Half of the last decimal place that is used. Whole numbers may be counts, which are exact."""
    values = values[~np.isnan(values)]
    digits = next((digits for digits in range(10) if (values.round(digits) == values).all()), None)
    return 0.0 if digits is None or (not digits and np.abs(values).max(initial=0) < 50) else 0.5 / 10**digits


def _all_but_equal(guess: Floats, y: Floats) -> bool:
    """Close in nearly all rows, or the same in nine rows of ten, apart from the target's commonest value."""
    known = np.isfinite(guess)
    if known.sum() < max(8, len(y) / 2):
        return False
    gap, y = np.abs(guess - y)[known], y[known]
    telling = y != np.median(y)
    close = any(
        np.mean(gap[rows] ** 2) < (3 * _TOLERANCE) ** 2 * y[rows].var() for rows in (..., _best_rows(gap))
    )
    return bool(close or (telling.any() and np.mean(gap[telling] <= 1e-6 * np.abs(y[telling])) >= 0.9))


def _scales(x: Floats, y: Floats, straight: bool) -> Iterator[Callable[[Floats], Floats]]:
    """The line, logarithm, exponential or power that takes x to y, wherever one fits."""
    x, y = x[known := ~np.isnan(x)], y[known]
    if abs(link := _rank_link(x, y)) < 0.3:
        return
    axes = [(np.positive, np.positive), (np.log, np.exp)][: 1 if straight else 2]
    for (of_x, _), (of_y, back) in product(axes, axes):
        u, v = of_x(x), of_y(y)
        u, v = u[finite := np.isfinite(u + v)], v[finite]
        if len(u) < max(8, 0.9 * len(x)):
            continue
        # The first line goes by quantiles, which a wrong cell hardly moves.
        across, up = np.ptp(np.quantile([u, v], [0.15, 0.85], axis=1), axis=0)
        gaps = v - u * (np.sign(link) * up / across if across else 0)
        for rows in np.arange(len(u)), _best_rows(gaps - np.median(gaps)):
            if 1 - (fit := np.corrcoef(u[rows], v[rows])[0, 1]) ** 2 < _TOLERANCE**2:
                slope = fit * v[rows].std() / u[rows].std()
                yield partial(_on_curve, of_x, back, slope, np.mean(v[rows] - slope * u[rows]))


def _on_curve(first: np.ufunc, last: np.ufunc, slope: float, offset: float, x: Floats) -> Floats:
    return last(offset + slope * first(x))


def _guesses(
    X: Floats, y: Floats, names: list[str], rounding: Floats, alone: bool
) -> Iterator[tuple[Message, Floats, Floats | float]]:
    """A relation in words, what it gives, and how far the rounding of its inputs may move that."""
    for x, name, blur in zip(X.T, names, rounding, strict=True):
        yield tr(t"the input {name:quoted}"), x, blur
        for curve in _scales(x, y, straight=alone):
            shift = 1.5 * np.abs(curve(x + blur) - curve(x)) + _rounding(y) / 2
            yield tr(t"the input {name:quoted} on another scale"), curve(x), -np.inf if alone else shift

    sums: list[np.ndarray] = [np.ones(len(names))]
    complete = ~np.isnan(X).any(axis=1)
    if len(names) <= min(_MOST_FOR_SUMS, int(complete.sum()) - 3):
        A, b = X[complete], y[complete]
        inverse = np.linalg.pinv(A)
        # A wrong cell draws the fit to its own row, so each row is judged by the fit to the others.
        rows = _best_rows((b - A @ (inverse @ b)) / (1 - (A * inverse.T).sum(axis=1)))
        sums += [(inverse @ b).round(), np.linalg.lstsq(A[rows], b[rows])[0].round()]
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
