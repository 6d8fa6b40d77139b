"""What a promise is, and the comparisons that the promises of every kind share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from hybridopt.i18n import tr
from hybridopt.protocols import capabilities_of


class Broken(Exception):
    """A check saw the plugin break its promise."""


@dataclass(frozen=True)
class Promise:
    name: str
    meaning: str
    check: Callable[[Any], object]
    needs: type | str = object  # an optional protocol, a field of `Capabilities`, or a task

    def applies(self, plugin: object) -> bool:
        if isinstance(self.needs, type):
            return isinstance(plugin, self.needs)
        declared = capabilities_of(plugin)
        return vars(declared).get(self.needs, self.needs in declared.tasks)


def require(holds: object, problem: str) -> None:
    if not holds:
        raise Broken(problem)


def require_shape(array: Any, shape: tuple[int, ...], what: str, axes: str) -> None:
    if not isinstance(array, np.ndarray):
        raise Broken(tr(t"{what} gave the type {type(array).__name__}; it must be an array of {axes}."))
    require(array.shape == shape, tr(t"{what} gave shape {array.shape!r}; it must be {axes}: {shape!r}."))


def same(first: Any, second: Any) -> bool:
    return np.array_equal(first, second, equal_nan=True)


def close(first: Any, second: Any) -> bool:
    """Equal but for the rounding of single precision, on numbers of about unit size."""
    return np.shape(first) == np.shape(second) and np.allclose(first, second, 1e-4, 1e-4, equal_nan=True)


@contextmanager
def unchanged(what: str, *arrays: np.ndarray) -> Iterator[None]:
    copies = [array.copy() for array in arrays]
    yield
    require(
        all(map(same, arrays, copies, strict=True)),
        tr(t"{what} changed an array that it was given. Work on a copy."),
    )


def seeded(seed: int = 0) -> np.random.Generator:
    return np.random.default_rng(seed)
