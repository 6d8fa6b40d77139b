"""Measures what docs/compare.md reports, and prints it as Markdown.

    python tests/benchmarks/comparison.py TABLE.xlsx
    python tests/benchmarks/comparison.py TABLE.xlsx --only speed --runs 2 --budget 8      # a quick look

TABLE.xlsx is a table of about 100 rows. The timings need a machine that is otherwise idle.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from importlib.resources import files
from pathlib import Path

import numpy as np
import pandas as pd
from harness import heading, row
from scipy import stats

import hybridopt
from hybridopt.reports.cells import format_cell

OPTIMIZERS, MODELS = "woa,nrbo,dbo,idbo,ga-sa", "dbn,bp,wnn"
SMALL = (
    "bench --opt woa --functions 1 --runs 3",
    "bench --opt woa,dbo --runs 5 --budget 1000",
    "compare --opt woa --runs 3 --budget 4 --effort quick",
)


def markdown(header, rows):
    heading(*header)
    for cells in rows:
        row(*map(format_cell, cells))
    print(flush=True)


def concrete_rows():
    return pd.read_csv(files("hybridopt") / "data" / "concrete.csv")


def run_command(*words, verb="compare"):
    """The JSON of a whole command, from a cold process to the finished report, and its wall time."""
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "hybridopt", verb, *map(str, words), "--out", folder, "--json"]
        began = time.perf_counter()
        output = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
        return json.loads(output), time.perf_counter() - began


def show_result(summary):
    """Mean ± SD, an optimizer to a row and a model to a column."""
    cells = {}
    for result in summary["results"]:
        marks = "".join(
            mark
            for reference, mark in (("untuned", " u"), ("random", " r"))
            for contrast in summary["contrasts"]
            if (contrast["a"], contrast["b"]) == (result["method"], f"{reference}-{result['model']}")
            and contrast["finding"] == "better"
        )
        cell = f"{format_cell(result['mean'])} ± {format_cell(result['std'])}{marks}"
        cells.setdefault(result["opt"], {})[result["model"]] = cell
    models = list(cells["untuned"])
    markdown([summary["measure"], *models], [[opt, *own.values()] for opt, own in cells.items()])
    print("u: shown to be better than untuned; r: shown to be better than random search.\n")
    print(f"> {summary['verdict']}\n", flush=True)


def scale(options):
    return ["--runs", options.runs, *(["--budget", options.budget] if options.budget else [])]


def speed(options):
    words = [options.table, "--opt", OPTIMIZERS, "--model", MODELS, *scale(options)]
    run_command(options.table, "--opt", "woa", "--model", MODELS, "--runs", 1, "--budget", 8)  # compiles
    two, two_seconds = run_command(*words, "--jobs", 2)
    print(f"## {options.table.name}: 5 optimizers x 3 models x {options.runs} runs\n")
    show_result(two)
    overhead = two["seconds"]["storage"] + two["seconds"]["statistics"]
    rows = [
        ["Two workers, seconds", two_seconds],
        ["Storage and statistics, %", 100 * overhead / two_seconds],
    ]
    if not options.no_ratio:
        one, one_seconds = run_command(*words, "--jobs", 1)
        same = [result["scores"] for result in one["results"]] == [r["scores"] for r in two["results"]]
        rows += [
            ["One worker, seconds", one_seconds],
            ["Speed-up", one_seconds / two_seconds],
            ["Speed-up, without start-up and report", one["seconds"]["total"] / two["seconds"]["total"]],
            ["The same scores", same],
        ]
    markdown(["Figure", "Measured"], rows)


def concrete(options):
    words = ["--opt", options.concrete_opt, "--model", options.concrete_model, *scale(options)]
    summary, seconds = run_command(*words)
    print(f"## concrete.csv: {' '.join(map(str, words))} ({seconds:.0f} s)\n")
    show_result(summary)


def small(options):
    """Where the time goes when the runs are short. The median of three processes, by their wall time."""
    print("## Small studies")
    heading("Command", "Runs", "Seconds in all", "In the study", "Of which storage")
    for line in SMALL:
        verb, *words = line.split()
        summary, wall = sorted((run_command(*words, verb=verb) for _ in range(3)), key=lambda one: one[1])[1]
        seconds = wall, summary["seconds"]["total"], summary["seconds"]["storage"]
        row(f"`{line}`", summary["fresh_runs"], *(f"{one:.1f}" for one in seconds))


class Reseeded:
    """The same optimizer under other seeds."""

    def __init__(self, optimizer):
        self.optimizer = optimizer

    def search(self, problem, rng):
        return self.optimizer.search(problem, rng.spawn(1)[0])


def false_positives(options):
    """Each comparison has 80 rows of concrete to itself, and ten overlapping splits of them."""
    rows, woa, found = concrete_rows(), hybridopt.get_optimizer("woa"), []
    for seed in range(options.comparisons):
        comparison = hybridopt.compare(
            rows.sample(80, random_state=seed),
            {"woa": woa, "again": Reseeded(woa)},
            hybridopt.get_model("bp", hidden=(3,), trainer="adam", epochs=20),
            search="weights",
            budget=24,
            effort="quick",
            baseline="woa",
            seed=seed,
            jobs=1,
            winner_model=False,
        )
        contrast = next(c for c in comparison.contrasts if (c.a, c.b) == ("again-bp", "woa-bp"))
        scores = {result.opt: result.scores for result in comparison.results}
        plain = stats.ttest_rel(scores["again"], scores["woa"]).pvalue
        found.append([contrast.significant, contrast.p_raw < 0.05, plain < 0.05])
    print(f"## WOA against itself under other seeds, in {options.comparisons} comparisons\n")
    tests = "As reported", "Without Holm's correction", "A plain paired t-test"
    markdown(["Test", "Differences found"], zip(tests, np.sum(found, axis=0).tolist(), strict=True))


def true_differences(options):
    models = {"bp": "bp", "weak": hybridopt.get_model("bp", hidden=(1,), epochs=2)}
    networks = hybridopt.compare(
        None, "woa", models, search="weights", budget=100, baseline="weak", jobs=1, winner_model=False
    )
    sphere = hybridopt.bench("dbo,idbo", functions="sphere", baseline="idbo", jobs=1)
    wanted = {("untuned-bp", "untuned-weak"), ("dbo", "idbo")}
    print("## Differences that must be found\n")
    markdown(
        ["Method", "Against", "On", "Difference", "From", "To", "p", "Finding"],
        [
            [c.a, c.b, c.problem, c.effect, c.low, c.high, c.p, c.finding]
            for c in (*networks.contrasts, *sphere.contrasts)
            if (c.a, c.b) in wanted
        ],
    )


PARTS = {
    "speed": speed,
    "concrete": concrete,
    "null": false_positives,
    "power": true_differences,
    "small": small,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("table", type=Path, nargs="?", help="for speed")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--runs", type=int, default=10, help="of speed and concrete")
    parser.add_argument("--budget", type=int, help="of speed and concrete, in place of the default")
    parser.add_argument("--no-ratio", action="store_true", help="skip speed's run on one worker")
    parser.add_argument("--concrete-opt", default="woa,nrbo,dbo")
    parser.add_argument("--concrete-model", default="bp")
    parser.add_argument("--comparisons", type=int, default=200, help="of null")
    arguments = parser.parse_args()
    if "speed" in arguments.only and not arguments.table:
        parser.error("speed needs a TABLE")
    for part in arguments.only:
        PARTS[part](arguments)
