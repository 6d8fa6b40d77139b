"""Activation functions. Each replaces z by its value, and records its slope for the backward pass."""

from functools import partial
from typing import Any, get_args

from hybridopt.compiling import subroutine
from hybridopt.graph import MORLET_FREQUENCY, ActivationName
from hybridopt.nets.lanes import Lanes
from hybridopt.nets.simd import Cell, at, copy, fill, lanewise

NAMES: tuple[ActivationName, ...] = get_args(ActivationName)
LINEAR, TANH, SIGMOID, RELU, SILU, MORLET = map(
    NAMES.index, ("linear", "tanh", "sigmoid", "relu", "silu", "morlet")
)
_LEAST_SCORE = -20  # below the highest; smaller probabilities would lead to slow denormal gradients
_interleaved = partial(lanewise, vectors=4)


def logistic(z: Lanes) -> Lanes:
    return 1 / (1 + z.exp(-1))


def tanh(z: Lanes) -> Lanes:
    return 2 / (1 + z.exp(-2)) - 1


@_interleaved
def _tanh(unit: Cell, slope: Cell) -> None:
    value = tanh(unit.get())
    unit.set(value)
    slope.set(1 - value * value)


@_interleaved
def _sigmoid(unit: Cell, slope: Cell) -> None:
    value = logistic(unit.get())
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
    gate = logistic(z)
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


@lanewise
def _highest(top: Cell, score: Cell) -> None:
    top.set(top.get().where("<", score.get(), score.get(), top.get()))


@lanewise
def _exponentiate(score: Cell, top: Cell) -> None:
    score.set((score.get() - top.get()).at_least(_LEAST_SCORE).exp())


@lanewise
def add(total: Cell, term: Cell) -> None:
    total.set(total.get() + term.get())


@lanewise
def _divide(term: Cell, total: Cell) -> None:
    term.set(term.get() / total.get())


@subroutine
def softmax(scores: Any, classes: int, line: int, spare: Any) -> None:
    """Turn the classes' lines of scores into probabilities. `spare` is a line to work in."""
    copy(line, (spare, scores))
    for start in range(line, classes * line, line):
        _highest(line, (spare, at(scores, start)))
    for start in range(0, classes * line, line):
        _exponentiate(line, (at(scores, start), spare))
    copy(line, (spare, scores))
    for start in range(line, classes * line, line):
        add(line, (spare, at(scores, start)))
    for start in range(0, classes * line, line):
        _divide(line, (at(scores, start), spare))
