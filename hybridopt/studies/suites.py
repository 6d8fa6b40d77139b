"""Test functions as the blocks of a comparison: the classic ones, BBOB, or the user's own."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from threading import Event
from typing import Any

import numpy as np

from hybridopt.errors import InputError
from hybridopt.i18n import tr
from hybridopt.search.minimize import minimize
from hybridopt.search.seeds import stream
from hybridopt.space import Floats
from hybridopt.studies.classic import CLASSIC
from hybridopt.studies.experiment import Job, Outcome, thin_curve
from hybridopt.studies.lineup import listed

TARGETS = np.logspace(2, -8, 51)
TUNING_INSTANCES = 10_000  # BBOB instances above this are kept for --tune

BBOB_NAMES = listed(
    "sphere ellipsoid rastrigin bueche-rastrigin linear-slope attractive-sector step-ellipsoid rosenbrock "
    "rosenbrock-rotated ellipsoid-rotated discus bent-cigar sharp-ridge different-powers rastrigin-rotated "
    "weierstrass schaffers-10 schaffers-1000 griewank-rosenbrock schwefel gallagher-101 gallagher-21 "
    "katsuura lunacek"
)


@dataclass(frozen=True)
class Objective:
    function: Callable[[Any], Any]
    bounds: Any
    minimum: float | None
    vectorized: bool = True


@dataclass(frozen=True, eq=False)
class FunctionBlock:
    """A run's score is the lowest value that it found, less the minimum if that is known."""

    name: str
    seed: int

    @property
    def key(self) -> str:
        return self.name

    def objective(self, job: Job) -> Objective:
        raise NotImplementedError

    def run(self, job: Job, stop: Event | None) -> Outcome:
        objective, budget, seed = self.objective(job), job.arm.budget, job.seed(self.seed)
        began = time.perf_counter()
        found = minimize(
            objective.function,
            objective.bounds,
            job.optimizer(),
            budget=budget,
            seed=int(stream(seed, self.name).integers(2**63)),  # so that the functions' runs are independent
            vectorized=objective.vectorized,
        )
        best, reached = found.history, {}
        if objective.minimum is not None:
            best = np.maximum(best - objective.minimum, 0)
            stages = best[[max(1, budget // 4) - 1, max(1, budget // 2) - 1, -1]]
            reached = {"targets": (stages[:, None] <= TARGETS).mean(axis=1).tolist()}
        return {
            "score": float(best[-1]),
            "evaluations": found.nfev,
            "seconds": time.perf_counter() - began,
            "seed": seed,
            "curve": thin_curve(best),
            "curve_length": len(best),
            **reached,
        }


@dataclass(frozen=True, eq=False)
class ClassicBlock(FunctionBlock):
    number: int
    dimension: int
    shifted: bool

    def objective(self, job: Job) -> Objective:
        """Each run has a shift of its own. A function whose optimum is off-centre moves with its box."""
        classic = CLASSIC[self.number - 1]
        size = classic.dimension or self.dimension
        low, high = np.broadcast_to(classic.low, size), np.broadcast_to(classic.high, size)
        rng = stream(job.seed(self.seed), "shift", self.number)
        shift = self.shifted * rng.uniform(0.1, 0.3, size) * rng.choice([-1, 1], size) * (high - low)

        def function(x: Floats) -> Floats:
            values = classic.formula(x - shift)
            return values + rng.random(len(x)) if classic.noisy else values

        bounds = np.column_stack([low, high]) + (0 if classic.centred else shift[:, None])
        return Objective(function, bounds, classic.minimum * (1 if classic.dimension else size))


@dataclass(frozen=True, eq=False)
class BbobBlock(FunctionBlock):
    number: int
    dimension: int
    instances: tuple[int, ...]  # empty: run 1 takes instance 1, and so on

    def objective(self, job: Job) -> Objective:
        ioh = import_ioh()
        instance = self.instances[(job.run - 1) % len(self.instances)] if self.instances else job.run
        if job.for_tuning:
            instance = TUNING_INSTANCES + job.run
        problem = ioh.get_problem(self.number, instance, self.dimension, ioh.ProblemClass.BBOB)
        return Objective(lambda x: problem(x.tolist()), [(-5, 5)] * self.dimension, problem.optimum.y)


@dataclass(frozen=True, eq=False)
class OwnBlock(FunctionBlock):
    given: Objective

    def objective(self, job: Job) -> Objective:
        return self.given


def import_ioh() -> Any:
    try:
        import ioh
    except ImportError:
        raise InputError(tr('The bbob suite needs ioh: run pip install ".[bbob]" in a clone.')) from None
    return ioh
