"""Bayesian optimization, for budgets too small for gradients or generations."""

from statistics import median

import numpy as np
from scipy.special import ndtr

from hybridopt import INFEASIBLE, Floats
from hybridopt_hybrid.ledger import Ledger, Phase
from hybridopt_hybrid.process import Process

CANDIDATES = 200


def model_search(ledger: Ledger, points: Floats, costs: Floats, rng: np.random.Generator) -> Phase[None]:
    """Spend all the budget, each time on the neighbour of a good point with most expected improvement."""
    process = Process(ledger)
    candidates: Floats
    while True:
        ranks = np.minimum(rng.geometric(0.5, CANDIDATES), len(points)) - 1
        values = _tamed(costs)
        if not np.ptp(values) > 0:
            candidates, worth = rng.random((CANDIDATES, ledger.dimension)), np.zeros(CANDIDATES)
        else:
            candidates = _neighbours(ledger, points[costs.argsort(kind="stable")[ranks]], rng)
            process.fit(points, values)
            mean, doubt = process.predict(candidates)
            z = (process.lowest - mean) / doubt
            worth = doubt * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
        candidates = candidates[(-worth).argsort(kind="stable")]
        found = yield from ledger.evaluate_one(_first_new(ledger, candidates, points))
        points, costs = np.vstack([points, found.point]), np.append(costs, found.cost)


def _tamed(costs: Floats) -> Floats:
    """Costs from 0 up, with the worst drawn in, and the infeasible and failed ones just above them."""
    usable = costs < (INFEASIBLE if costs.min() < INFEASIBLE else np.inf)
    gaps = costs[usable] - costs.min()
    values = np.zeros(len(costs))
    if len(rises := gaps[gaps > 0]):
        values[usable] = np.log1p(np.fmin(gaps / median(rises.tolist()), 30))
    if len(refused := costs[~usable]):
        values[~usable] = values.max() + (1 + np.sort(refused).searchsorted(refused)) / len(costs)
    return values


def _neighbours(ledger: Ledger, parents: Floats, rng: np.random.Generator) -> Floats:
    """Each parent with some of its variables moved, by anything from a hair to half the box."""
    count, n = parents.shape
    moved = rng.random((count, n)) < rng.random((count, 1))
    moved[np.arange(count), rng.integers(0, n, count)] = True
    sigmas = np.maximum(10 ** rng.uniform(-2, -0.4, (count, 1)), ledger.cell / 2)
    points = parents + moved * sigmas * rng.standard_normal((count, n))
    if len(choices := ledger.choices):
        drawn = rng.random((count, len(choices)))
        points[:, choices] = np.where(moved[:, choices], drawn, parents[:, choices])
    return points.clip(0, 1)


def _first_new(ledger: Ledger, candidates: Floats, points: Floats) -> Floats:
    """The first candidate that differs from every known point by a level or a real variable, if any does."""
    known, asked = points, candidates
    if len(ledger.discrete):
        known, asked = (np.where(ledger.levels, ledger.level_of(each), each) for each in (known, asked))
    return candidates[next((i for i, row in enumerate(asked) if (known != row).any(axis=1).all()), 0)]
