"""Constraints on a search: how far a point misses them, and the cost that an optimizer then hears."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from hybridopt.protocols import Problem
from hybridopt.space import Floats

MAX_STEPS = 8
SOLVED = 1e-12
INSIDE = 1e-9  # an inequality is aimed at from within, so that rounding cannot break it
OVERSHOOT = 1.5
PROBE = 1e-6  # of a real variable's range
INFEASIBLE = 1e100  # every infeasible point costs at least this, and every feasible point less
EQUALITY_TOLERANCE = 1e-9  # relative to how much the constraint varies over the box
_UNCHANGED_UP_TO = 1e90
_PER_VIOLATION = 1e130  # tells violations down to 1e-46 apart, and leaves room to square a cost


def project(
    points: Floats, excess: Callable[[Floats], Floats], equal: np.ndarray, problem: Problem
) -> Floats:
    """Nearby points at which `excess`, of order 1, is 0 in the parts marked `equal` and at most 0 elsewhere.

    Choices stay as they are. A point that cannot get there is left as near as it came.
    """
    kinds = np.array(problem.kinds or ("real",) * problem.dimension, dtype=str)
    movable = np.flatnonzero(kinds != "choice")
    if not len(movable):
        return points
    lower, upper = problem.lower[movable], problem.upper[movable]
    width = upper - lower
    cell = np.array([1 / problem.levels[i] if kinds[i] == "integer" else 0.0 for i in movable])
    probe = np.where(cell > 0, cell, PROBE)
    points, rows = points.copy(), np.arange(len(points))
    binding = np.tile(equal, (len(points), 1))
    for attempt in range(MAX_STEPS):
        missed = excess(points[rows])
        unsolved = np.where(equal, abs(missed) > SOLVED, missed > 0).any(axis=1)
        unsolved &= np.isfinite(missed).all(axis=1)
        rows, missed = rows[unsolved], missed[unsolved]
        if not len(rows):
            break
        here = (points[rows][:, movable] - lower) / width
        here = np.where(cell > 0, np.minimum((here // probe + 0.5) * cell, 1 - cell / 2), here)
        offsets = np.where(here + probe > 1, -probe, probe)
        probes = np.repeat(points[rows, None], len(movable), axis=1)
        probes[:, np.arange(len(movable)), movable] = lower + width * (here + offsets)
        probed = excess(probes.reshape(-1, problem.dimension)).reshape(*here.shape, -1)
        slopes = np.nan_to_num((probed - missed[:, None]) / offsets[..., None], posinf=0, neginf=0)
        binding[rows] |= missed > 0  # what was mended once is held, or two constraints would take turns
        # One step meets a flat inequality. A curved one is overshot, since exact steps would stay outside.
        inward = np.where(missed > 0, -(OVERSHOOT if attempt else 1) * missed - INSIDE, 0)
        step = _step(slopes * binding[rows, None], np.where(equal, -missed, inward), here, cell)
        points[rows[:, None], movable] = (lower + width * (here + step)).clip(lower, upper)
        if not len(rows := rows[step.any(axis=1)]):
            break
    return points


def _step(slopes: Floats, wanted: Floats, here: Floats, cell: Floats) -> Floats:
    """The shortest steps in the unit cube with step @ slopes = wanted.

    A variable that would leave the cube is held at its face. Then the integers are rounded one at a time,
    so that the variables still free make up for each rounding.
    """
    step, held = np.zeros_like(here), np.zeros(here.shape, dtype=bool)
    integers = list(np.flatnonzero(cell))
    while True:
        free = slopes * ~held[..., None]
        left = wanted - np.einsum("pv,pvc->pc", step * held, slopes)
        gram = free.transpose(0, 2, 1) @ free
        diagonal = np.einsum("pcc->pc", gram)
        diagonal += 1e-12 * diagonal + 1e-30  # constraints may repeat each other, or be idle
        step = np.where(held, step, (free @ np.linalg.solve(gram, left[..., None]))[..., 0])
        inside = step.clip(cell / 2 - here, 1 - cell / 2 - here)
        leaving = (inside != step) & ~held & np.isfinite(step)
        step = np.nan_to_num(inside)
        if leaving.any():
            held |= leaving
        elif integers:
            i = integers.pop()
            step[:, i], held[:, i] = np.round(step[:, i] / cell[i]) * cell[i], True
        else:
            return step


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
