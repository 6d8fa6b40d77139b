"""One step of a cell, forward and backward, on the sums of its gates. `graph.Recurrent` has the formulas.

Forward, each sum is replaced by its gate's value. Backward, the deltas of the state and of the memory become
the part of the earlier step's that does not pass through the weights.
"""

from functools import partial

from hybridopt.nets.activations import logistic, tanh
from hybridopt.nets.descent import flushed
from hybridopt.nets.simd import Cell, lanewise

_interleaved = partial(lanewise, vectors=4)


@_interleaved
def open_gates(gate: Cell) -> None:
    gate.set(logistic(gate.get()))


@_interleaved
def lstm_memory(i: Cell, f: Cell, g: Cell, before: Cell, memory: Cell) -> None:
    """Hochreiter and Schmidhuber (1997), with the forget gate of Gers et al. (2000)."""
    g.set(candidate := tanh(g.get()))
    memory.set(f.get() * before.get() + i.get() * candidate)


@_interleaved
def lstm_state(o: Cell, memory: Cell, squashed: Cell, state: Cell) -> None:
    squashed.set(value := tanh(memory.get()))
    state.set(o.get() * value)


@lanewise
def lstm_deltas(*cells: Cell) -> None:
    i, f, g, o, before, squashed, of_state, of_memory = (cell.get() for cell in cells[:8])
    state_delta, memory_delta, i_delta, f_delta, g_delta, o_delta = cells[6:]
    of_output = flushed(of_state) * o
    of_memory = flushed(of_memory + of_output * (1 - squashed * squashed))
    of_input, kept = of_memory * i, of_memory * f
    i_delta.set(of_input * g * (1 - i))
    f_delta.set(kept * before * (1 - f))
    g_delta.set(of_input * (1 - g * g))
    o_delta.set(of_output * squashed * (1 - o))
    memory_delta.set(kept)
    state_delta.set(kept.unit.constant(0))


@_interleaved
def gru_state(n: Cell, r: Cell, z: Cell, recalled: Cell, before: Cell, state: Cell) -> None:
    """Cho et al. (2014), with the reset gate after the product, as in cuDNN and PyTorch."""
    n.set(candidate := tanh(n.get() + r.get() * recalled.get()))
    state.set(candidate + z.get() * (before.get() - candidate))


@lanewise
def gru_deltas(*cells: Cell) -> None:
    n, r, z, recalled, before, of_state = (cell.get() for cell in cells[:6])
    state_delta, n_delta, r_delta, z_delta, recalled_delta = cells[5:]
    of_state = flushed(of_state)
    renewed = of_state * (1 - z)
    of_candidate = renewed * (1 - n * n)
    n_delta.set(of_candidate)
    r_delta.set(of_candidate * r * recalled * (1 - r))
    z_delta.set(renewed * z * (before - n))
    recalled_delta.set(of_candidate * r)
    state_delta.set(of_state * z)
