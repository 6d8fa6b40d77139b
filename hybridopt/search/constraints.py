"""Constraints on a search: how far a point misses them, and the cost that an optimizer then hears."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hybridopt.protocols import Problem
from hybridopt.search.projection import project
from hybridopt.space import Floats

INFEASIBLE = 1e100  # every infeasible point costs at least this, and every feasible point less
EQUALITY_TOLERANCE = 1e-9  # relative to how much the constraint varies over the box
_UNCHANGED_UP_TO = 1e90
_PER_VIOLATION = 1e130  # tells violations down to 1e-46 apart, and leaves room to square a cost


def feasible_first(values: Floats, violations: Floats) -> Floats:
    """Costs that order feasible points by value, and after them the others by violation.

    A feasible value is passed on as it is, so small differences survive; only beyond 1e90 does it grow
    by its logarithm. A violation that is NaN gives NaN.
    """
    excess = np.log(np.maximum(abs(values) / _UNCHANGED_UP_TO, 1))
    feasible = values.clip(-_UNCHANGED_UP_TO, _UNCHANGED_UP_TO) * (1 + excess)
    return np.where(violations == 0, feasible, INFEASIBLE + _PER_VIOLATION * np.log1p(violations))


@dataclass(frozen=True)
class Constraint:
    """low <= values(points) <= high, where `values` gives (points, parts). Equal ends make an equality."""

    values: Callable[[Floats], Floats]
    low: float | Floats = -np.inf
    high: float | Floats = 0.0
    cheap: bool = False  # so that points may be moved onto it, as they always are onto an equality

    @property
    def equal(self) -> np.ndarray:
        return np.equal(self.low, self.high)

    def excess(self, points: Floats) -> Floats:
        """How far each part is outside its ends; negative inside. An equality's keeps its sign."""
        values = self.values(points)
        with np.errstate(invalid="ignore"):
            return np.where(self.equal, values - self.high, np.fmax(self.low - values, values - self.high))


class Constraints:
    """The constraints of one problem, on points in its box."""

    def __init__(self, constraints: Sequence[Constraint], problem: Problem) -> None:
        self._problem = problem
        self._repaired = [each for each in constraints if each.cheap or each.equal.any()]
        self._checked = [each for each in constraints if not (each.cheap or each.equal.any())]
        sample = problem.sample(np.random.default_rng(0), 32)
        self._scales = [_variation(each.excess(sample)) for each in self._repaired]
        equal = [np.broadcast_to(c.equal, s.shape) for c, s in zip(self._repaired, self._scales, strict=True)]
        self._equal = np.concatenate([np.empty(0, dtype=bool), *equal])

    def repair(self, points: Floats) -> Floats:
        """The points, moved onto the equalities and the cheap inequalities where that can be done."""
        return project(points, self._scaled_excess, self._equal, self._problem) if self._repaired else points

    def violations(self, points: Floats) -> Floats:
        """One sum per point: exactly 0 if it is feasible, and NaN if a constraint failed."""
        total = np.zeros(len(points))
        for each in self._checked:
            total += np.maximum(each.excess(points), 0).sum(axis=1)
        if self._repaired:
            excess = self._scaled_excess(points)
            total += np.maximum(np.where(self._equal, abs(excess) - EQUALITY_TOLERANCE, excess), 0).sum(
                axis=1
            )
        return total

    def _scaled_excess(self, points: Floats) -> Floats:
        pairs = zip(self._repaired, self._scales, strict=True)
        return np.concatenate([each.excess(points) / scale for each, scale in pairs], axis=1)


def _variation(excess: Floats) -> Floats:
    """Each part's interquartile range; 1 where it has none."""
    finite = (part[np.isfinite(part)] for part in excess.T)
    return np.array([(len(part) and np.ptp(np.quantile(part, [0.25, 0.75]))) or 1.0 for part in finite])
