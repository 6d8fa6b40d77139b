"""The most probable length scales, warps and variances of a Gaussian process.

Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, equations 2.30 and 5.9.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hybridopt import Floats
from hybridopt.graph import KernelName
from hybridopt.predictors import damped_factor, inverse, kernel_and_slope

PIECES = 6  # of a warp, between quantiles
_JITTER = 1e-8
_REACH = 4.5  # of the search, in standard deviations of the prior
_TOLERANCE = 2e-4


class Variances(NamedTuple):
    """The covariance is smooth * kernel + linear * z·z' + 1, plus the noise of each row."""

    smooth: float
    linear: float
    noise: float

    def covariance(self, kernels: Floats, products: Floats) -> Floats:
        return self.smooth * kernels + self.linear * products + 1


@dataclass(frozen=True)
class Prior:
    """Log-normal. Length scales grow with the root of the number of inputs (Hvarfner et al., 2024)."""

    length_scale: float
    width: float
    warp: float
    noise: float

    def patterns(self) -> Floats:
        """(patterns, pieces): the log slopes along an input are a sum of these with N(0, 1) weights."""
        if not self.warp:
            return np.array([[self.width]])
        angles = np.pi * (np.arange(PIECES) + 0.5) / PIECES
        return np.array([np.full(PIECES, self.width), *(self.warp / k * np.cos(k * angles) for k in (1, 2))])


def ramps(X: Floats, knots: Floats) -> Floats:
    """(pieces, rows, inputs): how much of the way from 0 to x lies in each piece."""
    ends = np.full((1, X.shape[1]), np.inf)
    low, high = np.vstack([-ends, knots])[:, None], np.vstack([knots, ends])[:, None]
    return X.clip(low, high) - np.clip(0, low, high)


class Posterior:
    """The cost of a point, whose coordinates are all standard normal under the prior."""

    def __init__(self, kernel: KernelName, prior: Prior, parts: Floats, y: Floats, weights: Floats) -> None:
        """`parts` are the rows' `ramps`. The targets share one covariance."""
        self._kernel, self._parts, self._y, self._noisiness = kernel, parts, y, 1 / weights
        self._patterns, inputs = prior.patterns(), parts.shape[2]
        self._usual_slope = 1 / (prior.length_scale * inputs**0.5)
        self._usual_sizes, self._widths = np.array([1, 0.5, prior.noise]), np.array([0.8, 1.5, 1.5])
        self.size = 3 + len(self._patterns) * inputs

    def decode(self, point: Floats) -> tuple[Floats, Variances]:
        """The (pieces, inputs) slopes, each one over a length scale, and the variances."""
        slopes = self._usual_slope * np.exp(self._patterns.T @ point[3:].reshape(len(self._patterns), -1))
        smooth, linear, noise = ((self._usual_sizes * np.exp(self._widths * point[:3])) ** 2).tolist()
        return slopes, Variances(smooth, linear, noise + _JITTER)

    def misfit(self, point: Floats) -> tuple[float, Floats]:
        """Minus the log marginal likelihood, and its gradient."""
        (slopes, variances), y = self.decode(point), self._y
        Z = np.einsum("pri,pi->ri", self._parts, slopes)
        kernels, falls = kernel_and_slope(self._kernel, Z, Z)
        covariance = variances.covariance(kernels, Z @ Z.T)
        covariance.flat[:: len(Z) + 1] += variances.noise * self._noisiness
        if (factor := damped_factor(covariance, 0)) is None:
            return 1e12, np.zeros_like(point)
        pull = inverse(factor)
        solved = pull @ y
        pull *= y.shape[1]
        pull -= solved @ solved.T  # twice the derivative by the covariance
        falls *= pull
        by_linear = variances.linear * (pull @ Z)
        by_Z = by_linear + variances.smooth * (falls @ Z - falls.sum(axis=1)[:, None] * Z)
        by_sizes = (
            variances.smooth * np.einsum("ij,ij", pull, kernels),
            np.vdot(by_linear, Z),
            (variances.noise - _JITTER) * (pull.diagonal() @ self._noisiness),
        )
        by_slopes = self._patterns @ (np.einsum("pri,ri->pi", self._parts, by_Z) * slopes)
        misfit = (np.vdot(y, solved) + y.size * np.log(2 * np.pi)) / 2
        misfit += y.shape[1] * np.log(factor.diagonal()).sum()
        return float(misfit), np.concatenate([self._widths * by_sizes, by_slopes.ravel()])

    def mode(self) -> Floats:
        from scipy.optimize import Bounds, minimize  # slow to import, and a saved model does not need it

        def cost(point: Floats) -> tuple[float, Floats]:
            misfit, gradient = self.misfit(point)
            return misfit + float(point @ point) / 2, gradient + point

        options = {"ftol": _TOLERANCE, "maxiter": 100}
        start, box = np.zeros(self.size), Bounds(-_REACH, _REACH)
        return minimize(cost, start, jac=True, method="L-BFGS-B", bounds=box, options=options).x
