"""Ranks a generation on a model of the recent costs, so that only its most promising part is paid for."""

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from hybridopt import Floats
from hybridopt_hybrid.gaussian import Gaussian

MAX_POINTS = 250
MEMORY = 2.0
QUADRATIC = 100.0
LENGTH = 1.0
NUGGET = 1e-3
SHARE = 0.5
LEAST = 0.1


class Screen:
    """A Gaussian process with a quadratic trend, in the coordinates of the search distribution.

    It is fitted to the costs, their logarithms and their ranks at once, and the form that has lately
    predicted best is used. The worse it predicts, the more of a generation is evaluated.
    """

    def __init__(self, dimension: int) -> None:
        self.capacity = min(MAX_POINTS, max(30, int(MEMORY * (dimension + 1) * (dimension + 2) / 2)))
        self.points, self.costs = np.empty((0, dimension)), np.empty(0)
        self.errors = np.ones(3)  # of each form, relative to the spread of a generation

    def add(self, points: Floats, costs: Floats) -> None:
        self.points = np.concatenate([self.points, points])[-self.capacity :]
        self.costs = np.concatenate([self.costs, costs])[-self.capacity :]

    def share(self) -> float:
        return min(1.0, max(LEAST, SHARE * self.errors.min()))


def forms(costs: Floats, known: Floats) -> Floats:
    """`costs` as they are, as logarithms and as ranks, all on the scale of the `known` ones."""
    ordered = np.sort(known[np.isfinite(known)])
    spread = ordered[len(ordered) // 2] - ordered[0]
    plain = (np.minimum(costs, ordered[-1]) - ordered[0]) / spread
    ranks = (ordered.searchsorted(costs) + ordered.searchsorted(costs, "right")) / len(ordered)
    return np.array([plain, np.sign(plain) * np.log1p(5 * abs(plain)), ranks + np.minimum(plain, 0)]).T


def kernel_matrix(white: Floats, known: int) -> Floats:
    products = white @ white.T
    products /= np.median(products.diagonal()[:known])
    half = products.diagonal() / 2
    distances = np.sqrt(np.maximum(half[:, None] + half - products, 0))
    distances *= 2 / LENGTH
    products += 1
    return QUADRATIC * products * products + (1 + distances) * np.exp(-distances)


def ranked(screen: Screen, gaussian: Gaussian, samples: Floats, evaluate):
    known, size = len(screen.costs), len(samples)
    failed = True
    if np.isfinite(screen.costs).sum() >= min(2 * samples.shape[1], 30):
        values = forms(screen.costs, screen.costs)
        gram = kernel_matrix(gaussian.whiten(np.concatenate([screen.points, samples])), known)
        np.einsum("ii->i", gram)[:] += NUGGET
        factor, failed = dpotrf(gram[:known, :known], lower=True, clean=False)
    if failed or not np.isfinite(values).all():
        costs = yield from evaluate(samples)
        screen.add(samples, costs)
        return costs.argsort(kind="stable"), costs
    cross = gram[:known, known:]
    influence = dpotrs(factor, cross, lower=True)[0]
    predicted = influence.T @ values
    form = screen.errors.argmin()
    chosen = predicted[:, form].argsort()[: max(2, round(screen.share() * size))]
    costs = yield from evaluate(samples[chosen])
    surprise = forms(costs, screen.costs) - predicted[chosen]
    screen.errors += 0.2 * (np.fmin(abs(surprise).mean(axis=0) / predicted.std(axis=0), 4) - screen.errors)
    screen.add(samples[chosen], costs)
    if len(chosen) == size:
        return chosen[costs.argsort(kind="stable")], costs
    doubt = gram[known:, known + chosen] - cross.T @ influence[:, chosen]
    revised = predicted[:, form] + doubt @ np.linalg.solve(doubt[chosen], surprise[:, form])
    return revised.argsort(), costs
