"""Every model and command on tables of many shapes, and compiling.

python tests/benchmarks/scaling.py [trainers] [commands] [library] [defaults] [compiling]
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path

import pandas as pd
import psutil
from harness import heading, median_seconds, row, synthetic, use_cores
from threadpoolctl import threadpool_limits

import hybridopt

SHAPES = (100, 4), (1000, 13), (1000, 200), (4500, 9), (45_000, 9), (450_000, 9)
FITS = {
    "bp, adam, 10 epochs": ("bp", {"hidden": (48, 24), "trainer": "adam", "epochs": 10}),
    "bp, momentum, 10 epochs": ("bp", {"trainer": "momentum", "epochs": 10}),
    "bp, lm, 3 steps": ("bp", {"trainer": "lm", "epochs": 3}),
    "bp, bayes, 3 steps": ("bp", {"trainer": "bayes", "epochs": 3}),
    "dbn, 10 + 10 epochs": ("dbn", {"epochs": 10, "rbm_epochs": 10}),
    "wnn, 10 epochs, a step per row": ("wnn", {"epochs": 10, "learning_rate": 0.001}),
    "gbdt, 10 trees": ("gbdt", {"trees": 10}),
    "forest, 2 trees": ("forest", {"trees": 2, "splits": "random"}),
    "ridge": ("ridge", {}),
    "svr": ("svr", {}),
}
COMMANDS = (
    "inspect data.csv",
    "combine data.csv --model dbn --effort quick --budget 6 --out run",
    "predict run data.csv --out predicted.csv",
    "design run --maximize y",
    "explain run data.csv",
    "export run --format onnx --out model.onnx",
    "compare data.csv --opt woa --model bp --effort quick --budget 4 --runs 2 --out study",
)
# The same steps in one process. Each prints its seconds, which include its imports.
LIBRARY = """
import time, hybridopt

def step(work, *arguments, **keywords):
    began, result = time.perf_counter(), work(*arguments, **keywords)
    print(f"{time.perf_counter() - began:.1f} s")
    return result

model = step(hybridopt.combine, "data.csv", model="dbn", effort="quick", budget=6).model
step(model.predict_table, "data.csv")
step(hybridopt.design, model, maximize="y")
step(hybridopt.explain, model, "data.csv")
step(hybridopt.export, model, "onnx", "library.onnx")
step(hybridopt.compare, "data.csv", "woa", "bp", effort="quick", budget=4, runs=2)
"""


def process(folder, *words, **environment):
    """The wall time and the peak memory of one Python process, in words."""
    began, peak = time.perf_counter(), 0
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    child = psutil.Popen([sys.executable, *words], cwd=folder, env=os.environ | environment, **quiet)
    while child.poll() is None:
        with suppress(psutil.Error):
            peak = max(peak, child.memory_info().rss)
        time.sleep(0.02)
    if child.returncode:
        raise subprocess.CalledProcessError(child.returncode, words)
    return f"{time.perf_counter() - began:.1f} s, {peak / 1e6:.0f} MB"


def trainers():
    heading("One fit, ms", *(f"{rows:,} x {inputs}" for rows, inputs in SHAPES))
    tables = [synthetic(*shape) for shape in SHAPES]
    for label, (name, settings) in FITS.items():
        fit = hybridopt.get_model(name, **settings).fit
        with threadpool_limits(1):
            within = [table for table in tables if name != "svr" or len(table[0]) < 20_000]
            row(label, *(f"{1e3 * median_seconds(partial(fit, *t), 3)[0]:,.1f}" for t in within))


@contextmanager
def folder_with_table(rows, inputs):
    X, y = synthetic(rows, inputs)
    with tempfile.TemporaryDirectory() as folder:
        pd.DataFrame(X).add_prefix("x").assign(y=y).round(5).to_csv(Path(folder, "data.csv"), index=False)
        yield folder


def commands():
    heading("Rows x inputs", *(command.split()[0] for command in COMMANDS))
    for rows, inputs in SHAPES:
        with folder_with_table(rows, inputs) as folder:
            row(f"{rows:,} x {inputs}", *(process(folder, "-m", "hybridopt", *c.split()) for c in COMMANDS))


def library():
    heading("Rows x inputs", *(command.split()[0] for command in COMMANDS[1:]))
    for rows, inputs in SHAPES:
        with folder_with_table(rows, inputs) as folder:
            printed = subprocess.check_output([sys.executable, "-c", LIBRARY], cwd=folder, encoding="utf-8")
            row(f"{rows:,} x {inputs}", *printed.splitlines())


def defaults():
    heading("Rows x inputs", "combine, with default settings")
    for rows, inputs in SHAPES:
        with folder_with_table(rows, inputs) as folder:
            row(f"{rows:,} x {inputs}", process(folder, "-m", "hybridopt", "combine", "data.csv"))


def compiling():
    heading("Command", "First run", "Second run")
    for options in "--opt nrbo --model dbn", "":
        with tempfile.TemporaryDirectory() as folder:
            words = ["-m", "hybridopt", "combine", *options.split()]
            row(f"combine {options}", *(process(folder, *words, NUMBA_CACHE_DIR=folder) for _ in range(2)))


if __name__ == "__main__":
    use_cores(2)
    parts = {part.__name__: part for part in (trainers, commands, library, defaults, compiling)}
    for name in sys.argv[1:] or parts:
        parts[name]()
