"""The most probable length scales, warps and variances of a Gaussian process.

Rasmussen and Williams (2006), Gaussian Processes for Machine Learning, equations 2.30 and 5.9.
"""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from hybridopt import Floats, kernel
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
    size_width: float = 0.8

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


@kernel
def _weigh_pairs(pull: Any, solved: Any, parts: Any, variances: Any, by_sizes: Any) -> None:
    """Turn the inverse covariance into the matrix whose product with Z is the gradient by Z.

    `by_sizes` gets the gradient by the log of each variance's root. In one pass, since on few rows NumPy's
    many small steps would keep the threads waiting for each other.
    """
    (kernels, falls, products, noisiness), (smooth, linear, noise) = parts, variances
    for i in range(len(pull)):
        by_smooth, by_linear, in_row = 0.0, 0.0, 0.0
        for j in range(len(pull)):
            by_entry = pull[i, j] * solved.shape[1]  # twice the derivative by this covariance
            for target in range(solved.shape[1]):
                by_entry -= solved[i, target] * solved[j, target]
            by_smooth += by_entry * kernels[i, j]
            by_linear += by_entry * products[i, j]
            in_row += by_entry * falls[i, j]
            pull[i, j] = by_entry * (linear + smooth * falls[i, j])
            if i == j:
                by_sizes[2] += (noise - _JITTER) * noisiness[i] * by_entry
        pull[i, i] -= smooth * in_row
        by_sizes[0] += smooth * by_smooth
        by_sizes[1] += linear * by_linear


class Posterior:
    """The cost of a point, whose coordinates are all standard normal under the prior."""

    def __init__(self, name: KernelName, prior: Prior, parts: Floats, y: Floats, weights: Floats) -> None:
        """`parts` are the rows' `ramps`. The targets share one covariance."""
        self._kernel, self._parts, self._y, self._noisiness = name, parts, y, 1 / weights
        self._patterns, inputs = prior.patterns(), parts.shape[2]
        self._usual_slope = 1 / (prior.length_scale * inputs**0.5)
        self._usual_sizes, self._widths = (
            np.array([1, 0.5, prior.noise]),
            np.array([prior.size_width, 1.5, 1.5]),
        )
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
        products = Z @ Z.T
        covariance = variances.covariance(kernels, products)
        covariance.flat[:: len(Z) + 1] += variances.noise * self._noisiness
        if (factor := damped_factor(covariance, 0)) is None:
            return 1e12, np.zeros_like(point)
        pull = inverse(factor)
        solved, by_sizes = pull @ y, np.zeros(3)
        _weigh_pairs(pull, solved, (kernels, falls, products, self._noisiness), tuple(variances), by_sizes)
        by_Z = pull @ Z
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
