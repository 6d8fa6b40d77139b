"""The published methods through the command line.

python tests/benchmarks/published.py recipes DATA_FOLDER    the seven recipes on concrete.csv, 3 seeds each
python tests/benchmarks/published.py pairs DATA_FOLDER      every optimizer, model and search; and yacht.csv
"""

import json
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from click.testing import CliRunner
from harness import heading, row

from hybridopt.cli import main
from hybridopt.defaults import RECIPES

OPTIMIZERS, MODELS = ("woa", "nrbo", "dbo", "idbo", "ga", "ga-sa"), ("dbn", "bp", "wnn")


def combine(data, options):
    """The run's JSON, its test RMSE, and that of the untuned model and of the linear fit."""
    with tempfile.TemporaryDirectory() as folder:
        words = ["combine", str(data), *options.split(), "--jobs", "1", "--out", folder, "--json"]
        run = json.loads(CliRunner().invoke(main, words, catch_exceptions=False).stdout)
    target = run["targets"][0]
    return run, *(metrics[target]["test"]["rmse"] for metrics in (run["metrics"], *run["baselines"].values()))


def recipes(folder):
    heading("Recipe", "Test RMSE", "Untuned", "Linear fit", "Random starts as good")
    for name in RECIPES:
        runs, *errors = zip(
            *(combine(folder / "concrete.csv", f"--recipe {name} --seed {s}") for s in range(3)), strict=True
        )
        starts = [run["start_comparison"] for run in runs if run["start_comparison"]]
        as_good = sum(s["random_starts_as_good"] for s in starts), sum(s["random"]["starts"] for s in starts)
        row(
            f"`{name}`", *(f"{np.mean(e):.2f}" for e in errors), "{} of {}".format(*as_good) if starts else ""
        )


def pairs(folder):
    heading("Data", "Options", "Model", *OPTIMIZERS, "Linear fit")
    cases = [
        ("yacht", ""),
        ("concrete", ""),
        *(("concrete", f"--search {s} --effort quick --budget 12") for s in ("weights", "both")),
    ]
    for (name, options), model in product(cases, MODELS):
        runs = [
            combine(folder / f"{name}.csv", f"--opt {opt} --model {model} {options}") for opt in OPTIMIZERS
        ]
        row(name, options or "defaults", model, *(f"{run[1]:.2f}" for run in runs), f"{runs[0][3]:.2f}")


if __name__ == "__main__":
    {"recipes": recipes, "pairs": pairs}[sys.argv[1]](Path(sys.argv[2]))
