"""The forward and backward passes that every trainer and every prediction share.

`layers` holds `architecture.LAYER` records and `batch` is `Layout.batch`; the other arrays are pointers.
A block of rows lies across the vectors' lanes: each unit has a line, with its value for every row. So a
narrow layer wastes no lanes, and the backward pass reads the weights as they are stored.
"""

from typing import Any

from hybridopt.compiling import subroutine
from hybridopt.nets.activations import activate
from hybridopt.nets.architecture import MIN_DILATION
from hybridopt.nets.products import dot, multiply, transpose
from hybridopt.nets.simd import Cell, at, fill, lanewise, whole_vectors

_NARROW = 2  # up to this many units, a gradient is quicker as dot products than across mostly empty lanes


@subroutine
def forward(layers: Any, weights: Any, scratch: Any, batch: int, rows: int) -> Any:
    """Pass the block of input rows through the network, and return a pointer to the outputs' lines."""
    zeros, line = scratch, whole_vectors(scratch, rows)
    transpose(at(scratch, layers[0].below), at(scratch, batch), rows, layers[0].inputs, line)
    for number in range(len(layers)):
        layer = layers[number]
        below, units = at(scratch, layer.below), at(scratch, layer.units)
        fill(line, (at(below, layer.inputs * line), 1.0))  # the input that the biases multiply
        shape = (layer.outputs, line, layer.inputs + 1)
        multiply(units, at(weights, layer.weights), below, zeros, shape, (1, layer.width, 0, line))
        activate(layer.activation, layer.outputs * line, units, at(scratch, layer.slopes))
    return units


@subroutine
def forward_from(layers: Any, weights: Any, scratch: Any, batch: int, source: Any, rows: int) -> Any:
    """`forward`, for consecutive rows of a matrix that has no slack."""
    block = at(scratch, batch)
    for i in range(rows * layers[0].inputs):
        block[i] = source[i]
    return forward(layers, weights, scratch, batch, rows)


@lanewise
def _times(target: Cell, factor: Cell) -> None:
    target.set(target.get() * factor.get())


@subroutine
def backward(layers: Any, weights: Any, scratch: Any, rows: int) -> None:
    """Turn the last layer's deltas, set to dE/d(output), into dE/dz for every layer."""
    zeros, line = scratch, whole_vectors(scratch, rows)
    for number in range(len(layers) - 1, -1, -1):
        layer = layers[number]
        deltas = at(scratch, layer.deltas)
        _times(layer.outputs * line, (deltas, at(scratch, layer.slopes)))
        if layer.outputs > _NARROW:
            transpose(at(scratch, layer.row_deltas), deltas, layer.outputs, line, layer.width)
        if number:
            below, shape = at(scratch, layers[number - 1].deltas), (layer.inputs, line, layer.outputs)
            multiply(below, at(weights, layer.weights), deltas, zeros, shape, (layer.width, 1, 0, line))


@subroutine
def sum_gradient(layers: Any, gradient: Any, scratch: Any, span: Any) -> None:
    """Sum the gradient over some rows of the block that `backward` has just finished.

    `span` is (first row, rows, the rows in the block, 1 to add to `gradient` or 0 to overwrite it).
    """
    first, rows, block, keep = span
    zeros, line = scratch, whole_vectors(scratch, block)
    for number in range(len(layers)):
        layer = layers[number]
        width, matrix = layer.width, at(gradient, layer.weights)
        below = at(scratch, layer.below + first)
        if layer.outputs > _NARROW:
            deltas = at(scratch, layer.row_deltas + first * width)
            shape, strides = (layer.inputs + 1, width, rows), (line, 1, keep * width, width)
            multiply(matrix, below, deltas, matrix if keep else zeros, shape, strides)
            continue
        for unit in range(layer.outputs):
            deltas = at(scratch, layer.deltas + unit * line + first)
            for source in range(layer.inputs + 1):
                total, place = dot(at(below, source * line), deltas, rows), source * width + unit
                matrix[place] = matrix[place] + total if keep else total


@lanewise
def _fold_biases(folded: Cell, bias: Cell, dilation: Cell, translation: Cell) -> None:
    dilation.set(dilation.get().at_least(MIN_DILATION))
    folded.set((bias.get() - translation.get()) / dilation.get())


@lanewise
def _quotient(target: Cell, top: Cell, bottom: Cell) -> None:
    target.set(top.get() / bottom.get())


@subroutine
def fold_wavelet(layer: Any, weights: Any) -> None:
    """z = (xW + b - τ) / a is an ordinary layer with weights W / a and biases (b - τ) / a."""
    if layer.stored == layer.weights:
        return
    width, last = layer.width, layer.inputs * layer.width
    stored, folded = at(weights, layer.stored), at(weights, layer.weights)
    dilations = at(stored, last + width)
    _fold_biases(width, (at(folded, last), at(stored, last), dilations, at(dilations, width)))
    for row in range(0, last, width):
        _quotient(width, (at(folded, row), at(stored, row), dilations))


@lanewise
def _unfold_biases(
    d_bias: Cell, d_dilation: Cell, d_shift: Cell, d_folded: Cell, folded: Cell, a: Cell
) -> None:
    slope = d_folded.get() / a.get()
    d_bias.set(slope)
    d_shift.set(0 - slope)
    d_dilation.set(0 - slope * folded.get())


@lanewise
def _unfold_weights(d_weight: Cell, d_dilation: Cell, d_folded: Cell, folded: Cell, a: Cell) -> None:
    slope = d_folded.get() / a.get()
    d_weight.set(slope)
    d_dilation.set(d_dilation.get() - slope * folded.get())


@subroutine
def unfold_wavelet(layer: Any, weights: Any, gradient: Any) -> None:
    """The chain rule through `fold_wavelet`."""
    if layer.stored == layer.weights:
        return
    width, last = layer.width, layer.inputs * layer.width
    d_stored, d_folded = at(gradient, layer.stored), at(gradient, layer.weights)
    folded, a = at(weights, layer.weights), at(weights, layer.stored + last + width)
    d_a = at(d_stored, last + width)
    _unfold_biases(width, (at(d_stored, last), d_a, at(d_a, width), at(d_folded, last), at(folded, last), a))
    for row in range(0, last, width):
        _unfold_weights(width, (at(d_stored, row), d_a, at(d_folded, row), at(folded, row), a))
