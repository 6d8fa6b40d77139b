"""The forms in which `minimize` takes constraints: plain functions, and SciPy's."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.search.constraints import Constraint
from hybridopt.search.driver import Control
from hybridopt.space import Floats

_SCIPY_ENDS = {"eq": (0.0, 0.0), "ineq": (0.0, np.inf)}


def read_constraints(
    given: Any, decode: Callable[[Floats], Any], vectorized: bool, control: Control
) -> list[Constraint]:
    """`decode` turns points into one argument for all of them if `vectorized`, or else one for each."""
    forms = [_function_and_ends(each) for each in (given if isinstance(given, list | tuple) else [given])]
    return [Constraint(_Values(fun, decode, vectorized, control), low, high) for fun, low, high in forms]


def _function_and_ends(given: Any) -> tuple[Callable[[Any], Any], Any, Any]:
    if callable(given):
        return given, -np.inf, 0.0
    if isinstance(given, Mapping) and given.get("type") in _SCIPY_ENDS and callable(given.get("fun")):
        return lambda x: given["fun"](x, *given.get("args", ())), *_SCIPY_ENDS[given["type"]]
    if hasattr(given, "lb") and hasattr(given, "fun"):
        return given.fun, np.asarray(given.lb), np.asarray(given.ub)
    if hasattr(given, "lb") and hasattr(given, "A"):
        return lambda x: x @ given.A.T, given.lb, given.ub
    raise InputError(
        tr(
            t"A constraint is a function g that must give g(x) <= 0, {'type': 'eq', 'fun': h} for h(x) = 0, "
            t"or one of SciPy's constraints; {given!r} is none of these."
        )
    )


class _Values:
    """A user's function as (points, parts) values, NaN where it raised."""

    def __init__(
        self, fun: Callable[[Any], Any], decode: Callable[[Floats], Any], vectorized: bool, control: Control
    ) -> None:
        self._fun, self._decode, self._vectorized, self._control = fun, decode, vectorized, control
        self._parts = 1

    def __call__(self, points: Floats) -> Floats:
        if self._vectorized:
            return self._all_at_once(points)
        answers = [self._answer(x) for x in self._decode(points)]
        self._parts = next((answer.size for answer in answers if answer is not None), self._parts)
        if any(answer is not None and answer.size != self._parts for answer in answers):
            raise InputError(tr("A constraint must return the same number of values at every point."))
        return np.array([np.full(self._parts, np.nan) if a is None else a.ravel() for a in answers])

    def _all_at_once(self, points: Floats) -> Floats:
        answer = self._answer(self._decode(points))
        if answer is None:
            return np.full((len(points), self._parts), np.nan)
        if answer.shape[:1] != (len(points),):
            raise InputError(
                tr(
                    t"A vectorized constraint returns an array with one row per point, or a list of arrays "
                    t"with one value per point: got shape {answer.shape} for {len(points)} points."
                )
            )
        self._parts = answer.size // len(points)
        return answer.reshape(len(points), -1)

    def _answer(self, x: Any) -> Floats | None:
        try:
            answer = self._fun(x)
            values = np.asarray(answer)
            numbers = values.astype(float)
        except Exception as error:
            self._control.record(error)
            return None
        if values.dtype == bool:
            raise InputError(
                tr("A constraint returns a number, not True or False: for a <= b, return a - b.")
            )
        return numbers.T if self._vectorized and isinstance(answer, list | tuple) else numbers
