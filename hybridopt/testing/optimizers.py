"""The promises of an optimizer."""

from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from hybridopt.i18n import tr
from hybridopt.protocols import Optimizer, Problem, Proposals
from hybridopt.registry import resolve
from hybridopt.search.constraints import feasible_first
from hybridopt.search.driver import Driver
from hybridopt.space import Choice, Floats, Integer, Real, Space
from hybridopt.testing.promises import Promise, require, same, seeded

_BATCHES = 25  # a run is left after these, so that an optimizer that thinks long about each point stays cheap
_PROBLEM = Problem(np.array([-3.0, 1.0, -8.0]), np.array([5.0, 2.5, -0.5]), budget=1000)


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


def _nan_costs(optimizer: Optimizer) -> None:
    _run(_WithoutNaN(optimizer), lambda points: np.where(points[:, 0] > 0, _bowl(points), np.nan))
    _run(_WithoutNaN(optimizer), lambda points: np.full(len(points), np.nan))


def _flat_costs(optimizer: Optimizer) -> None:
    _run(_WithoutNaN(optimizer), lambda points: np.zeros(len(points)))
    _run(_WithoutNaN(optimizer), lambda points: np.ones(len(points)))


def _negative_costs(optimizer: Optimizer) -> None:
    _run(_WithoutNaN(optimizer), lambda points: _bowl(points) - 40)  # both signs at first


def _huge_costs(optimizer: Optimizer) -> None:
    _run(_WithoutNaN(optimizer), lambda points: feasible_first(_bowl(points), points[:, 0].clip(min=0)))


def _tunable(optimizer: Any) -> None:
    space = Space(optimizer.tunable(150))
    for settings in space.records(np.array([space.lower, space.upper])):
        _run(resolve("optimizer", optimizer, **settings), batches=3)


PROMISES = (
    Promise("shapes", "It yields (count, dimension) arrays, for any number and kind of variables.", _shapes),
    Promise("budget", "It works on any budget from 1, and can be stopped after any batch.", _budget),
    Promise("repeatability", "The same seed gives the same points.", _repeatability),
    Promise("nan-costs", "It goes on when some or all evaluations fail, which it hears as +inf.", _nan_costs),
    Promise("flat-costs", "It goes on when all costs are equal, or zero.", _flat_costs),
    Promise("negative-costs", "It goes on when costs are negative.", _negative_costs),
    Promise("huge-costs", "It goes on at costs near 1e130, which mark infeasible points.", _huge_costs),
    Promise(
        "tunable",
        "The ends of the ranges in `tunable` are valid settings.",
        _tunable,
        applies=lambda optimizer: hasattr(optimizer, "tunable"),
    ),
)
