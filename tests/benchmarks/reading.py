"""Time read_table against pandas, and show how its time and memory grow.

python tests/benchmarks/reading.py FOLDER [--write-only] [--only csv|xlsx|frame]

The tables are written to FOLDER once, and reused. Each time is the best of several reads, taken in turns.
"""

import argparse
import time
import tracemalloc
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from hybridopt.tables.io.read import read_table
from hybridopt.tables.io.write import write_table
from hybridopt.tables.matching import match_columns

FILES = [
    ("numbers", 125_000, "csv"),
    ("numbers", 250_000, "csv"),
    ("numbers", 500_000, "csv"),
    ("mixed", 500_000, "csv"),
    ("numbers", 12_500, "xlsx"),
    ("numbers", 25_000, "xlsx"),
    ("numbers", 50_000, "xlsx"),
]


def make_frame(kind, rows):
    """Ten columns. A mixed table has times in the first and five categories in the second."""
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(50, 20, (rows, 10)).round(4)).add_prefix("x")
    if kind == "mixed":
        frame["x0"] = pd.date_range("2020-01-01", periods=rows, freq="min")
        frame["x1"] = rng.choice(["steel", "iron", "copper", "zinc", "tin"], rows)
    return frame


def best_times(calls, repeats):
    times = np.empty((repeats, len(calls)))
    for repeat, place in np.ndindex(times.shape):
        start = time.perf_counter()
        calls[place]()
        times[repeat, place] = time.perf_counter() - start
    return times.min(axis=0)


def peak_megabytes(call):
    """Of Python and NumPy; the parsers' own buffers are not seen."""
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def time_file(path, kind):
    if path.suffix == ".csv":
        peer = partial(pd.read_csv, path, parse_dates=["x0"] if kind == "mixed" else None)
    else:
        peer = partial(pd.read_excel, path, engine="openpyxl")
    ours = partial(read_table, path)
    mine, theirs = best_times([ours, peer], 7 if path.suffix == ".csv" else 2)
    print(
        f"{path.name:22} {mine:.3f} s, pandas {theirs:.3f} s, ratio {mine / theirs:.2f}, "
        f"peak {peak_megabytes(ours):.0f} MB"
    )


def time_frame(rows):
    frame = make_frame("numbers", rows)
    wanted = list(map(read_table(frame).column, frame))
    (seconds,) = best_times([lambda: match_columns(read_table(frame), wanted, by_name=True)], 50)
    print(f"DataFrame of {rows} rows, read and matched: {seconds * 1000:.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--write-only", action="store_true")
    parser.add_argument("--only", choices=["csv", "xlsx", "frame"])
    arguments = parser.parse_args()
    for kind, rows, ending in FILES:
        path = arguments.folder / f"{kind}_{rows}.{ending}"
        if not path.exists():
            write_table(make_frame(kind, rows), path)
        if not arguments.write_only and arguments.only in (None, ending):
            time_file(path, kind)
    if not arguments.write_only and arguments.only in (None, "frame"):
        time_frame(1)
        time_frame(50_000)


if __name__ == "__main__":
    main()
