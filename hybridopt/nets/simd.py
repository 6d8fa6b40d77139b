"""Arithmetic on whole vector registers, for kernels.

LLVM does not vectorise exp, and does not keep a tile of a matrix product in registers, when it is given
scalar loops. Here a formula is written once with Python's operators on `Lanes`, and numba compiles it to
vector instructions of this processor's width.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils, codegen
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from hybridopt.compiling import subroutine


def _vector_unit() -> tuple[int, int]:
    """The bytes in a vector register, and the number of registers, on the processor that numba targets."""
    features = getattr(config, "CPU_FEATURES", None)
    features = (codegen.get_host_cpu_features() if features is None else features).split(",")
    if "+avx512f" in features:
        return 64, 32
    if "+avx" in features:
        return 32, 16
    return 16, 32 if binding.get_process_triple().startswith(("arm64", "aarch64")) else 16


VECTOR_BYTES, REGISTERS = _vector_unit()
_INT32 = ir.IntType(32)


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


class Unit:
    """Emits instructions for one float type, on vectors of `size` bytes."""

    def __init__(self, builder: ir.IRBuilder, element: types.Float, size: int = VECTOR_BYTES) -> None:
        self.builder, self.bits = builder, element.bitwidth
        self.lanes = size * 8 // self.bits
        self.type = ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)

    def constant(self, value: float) -> "Lanes":
        return Lanes(self, ir.Constant(self.type, [float(value)] * self.lanes))

    def splat(self, scalar: ir.Value) -> "Lanes":
        first = Lanes(self, self.builder.insert_element(ir.Constant(self.type, None), scalar, _INT32(0)))
        return first.shuffle(first, [0] * self.lanes)

    def load(self, pointer: ir.Value, offset: ir.Value) -> "Lanes":
        return Lanes(self, self.builder.load(self._address(pointer, offset), align=self.bits // 8))

    def store(self, pointer: ir.Value, offset: ir.Value, lanes: "Lanes") -> None:
        self.builder.store(lanes.value, self._address(pointer, offset), align=self.bits // 8)

    def call(self, name: str, *operands: "Lanes") -> "Lanes":
        signature = ir.FunctionType(self.type, [self.type] * len(operands))
        full_name = f"llvm.{name}.v{self.lanes}f{self.bits}"
        function = cgutils.get_or_insert_function(self.builder.module, signature, full_name)
        return Lanes(self, self.builder.call(function, [operand.value for operand in operands]))

    def _address(self, pointer: ir.Value, offset: ir.Value) -> ir.Value:
        return self.builder.bitcast(self.builder.gep(pointer, [offset]), self.type.as_pointer())


def _economised(series: list[float], reach: float, degree: int) -> list[float]:
    """A power series cut to `degree` so that its error is even over ±reach (Lanczos)."""
    short = Polynomial(series).convert(domain=(-reach, reach), kind=Chebyshev).cutdeg(degree)
    return list(short.convert(kind=Polynomial).coef)


def _operator(instruction: str, *, reflected: bool = False) -> Callable[["Lanes", "Lanes | float"], "Lanes"]:
    def apply(self: "Lanes", other: "Lanes | float") -> "Lanes":
        operands = self.value, self._lift(other).value
        emit = getattr(self.unit.builder, instruction)
        return Lanes(self.unit, emit(*(operands[::-1] if reflected else operands), flags=["contract"]))

    return apply


class Lanes:
    """A vector of floats, while a kernel is being compiled. NaN passes through every operation."""

    def __init__(self, unit: Unit, value: ir.Value) -> None:
        self.unit, self.value = unit, value

    __add__ = __radd__ = _operator("fadd")
    __mul__ = __rmul__ = _operator("fmul")
    __sub__, __rsub__ = _operator("fsub"), _operator("fsub", reflected=True)
    __truediv__, __rtruediv__ = _operator("fdiv"), _operator("fdiv", reflected=True)

    def _lift(self, other: "Lanes | float") -> "Lanes":
        return other if isinstance(other, Lanes) else self.unit.constant(other)

    def __abs__(self) -> "Lanes":
        return self.unit.call("fabs", self)

    def sqrt(self) -> "Lanes":
        return self.unit.call("sqrt", self)

    def where(
        self, comparison: str, limit: "Lanes | float", then: "Lanes | float", other: "Lanes | float"
    ) -> "Lanes":
        builder = self.unit.builder
        holds = builder.fcmp_ordered(comparison, self.value, self._lift(limit).value)
        return Lanes(self.unit, builder.select(holds, self._lift(then).value, self._lift(other).value))

    def at_least(self, limit: float) -> "Lanes":
        return self.where("<", limit, limit, self)

    def at_most(self, limit: float) -> "Lanes":
        return self.where(">", limit, limit, self)

    def shuffle(self, other: "Lanes", picks: list[int]) -> "Lanes":
        mask = ir.Constant(ir.VectorType(_INT32, len(picks)), picks)
        return Lanes(self.unit, self.unit.builder.shuffle_vector(self.value, other.value, mask))

    def polynomial(self, coefficients: list[float]) -> "Lanes":
        total = self.unit.constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total * self + coefficient
        return total

    def exp(self, factor: float = 1.0) -> "Lanes":
        """e^(factor x) = 2^n 2^r with |r| <= 1/2. Held within e^±36, which keeps clear of slow denormals."""
        unit, builder = self.unit, self.unit.builder
        mantissa, bias, degree = (23, 127, 5) if unit.bits == 32 else (52, 1023, 11)
        x = self.at_least(-36 / abs(factor)).at_most(36 / abs(factor))
        rounder = 1.5 * 2**mantissa + bias  # adding it leaves n + bias in the lowest bits
        marked = x * (factor * math.log2(math.e)) + rounder
        remainder = x * (factor * math.log2(math.e)) + (rounder - marked)
        integers = ir.VectorType(ir.IntType(unit.bits), unit.lanes)
        exponent = builder.shl(
            builder.bitcast(marked.value, integers), ir.Constant(integers, [mantissa] * unit.lanes)
        )
        power = Lanes(unit, builder.bitcast(exponent, unit.type))
        series = [math.log(2) ** k / math.factorial(k) for k in range(20)]
        return remainder.polynomial(_economised(series, 0.5, degree)) * power

    def cos_and_sin(self) -> "tuple[Lanes, Lanes]":
        """By the half angle, after taking away whole turns."""
        mantissa, terms = (23, 7) if self.unit.bits == 32 else (52, 11)
        rounder = 1.5 * 2**mantissa
        turns = (self * (0.5 / math.pi) + rounder) - rounder
        half = self * 0.5 - turns * math.pi
        square = half * half
        cos = square.polynomial([(-1) ** k / math.factorial(2 * k) for k in range(terms)])
        sin = square.polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(terms)]) * half
        return 1 - 2 * sin * sin, 2 * sin * cos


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
        kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[_INT32] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        to_read, keep_close, data = map(_INT32, (0, 3, 1))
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


@subroutine
def copy_exactly(target: Any, source: Any, count: int) -> None:
    """`copy`, from an array that has no slack."""
    for i in range(count):
        target[i] = source[i]


@lanewise
def scale(target: Cell, factor: Lanes) -> None:
    target.set(target.get() * factor)
