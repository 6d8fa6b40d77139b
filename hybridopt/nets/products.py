"""Matrix products and transposes on padded rows. At these sizes a BLAS call costs more than its work."""

from functools import partial
from itertools import product
from operator import itemgetter
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from hybridopt.compiling import subroutine
from hybridopt.nets.lanes import REGISTERS, Lanes, Unit
from hybridopt.nets.simd import at, kernel_only, lane_count

# Rows of a tile that is 1, 2, 3 and 4 vectors wide. Its sums must stay in registers.
_HEIGHTS = (8, 6, 6, 5) if REGISTERS == 32 else (9, 6, 4, 3)
_SHORT_HEIGHTS = 4, 4, 2, 2  # of a last tile; with fewer sums, each would only wait for its previous step


def _emit_tile(unit: Unit, pointers: Any, sizes: Any, top: ir.Value, height: int, vectors: int) -> None:
    builder, index = unit.builder, top.type
    (a, b, base, c), (rows, depth, a_row, a_step, base_row, stride) = pointers, sizes

    def place(row: ir.Value, row_stride: ir.Value, vector: int) -> ir.Value:
        return builder.add(builder.mul(row, row_stride), index(vector * unit.lanes))

    # A tile that overhangs the end repeats the last row.
    last, tile = builder.sub(rows, index(1)), [builder.add(top, index(r)) for r in range(height)]
    tile = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in tile]
    # The shorter side's factors are held in registers while the longer side's pass by.
    order = sorted(product(range(height), range(vectors)), key=itemgetter(height < vectors))
    sums = {
        (r, v): cgutils.alloca_once_value(builder, unit.load(base, place(tile[r], base_row, v)).value)
        for r, v in order
    }
    with cgutils.for_range(builder, depth) as step:
        column, left, right = builder.gep(a, [builder.mul(step.index, a_step)]), {}, {}
        for (r, v), total in sums.items():
            if r not in left:
                left[r] = unit.splat(builder.load(builder.gep(column, [builder.mul(tile[r], a_row)])))
            if v not in right:
                right[v] = unit.load(b, place(step.index, stride, v))
            builder.store((left[r] * right[v] + Lanes(unit, builder.load(total))).value, total)
    for (r, v), total in sorted(sums.items()):
        unit.store(c, place(tile[r], stride, v), Lanes(unit, builder.load(total)))


def _panel_product(vectors: int) -> Any:
    """The part of `multiply` that fills a panel `vectors` wide."""
    height, short = _HEIGHTS[vectors - 1], _SHORT_HEIGHTS[vectors - 1]

    @kernel_only
    def panel(typing_context: Any, pointers: Any, sizes: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            places, counts = (cgutils.unpack_tuple(builder, argument) for argument in arguments)
            tile, rows = partial(_emit_tile, Unit(builder, pointers[0].dtype), places, counts), counts[0]
            tall_end = builder.sub(rows, rows.type(short))
            reached = cgutils.alloca_once_value(builder, rows.type(0))
            with cgutils.for_range_slice(builder, rows.type(0), tall_end, rows.type(height)) as (top, _):
                tile(top, height, vectors)
                builder.store(builder.add(top, rows.type(height)), reached)
            with builder.if_then(builder.icmp_signed("<", top := builder.load(reached), rows)):
                tile(top, short, vectors)

        return types.void(pointers, types.UniTuple(types.intp, 6)), emit

    return panel


_panel_1, _panel_2, _panel_3, _panel_4 = map(_panel_product, (1, 2, 3, 4))


@subroutine
def multiply(c: Any, a: Any, b: Any, base: Any, shape: Any, strides: Any) -> None:
    """c[i, j] = base[i * base_row + j] + Σ_k a[i * a_row + k * a_step] * b[k, j].

    `shape` is (rows, width, depth), with the width in whole vectors. `strides` is (a_row, a_step, base_row,
    and the row stride of b and c). `base` is a bias or zeros (base_row 0), or c itself, to accumulate.
    """
    rows, width, depth = shape
    a_row, a_step, base_row, stride = strides
    sizes = (rows, depth, a_row, a_step, base_row, stride)
    lanes = lane_count(c)
    column = 0
    while column < width:
        pointers = (a, at(b, column), at(base, column), at(c, column))
        vectors = (width - column + lanes - 1) // lanes
        vectors = 3 if vectors in (5, 6) else min(vectors, 4)  # narrow panels are the slower ones
        if vectors == 4:
            _panel_4(pointers, sizes)
        elif vectors == 3:
            _panel_3(pointers, sizes)
        elif vectors == 2:
            _panel_2(pointers, sizes)
        else:
            _panel_1(pointers, sizes)
        column += vectors * lanes


@partial(subroutine, any_order=True)
def dot(a: Any, b: Any, count: int) -> Any:
    total = np.float32(0)
    for i in range(count):
        total += a[i] * b[i]
    return total


@kernel_only
def _transpose_strip(typing_context: Any, pointers: Any, sizes: Any) -> Any:
    """Transpose as many rows as a vector has lanes, 128 bits of each at a time: those shuffles are cheap."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        unit = Unit(builder, pointers[0].dtype)
        piece = Unit(builder, pointers[0].dtype, 16)
        target, source = cgutils.unpack_tuple(builder, arguments[0])
        width, target_width = cgutils.unpack_tuple(builder, arguments[1])
        index, side, half = width.type, piece.lanes, piece.lanes // 2
        starts = [builder.gep(source, [builder.mul(index(row), width)]) for row in range(unit.lanes)]
        low = [i - i % side + i % side // 2 + i % 2 * unit.lanes for i in range(unit.lanes)]
        zips = low, [pick + half for pick in low]
        with cgutils.for_range_slice(builder, index(0), width, index(side)) as (column, _):
            parts = [piece.load(start, column) for start in starts]
            while len(parts) > side:  # vector i joins the pieces of rows i, i + side, ...
                both = list(range(2 * unit.lanes * side // len(parts)))
                parts = [parts[i].shuffle(parts[i + side], both) for i in range(len(parts)) if not i & side]
            for _ in range(half.bit_length()):  # log2(side) perfect shuffles make a transpose
                parts = [parts[i].shuffle(parts[i + half], picks) for i in range(half) for picks in zips]
            for number, lanes in enumerate(parts):
                unit.store(target, builder.mul(builder.add(column, index(number)), target_width), lanes)

    return types.void(pointers, types.UniTuple(types.intp, 2)), emit


@subroutine
def transpose(target: Any, source: Any, rows: int, width: int, target_width: int) -> None:
    """target (width, target_width) = the transpose of source (rows, width). Both need room to be padded."""
    for row in range(0, rows, lane_count(target)):
        _transpose_strip((at(target, row), at(source, row * width)), (width, target_width))
