"""A line of rows through a recurrent network, and its errors back through time (Werbos, 1990)."""

from typing import Any

from hybridopt.compiling import subroutine
from hybridopt.nets.activations import add
from hybridopt.nets.products import multiply, transpose
from hybridopt.nets.recurrent.architecture import LINE
from hybridopt.nets.recurrent.cells import (
    gru_deltas,
    gru_state,
    lstm_deltas,
    lstm_memory,
    lstm_state,
    open_gates,
)
from hybridopt.nets.sampling import gather
from hybridopt.nets.simd import at, copy, fill

_CACHED_LINES = 128  # of deltas in one product, which then stay in the first cache


@subroutine
def _weigh(sums: Any, base: Any, base_row: int, matrix: Any, weights: Any, lines: Any, first: int) -> None:
    """sums = base + the matrix's rows from `first` on, each times its line."""
    shape, strides = (matrix.columns, LINE, matrix.inputs + 1 - first), (1, matrix.stride, base_row, LINE)
    rows = at(weights, matrix.start + first * matrix.stride)
    multiply(sums, rows, at(lines, first * LINE), base, shape, strides)


@subroutine
def _pass_back(target: Any, matrix: Any, weights: Any, deltas: Any) -> None:
    """Add the deltas of the lines that the matrix read to `target`."""
    for first in range(0, matrix.columns, _CACHED_LINES):
        shape = matrix.inputs, LINE, min(_CACHED_LINES, matrix.columns - first)
        columns, strides = at(weights, matrix.start + first), (matrix.stride, 1, LINE, LINE)
        multiply(target, columns, at(deltas, first * LINE), target, shape, strides)


@subroutine
def _add_gradient(gradient: Any, matrix: Any, lines: Any, row_deltas: Any, first: int) -> None:
    """For the matrix's rows from `first` on."""
    rows = at(gradient, matrix.start + first * matrix.stride)
    shape, strides = (
        (matrix.inputs + 1 - first, matrix.columns, LINE),
        (LINE, 1, matrix.stride, matrix.stride),
    )
    multiply(rows, at(lines, first * LINE), row_deltas, rows, shape, strides)


@subroutine
def _sweep_forward(plan: Any, sweep: Any, of_input: Any, of_state: Any, weights: Any, scratch: Any) -> None:
    size = plan.units * LINE
    for step in range(plan.steps):
        time = plan.steps - 1 - step if sweep.reverse else step
        a = at(scratch, sweep.gates + step * 4 * size)
        b, c, d = at(a, size), at(a, 2 * size), at(a, 3 * size)
        before = at(scratch, sweep.states + step * (size + LINE))
        state, block = at(before, size + LINE), at(scratch, sweep.below + time * (of_input.inputs + 1) * LINE)
        _weigh(a, scratch, 0, of_input, weights, block, 0)
        if plan.gru:
            fill(size, (d, 0.0))
        sums = b if plan.gru else a
        _weigh(sums, sums, LINE, of_state, weights, before, 0 if step else plan.units)  # the first state is 0
        open_gates(2 * size, (sums,))
        if plan.gru:
            gru_state(size, (a, b, c, d, before, state))
        else:
            memory = at(scratch, sweep.memories + step * size)
            open_gates(size, (d,))
            lstm_memory(size, (a, b, c, memory, at(memory, size)))
            lstm_state(size, (d, at(memory, size), at(scratch, sweep.squashed + step * size), state))
        if not sweep.top:
            copy(size, (at(scratch, sweep.above + time * (plan.joined + 1) * LINE), state))
        elif step == plan.steps - 1:
            copy(size, (at(scratch, sweep.above), state))


@subroutine
def _sweep_backward(
    plan: Any, sweep: Any, of_input: Any, of_state: Any, weights: Any, gradient: Any, scratch: Any
) -> None:
    size, shift = plan.units * LINE, plan.units * plan.gru
    deltas, row_deltas = at(scratch, plan.deltas), at(scratch, plan.row_deltas)
    state_delta, memory_delta = at(scratch, plan.state_deltas), at(scratch, plan.memory_deltas)
    of_gates = deltas, at(deltas, size), at(deltas, 2 * size), at(deltas, 3 * size)
    fill(size, (state_delta, 0.0))
    fill(size, (memory_delta, 0.0))
    for step in range(plan.steps - 1, -1, -1):
        time = plan.steps - 1 - step if sweep.reverse else step
        if not sweep.top:
            add(size, (state_delta, at(scratch, sweep.above_deltas + time * (plan.joined + 1) * LINE)))
        elif step == plan.steps - 1:
            copy(size, (state_delta, at(scratch, sweep.above_deltas)))
        a = at(scratch, sweep.gates + step * 4 * size)
        gates = a, at(a, size), at(a, 2 * size), at(a, 3 * size)
        before, block = at(scratch, sweep.states + step * (size + LINE)), time * (of_input.inputs + 1) * LINE
        if plan.gru:
            gru_deltas(size, (*gates, before, state_delta, *of_gates))
        else:
            memory = at(scratch, sweep.memories + step * size), at(scratch, sweep.squashed + step * size)
            lstm_deltas(size, (*gates, *memory, state_delta, memory_delta, *of_gates))
        if step:
            _pass_back(state_delta, of_state, weights, at(deltas, shift * LINE))
        if sweep.below_deltas:
            _pass_back(at(scratch, sweep.below_deltas + block), of_input, weights, deltas)
        transpose(row_deltas, deltas, 4 * plan.units, LINE, of_state.stride)
        _add_gradient(gradient, of_input, at(scratch, sweep.below + block), row_deltas, 0)
        _add_gradient(gradient, of_state, before, at(row_deltas, shift), 0 if step else plan.units)


@subroutine
def forward(tables: Any, weights: Any, scratch: Any, windows: Any, picks: Any, count: int) -> Any:
    """The outputs' lines for up to a line of picked windows. The other lanes hold arbitrary values."""
    plan, sweeps, matrices = tables[0][0], tables[1], tables[2]
    picked, outputs = at(scratch, plan.picked), at(scratch, plan.outputs)
    gather(picked, plan.width, windows, plan.steps * (matrices[0].inputs + 1), picks, count)
    transpose(at(scratch, plan.window), picked, count, plan.width, LINE)
    for k in range(len(sweeps)):
        _sweep_forward(plan, sweeps[k], matrices[2 * k], matrices[2 * k + 1], weights, scratch)
    _weigh(outputs, scratch, 0, matrices[len(matrices) - 1], weights, at(scratch, plan.last), 0)
    return outputs


@subroutine
def backward(tables: Any, weights: Any, gradient: Any, scratch: Any) -> None:
    """Add to the gradient, from the outputs' deltas. Its padding is left arbitrary."""
    plan, sweeps, matrices = tables[0][0], tables[1], tables[2]
    output, deltas = matrices[len(matrices) - 1], at(scratch, plan.deltas)
    row_deltas = at(scratch, plan.row_deltas)
    transpose(row_deltas, deltas, output.columns, LINE, output.stride)
    _add_gradient(gradient, output, at(scratch, plan.last), row_deltas, 0)
    for k in range(len(sweeps)):
        if not sweeps[k].reverse:
            lines = (plan.joined + 1) * (1 if sweeps[k].top else plan.steps)
            fill(lines * LINE, (at(scratch, sweeps[k].above_deltas), 0.0))
    _pass_back(at(scratch, plan.last_deltas), output, weights, deltas)
    for k in range(len(sweeps) - 1, -1, -1):
        _sweep_backward(plan, sweeps[k], matrices[2 * k], matrices[2 * k + 1], weights, gradient, scratch)
