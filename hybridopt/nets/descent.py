"""Mini-batch training by Adam or by gradient descent with momentum, on E = Σwe² / (2 · batch rows).

For classes, E is the mean cross-entropy. Its gradient has the same form, with e = softmax(outputs) - y.
"""

import math
from typing import Any

import numpy as np

from hybridopt.compiling import kernel, subroutine
from hybridopt.nets.activations import softmax
from hybridopt.nets.architecture import BLOCK, Architecture, layout_of
from hybridopt.nets.lanes import Lanes
from hybridopt.nets.passes import backward, fold_wavelet, forward, sum_gradient, unfold_wavelet
from hybridopt.nets.products import dot
from hybridopt.nets.sampling import fetch_ahead, first_counter, gather, shuffle
from hybridopt.nets.simd import Cell, at, for_kernel, lanewise, scale, start_of, whole_vectors, with_slack
from hybridopt.space import Floats

ADAM_SQUARE_MEMORY = 0.999
WAVELET_RATE = 0.1  # dilations and translations learn at this share of the rate
_NEGLIGIBLE = 1e-15  # a dead unit's history is cleared before it decays into slow denormal numbers
_FLOOR = 1e-25  # or, in Adam, settles at about this, which takes no extra instruction


def flushed(values: Lanes) -> Lanes:
    return abs(values).where("<", _NEGLIGIBLE, 0, values)


@lanewise
def adam_step(
    weight: Cell, slope: Cell, mean: Cell, square: Cell, rate: Lanes, keep: Lanes, memory: Lanes
) -> None:
    """Kingma and Ba (2015), with the bias correction already in `rate` and decoupled weight decay."""
    g = slope.get()
    m = mean.get() * memory + (g * (1 - memory) + _FLOOR)
    v = square.get() * ADAM_SQUARE_MEMORY + (g * (1 - ADAM_SQUARE_MEMORY) * g + _FLOOR)
    mean.set(m)
    square.set(v)
    weight.set(weight.get() * keep - rate * (m / (v.sqrt() + 1e-8)))


@subroutine
def adam_rate(rate: float, memory: float, biases: Any) -> Any:
    """The next step's rate with Adam's bias correction, and the powers of its two memories by then."""
    mean_bias = biases[0] * memory if biases[0] > _NEGLIGIBLE else 0.0
    square_bias = biases[1] * ADAM_SQUARE_MEMORY if biases[1] > _NEGLIGIBLE else 0.0
    return rate * (math.sqrt(1 - square_bias) / (1 - mean_bias)), (mean_bias, square_bias)


@lanewise
def _momentum(weight: Cell, slope: Cell, step: Cell, rate: Lanes, keep: Lanes, memory: Lanes) -> None:
    step.set(flushed(memory * step.get() - rate * slope.get()))
    weight.set(flushed(weight.get() * keep + step.get()))


@subroutine
def _update(layers: Any, state: Any, adam: bool, rate: float, keep: float, memory: float) -> None:
    weights, gradient, mean, square = state
    for number in range(len(layers)):
        layer = layers[number]
        start = layer.stored
        for part in range(2 if layer.stored == layer.weights else 3):  # weights, biases, wavelet rows
            count = layer.width * (part if part else layer.inputs)
            numbers = (rate * WAVELET_RATE if part == 2 else rate, 1.0 if part else keep, memory)
            pointers = (at(weights, start), at(gradient, start), at(mean, start))
            if adam:
                adam_step(count, (*pointers, at(square, start), *numbers))
            else:
                _momentum(count, (*pointers, *numbers))
            start += count


@subroutine
def _weigh(errors: Any, sample_weight: Any, picks: Any, count: int) -> float:
    """Turn each error e into we, and return Σwe²."""
    squares = 0.0
    for row in range(count):
        error = errors[row]
        errors[row] *= sample_weight[picks[row]]
        squares += error * errors[row]
    return squares


@subroutine
def output_deltas(deltas: Any, outputs: Any, sizes: Any, data: Any, picks: Any, share: float) -> float:
    """Fill each target's line with `share` times the picked rows' we, and return Σwe²."""
    targets, line, count = sizes
    _, y, sample_weight, weighted, classify = data
    if classify:
        softmax(outputs, targets, line, deltas)
    squares = 0.0
    for target in range(targets):
        errors = at(deltas, target * line)
        for row in range(count):
            errors[row] = outputs[target * line + row] - y[picks[row] * targets + target]
        if weighted:
            squares += _weigh(errors, sample_weight, picks, count)
        else:
            squares += dot(errors, errors, count)
        scale(count, (errors, share))
    return squares


@subroutine
def _batch_gradient(
    layers: Any, batch: int, state: Any, scratch: Any, data: Any, picks: Any, rows: int
) -> float:
    """Fill the gradient for one batch, and return its sum of squared errors."""
    weights, gradient = state[0], state[1]
    X, last, inputs = data[0], layers[len(layers) - 1], layers[0].inputs
    block, deltas = at(scratch, batch), at(scratch, last.deltas)
    squares, share = 0.0, 1 / rows
    fold_wavelet(layers[0], weights)
    for first in range(0, rows, BLOCK):
        count = min(BLOCK, rows - first)
        line = whole_vectors(scratch, count)
        gather(block, inputs, X, inputs, at(picks, first), count)
        outputs = forward(layers, weights, scratch, batch, count)
        squares += output_deltas(deltas, outputs, (last.outputs, line, count), data, at(picks, first), share)
        backward(layers, weights, scratch, count)
        sum_gradient(layers, gradient, scratch, (0, count, count, min(first, 1)))
    unfold_wavelet(layers[0], weights, gradient)
    return squares


@kernel
def _descend(
    layers: Any, batch: int, arrays: Any, order: Any, rates: Any, losses: Any, plan: Any, rule: Any
) -> None:
    state = (start_of(arrays[0]), start_of(arrays[1]), start_of(arrays[2]), start_of(arrays[3]))
    scratch = start_of(arrays[4])
    first_epoch, last_epoch, batch_size, counter = plan
    adam, memory, decay, classify = rule
    data = (start_of(arrays[5]), start_of(arrays[6]), start_of(arrays[7]), len(arrays[7]) > 0, classify)
    rows = len(order)
    steps = first_epoch * ((rows + batch_size - 1) // batch_size)
    biases = math.pow(memory, float(steps)), math.pow(ADAM_SQUARE_MEMORY, float(steps))
    for epoch in range(first_epoch, last_epoch):
        if batch_size < rows:
            shuffle(start_of(order), rows, counter + epoch * rows)
        squares = 0.0
        for first in range(0, rows, batch_size):
            count = min(batch_size, rows - first)
            fetch_ahead(data[0], layers[0].inputs, start_of(order), (first, count, rows))
            fetch_ahead(data[1], layers[len(layers) - 1].outputs, start_of(order), (first, count, rows))
            squares += _batch_gradient(layers, batch, state, scratch, data, at(start_of(order), first), count)
            rate = rates[epoch] + (rates[epoch + 1] - rates[epoch]) * first / rows
            keep = 1 - rate * decay
            if adam:
                rate, biases = adam_rate(rate, memory, biases)
            _update(layers, state, adam, rate, keep, memory)
        losses[epoch] = squares / len(arrays[6])
        if not math.isfinite(squares):
            return
    fold_wavelet(layers[0], state[0])  # keeps the dilations above their floor


def visits_of(rows: int, batch_size: int, sample_weight: Floats | None) -> tuple[np.ndarray, Floats | None]:
    """The rows of one epoch, and each row's weight in one visit."""
    order = np.arange(rows, dtype=np.int32)
    if sample_weight is None or batch_size >= rows:
        return order, sample_weight
    # A heavy row would throw its batch's step far off, so it comes several times, each under 2.
    visits = sample_weight.astype(np.intp).clip(min=1)
    return order.repeat(visits), sample_weight / visits


class Descent:
    """One training run, advanced some epochs at a time. `rates` has the rate at each epoch boundary."""

    def __init__(
        self,
        architecture: Architecture,
        start: Floats,
        X: Floats,
        y: Floats,
        rng: np.random.Generator,
        *,
        rates: Floats,
        adam: bool,
        batch_size: int,
        momentum: float = 0.9,
        weight_decay: float = 0.0,
        dtype: Any = np.float32,
        sample_weight: Floats | None = None,
        classify: bool = False,
    ) -> None:
        self._order, sample_weight = visits_of(len(X), batch_size, sample_weight)
        self._layout = layout = layout_of(architecture, dtype)
        state = layout.pad(start), layout.zeros(), layout.zeros(), layout.zeros()
        data = with_slack(X, dtype).ravel(), with_slack(y, dtype).ravel(), for_kernel(sample_weight, dtype)
        self._arrays = (*state, layout.scratch(), *data)
        self._rates = np.array(rates, dtype=float)
        self._losses = np.full(len(rates) - 1, np.nan)
        self._plan = min(batch_size, len(X)), first_counter(rng)
        self._rule = adam, float(momentum), float(weight_decay), classify
        self._epoch = 0

    @property
    def vector(self) -> Floats:
        return self._arrays[0][self._layout.slots]

    @property
    def gradient(self) -> Floats:
        """The gradient of the latest batch."""
        return self._arrays[1][self._layout.slots]

    @property
    def losses(self) -> Floats:
        """Each epoch's MSE, taken batch by batch while it ran."""
        return self._losses[: self._epoch]

    def advance(self, epochs: int) -> bool:
        """Run up to `epochs` more, and say whether to go on."""
        layout, stop = self._layout, min(self._epoch + epochs, len(self._losses))
        plan = self._epoch, stop, *self._plan
        _descend(
            layout.layers,
            layout.batch,
            self._arrays,
            self._order,
            self._rates,
            self._losses,
            plan,
            self._rule,
        )
        self._epoch = stop
        return stop < len(self._losses) and bool(np.isfinite(self._losses[stop - 1]))
