"""What a comparison is made of: arms (the methods), blocks (the problems) and the runs that join them."""

import json
from collections.abc import Sequence
from dataclasses import dataclass, field
from threading import Event
from typing import Any, Protocol

import numpy as np

from hybridopt.errors import InputError, describe_exception
from hybridopt.protocols import Optimizer
from hybridopt.registry import resolve
from hybridopt.search.blas import ONE_BLAS_THREAD
from hybridopt.search.seeds import stream
from hybridopt.space import Floats
from hybridopt.studies.options import StudyOptions

UNTUNED, RANDOM = "untuned", "random"

# What is kept of a run, as JSON values: `score` (lower is better), `evaluations`, `curve`, `seconds` and
# whatever its block adds; or else `error`. The ledger adds `versions`.
Outcome = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Arm:
    """One method: an optimizer or, on data, an optimizer with a model."""

    opt: str
    optimizer: Optimizer | None  # None for an untuned model
    budget: int
    settings: dict[str, Any]  # all that is its own and can change its results
    model: str | None = None
    plan: Any = None  # on data: the `Plan`, whose own optimizer is ignored

    @property
    def label(self) -> str:
        return f"{self.opt}-{self.model}" if self.model else self.opt

    @property
    def is_control(self) -> bool:
        return self.opt in (UNTUNED, RANDOM)


@dataclass(frozen=True, eq=False)
class Job:
    """One run of one arm on one block."""

    block: int
    arm: Arm
    run: int  # from 1
    tuned: dict[str, Any] = field(default_factory=dict)  # settings that replace the optimizer's own
    for_tuning: bool = False

    def optimizer(self) -> Optimizer:
        return resolve("optimizer", self.arm.optimizer, **self.tuned)

    def seed(self, base: int) -> int:
        """The same for every arm, and unrelated between tuning and scoring."""
        return int(stream(base, "tuning run" if self.for_tuning else "run", self.run).integers(2**31))


class Block(Protocol):
    """A table or a test function."""

    @property
    def name(self) -> str: ...

    @property
    def key(self) -> str:
        """Names it in the stored study."""

    def run(self, job: Job, stop: Event | None) -> Outcome: ...


@dataclass(frozen=True, eq=False)
class Experiment:
    """A comparison that has been checked and is ready to run."""

    blocks: Sequence[Block]
    arms: Sequence[Arm]
    pairs: Sequence[tuple[str, str]]  # the planned contrasts: an arm's label, and its reference's
    options: StudyOptions
    identity: dict[str, Any]  # all that the arms share and that can change their results
    measure: str  # what a score is
    summary: str  # the whole set-up in a sentence
    versions: dict[str, str]
    overlap: float | None = None  # on data: test rows / training rows
    floor: float | None = None  # scores below this count as equal; None if scores can be negative
    twins: dict[str, str] = field(default_factory=dict)  # blocks that are only shown beside another one
    caveat: str = ""  # belongs to the verdict
    reading: Sequence[str] = ()  # how the tables were read and split
    notes: Sequence[str] = ()

    @property
    def on_data(self) -> bool:
        return self.overlap is not None

    @property
    def judged(self) -> list[int]:
        """The places of the blocks that ranks and verdicts rest on."""
        return [place for place, block in enumerate(self.blocks) if block.name not in self.twins.values()]

    def key(self, job: Job) -> str:
        return json.dumps([self.blocks[job.block].key, job.arm.label, job.run, job.tuned], sort_keys=True)


def execute(blocks: Sequence[Block], job: Job, stop: Event | None = None) -> Outcome:
    """Do one run. Whatever goes wrong in it costs only this run."""
    try:
        with ONE_BLAS_THREAD:
            return blocks[job.block].run(job, stop)
    except (Exception, SystemExit) as error:
        return {"error": describe_exception(error), "wrong_input": isinstance(error, InputError)}


def checkpoints(evaluations: int) -> np.ndarray:
    """The evaluation counts at which a convergence curve is kept: the first, and each 1% of the budget."""
    return np.unique(np.maximum(1, np.arange(101) * evaluations // 100))


def thin_curve(best: Floats) -> list[float | None]:
    """The best cost so far at each checkpoint; None while every evaluation has failed."""
    return [float(cost) if np.isfinite(cost) else None for cost in best[checkpoints(len(best)) - 1]]


def runs_in_words(count: int) -> str:
    return "1 run" if count == 1 else f"{count} runs"
