"""One run of the evolution strategy, which evaluates only the part of a generation that a model favours."""

import math
from collections.abc import Callable

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from hybridopt import INFEASIBLE, Floats, Indices
from hybridopt_hybrid.evaluator import Evaluator, Phase

FULL_COVARIANCE_UP_TO = 100  # variables; above it only the diagonal is learnt
WIDEST = 0.5  # standard deviation, in the unit cube
LEVEL_SPREAD = 0.2  # the least standard deviation of an integer or a choice, in levels
MOST_POINTS = 250
TREND, NUGGET = 1000.0, 0.01  # variances of the quadratic trend and of noise, relative to the local part
SHARE_PER_ERROR, LEAST_SHARE = 0.55, 0.25  # how much of a generation is evaluated
MARGIN = 0.05  # the width of the bend at each face of the cube
SCREENED_VARIABLES, SCREENED_SIZE = 40, 500  # beyond these the model costs more than it saves
HOPELESS = 0.05  # recent costs must vary by this share of their gap to the best point
PLATEAU_GROWTH = 1.5  # of the step size, when two generations' best costs are equal


class Gaussian:
    def __init__(self, mean: Floats, sigma: float, size: int, cell: Floats) -> None:
        n = len(mean)
        self.mean, self.sigma, self.size, self.generation = mean.copy(), sigma, size, 0
        self.full = n <= FULL_COVARIANCE_UP_TO
        self.covariance = np.eye(n) if self.full else np.ones(n)
        self.axes, self.lengths = self.covariance.copy(), np.ones(n)
        self._least_variance = (LEVEL_SPREAD * cell) ** 2
        self._sigma_path, self._path = np.zeros(n), np.zeros(n)

        raw = math.log((size + 1) / 2) - np.log(np.arange(1, size + 1))  # (49)
        good, bad = raw[: size // 2], raw[size // 2 :]
        self._mass = mass = good.sum() ** 2 / (good**2).sum()  # mu_eff
        speed = 1 if self.full else (n + 2) / 3
        self._c_sigma = (mass + 2) / (n + mass + 5)  # (55)
        self._damping = 1 + 2 * max(0, math.sqrt((mass - 1) / (n + 1)) - 1) + self._c_sigma
        self._c_path = (4 + mass / n) / (n + 4 + 2 * mass / n)  # (56)
        self._c_one = speed * 2 / ((n + 1.3) ** 2 + mass)  # (57)
        self._c_mu = min(
            1 - self._c_one, speed * 2 * (mass - 1.75 + 1 / mass) / ((n + 2) ** 2 + mass)
        )  # (58)
        negative = min(
            1 + self._c_one / self._c_mu,  # (50)
            1 + 2 * bad.sum() ** 2 / (bad**2).sum() / (mass + 2),  # (51)
            (1 - self._c_one - self._c_mu) / (n * self._c_mu),  # (52)
        )
        self._weights = np.concatenate([good / good.sum(), -negative * bad / bad.sum()])  # (53)
        self._decompose()

    @property
    def collapsed(self) -> bool:
        """Whether some axis has shrunk to the resolution of floats."""
        return not self.sigma * self.lengths.min() > 1e-15

    def sample(self, rng: np.random.Generator) -> Floats:
        steps = rng.standard_normal((self.size, len(self.mean))) * self.lengths
        return self.mean + self.sigma * (steps @ self.axes.T if self.full else steps)

    def whiten(self, points: Floats) -> Floats:
        """Coordinates in which the distribution is standard normal."""
        offsets = points - self.mean
        return (offsets @ self.axes if self.full else offsets) / (self.sigma * self.lengths)

    def update(self, ranked: Floats) -> None:
        """Learn from a generation, best first."""
        n, parents = len(self.mean), self.size // 2
        steps, white = (ranked - self.mean) / self.sigma, self.whiten(ranked)
        shift, white_shift = (self._weights[:parents] @ each[:parents] for each in (steps, white))
        self.generation += 1
        self.mean = self.mean + self.sigma * shift

        c = self._c_sigma
        white_shift = self.axes @ white_shift if self.full else white_shift
        self._sigma_path = (1 - c) * self._sigma_path + math.sqrt(c * (2 - c) * self._mass) * white_shift
        stretch = math.sqrt(self._sigma_path @ self._sigma_path / n) / (1 - 1 / (4 * n) + 1 / (21 * n**2))
        self.sigma *= math.exp(min(1, c / self._damping * (stretch - 1)))  # (44)
        steady = stretch / math.sqrt(1 - (1 - c) ** (2 * self.generation)) < 1.4 + 2 / (n + 1)  # h_sigma

        c = self._c_path
        self._path = (1 - c) * self._path + steady * math.sqrt(c * (2 - c) * self._mass) * shift  # (45)
        weights = self._weights.copy()
        weights[parents:] *= n / ((white[parents:] ** 2).sum(axis=1) + 1e-12)  # (46)
        if self.full:
            rank_one, rank_mu = self._path[:, None] * self._path, (steps.T * weights) @ steps
        else:
            rank_one, rank_mu = self._path**2, weights @ steps**2
        kept = 1 - self._c_one * (1 - (not steady) * c * (2 - c)) - self._c_mu * self._weights.sum()
        self.covariance = kept * self.covariance + self._c_one * rank_one + self._c_mu * rank_mu  # (47)
        if self.generation % (1 + n // 25) == 0:
            self._decompose()

    def _decompose(self) -> None:
        variances = np.einsum("ii->i", self.covariance) if self.full else self.covariance  # a view
        self.sigma = min(self.sigma, WIDEST / math.sqrt(variances.max()))
        np.maximum(variances, self._least_variance / self.sigma**2, out=variances)
        if self.full:
            variances, self.axes = np.linalg.eigh(self.covariance)
        self.lengths = np.sqrt(np.maximum(variances, 1e-16 * variances.max()))


Evaluate = Callable[[Floats], Phase[Floats]]


class Screen:
    """A Gaussian process with a quadratic trend, in the coordinates of the search distribution.

    It is fitted to the costs, their logarithms and their ranks at once, and the form that has lately
    predicted best is used. The worse it predicts, the more of a generation is evaluated.
    """

    def __init__(self, gaussian: Gaussian, evaluate: Evaluate) -> None:
        n = len(gaussian.mean)
        self._gaussian, self._evaluate = gaussian, evaluate
        self._needed = min(2 * n, 30)
        self._capacity = min(MOST_POINTS, max(30, (n + 1) * (n + 2)))  # twice the trend's coefficients
        self._points: Floats = np.empty((0, n))
        self._costs: Floats = np.empty(0)
        self._errors = np.ones(3)  # of each form, relative to the spread of a generation

    def rank(self, samples: Floats) -> Phase[Indices]:
        """The order of the samples, best first."""
        known, costs_before = len(self._costs), self._costs
        # Across the edge of a constraint, or of a region that fails, a smooth model misleads.
        failed = known < self._needed or costs_before.max() >= INFEASIBLE
        if not failed:
            values = forms(costs_before, costs_before)
            gram = _covariances(self._gaussian.whiten(np.concatenate([self._points, samples])), known)
            factor, failed = dpotrf(gram[:known, :known], lower=True, clean=False)
        if failed or not (np.isfinite(values).all() and np.isfinite(gram).all()):
            return (yield from self._pay(samples)).argsort(kind="stable")

        cross = gram[:known, known:]
        influence = dpotrs(factor, cross, lower=True)[0]
        predicted, form = influence.T @ values, self._errors.argmin()
        count = max(2, round(max(LEAST_SHARE, SHARE_PER_ERROR * self._errors[form]) * len(samples)))
        chosen = predicted[:, form].argsort(kind="stable")[:count]
        costs = yield from self._pay(samples[chosen])
        surprise = forms(costs, costs_before) - predicted[chosen]
        self._errors += 0.2 * (np.fmin(abs(surprise).mean(axis=0) / predicted.std(axis=0), 4) - self._errors)
        if len(chosen) == len(samples):
            return chosen[costs.argsort(kind="stable")]
        # Condition the predictions on the new costs, which is cheaper than fitting again.
        uncertainty = gram[known:, known + chosen] - cross.T @ influence[:, chosen]
        correction = uncertainty @ dpotrs(dpotrf(uncertainty[chosen])[0], surprise[:, form])[0]
        return (predicted[:, form] + correction).argsort(kind="stable")

    def _pay(self, samples: Floats) -> Phase[Floats]:
        costs = yield from self._evaluate(samples)
        self._points = np.concatenate([self._points, samples])[-self._capacity :]
        self._costs = np.concatenate([self._costs, costs])[-self._capacity :]
        return costs


def forms(costs: Floats, known: Floats) -> Floats:
    """Columns of `costs` as they are, as logarithms and as ranks, each on the scale of the `known` costs."""
    ordered = np.sort(known)
    plain = (np.minimum(costs, ordered[-1]) - ordered[0]) / (ordered[len(ordered) // 2] - ordered[0])
    ranks = (ordered.searchsorted(costs) + ordered.searchsorted(costs, "right")) / len(ordered)
    return np.array([plain, np.sign(plain) * np.log1p(5 * abs(plain)), ranks + np.minimum(plain, 0)]).T


def _covariances(white: Floats, known: int) -> Floats:
    """A quadratic kernel plus a Matern 3/2 one, on the scale of the first `known` points."""
    products = white @ white.T
    products /= np.sort(products.diagonal()[:known])[known // 2]
    half = products.diagonal() / 2
    distances = 2 * np.sqrt(np.maximum(half[:, None] + half - products, 0))
    gram = TREND * (1 + products) ** 2 + (1 + distances) * np.exp(-distances)
    gram.flat[:: len(gram) + 1] += NUGGET
    return gram


def evolve(
    evaluator: Evaluator,
    start: Floats,
    sigma: float,
    size: int,
    rng: np.random.Generator,
    free: Indices | None = None,
) -> Phase[None]:
    """Evolve until there is nothing more to gain, or only the reserve is left. Only `free` variables move."""
    moving = np.arange(evaluator.dimension) if free is None else free
    leaders: list[float] = []  # each generation's best cost

    def evaluate(samples: Floats) -> Phase[Floats]:
        points = np.tile(start, (len(samples), 1))
        points[:, moving] = fold(samples)
        costs = yield from evaluator.evaluate(points)
        leaders.append(float(costs.min()))
        return costs

    gaussian = Gaussian(unfold(start[moving]), sigma, size, evaluator.cell[moving])
    screen = Screen(gaussian, evaluate)
    # Along a constraint's edge a run can creep for ever, gaining too steadily to look stagnant.
    creep_limit = evaluator.spent + max(evaluator.left // 3, 1500 * len(moving))
    window = 8 + 10 * len(moving) // size
    while evaluator.left > evaluator.reserve and not (
        gaussian.collapsed or _is_over(leaders, window, evaluator.best.cost)
    ):
        samples = gaussian.sample(rng)
        if len(moving) <= SCREENED_VARIABLES and size <= SCREENED_SIZE:
            order = yield from screen.rank(samples)
        else:
            order = (yield from evaluate(samples)).argsort(kind="stable")
        if evaluator.spent > creep_limit and evaluator.refused:
            return
        gaussian.update(samples[order])
        if len(leaders) > 1 and leaders[-1] == leaders[-2]:
            gaussian.sigma *= PLATEAU_GROWTH


def _is_over(leaders: list[float], window: int, record: float) -> bool:
    """Whether a run has converged, is clearly bound for a worse minimum than `record`, or stagnates."""
    if len(leaders) < window:
        return False
    low, high = min(leaders[-window:]), max(leaders[-window:])
    if not high - low > max(1e-13 * abs(low), HOPELESS * (low - record)):
        return True
    if len(leaders) < 8 * window or len(leaders) % window:
        return False
    return bool(np.median(leaders[-2 * window :]) >= np.median(leaders[-8 * window : -6 * window]))


def fold(samples: Floats) -> Floats:
    """Map all of space into the cube: unchanged in its middle, and mirrored smoothly at its faces."""
    if abs(samples - 0.5).max() <= 0.5 - MARGIN:
        return samples
    period = 2 + 4 * MARGIN
    mirrored = abs((samples + MARGIN + period / 2) % period - period / 2) - MARGIN
    low, high = np.maximum(MARGIN - mirrored, 0), np.maximum(mirrored - 1 + MARGIN, 0)
    return (mirrored + (low**2 - high**2) / (4 * MARGIN)).clip(0, 1)


def unfold(point: Floats) -> Floats:
    depth = np.minimum(point, 1 - point)
    outward = np.where(depth < MARGIN, depth + MARGIN - np.sqrt(4 * MARGIN * depth), 0)
    return point + np.sign(point - 0.5) * outward
