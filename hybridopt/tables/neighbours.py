"""What neighbouring rows have in common. In a log they give each other away; in a sorted table they do not.

A linear fit's residuals run alike from row to row in both, so the inputs tell them apart: a log's inputs
wander up and down in small steps, while an experimenter's stand still, jump, or only ever rise.
"""

import numpy as np
import pandas as pd

from hybridopt.space import Floats
from hybridopt.tables.io.dates import one_way

_FEWEST_ROWS = 20
_MOST_ROWS, _STRETCHES = 6000, 12  # a long table is judged by stretches from all over it
_MOST_INPUTS = 40
_ALIKE = 0.3  # the lag-1 autocorrelation of residuals from which wandering inputs give rows away
_DRIFTING = 0.6  # and from which the target drifts, whatever the inputs do
_ONE_WAY, _SORTED = 0.8, 0.9  # with this share of its steps in one direction, an input was set; or sorted
_SMALL_STEPS = 0.5  # mean squared step over variance; it is 2 for unrelated rows
_BY_CHANCE = 1e-3


class Neighbours:
    """The rows in one order. X holds numbers and category codes, with NaN for an empty cell."""

    def __init__(self, X: Floats, y: Floats) -> None:
        X, y = X[~np.isnan(y)], y[~np.isnan(y)]
        if len(y) < 2:
            X, y = np.empty((2, 0)), np.zeros(2)
        if len(y) > _MOST_ROWS:
            length = _MOST_ROWS // _STRETCHES
            firsts = np.arange(_STRETCHES) * (len(y) - length) // (_STRETCHES - 1)
            rows = np.add.outer(firsts, np.arange(length)).ravel()
            X, y = X[rows], y[rows]
        most = min(_MOST_INPUTS, max(len(y) // 5, 1))
        inputs = pd.DataFrame(X[:, :: -(-X.shape[1] // most) or 1]).dropna(axis=1, how="all")
        # As a whole, or inside each stretch in which some input stands still.
        self.sorted_by_target = one_way(np.diff(y)) == 1 or any(
            np.mean(same) > 0.8 and one_way(np.diff(y)[same]) == 1 for same in np.diff(X, axis=0).T == 0
        )
        X = inputs.fillna(inputs.median()).to_numpy()
        # Replicates are alike for another reason, and count as one row.
        starts = np.flatnonzero(np.append(True, (np.diff(X, axis=0) != 0).any(axis=1) | (not X.shape[1])))
        self._X = X[starts][:, np.ptp(X, axis=0) > 0]
        self._y = np.add.reduceat(y, starts) / np.diff(starts, append=len(y))
        self.has_replicates = len(starts) < 0.8 * len(y)

    def give_each_other_away(self) -> bool:
        X, y = self._X, self._y
        if len(y) < _FEWEST_ROWS or self.sorted_by_target:
            return False
        steps = np.diff(X, axis=0)
        ways = np.array([one_way(column) for column in steps.T])
        # All that follows a sorted input changes smoothly too, so that part does not count.
        sorted_ = np.flatnonzero(ways >= _SORTED)
        finest = sorted_[np.argsort(-(steps[:, sorted_] != 0).sum(axis=0))[:2]]
        trend = np.hstack([np.empty((len(y), 0)), *(_curves(X[:, place]) for place in finest)])
        alike = _autocorrelation(_residuals(np.hstack([X, trend]), y))
        if alike < max(_ALIKE, 3 / len(y) ** 0.5):
            return False
        rest, moved = _residuals(trend, X), steps != 0
        jumps = (np.diff(rest, axis=0) ** 2 * moved).sum(axis=0) / moved.sum(axis=0)
        wandering = (ways < _ONE_WAY) & (jumps < _SMALL_STEPS * rest.var(axis=0))
        was_set = (ways >= _ONE_WAY) | (moved.mean(axis=0) < 0.25)
        return bool(wandering.any() or (alike >= _DRIFTING and not was_set.any()))

    def target_follows_order(self) -> bool:
        """Whether the target is a smooth function of the row's place, as in a sweep, plus plain noise."""
        from scipy.special import fdtrc

        X, y, curves = self._X, self._y, _curves(np.arange(len(self._y)))
        steps, freedom = np.diff(X, axis=0), len(y) - X.shape[1] - curves.shape[1] - 1
        if (
            freedom < 3
            or (
                ((steps != 0).mean(axis=0) > 0.5) & ((steps**2).mean(axis=0) < _SMALL_STEPS * X.var(axis=0))
            ).any()
        ):
            return False  # inputs that drift with the rows may be the true cause
        before, after = _residuals(X, y), _residuals(np.hstack([X, curves]), y)
        gain, left = before @ before - after @ after, after @ after + 1e-20 * (y @ y)
        chance = fdtrc(curves.shape[1], freedom, gain / curves.shape[1] / (left / freedom))
        plain = _autocorrelation(after) < 2.5 / len(y) ** 0.5 or left < 1e-3 * gain
        return bool(chance < _BY_CHANCE and gain > left / 4 and plain)

    def inputs_say_little(self) -> bool:
        """Whether the row's place tells much more of the target than the inputs do."""
        return bool(_residuals(self._X, self._y).var() > 0.7 * self._y.var())


def _curves(values: np.ndarray) -> Floats:
    """Polynomials in the values' ranks."""
    ranks = pd.Series(values).rank(pct=True).to_numpy()
    return np.polynomial.legendre.legvander(2 * ranks - 1, min(max(len(values) // 8, 1), 12))[:, 1:]


def _residuals(X: Floats, y: Floats) -> Floats:
    X, y = X - X.mean(axis=0), y - y.mean(axis=0)
    X = X / np.abs(X).max(axis=0, initial=1e-300)
    return y - X @ np.linalg.lstsq(X, y)[0]


def _autocorrelation(values: Floats) -> float:
    """Of the ranks, so that a few spikes neither make nor hide it."""
    ranks = pd.Series(values).rank().to_numpy() - (len(values) + 1) / 2
    return float(ranks[1:] @ ranks[:-1] / max(float(ranks @ ranks), 1))
