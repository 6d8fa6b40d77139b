"""Moves points onto constraints by the shortest Gauss-Newton steps, inside the box and on whole numbers."""

from collections.abc import Callable

import numpy as np

from hybridopt.protocols import Problem
from hybridopt.space import Floats

MAX_STEPS = 8
SOLVED = 1e-12
INSIDE = 1e-9  # an inequality is aimed at from within, so that rounding cannot break it
OVERSHOOT = 1.5
PROBE = 1e-6  # of a real variable's range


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
