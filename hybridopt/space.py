"""Real, log, integer and choice variables, and their map to and from the box that optimizers search."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from hybridopt.errors import InputError
from hybridopt.i18n import tr

Floats = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Real:
    """A number between `low` and `high`, searched on [-1, 1]; with `log`, by its logarithm."""

    low: float
    high: float
    log: bool = False

    kind: ClassVar[str] = "real"

    def check(self, name: str) -> None:
        low, high = self.low, self.high
        if not (math.isfinite(low) and math.isfinite(high)):
            raise InputError(tr(t"The bounds of {name} must be finite, not ({low}, {high})."))
        if low > high:
            raise InputError(tr(t"The bounds of {name} are reversed: low {low} is above high {high}."))
        if self.log and low <= 0:
            raise InputError(tr(t"{name} is on a log scale, so its lower bound must be above 0, not {low}."))

    @property
    def fixed(self) -> bool:
        return self.low == self.high

    @property
    def box(self) -> tuple[float, float]:
        return -1.0, 1.0

    def _ends(self) -> tuple[float, float]:
        return self.low, self.high

    def _middle_and_reach(self) -> tuple[float, float]:
        low, high = map(math.log, self._ends()) if self.log else self._ends()
        return low / 2 + high / 2, high / 2 - low / 2

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        middle, reach = self._middle_and_reach()
        values = middle + reach * coordinates
        return np.clip(np.exp(values) if self.log else values, self.low, self.high)

    def encode(self, value: Any) -> float:
        middle, reach = self._middle_and_reach()
        inside = min(max(value, self.low), self.high)
        return ((math.log(inside) if self.log else inside) - middle) / reach


@dataclass(frozen=True)
class Integer(Real):
    """A whole number from `low` to `high`, both included."""

    kind: ClassVar[str] = "integer"

    def check(self, name: str) -> None:
        super().check(name)
        low, high = self.low, self.high
        if low % 1 or high % 1:
            raise InputError(tr(t"The bounds of {name} must be whole numbers, not ({low}, {high})."))

    def _ends(self) -> tuple[float, float]:
        return self.low - 0.5, self.high + 0.5  # so that the end values get a full share of the box

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        return np.floor(super().decode(coordinates) + 0.5).astype(np.int64)


class _OwnCoordinates(Real):
    """A plain (low, high) pair: searched as it stands, as in the optimizers' papers."""

    @property
    def box(self) -> tuple[float, float]:
        return self.low, self.high

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        return np.clip(coordinates, self.low, self.high)

    def encode(self, value: Any) -> float:
        return min(max(value, self.low), self.high)


@dataclass(frozen=True)
class Choice:
    """One of `options`, each with an equal share of [-1, 1]."""

    options: Sequence[Any]

    kind: ClassVar[str] = "choice"
    box: ClassVar[tuple[float, float]] = (-1.0, 1.0)

    def check(self, name: str) -> None:
        if isinstance(self.options, str) or not len(self.options):
            raise InputError(tr(t"{name} needs a list of options, not {self.options!r}."))

    @property
    def fixed(self) -> bool:
        return len(self.options) == 1

    def decode(self, coordinates: Floats) -> NDArray[Any]:
        options = np.fromiter(self.options, dtype=object)
        return options[Integer(0, len(options) - 1).decode(coordinates)]

    def encode(self, value: Any) -> float:
        if value not in self.options:
            raise InputError(tr(t"{value!r} is not one of {list(self.options)!r}."))
        return Integer(0, len(self.options) - 1).encode(list(self.options).index(value))


Variable = Real | Choice
Bounds = Sequence[Any] | Mapping[str, Any] | Floats


class Space:
    """An ordered set of variables. Fixed ones take no coordinate, so optimizers never see them."""

    def __init__(self, bounds: Bounds) -> None:
        self.named = isinstance(bounds, Mapping)
        given = (
            bounds.items() if isinstance(bounds, Mapping) else ((f"x[{i}]", b) for i, b in enumerate(bounds))
        )
        self.variables = {name: _as_variable(name, bound) for name, bound in given}
        self.free = {name: variable for name, variable in self.variables.items() if not variable.fixed}
        self.lower = np.array([variable.box[0] for variable in self.free.values()], dtype=float)
        self.upper = np.array([variable.box[1] for variable in self.free.values()], dtype=float)
        self.kinds = tuple(variable.kind for variable in self.free.values())
        self._plain = all(isinstance(v, _OwnCoordinates) and not v.fixed for v in self.variables.values())

    @property
    def levels(self) -> tuple[int, ...]:
        """How many values each free variable can take; 0 for a real one."""
        return tuple(map(_levels, self.free.values()))

    def columns(self, points: Floats) -> dict[str, NDArray[Any]]:
        """The decoded values of a batch of points, one array per variable."""
        coordinates = dict(zip(self.free, points.T, strict=True))
        anywhere = np.zeros(len(points))
        return {name: v.decode(coordinates.get(name, anywhere)) for name, v in self.variables.items()}

    def records(self, points: Floats) -> list[dict[str, Any]]:
        """The decoded values of a batch of points, one dict of Python values per point."""
        columns = {name: values.tolist() for name, values in self.columns(points).items()}
        return [{name: values[row] for name, values in columns.items()} for row in range(len(points))]

    def matrix(self, points: Floats) -> NDArray[Any]:
        """The decoded values as a new (points, variables) array; of objects, unless all are of one kind."""
        if self._plain:
            return points.copy()
        columns = list(self.columns(points).values())
        mixed = len({column.dtype for column in columns}) > 1
        return np.stack([column.astype(object) if mixed else column for column in columns], axis=1)

    def encode(self, values: Mapping[str, Any] | Sequence[Any] | Floats) -> Floats:
        """The point nearest to `values`. A variable that a mapping leaves out sits mid-box."""
        if not isinstance(values, Mapping):
            if len(values) != len(self.variables):
                raise InputError(tr(t"A point needs {len(self.variables)} values, not {len(values)}."))
            values = dict(zip(self.variables, values, strict=True))
        point = [
            v.encode(values[name]) if name in values else sum(v.box) / 2 for name, v in self.free.items()
        ]
        return np.clip(point, self.lower, self.upper)


def _levels(variable: Variable) -> int:
    if isinstance(variable, Choice):
        return len(variable.options)
    return int(variable.high - variable.low + 1) if isinstance(variable, Integer) else 0


def _as_variable(name: str, bound: Any) -> Variable:
    if not isinstance(bound, Real | Choice):
        try:
            low, high = bound
            bound = _OwnCoordinates(float(low), float(high))
        except TypeError, ValueError:
            raise InputError(
                tr(t"The bounds of {name} must be (low, high), Real, Integer or Choice, not {bound!r}.")
            ) from None
    bound.check(name)
    return bound
