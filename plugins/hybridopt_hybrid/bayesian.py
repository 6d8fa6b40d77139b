"""Bayesian optimization, for budgets too small for gradients or generations."""

from statistics import median

import numpy as np
from scipy.linalg.lapack import dpotrf, dtrtri
from scipy.special import ndtr

from hybridopt import INFEASIBLE, Floats
from hybridopt_hybrid.evaluator import Evaluator, Phase

TYPICAL_LENGTH = 0.4  # times the root of the number of variables
OPTION_DISTANCE = 0.55  # between any two options of a choice
CANDIDATES = 200


class GaussianProcess:
    """A Matern 3/2 kernel with one length per variable, and noise. Both are learnt a step per fit."""

    def __init__(self, evaluator: Evaluator) -> None:
        n = evaluator.dimension
        # Logarithms of each variable's inverse squared length, and last of the noise, with normal priors.
        self._prior = np.append(np.full(n, -np.log(TYPICAL_LENGTH**2 * n)), np.log(1e-3))
        self._prior_variance = np.append(np.full(n, 3.0), 9.0)
        self._logs = self._prior
        self._strides, self._slope, self._last_signs = np.full(n + 1, 0.3), np.zeros(n + 1), np.zeros(n + 1)
        # A choice has one feature per option, and any other variable is its own feature.
        self._evaluator, is_choice = evaluator, np.isin(np.arange(n), evaluator.choices)
        self._owner = np.repeat(np.arange(n), np.where(is_choice, evaluator.levels, 1).astype(int))
        self._option = np.arange(len(self._owner)) - self._owner.searchsorted(self._owner)
        self._is_option = is_choice[self._owner]

    def fit(self, points: Floats, values: Floats) -> None:
        self._climb()
        self._known = known = self._features(points)
        (gram, decay), noise = _matern(known, known), np.exp(self._logs[-1]) + 1e-8
        gram.flat[:: len(gram) + 1] += noise
        factor = dpotrf(gram, lower=True)[0]
        self._whitener = dtrtri(factor, lower=True, overwrite_c=True)[0]
        inverse = self._whitener.T @ self._whitener
        self._mean = (inverse @ values).sum() / inverse.sum()
        self._weights = inverse @ (values - self._mean)
        self._variance = self._weights @ (values - self._mean) / len(values)
        self.lowest = (values - noise * self._weights).min()  # of the fitted values, so not a lucky draw

        # The slope of the log posterior is trace(pull @ dK) / 2 (Rasmussen & Williams 2006, eq. 5.9).
        pull = self._weights[:, None] * self._weights
        pull /= self._variance
        pull -= inverse
        pairs = pull * decay
        by_feature = -1.5 * (pairs.sum(axis=1) @ known**2 - (known * (pairs @ known)).sum(axis=0))
        self._slope = np.append(np.bincount(self._owner, by_feature), noise * pull.trace() / 2)
        self._slope -= (self._logs - self._prior) / self._prior_variance

    def predict(self, points: Floats) -> tuple[Floats, Floats]:
        """The mean and the standard deviation."""
        cross = _matern(self._features(points), self._known)[0]
        white = cross @ self._whitener.T
        unexplained = 1 - np.square(white, out=white).sum(axis=1)
        return self._mean + cross @ self._weights, np.sqrt(self._variance * np.maximum(unexplained, 1e-12))

    def _climb(self) -> None:
        """One step of Rprop, up the slope that the last fit left."""
        signs = np.where(np.isnan(self._slope), 0, np.sign(self._slope))
        self._strides = (self._strides * np.where(signs * self._last_signs >= 0, 1.2, 0.5)).clip(0.05, 0.7)
        self._logs, self._last_signs = self._logs + self._strides * signs, signs

    def _features(self, points: Floats) -> Floats:
        features = points[:, self._owner]
        if len(self._evaluator.choices):
            taken = self._evaluator.level_of(points)[:, self._owner] == self._option
            features = np.where(self._is_option, taken * OPTION_DISTANCE / np.sqrt(2), features)
        return features * np.exp(self._logs[self._owner] / 2)


def _matern(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """(1 + r) exp(-r) and exp(-r), where r is sqrt(3) times the distance. In place, to stay in the cache."""
    r, decay = (a * a).sum(axis=1)[:, None] + (b * b).sum(axis=1), 2 * a @ b.T
    r -= decay
    r[r < 0] = 0
    r *= 3
    np.sqrt(r, out=r)
    np.exp(np.negative(r, out=decay), out=decay)
    r += 1
    r *= decay
    return r, decay


def model_search(
    evaluator: Evaluator, points: Floats, costs: Floats, until: int, rng: np.random.Generator
) -> Phase[None]:
    """Up to evaluation `until`, try the neighbour of a good point that has most expected improvement."""
    process = GaussianProcess(evaluator)
    candidates: Floats
    while evaluator.spent < until:
        ranks = np.minimum(rng.geometric(0.5, CANDIDATES), len(points)) - 1
        values = _tamed(costs)
        if not np.ptp(values) > 0:
            candidates, worth = rng.random((CANDIDATES, evaluator.dimension)), np.zeros(CANDIDATES)
        else:
            candidates = _neighbours(evaluator, points[costs.argsort(kind="stable")[ranks]], rng)
            process.fit(points, values)
            mean, uncertainty = process.predict(candidates)
            z = (process.lowest - mean) / uncertainty
            worth = uncertainty * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
        candidates = candidates[(-worth).argsort(kind="stable")]
        found = yield from evaluator.evaluate_one(_first_new(evaluator, candidates, points))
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


def _neighbours(evaluator: Evaluator, parents: Floats, rng: np.random.Generator) -> Floats:
    """Each parent with some of its variables moved, by anything from a hair to half the box."""
    count, n = parents.shape
    moved = rng.random((count, n)) < rng.random((count, 1))
    moved[np.arange(count), rng.integers(0, n, count)] = True
    sigmas = np.maximum(10 ** rng.uniform(-2, -0.4, (count, 1)), evaluator.cell / 2)
    points = parents + moved * sigmas * rng.standard_normal((count, n))
    if len(choices := evaluator.choices):
        drawn = rng.random((count, len(choices)))
        points[:, choices] = np.where(moved[:, choices], drawn, parents[:, choices])
    return points.clip(0, 1)


def _first_new(evaluator: Evaluator, candidates: Floats, points: Floats) -> Floats:
    """The first candidate that differs from every known point by a level or a real variable, if any does."""
    known, asked = points, candidates
    if len(evaluator.discrete):
        known, asked = (np.where(evaluator.levels, evaluator.level_of(each), each) for each in (known, asked))
    return candidates[next((i for i, row in enumerate(asked) if (known != row).any(axis=1).all()), 0)]
