"""Lagged models beside "repeat the last value", on the last 20% of two real series.

    python tests/benchmarks/series.py DATA_FOLDER [--seeds 3] [--jobs N]

The folder holds debutanizer.csv, chlorophyll.csv and splits/chlorophyll_interpolated_rows.txt. Test rows
whose target was interpolated by the data's source are left out of every score.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import hybridopt
from hybridopt.options import DataOptions
from hybridopt.tuning.dataset import prepare

TARGETS = {"debutanizer": "butane", "chlorophyll": "chla"}
LAGS, HORIZONS = 3, (0, 7)


def scores(folder, name, horizon, seeds, jobs):
    data, options = folder / f"{name}.csv", {"target": TARGETS[name], "lags": LAGS}
    frame = pd.read_csv(data)
    task = prepare(data, DataOptions(**options, horizon=horizon))
    rows = np.arange(len(frame))[-len(task.test) :]
    if name == "chlorophyll":
        listed = (folder / "splits" / "chlorophyll_interpolated_rows.txt").read_text(encoding="utf-8")
        measured = ~np.isin(rows, [int(row) for row in listed.split()])
    else:
        measured = np.ones(len(rows), dtype=bool)
    series = frame[TARGETS[name]].to_numpy()
    actual = series[rows]

    def rmse(predicted):
        return np.sqrt(np.mean((np.ravel(predicted) - actual)[measured] ** 2))

    errors, coverage = [], []
    for seed in range(seeds):
        run = hybridopt.combine(data, "nrbo", "bp", **options, horizon=horizon, seed=seed, jobs=jobs)
        _, _, _, predicted, low, high = run.predictions.query("part == 'test'").to_numpy().T
        errors.append(rmse(predicted.astype(float)))
        coverage.append(((low <= actual) & (actual <= high))[measured].mean())
    repeated = rmse(series[rows - max(horizon, 1)])
    linear = rmse(LinearRegression().fit(task.train.X, task.train.y).predict(task.test.X))
    spread = f" ({min(errors):#.3g} to {max(errors):#.3g})" if seeds > 1 else ""
    return (
        f"| {name} | {horizon} | {measured.sum()} | {repeated:#.3g} | {linear:#.3g} | "
        f"{np.mean(errors):#.3g}{spread} | {np.mean(coverage):.0%} |"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int)
    arguments = parser.parse_args()
    print("| Series | Horizon | Test rows | Last value | Linear fit | `nrbo` + `bp` | 90% coverage |")
    print("|---" * 7 + "|")
    for name in TARGETS:
        for horizon in HORIZONS:
            print(scores(arguments.folder, name, horizon, arguments.seeds, arguments.jobs), flush=True)
