"""The options of a comparison. The library's keywords and the CLI's flags both come from these records."""

from typing import Literal

from hybridopt.options import MAX_BUDGET, RunOptions
from hybridopt.settings import Settings, setting

MAX_RUNS = 1000


class StudyOptions(Settings):
    """What `compare` and `bench` share."""

    runs: int = setting(default=10, ge=1, le=MAX_RUNS, description="Runs of each method.")
    baseline: str | None = setting(
        default=None, description="Also test against this optimizer, model or pair, such as dbo or dbo-bp."
    )
    tune: int = setting(
        default=0, ge=0, le=1000, description="First let Optuna try this many settings of each optimizer."
    )
    race: bool = setting(default=False, description="Drop clearly beaten methods early.")
    jobs: int | None = setting(
        default=None,
        ge=1,
        le=1024,
        description="Processes to use; the result is the same. Default: all cores.",
    )
    scheduler: str | None = setting(default=None, description="Run on the Dask cluster at this address.")
    storage: str | None = setting(
        default=None, description="Keep the study at this database URL. Default: study.db in the folder."
    )


class CompareOptions(StudyOptions, RunOptions):
    """A run's options, with our own aids to the search switched off. Every pair gets the same."""

    budget: int | None = setting(
        default=None,
        ge=1,
        le=MAX_BUDGET,
        description="Evaluations per run. Default: 40, 200 with a mask of inputs, or 1500 of weights.",
    )
    effort: Literal["quick", "normal", "thorough"] = setting(
        default="normal", description="Scales the default budget, and the work of one fit."
    )
    ensemble: int | None = setting(default=1, ge=1, le=50, description="Most candidates to blend.")
    warm_start: bool = setting(default=False, description="Begin each search with the model's suggestions.")
    cut: bool = setting(default=False, description="Drop hopeless candidates after half of their folds.")
    winner_model: bool = setting(default=True, description="Train the winner on all the rows, and save it.")


# A search that ends by the clock, or early, has not had the same budget as the others.
NOT_FOR_COMPARE = "time_limit", "stop_after"


class BenchOptions(StudyOptions):
    """How optimizers are compared on test functions."""

    baseline: str | None = setting(
        default=None, description="Test against this optimizer, besides random search. Default: the first."
    )
    functions: str | None = setting(
        default=None, description="The suite's functions to use, such as 1-7,10 or sphere. Default: all."
    )
    dim: int = setting(default=10, ge=1, le=1000, description="Variables, where a function leaves that open.")
    budget: int | None = setting(
        default=None, ge=1, le=MAX_BUDGET, description="Evaluations per run. Default: 500 x dim."
    )
    population: int | None = setting(default=None, ge=1, description="Every optimizer's population.")
    iterations: int | None = setting(
        default=None, ge=1, le=100_000, description="Generations of the population; it sets the budget."
    )
    instances: str | None = setting(
        default=None,
        description="The BBOB instances that the runs take in turn, such as 6-10. Default: 1 up.",
    )
    shift: bool = setting(default=True, description="Move the classic functions' optima off the origin.")
    vectorized: bool = setting(default=False, description="Your function takes (points, variables) at once.")
    seed: int = setting(default=0, ge=0, description="The same settings and seed give the same result.")
