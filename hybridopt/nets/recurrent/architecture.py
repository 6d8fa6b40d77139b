"""A recurrent network's sizes, and where the kernels keep its weights and its states."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from hybridopt.graph import CellName
from hybridopt.nets.simd import aligned_zeros, lanes_of, padded, with_slack
from hybridopt.protocols import Indices
from hybridopt.space import Floats

LINE = 32  # rows that pass together; a line holds one value of each, across the lanes
GATES: dict[CellName, int] = {"lstm": 4, "gru": 3}


@dataclass(frozen=True)
class RecurrentArchitecture:
    """Layers of `units` cells over a window of (steps, channels), and a linear layer on their last states."""

    cell: CellName
    steps: int
    channels: int
    units: int
    outputs: int
    layers: int = 1
    directions: int = 1

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """For each layer and direction the input and the state weights, as in `graph.Recurrent`; then the
        output layer's. Each matrix has its biases as its last row."""
        columns, joined = GATES[self.cell] * self.units, self.directions * self.units
        reads = [self.channels] * self.directions + [joined] * (self.layers - 1) * self.directions
        cells = [(rows + 1, columns) for inputs in reads for rows in (inputs, self.units)]
        return [*cells, (joined + 1, self.outputs)]

    @property
    def weight_count(self) -> int:
        return sum(rows * columns for rows, columns in self.shapes)

    def matrices(self, vector: np.ndarray) -> list[np.ndarray]:
        """Views of a weight vector."""
        parts = np.split(vector, np.cumsum([rows * columns for rows, columns in self.shapes])[:-1])
        return [part.reshape(shape) for part, shape in zip(parts, self.shapes, strict=True)]

    def starting_weights(self, rng: np.random.Generator) -> Floats:
        """Uniform on ±1 / √units, as in PyTorch."""
        return rng.uniform(-1, 1, self.weight_count) / self.units**0.5


def _record(names: str) -> np.dtype:
    return np.dtype([(name, np.intp) for name in names.split()])


# A weight matrix: its place, its rows before the biases, its columns, and the distance between its rows.
MATRIX = _record("start inputs columns stride")
# One direction of one layer, whose matrices are 2k and 2k + 1. All but `reverse` and `top` are places in the
# scratch array. A `top` sweep puts its last state `above`, and any other one its state at each step.
SWEEP = _record("reverse top below below_deltas above above_deltas gates states memories squashed")
# The sizes, and the places that the sweeps share. The scratch array starts with a line of zeros.
PLAN = _record(
    "gru steps units joined width picked window last last_deltas outputs deltas row_deltas state_deltas "
    "memory_deltas"
)


@dataclass(frozen=True)
class Layout:
    """An architecture as the kernels see it, in single precision."""

    tables: tuple[np.ndarray, np.ndarray, np.ndarray]  # one PLAN, the SWEEPs and the MATRIXes
    slots: Indices  # where each entry of the weight vector sits in the padded weights
    padded_size: int
    scratch_size: int
    ones: Indices  # the lines of the scratch array that the biases multiply

    def pad(self, vector: Floats | float) -> Floats:
        weights = aligned_zeros(self.padded_size, np.float32)
        weights[self.slots] = vector
        return weights

    def scratch(self) -> Floats:
        """Working memory for one thread."""
        scratch = aligned_zeros(self.scratch_size, np.float32)
        scratch.reshape(-1, LINE)[self.ones] = 1
        return scratch


def windows_of(X: Floats, architecture: RecurrentArchitecture) -> Floats:
    """The windows as flat rows for the kernels, with a 1 for the biases after each step."""
    if X.shape[1:] != (architecture.steps, architecture.channels):
        raise ValueError(f"Windows of the shape {X.shape} do not fit {architecture}.")
    windows = with_slack(np.broadcast_to(np.float32(1), (*X.shape[:2], X.shape[2] + 1)), np.float32)
    windows[..., :-1] = X
    return windows.ravel()


@lru_cache(maxsize=32)
def layout_of(architecture: RecurrentArchitecture) -> Layout:
    steps, units, gru = architecture.steps, architecture.units, architecture.cell == "gru"
    joined, lanes = architecture.directions * units, lanes_of(np.float32)
    matrices, slots, end = [], [], 0
    for number, (rows, columns) in enumerate(shapes := architecture.shapes):
        is_output = number == len(shapes) - 1
        # The spare vector takes what a product writes past its columns, and spreads the rows over the cache.
        stride = padded(columns if is_output else 4 * units, np.float32) + lanes
        # A GRU's sums are (a_n, r, z, b_n), so that each of its matrices fills three in a row.
        turn = units if gru and not is_output and number % 2 == 0 else 0
        slots.append(
            (end + np.arange(rows)[:, None] * stride + (np.arange(columns) + turn) % columns).ravel()
        )
        matrices.append((end, rows - 1, columns, stride))
        end += rows * stride

    used, ones = 1, list[int]()

    def reserve(lines: int, blocks: int = 1, biased: bool = False) -> int:
        nonlocal used
        first, used = used, used + blocks * (lines + biased)
        ones.extend(range(first + lines, used, lines + 1) if biased else ())
        return first * LINE

    width = padded(steps * (architecture.channels + 1), np.float32)
    picked, window, sweeps = reserve(width), reserve(width), []
    below, below_deltas = window, 0  # the window needs no deltas
    for layer in range(architecture.layers):
        top = layer == architecture.layers - 1
        above, above_deltas = (reserve(joined, 1 if top else steps, biased=True) for _ in range(2))
        for reverse in range(architecture.directions):
            own = above + reverse * units * LINE, above_deltas + reverse * units * LINE
            states = reserve(4 * units, steps), reserve(units, steps + 1, biased=True)
            memories = reserve(units * (not gru), steps + 1), reserve(units * (not gru), steps)
            sweeps.append((reverse, top, below, below_deltas, *own, *states, *memories))
        below, below_deltas = above, above_deltas
    widest = max(stride for *_, stride in matrices)
    shared = [reserve(lines) for lines in (architecture.outputs, widest, widest, units, units)]
    plan = (gru, steps, units, joined, width, picked, window, below, below_deltas, *shared)
    tables = np.array([plan], PLAN), np.array(sweeps, SWEEP), np.array(matrices, MATRIX)
    return Layout(tables, np.concatenate(slots), end, used * LINE, np.array(ones))
