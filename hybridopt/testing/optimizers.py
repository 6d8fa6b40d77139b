"""The promises of an optimizer, and its pull towards the origin, which flatters it on test functions."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np

from hybridopt.defaults import RANDOM
from hybridopt.i18n import tr
from hybridopt.protocols import Optimizer, Problem, Proposals, Tunable
from hybridopt.registry import resolve
from hybridopt.search.constraints import feasible_first
from hybridopt.search.driver import Driver
from hybridopt.search.minimize import minimize
from hybridopt.space import Choice, Floats, Integer, Real, Space
from hybridopt.testing.promises import Promise, require, same, seeded

_OPTIMUM = 0.4 * np.sin(np.arange(1, 6))  # from the middle of a box of reach 1
_FLOOR = 1e-20  # below it, rounding alone favours the origin
_PULLED_FROM = 10
_BATCHES = 25  # a run is left after these, so that an optimizer that thinks long about each point stays cheap
_PROBLEM = Problem(np.array([-3.0, 1.0, -8.0]), np.array([5.0, 2.5, -0.5]), budget=1000)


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
        centred, shifted, random = (f"{best:.2g}" for best in astuple(self))
        parts = (
            tr("Drawn to the origin.") if self.pulled else tr("No pull towards the origin."),
            tr(t"On a sphere it reaches {centred} with the optimum at the origin, and {shifted} elsewhere."),
            tr(t"Random search reaches {random}."),
            tr("Judge it on shifted functions only.") if self.pulled else "",
        )
        return str(tr(t"{parts:sentences}"))


def origin_pull(optimizer: Any, *, budget: int = 600, runs: int = 5) -> OriginPull:
    """Solve one problem in two systems of coordinates, with the same seeds.

    The box moves with the optimum, so a rule that uses only differences of points gives equal results.

    Parameters
    ----------
    optimizer : str or Optimizer
        An installed name, or an object.
    budget, runs : int
        The evaluations of one run, and the runs in each system.

    Returns
    -------
    OriginPull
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
    return OriginPull(typical(optimizer, -_OPTIMUM), typical(optimizer, centred), typical(RANDOM, centred))


def _bowl(points: Floats) -> Floats:
    return ((points - 2) ** 2).sum(axis=1)


def _run(
    optimizer: Optimizer,
    objective: Callable[[Floats], Floats] = _bowl,
    problem: Problem = _PROBLEM,
    batches: int = _BATCHES,
) -> Floats:
    """The points that the real driver evaluates."""
    evaluated: list[Floats] = []
    with closing(Driver(optimizer, problem, seeded())) as driver:
        while len(evaluated) < batches and len(driver.costs) < problem.budget:
            evaluated.append(driver.ask())
            driver.tell(objective(evaluated[-1]))
    return np.concatenate(evaluated)


class _WithoutNaN:
    """Sees the proposals before the driver does, whose clip would turn a NaN into the lower bound."""

    def __init__(self, optimizer: Optimizer) -> None:
        self._optimizer = optimizer

    def search(self, problem: Problem, rng: np.random.Generator) -> Proposals:
        with closing(self._optimizer.search(problem, rng)) as proposals:
            try:
                points = next(proposals)
                while True:
                    require(not np.isnan(points).any(), tr("It proposed NaN. Look for 0 / 0 or inf - inf."))
                    points = proposals.send((yield points))
            except StopIteration:
                return


def _shapes(optimizer: Optimizer) -> None:
    mixed = Space([Real(0.1, 10, log=True), Integer(1, 3), Choice(("a", "b", "c")), (0, 1), (-9, 9)])
    _run(optimizer, problem=Problem(np.array([1.0]), np.array([4.0]), 1000))
    starts = np.array([mixed.lower, mixed.upper])
    _run(optimizer, problem=Problem(mixed.lower, mixed.upper, 1000, starts, mixed.kinds, mixed.levels))


def _budget(optimizer: Optimizer) -> None:
    for budget in 1, 2, 7, 61:
        _run(optimizer, problem=replace(_PROBLEM, budget=budget), batches=budget)


def _repeatability(optimizer: Optimizer) -> None:
    require(
        same(_run(optimizer), _run(optimizer)),
        tr("Two searches with one seed differed. Draw only from rng, and keep the state in local variables."),
    )


def _goes_on(*objectives: Callable[[Floats], Floats]) -> Callable[[Optimizer], object]:
    return lambda optimizer: [_run(_WithoutNaN(optimizer), objective) for objective in objectives]


_nan_costs = _goes_on(lambda x: np.where(x[:, 0] > 0, _bowl(x), np.nan), lambda x: np.full(len(x), np.nan))
_flat_costs = _goes_on(lambda x: np.zeros(len(x)), lambda x: np.ones(len(x)))
_negative_costs = _goes_on(lambda x: _bowl(x) - 40)  # both signs at first
_huge_costs = _goes_on(lambda x: feasible_first(_bowl(x), x[:, 0].clip(min=0)))


def _tunable(optimizer: Any) -> None:
    space = Space(optimizer.tunable(150))
    for settings in space.records(np.array([space.lower, space.upper])):
        _run(resolve("optimizer", optimizer, **settings), batches=3)


PROMISES = (
    Promise("shapes", tr("It yields (count, dimension) arrays, for any variables."), _shapes),
    Promise("budget", tr("It works on any budget from 1, and can be stopped after any batch."), _budget),
    Promise("repeatability", tr("The same seed gives the same points."), _repeatability),
    Promise("nan-costs", tr("It goes on when some or all evaluations fail and cost +inf."), _nan_costs),
    Promise("flat-costs", tr("It goes on when all costs are equal, or zero."), _flat_costs),
    Promise("negative-costs", tr("It goes on when costs are negative."), _negative_costs),
    Promise("huge-costs", tr("It goes on at costs near 1e130, which mark infeasible points."), _huge_costs),
    Promise("tunable", tr("The ends of its `tunable` ranges are valid settings."), _tunable, Tunable),
)
