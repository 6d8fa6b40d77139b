"""Arithmetic on whole vector registers, for kernels.

LLVM does not vectorise exp, and does not keep a tile of a matrix product in registers, when it is given
scalar loops. Here a formula is written once with Python's operators on `Lanes`, and numba compiles it to
vector instructions of this processor's width.
"""

import math
from collections.abc import Callable

from llvmlite import binding, ir
from numba import config, types
from numba.core import cgutils, codegen
from numpy.polynomial import Chebyshev, Polynomial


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
INT32 = ir.IntType(32)


class Unit:
    """Emits instructions for one float type, on vectors of `size` bytes."""

    def __init__(self, builder: ir.IRBuilder, element: types.Float, size: int = VECTOR_BYTES) -> None:
        self.builder, self.bits = builder, element.bitwidth
        self.lanes = size * 8 // self.bits
        self.type = ir.VectorType(ir.FloatType() if self.bits == 32 else ir.DoubleType(), self.lanes)

    def constant(self, value: float) -> Lanes:
        return Lanes(self, ir.Constant(self.type, [float(value)] * self.lanes))

    def splat(self, scalar: ir.Value) -> Lanes:
        first = Lanes(self, self.builder.insert_element(ir.Constant(self.type, None), scalar, INT32(0)))
        return first.shuffle(first, [0] * self.lanes)

    def load(self, pointer: ir.Value, offset: ir.Value) -> Lanes:
        return Lanes(self, self.builder.load(self._address(pointer, offset), align=self.bits // 8))

    def store(self, pointer: ir.Value, offset: ir.Value, lanes: Lanes) -> None:
        self.builder.store(lanes.value, self._address(pointer, offset), align=self.bits // 8)

    def call(self, name: str, *operands: Lanes) -> Lanes:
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


def _operator(instruction: str, *, reflected: bool = False) -> Callable[[Lanes, Lanes | float], Lanes]:
    def apply(self: Lanes, other: Lanes | float) -> Lanes:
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

    def _lift(self, other: Lanes | float) -> Lanes:
        return other if isinstance(other, Lanes) else self.unit.constant(other)

    def __abs__(self) -> Lanes:
        return self.unit.call("fabs", self)

    def sqrt(self) -> Lanes:
        return self.unit.call("sqrt", self)

    def where(
        self, comparison: str, limit: Lanes | float, then: Lanes | float, other: Lanes | float
    ) -> Lanes:
        builder = self.unit.builder
        holds = builder.fcmp_ordered(comparison, self.value, self._lift(limit).value)
        return Lanes(self.unit, builder.select(holds, self._lift(then).value, self._lift(other).value))

    def at_least(self, limit: float) -> Lanes:
        return self.where("<", limit, limit, self)

    def at_most(self, limit: float) -> Lanes:
        return self.where(">", limit, limit, self)

    def shuffle(self, other: Lanes, picks: list[int]) -> Lanes:
        mask = ir.Constant(ir.VectorType(INT32, len(picks)), picks)
        return Lanes(self.unit, self.unit.builder.shuffle_vector(self.value, other.value, mask))

    def polynomial(self, coefficients: list[float]) -> Lanes:
        total = self.unit.constant(coefficients[-1])
        for coefficient in reversed(coefficients[:-1]):
            total = total * self + coefficient
        return total

    def exp(self, factor: float = 1.0) -> Lanes:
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

    def cos_and_sin(self) -> tuple[Lanes, Lanes]:
        """By the half angle, after taking away whole turns."""
        mantissa, terms = (23, 7) if self.unit.bits == 32 else (52, 11)
        rounder = 1.5 * 2**mantissa
        turns = (self * (0.5 / math.pi) + rounder) - rounder
        half = self * 0.5 - turns * math.pi
        square = half * half
        cos = square.polynomial([(-1) ** k / math.factorial(2 * k) for k in range(terms)])
        sin = square.polynomial([(-1) ** k / math.factorial(2 * k + 1) for k in range(terms)]) * half
        return 1 - 2 * sin * sin, 2 * sin * cos
