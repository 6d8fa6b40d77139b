"""Matrix products and transposes on padded rows. At these sizes a BLAS call costs more than its work."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils

from hybridopt.compiling import subroutine
from hybridopt.nets.simd import REGISTERS, Lanes, Unit, at, kernel_only, lane_count

_WIDEST = 4 if REGISTERS == 32 else 3  # vectors across a tile of four rows; its sums must stay in registers


def _panel_product(height: int, vectors: int) -> Any:
    """The part of `multiply` that fills a panel `vectors` wide, in tiles of `height` rows."""

    @kernel_only
    def panel(typing_context: Any, pointers: Any, sizes: Any) -> Any:
        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            unit = Unit(builder, pointers[0].dtype)
            a, b, base, c = cgutils.unpack_tuple(builder, arguments[0])
            rows, depth, a_row, a_step, base_row, stride = cgutils.unpack_tuple(builder, arguments[1])
            index = rows.type
            last = builder.sub(rows, index(1))

            def place(row: ir.Value, row_stride: ir.Value, vector: int) -> ir.Value:
                return builder.add(builder.mul(row, row_stride), index(vector * unit.lanes))

            with cgutils.for_range_slice(builder, index(0), rows, index(height)) as (top, _):
                # A tile that overhangs the end repeats the last row, so no remainder loop is needed.
                tile = [builder.add(top, index(r)) for r in range(height)]
                tile = [builder.select(builder.icmp_signed("<", row, last), row, last) for row in tile]
                sums = [
                    [
                        cgutils.alloca_once_value(builder, unit.load(base, place(row, base_row, v)).value)
                        for v in range(vectors)
                    ]
                    for row in tile
                ]
                with cgutils.for_range(builder, depth) as step:
                    right = [unit.load(b, place(step.index, stride, v)) for v in range(vectors)]
                    column = builder.gep(a, [builder.mul(step.index, a_step)])
                    for row, totals in zip(tile, sums, strict=True):
                        left = unit.splat(builder.load(builder.gep(column, [builder.mul(row, a_row)])))
                        for vector, total in zip(right, totals, strict=True):
                            builder.store((left * vector + Lanes(unit, builder.load(total))).value, total)
                for row, totals in zip(tile, sums, strict=True):
                    for v, total in enumerate(totals):
                        unit.store(c, place(row, stride, v), Lanes(unit, builder.load(total)))

        return types.void(pointers, types.UniTuple(types.intp, 6)), emit

    return panel


_wide_panel, _double_panel, _single_panel = (
    _panel_product(4, _WIDEST),
    _panel_product(4, 2),
    _panel_product(8, 1),
)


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
        if width - column >= _WIDEST * lanes:
            _wide_panel(pointers, sizes)
            column += _WIDEST * lanes
        elif width - column >= 2 * lanes:
            _double_panel(pointers, sizes)
            column += 2 * lanes
        else:
            _single_panel(pointers, sizes)
            column += lanes


@kernel_only
def _transpose_square(typing_context: Any, pointers: Any, sizes: Any) -> Any:
    """Transpose one vector-sized square in registers. Rows past `rows` read as zero."""

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        unit = Unit(builder, pointers[0].dtype)
        target, source, zeros = cgutils.unpack_tuple(builder, arguments[0])
        rows, target_stride, source_stride = cgutils.unpack_tuple(builder, arguments[1])
        index, half = rows.type, unit.lanes // 2
        square = []
        for row in map(index, range(unit.lanes)):
            start = builder.gep(source, [builder.mul(row, source_stride)])
            square.append(
                unit.load(builder.select(builder.icmp_signed("<", row, rows), start, zeros), index(0))
            )
        zips = [[first + i // 2 + i % 2 * unit.lanes for i in range(unit.lanes)] for first in (0, half)]
        for _ in range(half.bit_length()):  # log2(lanes) perfect shuffles make a transpose
            square = [square[i].shuffle(square[i + half], picks) for i in range(half) for picks in zips]
        for number, lanes in enumerate(square):
            unit.store(target, builder.mul(index(number), target_stride), lanes)

    return types.void(pointers, types.UniTuple(types.intp, 3)), emit


@subroutine
def transpose(target: Any, source: Any, zeros: Any, rows: int, width: int, target_width: int) -> None:
    """target (width, target_width) = the transpose of source (rows, width), padded with zeros."""
    lanes = lane_count(target)
    for row in range(0, rows, lanes):
        for column in range(0, width, lanes):
            corners = (at(target, column * target_width + row), at(source, row * width + column), zeros)
            _transpose_square(corners, (rows - row, target_width, width))
