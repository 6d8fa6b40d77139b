"""A quasi-Newton (BFGS) descent over the real variables, inside the box.

Differences are taken along the axes of the current curvature estimate, each scaled by its curvature.
So they stay accurate in valleys far too narrow for differences along the coordinates.
"""

import numpy as np
from scipy.optimize import lsq_linear

from hybridopt import Floats
from hybridopt_hybrid.ledger import Found, Ledger, Phase
from hybridopt_hybrid.line_search import line_search

FIRST_PROBE = 1e-5
FIRST_STEP = 0.5
PROBE_SHARE = 1e-3  # of the last step
LONGEST_PROBE = 1e-2
ROUNDING = 1e-15  # relative error of a cost
HOPELESS = 1e-2
MAX_FAILURES = 2
RESCALE = 100.0


def descend(ledger: Ledger, start: Found, allowance: int) -> Phase[Found]:
    """Descend until converged, stuck, clearly bound for a worse minimum than the best, or out of budget."""
    try:
        return (yield from _descend(ledger, start, ledger.spent + allowance))
    except np.linalg.LinAlgError:  # costs or curvatures beyond the range of floats
        return start


def _descend(ledger: Ledger, here: Found, deadline: int) -> Phase[Found]:
    real = ledger.real
    root = np.eye(len(real))  # the Hessian is root.T @ root
    gradient = yield from _gradient(ledger, here, FIRST_PROBE * root, 0 * root, central=False)
    if not 0 < (steepness := np.linalg.norm(gradient)) < np.inf:
        return here
    root *= np.sqrt(steepness / FIRST_STEP)
    costs, failures, probe = [here.cost], 0, FIRST_PROBE * root[0, 0]
    while ledger.spent < deadline and np.isfinite(gradient).all():
        step = np.zeros(ledger.dimension)
        step[real] = _model_step(root, gradient, here.point[real])
        slope = gradient @ step[real]
        noise = ROUNDING * abs(here.cost)
        if not -slope > 10 * noise:
            break
        there = yield from line_search(ledger, here, step, slope)
        moved, gain, here = (there.point - here.point)[real], here.cost - there.cost, there
        costs.append(here.cost)
        failures = failures + 1 if gain <= 10 * noise or abs(moved).max() < 1e-13 else 0
        if failures >= MAX_FAILURES or (
            len(costs) > 3 and costs[-4] - here.cost < HOPELESS * (here.cost - ledger.best.cost)
        ):
            break
        if not failures:
            probe = max(PROBE_SHARE * np.sqrt(2 * gain), np.sqrt(noise))
        axes = _axes(root, here.point[real], probe)
        new_gradient = yield from _gradient(ledger, here, axes, root, central=failures > 0)
        if not failures:
            root = _updated(root, moved, new_gradient - gradient)
        gradient = new_gradient
    return here


def _axes(root: Floats, point: Floats, probe: float) -> Floats:
    """One offset per row, all of the same curvature. A variable on a bound is moved by itself."""
    inside = np.flatnonzero((point > 0) & (point < 1))
    axes, stiffness = np.eye(len(point)), np.linalg.norm(root, axis=0)
    if len(inside):
        _, stiffness[inside], axes[np.ix_(inside, inside)] = np.linalg.svd(
            root[:, inside], full_matrices=False
        )
    return axes * (probe / stiffness).clip(1e-14, LONGEST_PROBE)[:, None]


def _gradient(ledger: Ledger, here: Found, axes: Floats, root: Floats, *, central: bool) -> Phase[Floats]:
    """By differences, less the part of each that the estimated curvature explains."""
    point, count = here.point[ledger.real], len(axes)
    leaves = (abs(point + axes - 0.5) > 0.5).any(axis=1)
    axes = np.where(leaves[:, None], -axes, axes)
    ends = (point + (np.vstack([axes, -axes]) if central else axes)).clip(0, 1)
    probes = np.tile(here.point, (len(ends), 1))
    probes[:, ledger.real] = ends
    offsets = ends - point
    rises = (yield from ledger.evaluate(probes)) - here.cost - ((offsets @ root.T) ** 2).sum(axis=1) / 2
    if central:
        offsets, rises = offsets[:count] - offsets[count:], rises[:count] - rises[count:]
    return np.linalg.solve(offsets, rises)


def _model_step(root: Floats, gradient: Floats, point: Floats) -> Floats:
    """The step to the lowest point of the quadratic model inside the cube."""
    target = -np.linalg.solve(root.T, gradient)
    step = np.linalg.solve(root, target)
    if (abs(point + step - 0.5) > 0.5).any() and 0 < (size := np.linalg.norm(target)) < np.inf:
        solution = lsq_linear(root / size, target / size, (-point, 1 - point), method="bvls", max_iter=20)
        step = solution.x
    return step


def _updated(root: Floats, moved: Floats, change: Floats) -> Floats:
    """The BFGS update in factored form, with Powell's damping where the curvature is not positive."""
    image = root @ moved
    expected, seen = image @ image, moved @ change
    if not seen > 0:
        return root
    image /= np.sqrt(expected)
    return root + np.outer(image, change / np.sqrt(seen) - root.T @ image)
