"""The search distribution of an active CMA-ES; equations as in Hansen's tutorial (arXiv:1604.00772)."""

import math

import numpy as np

from hybridopt import Floats

FULL_COVARIANCE_UP_TO = 100  # variables; above it only the diagonal is learnt
WIDEST = 0.5  # standard deviation, in the unit cube
LEVEL_SPREAD = 0.2  # the least standard deviation of an integer or a choice, in levels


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
