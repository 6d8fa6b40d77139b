"""Memory in whole vectors: padded arrays, pointers into them, and loops of a `Lanes` formula over them."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from hybridopt.compiling import subroutine
from hybridopt.nets.lanes import INT32, VECTOR_BYTES, Lanes, Unit


def lanes_of(dtype: Any) -> int:
    return VECTOR_BYTES // np.dtype(dtype).itemsize


def padded(count: int, dtype: Any) -> int:
    """`count` rounded up to whole vectors."""
    lanes = lanes_of(dtype)
    return -(-count // lanes) * lanes


def aligned_zeros(count: int, dtype: Any) -> np.ndarray:
    """Zeros that start on a vector boundary: a load that straddles cache lines takes twice as long."""
    spare = np.zeros(count + lanes_of(dtype), dtype)
    skip = -spare.__array_interface__["data"][0] % VECTOR_BYTES // spare.itemsize
    return spare[skip : skip + count]


def with_slack(rows: np.ndarray, dtype: Any) -> np.ndarray:
    """A copy of a matrix whose last row, too, can be read in whole vectors."""
    copy = aligned_zeros(rows.size + lanes_of(dtype), dtype)[: rows.size].reshape(rows.shape)
    copy[:] = rows
    return copy


def for_kernel(sample_weight: np.ndarray | None, dtype: Any) -> np.ndarray:
    """None becomes an empty array, so that one compiled kernel serves both cases."""
    return np.array(() if sample_weight is None else sample_weight, dtype)


class Cell:
    """The vector of one array that a `lanewise` formula is at."""

    def __init__(self, unit: Unit, pointer: ir.Value, offset: ir.Value) -> None:
        self._unit, self._place = unit, (pointer, offset)

    def get(self) -> Lanes:
        return self._unit.load(*self._place)

    def set(self, lanes: Lanes) -> None:
        self._unit.store(*self._place, lanes)


def lanewise(formula: Callable[..., None], vectors: int = 1) -> Any:
    """Turn a formula into a loop that kernels call as ``formula(count, (pointer, ..., number, ...))``.

    The formula gets a `Cell` for each pointer and `Lanes` for each number. `count` is rounded up to vectors.
    A long formula runs faster on several `vectors` at a time, whose steps do not wait for each other.
    """

    @intrinsic
    def loop(typing_context: Any, count: Any, operands: Any) -> Any:
        element = operands[0].dtype

        def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
            end, given = arguments[0], cgutils.unpack_tuple(builder, arguments[1])
            start = end.type(0)
            for together in sorted({vectors, 1}, reverse=True):
                unit = Unit(builder, element, together * VECTOR_BYTES)
                values = [
                    value
                    if isinstance(kind, types.CPointer)
                    else unit.splat(context.cast(builder, value, kind, element))
                    for kind, value in zip(operands, given, strict=True)
                ]
                stop = end if together == 1 else builder.and_(end, end.type(-unit.lanes))
                with cgutils.for_range_slice(builder, start, stop, end.type(unit.lanes)) as (offset, _):
                    formula(*(v if isinstance(v, Lanes) else Cell(unit, v, offset) for v in values))
                start = stop

        return types.void(types.intp, operands), emit

    return loop


def kernel_only(definition: Callable[..., Any]) -> Any:
    """numba's `intrinsic`, typed so that kernels can call the result."""
    return intrinsic(definition)


@kernel_only
def start_of(typing_context: Any, array: Any) -> Any:
    """A pointer to a C-ordered array that the kernel was given. Pointers need no reference counting."""
    if array.layout != "C":
        return None

    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> ir.Value:
        return context.make_array(array)(context, builder, arguments[0]).data

    return types.CPointer(array.dtype)(array), emit


@kernel_only
def at(typing_context: Any, pointer: Any, offset: Any) -> Any:
    """The pointer `offset` elements further on."""
    return pointer(pointer, types.intp), lambda context, builder, signature, given: builder.gep(
        given[0], [given[1]]
    )


@kernel_only
def prefetch(typing_context: Any, pointer: Any) -> Any:
    def emit(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[INT32] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, keep_close, data = map(INT32, (0, 3, 1))
        builder.call(function, [builder.bitcast(arguments[0], cgutils.voidptr_t), to_read, keep_close, data])

    return types.void(pointer), emit


@kernel_only
def lane_count(typing_context: Any, pointer: Any) -> Any:
    """How many of the pointer's elements fill a vector."""
    lanes = VECTOR_BYTES * 8 // pointer.dtype.bitwidth
    return types.intp(pointer), lambda context, *_: context.get_constant(types.intp, lanes)


@subroutine
def whole_vectors(pointer: Any, count: int) -> int:
    """`padded`, for kernels."""
    return (count + lane_count(pointer) - 1) & -lane_count(pointer)


@lanewise
def fill(target: Cell, value: Lanes) -> None:
    target.set(value)


@lanewise
def copy(target: Cell, source: Cell) -> None:
    target.set(source.get())


@lanewise
def scale(target: Cell, factor: Lanes) -> None:
    target.set(target.get() * factor)
