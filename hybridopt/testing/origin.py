"""Measuring whether an optimizer is drawn to the origin, which flatters it on the usual test functions."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from hybridopt.search.minimize import minimize
from hybridopt.space import Floats

_OPTIMUM = 0.4 * np.sin(np.arange(1, 6))  # from the middle of a box of reach 1
_FLOOR = 1e-20  # below it, rounding alone favours the origin
_PULLED_FROM = 10


@dataclass(frozen=True)
class OriginPull:
    """Geometric means of the best values on a sphere whose minimum is 0."""

    at_origin: float
    elsewhere: float
    random_search: float

    @property
    def ratio(self) -> float:
        """About 1 if the optimizer does not care where the origin is."""
        return self.elsewhere / self.at_origin

    @property
    def pulled(self) -> bool:
        return self.ratio >= _PULLED_FROM

    def __str__(self) -> str:
        verdict = "Drawn to the origin" if self.pulled else "No pull towards the origin"
        text = (
            f"{verdict}: on a sphere it reaches {self.at_origin:.2g} with the optimum at the origin, and "
            f"{self.elsewhere:.2g} with it elsewhere. Random search reaches {self.random_search:.2g}."
        )
        return f"{text} Judge it on shifted functions only." if self.pulled else text


def origin_pull(optimizer: Any, *, budget: int = 600, runs: int = 5) -> OriginPull:
    """Solve one problem in two systems of coordinates, with the same seeds.

    The box moves with the optimum, so a rule that uses only differences of points gives equal results.
    """

    def typical(searcher: Any, middle: Floats) -> float:
        def sphere(points: Floats) -> Floats:
            return ((points - (middle + _OPTIMUM)) ** 2).sum(axis=1)

        bounds = np.column_stack([middle - 1, middle + 1])
        best = [
            minimize(sphere, bounds, searcher, budget=budget, seed=seed, vectorized=True).fun
            for seed in range(runs)
        ]
        return float(np.exp(np.log(np.maximum(best, _FLOOR)).mean()))

    centred = np.zeros_like(_OPTIMUM)
    return OriginPull(typical(optimizer, -_OPTIMUM), typical(optimizer, centred), typical("random", centred))
