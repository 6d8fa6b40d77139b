"""The Predictor of every kernel machine, and the kernels between two sets of rows."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self, get_args

import numpy as np

from hybridopt.compiling import kernel
from hybridopt.graph import Affine, Kernel, KernelName, Operation
from hybridopt.nets.lanes import Lanes
from hybridopt.nets.simd import Cell, at, fill, lanewise, padded, start_of
from hybridopt.predictors.linear import LinearPredictor
from hybridopt.protocols import Arrays
from hybridopt.space import Floats

KERNELS: tuple[KernelName, ...] = get_args(KernelName)  # model files hold places in this
_RBF, _MATERN_32 = KERNELS.index("rbf"), KERNELS.index("matern32")
_CELLS_AT_ONCE = 32_768  # fits the cache


@lanewise
def _add_square(total: Cell, centre: Cell, x: Lanes) -> None:
    gap = centre.get() - x
    total.set(total.get() + gap * gap)


# Each replaces r² by the kernel k, and records its slope -2 dk / dr².
def _rbf(cell: Cell, slope: Cell) -> None:
    value = cell.get().exp(-0.5)
    cell.set(value)
    slope.set(value)


def _matern_32(cell: Cell, slope: Cell) -> None:
    r = cell.get().at_most(400).sqrt() * math.sqrt(3)  # further out, `exp` stops falling
    decay = r.exp(-1)
    cell.set((1 + r) * decay)
    slope.set(3 * decay)


def _matern_52(cell: Cell, slope: Cell) -> None:
    r = cell.get().at_most(250).sqrt() * math.sqrt(5)
    decay = r.exp(-1)
    cell.set((1 + r + r * r * (1 / 3)) * decay)
    slope.set((1 + r) * decay * (5 / 3))


_rbf_loop, _matern_32_loop, _matern_52_loop = (lanewise(one, 4) for one in (_rbf, _matern_32, _matern_52))


@kernel
def _fill_kernels(code: int, X: Any, centres: Any, values: Any, slopes: Any) -> None:
    """`centres` has a row per input. Where `slopes` has one row only, it is scratch."""
    width = centres.shape[1]
    for row in range(len(X)):
        cells = at(start_of(values), row * width), at(start_of(slopes), row % len(slopes) * width)
        fill(width, (cells[0], 0.0))
        for j in range(len(centres)):
            _add_square(width, (cells[0], at(start_of(centres), j * width), X[row, j]))
        if code == _RBF:
            _rbf_loop(width, cells)
        elif code == _MATERN_32:
            _matern_32_loop(width, cells)
        else:
            _matern_52_loop(width, cells)


def kernel_and_slope(name: KernelName, X: Floats, centres: Floats, *, slope: bool = True) -> Any:
    """`kernel_matrix`, and beside it -2 times its derivative by the squared distance."""
    if X.shape[1] != centres.shape[1]:
        raise ValueError("the rows and the centres differ in width")
    count, width = len(centres), padded(len(centres), float)
    columns = np.zeros((X.shape[1], width))
    columns[:, :count] = centres.T
    values, slopes = np.empty((len(X), width)), np.empty((len(X) if slope else 1, width))
    _fill_kernels(KERNELS.index(name), np.require(X, float, ["C", "W"]), columns, values, slopes)
    return values[:, :count], slopes[:, :count]


def kernel_matrix(name: KernelName, X: Floats, centres: Floats) -> Floats:
    """The kernel of the distance from each row of X to each centre, as (rows, centres).

    Parameters
    ----------
    name : {"rbf", "matern32", "matern52"}
        Each has the length scale 1, so scale the rows first.
    X, centres : ndarray
    """
    return kernel_and_slope(name, X, centres, slope=False)[0]


@dataclass(frozen=True, eq=False)
class KernelSum:
    """A weighted sum of kernels around some centres, plus a linear function of the inputs."""

    name: KernelName
    scales: Floats  # per input: one over its length scale
    centres: Floats  # (centres, inputs), not scaled
    weights: Floats  # (centres + inputs, targets)
    bias: Floats

    @classmethod
    def of(cls, name: KernelName, scales: Floats, centres: Floats, weights: Floats, bias: Floats) -> Self:
        """One without a linear part: `weights` is (centres, targets)."""
        return cls(name, scales, centres, np.vstack([weights, np.zeros((len(scales), len(bias)))]), bias)

    def features(self, X: Floats) -> Iterator[Floats]:
        """The kernels and then the inputs, for one block of rows after another."""
        centres, step = self.centres * self.scales, max(32, _CELLS_AT_ONCE // len(self.weights))
        for block in np.split(X, range(step, len(X), step)):
            yield np.hstack([kernel_matrix(self.name, block * self.scales, centres), block])

    def predict(self, X: Floats) -> Floats:
        return np.vstack(list(map(LinearPredictor(self.weights, self.bias).predict, self.features(X))))

    def arrays(self) -> Arrays:
        parts = {name: getattr(self, name) for name in ("scales", "centres", "weights", "bias")}
        return {"kernel": np.array(KERNELS.index(self.name)), **parts}

    @classmethod
    def from_arrays(cls, arrays: Arrays) -> Self:
        parts = (arrays[name] for name in ("scales", "centres", "weights", "bias"))
        return cls(KERNELS[int(arrays["kernel"])], *parts)

    def graph(self) -> list[Operation]:
        return [Kernel(self.name, self.scales, self.centres), Affine(self.weights, self.bias)]
