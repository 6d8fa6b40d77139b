"""Two cores: a whole search beside scikit-learn, and two workers beside one.

python tests/benchmarks/searches.py [peer] [cores]

scikit-learn trains a sample of the very candidates that our search tried, on two processes, and its time
is scaled by epochs to all the distinct ones. mealpy's own time and Python's start are left out of its side.
"""

import statistics
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from fit_peers import sklearn_network
from fits import concrete
from harness import heading, row, timed, use_cores
from joblib import Parallel, delayed

import hybridopt

# What scikit-learn's MLP can also do; WOA searches the layers, epochs and learning rate.
SAME_WORK = "trainer=adam activation=tanh pieces=0 weight_decay=0 target_transform=none schedule=constant"
SAMPLE = 12


def fold_error(settings, fold):
    X, y = (part.astype(np.float32) for part in concrete(824))
    judged = np.arange(len(X)) % 4 == fold
    hidden = tuple(map(int, settings["hidden"].split(",")))
    model = sklearn_network(hidden, int(settings["epochs"]), float(settings["learning_rate"]))
    errors = model.fit(X[~judged], y[~judged]).predict(X[judged]) - y[judged]
    return np.sqrt(np.mean(errors**2))


def peer():
    command = "combine --opt woa --model bp --budget 150 --no-cut --no-warm-start --ensemble 1"
    command += " --out run --overwrite"
    words = [
        sys.executable,
        "-m",
        "hybridopt",
        *command.split(),
        *(f"--set=model.{s}" for s in SAME_WORK.split()),
    ]
    with tempfile.TemporaryDirectory() as folder:
        run = partial(subprocess.run, words, cwd=folder, check=True, capture_output=True)
        ours = statistics.median(timed(run)[0] for _ in range(3))
        sheets = pd.read_excel(Path(folder, "run", "results.xlsx"), None, engine="calamine")
    tried = sheets["history"].drop_duplicates("settings")
    candidates = [dict(pair.split("=") for pair in text.split()) for text in tried["settings"]]
    picks = np.random.default_rng(0).choice(len(candidates), SAMPLE, replace=False)
    with Parallel(2) as pool:
        pool(delayed(fold_error)(candidates[0] | {"epochs": 1}, fold) for fold in range(4))
        seconds, errors = timed(
            lambda: pool(delayed(fold_error)(candidates[i], k) for i in picks for k in range(4))
        )
    epochs = np.array([int(candidate["epochs"]) for candidate in candidates])
    theirs = seconds * epochs.sum() / epochs[picks].sum()
    spread = sheets["predictions"]["compressive_strength_actual"].std()
    print(f"\nA whole search of {len(candidates)} distinct candidates: {ours:.1f} s")
    print(f"scikit-learn: {theirs:.0f} s, {theirs / ours:.0f}x")
    print(f"cv RMSE: {tried['cost'].iloc[picks].mean():.2f}, theirs {np.mean(errors) * spread:.2f}")


def search_seconds(optimizer, model, jobs):
    """From the start of a default run to its last evaluation."""
    ticks, began = {}, time.perf_counter()
    hybridopt.combine(
        None,
        optimizer,
        model,
        jobs=jobs,
        progress=lambda now: ticks.setdefault(now.done, time.perf_counter()),
    )
    return ticks[max(ticks)] - began


def cores():
    heading("Search", "One core, s", "Two cores, s", "Ratio")
    for pair in ("nrbo", "dbn"), ("woa", "bp"):
        hybridopt.combine(None, *pair, budget=8, ensemble=1)
        one, two = np.median([[search_seconds(*pair, jobs) for jobs in (1, 2)] for _ in range(3)], axis=0)
        row("-".join(pair), f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}x")


if __name__ == "__main__":
    use_cores(2)
    for part in sys.argv[1:] or ["peer", "cores"]:
        {"peer": peer, "cores": cores}[part]()
