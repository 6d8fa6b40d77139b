"""The published methods, on concrete.csv, energy.csv and yacht.csv.

python tests/benchmarks/published.py recipes DATA_FOLDER    the recipes, or those named next, on three tables
python tests/benchmarks/published.py solved DATA_FOLDER     the output layer, solved or searched
python tests/benchmarks/published.py pairs DATA_FOLDER      every optimizer, model and search
"""

import sys
from itertools import product
from pathlib import Path

import numpy as np
from harness import heading, row

import hybridopt
from hybridopt.defaults import RECIPES

OPTIMIZERS, MODELS = ("woa", "nrbo", "dbo", "idbo", "ga", "ga-sa"), ("dbn", "bp", "wnn")
TABLES = {"concrete": {}, "energy": {"target": "heating_load", "ignore": "cooling_load"}, "yacht": {}}
SEEDS = range(100, 120)  # the recipes' settings were chosen on seeds below 100
RUNS = {"woa-dbn-cv": 3, "nrbo-dbn": 3, "dbo-bp": 20, "idbo-bp": 20}  # else 8; slow runs, and small gains


def combine(data, options):
    """The run's record of its starts, its test RMSE, and that of the untuned model and of the linear fit."""
    run = hybridopt.combine(data, jobs=1, **options)
    target = run.model.targets[0]
    scores = run.metrics, *run.baselines.values()
    return run.start_comparison, *(metrics[target]["test"]["rmse"] for metrics in scores)


def recipes(folder, *names):
    heading("Recipe", "Seeds", *TABLES, "Ratio", "Random starts as good")
    for name in names or RECIPES:
        seeds = SEEDS[: RUNS.get(name, 8)]
        row(f"`{name}`", len(seeds), *against_untuned(folder, {"recipe": name}, seeds))


def solved(folder):
    heading("Model", "Output layer", *TABLES, "Ratio", "Random starts as good")
    for model, solve in product(MODELS, (False, True)):
        options = {
            "model": model,
            "search": "weights",
            "optimizer": "dbo",
            "settings": {"model.solve_output": solve},
        }
        row(f"`{model}`", "solved" if solve else "searched", *against_untuned(folder, options, SEEDS[:4]))


def against_untuned(folder, options, seeds):
    """Each table's mean test RMSE, tuned and untuned; the ratios' geometric mean; the random starts."""
    means, starts = [], []
    for table, columns in TABLES.items():
        runs = [combine(folder / f"{table}.csv", options | columns | {"seed": seed}) for seed in seeds]
        means.append(np.mean([errors[:2] for _, *errors in runs], axis=0))
        starts += [compared for compared, *_ in runs if compared]
    ratio = np.exp(np.mean([np.log(tuned / untuned) for tuned, untuned in means]))
    as_good = sum(s["random_starts_as_good"] for s in starts), sum(s["random"]["starts"] for s in starts)
    cells = [f"{tuned:#.3g} ({untuned:#.3g})" for tuned, untuned in means]
    return *cells, f"{ratio:.2f}", "{} of {}".format(*as_good) if starts else ""


def pairs(folder):
    heading("Data", "Options", "Model", *OPTIMIZERS, "Linear fit")
    cases = [
        ("yacht", {}),
        ("concrete", {}),
        *(("concrete", {"search": s, "effort": "quick", "budget": 12}) for s in ("weights", "both")),
    ]
    for (name, options), model in product(cases, MODELS):
        runs = [
            combine(folder / f"{name}.csv", {"optimizer": opt, "model": model, **options})
            for opt in OPTIMIZERS
        ]
        row(name, options or "defaults", model, *(f"{run[1]:.2f}" for run in runs), f"{runs[0][3]:.2f}")


if __name__ == "__main__":
    {"recipes": recipes, "solved": solved, "pairs": pairs}[sys.argv[1]](Path(sys.argv[2]), *sys.argv[3:])
