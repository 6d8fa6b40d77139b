"""A trained Gaussian process: a warp of each input, and then a sum of kernels."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from hybridopt import Arrays, Floats
from hybridopt.graph import Activation, Affine, Operation
from hybridopt.predictors import KernelSum, kernel_matrix
from hybridopt_gp.likelihood import Variances, ramps

_ROWS_FOR_THE_SPREAD = 500  # its cost grows with their square
_BLOCK = 256


@dataclass(frozen=True, eq=False)
class Warp:
    """Each input through a rising broken line, after which every length scale is 1."""

    knots: Floats  # (pieces - 1, inputs)
    slopes: Floats  # (pieces, inputs)

    def __call__(self, X: Floats) -> Floats:
        return (ramps(X, self.knots) * self.slopes[:, None]).sum(axis=0)

    def graph(self) -> list[Operation]:
        """A hinge that faces down from the first knot, and one that faces up from each."""
        if not len(self.knots):
            return [Affine(np.diag(self.slopes[0]), np.zeros(self.slopes.shape[1]))]
        each, first = np.eye(self.slopes.shape[1]), self.knots[:1]
        hinges = Affine(
            np.hstack([-each, *[each] * len(self.knots)]), np.vstack([first, -self.knots]).ravel()
        )
        bends = -self.slopes[0], self.slopes[1], *np.diff(self.slopes[1:], axis=0)
        return [hinges, Activation("relu"), Affine(np.vstack(list(map(np.diag, bends))), self(first)[0])]


@dataclass(frozen=True, eq=False)
class Mean:
    warp: Warp
    kernels: KernelSum

    def predict(self, X: Floats) -> Floats:
        return self.kernels.predict(self.warp(X))

    def scaled(self, factor: float, offsets: Floats) -> Self:
        weights, bias = factor * self.kernels.weights, factor * self.kernels.bias + offsets
        return replace(self, kernels=replace(self.kernels, weights=weights, bias=bias))

    def relevance(self) -> Floats:
        return self.kernels.centres.std(axis=0)

    def arrays(self) -> Arrays:
        return {"knots": self.warp.knots, "slopes": self.warp.slopes, **self.kernels.arrays()}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Mean:
        return Mean(Warp(arrays["knots"], arrays["slopes"]), KernelSum.from_arrays(arrays))

    def graph(self) -> list[Operation]:
        return [*self.warp.graph(), *self.kernels.graph()]


@dataclass(frozen=True, eq=False)
class MeanAndSpread(Mean):
    """Its centres are the training rows, in random order."""

    variances: Variances
    noise: Floats  # the variance of each row

    def _covariance(self, Z: Floats) -> Floats:
        rows = self.kernels.centres[:_ROWS_FOR_THE_SPREAD]
        return self.variances.covariance(kernel_matrix(self.kernels.name, Z, rows), Z @ rows.T)

    @cached_property
    def _whitener(self) -> Floats:
        covariance = self._covariance(self.kernels.centres[:_ROWS_FOR_THE_SPREAD])
        return np.linalg.inv(np.linalg.cholesky(covariance + np.diag(self.noise[: len(covariance)]))).T

    def spread(self, X: Floats) -> Floats:
        """The standard deviation of the mean, without the noise. For classes, it is only in proportion."""
        Z = self.warp(X)
        white = (
            self._covariance(block) @ self._whitener for block in np.split(Z, range(_BLOCK, len(Z), _BLOCK))
        )
        known = np.concatenate([np.square(block).sum(axis=1) for block in white])
        variance = self.variances.covariance(np.ones(len(Z)), np.square(Z).sum(axis=1)) - known
        return np.tile(np.sqrt(variance.clip(0))[:, None], len(self.kernels.bias))

    def arrays(self) -> Arrays:
        return {**super().arrays(), "variances": np.array(self.variances), "noise": self.noise}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        mean = Mean.from_arrays(arrays)
        return cls(mean.warp, mean.kernels, Variances(*arrays["variances"].tolist()), arrays["noise"])
