"""The forward and backward passes that every trainer and every prediction share.

`layers` holds `architecture.LAYER` records and `spare` is `Layout.spare`; the other arrays are pointers.
"""

from typing import Any

from hybridopt.compiling import subroutine
from hybridopt.nets.activations import activate
from hybridopt.nets.architecture import MIN_DILATION
from hybridopt.nets.products import multiply, transpose
from hybridopt.nets.simd import Cell, at, lanewise


@subroutine
def forward(layers: Any, weights: Any, scratch: Any, inputs: Any, stride: int, rows: int) -> Any:
    """Pass up to BLOCK rows through the network, and return a pointer to the padded outputs."""
    for number in range(len(layers)):
        layer = layers[number]
        matrix, units = at(weights, layer.weights), at(scratch, layer.units)
        biases = at(matrix, layer.inputs * layer.width)
        multiply(
            units, inputs, matrix, biases, (rows, layer.width, layer.inputs), (stride, 1, 0, layer.width)
        )
        activate(layer.activation, rows * layer.width, units, at(scratch, layer.slopes))
        inputs, stride = units, layer.width
    return inputs


@lanewise
def _times(target: Cell, factor: Cell) -> None:
    target.set(target.get() * factor.get())


@subroutine
def backward(layers: Any, weights: Any, scratch: Any, spare: Any, rows: int) -> None:
    """Turn the last layer's deltas, set to dE/d(output), into dE/dz for every layer."""
    zeros, transposed = at(scratch, spare[0]), at(scratch, spare[2])
    for number in range(len(layers) - 1, -1, -1):
        layer = layers[number]
        deltas = at(scratch, layer.deltas)
        _times(rows * layer.width, (deltas, at(scratch, layer.slopes)))
        if number:
            below = layers[number - 1]
            transpose(transposed, at(weights, layer.weights), zeros, layer.inputs, layer.width, below.width)
            shape = (rows, below.width, layer.outputs)
            multiply(
                at(scratch, below.deltas), deltas, transposed, zeros, shape, (layer.width, 1, 0, below.width)
            )


@subroutine
def sum_gradient(layers: Any, gradient: Any, scratch: Any, spare: Any, inputs: Any, span: Any) -> None:
    """Sum the gradient over some rows of the block that `backward` has just finished.

    `span` is (first row, rows, the inputs' row stride, 1 to add to `gradient` or 0 to overwrite it).
    """
    first, rows, stride, keep = span
    zeros = at(scratch, spare[0])
    for number in range(len(layers)):
        layer = layers[number]
        width = layer.width
        deltas = at(scratch, layer.deltas + first * width)
        matrix = at(gradient, layer.weights)
        biases = at(matrix, layer.inputs * width)
        shape, strides = (layer.inputs, width, rows), (1, stride, keep * width, width)
        multiply(matrix, at(inputs, first * stride), deltas, matrix if keep else zeros, shape, strides)
        multiply(biases, scratch, deltas, biases if keep else zeros, (1, width, rows), (0, 0, 0, width))
        inputs, stride = at(scratch, layer.units), width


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
