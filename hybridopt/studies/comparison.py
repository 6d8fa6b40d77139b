"""The result of `compare` and `bench`, for its callers to show."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hybridopt.studies.experiment import Experiment, Outcome

if TYPE_CHECKING:
    from hybridopt.studies.tuner import Tuning
    from hybridopt.trained.model import TrainedModel

COMPARISON_FORMAT_VERSION = 1

NO_DIFFERENCE = "no difference found"
TOO_FEW_RUNS, TOO_FEW_PROBLEMS, TOO_FEW_ROWS = "too few runs", "too few problems", "too few test rows"


@dataclass(frozen=True)
class Result:
    """One method on one problem. The figures are over the runs that have a score."""

    problem: str
    method: str
    opt: str
    model: str | None
    scores: list[float | None]  # one per run, lower is better; None where it failed
    mean: float | None
    std: float | None
    median: float | None
    best: float | None
    rank: int | None  # among the methods whose status is "ok"
    seconds: float | None  # the median run
    evaluations: int  # per run
    status: str  # "ok", "dropped" (by the race) or "failed" (in at least one run)
    error: str | None
    outcomes: list[Outcome] = field(repr=False)  # all that is kept of each run


@dataclass(frozen=True)
class Contrast:
    """Method `a` against `b`. Within a problem the effect is a - b; across problems it is a / b."""

    a: str
    b: str
    problem: str | None  # None: across all the problems
    test: str | None  # None if none could be made
    count: int  # of runs, or of problems
    effect: float | None
    low: float | None  # of the effect's 95% interval, which is not widened for the number of contrasts
    high: float | None
    relative: float | None  # the effect as a change of b's score: -0.1 is 10% lower
    p_raw: float | None
    p: float | None  # after Holm's correction
    significant: bool
    finding: str  # "better", "worse", NO_DIFFERENCE, one of the TOO_FEW, "dropped" or "failed"
    ties: int = 0  # across problems: those where both score the same, which the test leaves out
    more_needed: int = 0  # runs or problems, if they are too few to tell


@dataclass(frozen=True)
class Ranking:
    """The methods that finished every run, across several problems."""

    mean_ranks: dict[str, float]  # best first
    friedman_p: float | None
    critical_difference: float
    more_for_friedman: int = 0  # problems, if they are too few for that test to tell
    more_for_nemenyi: int = 0


@dataclass(eq=False, repr=False)
class Comparison:
    experiment: Experiment
    runs: int
    results: list[Result]
    contrasts: list[Contrast]
    ranking: Ranking | None
    winner: str | None  # the best on average; the verdict says whether that means anything
    verdict: str
    notes: list[str]
    targets: dict[str, dict[str, float]]  # on functions: [method]["quarter" | "half" | "full"] of the budget
    tuning: list[Tuning] = field(default_factory=list)
    models: dict[str, TrainedModel] = field(default_factory=dict)  # the winner's, by table
    model_files: list[Path] = field(default_factory=list)
    fresh_runs: int = 0  # made by this call; the others were stored already
    seconds: dict[str, float] = field(default_factory=dict)  # total, storage and statistics

    def __repr__(self) -> str:
        return f"<Comparison of {len(self.experiment.arms)} methods. {self.verdict}>"

    @property
    def stopped(self) -> bool:
        return self.runs < self.experiment.options.runs

    @property
    def problems(self) -> list[str]:
        """The names of the tables or functions that the verdict rests on."""
        return [self.experiment.blocks[place].name for place in self.experiment.judged]

    @property
    def model(self) -> TrainedModel | None:
        """The winner's model for the first table."""
        return next(iter(self.models.values()), None)

    def results_on(self, problem: str) -> list[Result]:
        return [result for result in self.results if result.problem == problem]

    def summary(self) -> dict[str, Any]:
        """The comparison as JSON values."""
        experiment = self.experiment
        return {
            "format_version": COMPARISON_FORMAT_VERSION,
            "measure": experiment.measure,
            "runs": self.runs,
            "results": [
                {name: value for name, value in vars(result).items() if name != "outcomes"}
                for result in self.results
            ],
            "contrasts": list(map(asdict, self.contrasts)),
            "ranking": asdict(self.ranking) if self.ranking else None,
            "targets": self.targets,
            "tuning": list(map(asdict, self.tuning)),
            "winner": self.winner,
            "verdict": self.verdict,
            "notes": self.notes,
            "settings": experiment.identity,
            "methods": {arm.label: arm.settings for arm in experiment.arms},
            "versions": experiment.versions,
            "fresh_runs": self.fresh_runs,
            "seconds": self.seconds,
        }
