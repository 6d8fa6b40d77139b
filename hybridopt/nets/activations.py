"""Activation functions. Each replaces z by its value, and records its slope for the backward pass."""

from functools import partial
from typing import Any, get_args

from hybridopt.compiling import subroutine
from hybridopt.graph import MORLET_FREQUENCY, ActivationName
from hybridopt.nets.lanes import Lanes
from hybridopt.nets.simd import Cell, fill, lanewise

NAMES: tuple[ActivationName, ...] = get_args(ActivationName)
LINEAR, TANH, SIGMOID, RELU, SILU, MORLET = map(
    NAMES.index, ("linear", "tanh", "sigmoid", "relu", "silu", "morlet")
)
_interleaved = partial(lanewise, vectors=4)


def _logistic(z: Lanes) -> Lanes:
    return 1 / (1 + z.exp(-1))


@_interleaved
def _tanh(unit: Cell, slope: Cell) -> None:
    value = 2 / (1 + unit.get().exp(-2)) - 1
    unit.set(value)
    slope.set(1 - value * value)


@_interleaved
def _sigmoid(unit: Cell, slope: Cell) -> None:
    value = _logistic(unit.get())
    unit.set(value)
    slope.set(value - value * value)


@lanewise
def _relu(unit: Cell, slope: Cell) -> None:
    z = unit.get()
    unit.set(z.at_least(0))
    slope.set(z.where(">", 0, 1, 0))


@_interleaved
def _silu(unit: Cell, slope: Cell) -> None:
    z = unit.get()
    gate = _logistic(z)
    value = z * gate
    unit.set(value)
    slope.set(gate + value * (1 - gate))


@_interleaved
def _morlet(unit: Cell, slope: Cell) -> None:
    z = unit.get().at_least(-9).at_most(9)  # the envelope is below 1e-15 from here on
    cos, sin = (z * MORLET_FREQUENCY).cos_and_sin()
    envelope = (z * z).exp(-0.5)
    unit.set(cos * envelope)
    slope.set((sin * -MORLET_FREQUENCY - z * cos) * envelope)


@subroutine
def activate(code: int, count: int, units: Any, slopes: Any) -> None:
    if code == TANH:
        _tanh(count, (units, slopes))
    elif code == SIGMOID:
        _sigmoid(count, (units, slopes))
    elif code == RELU:
        _relu(count, (units, slopes))
    elif code == SILU:
        _silu(count, (units, slopes))
    elif code == MORLET:
        _morlet(count, (units, slopes))
    else:
        fill(count, (slopes, 1.0))
