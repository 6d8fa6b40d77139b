"""What the benchmarks share: peers' environments, timing, and a synthetic table of any shape."""

import os
import shutil
import statistics
import subprocess
import time
import venv
from pathlib import Path

import numpy as np

PEERS_FOLDER = Path(os.environ.get("HYBRIDOPT_PEERS", Path(__file__).parents[2] / "build" / "peers"))


def peer_python(name, *requirements):
    """The interpreter of an environment that holds `requirements`. The first call makes it."""
    folder = PEERS_FOLDER / name
    if not folder.exists():
        venv.create(folder, with_pip=True)
    python = shutil.which("python", path=os.pathsep.join(str(folder / p) for p in ("bin", "Scripts", "")))
    subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
    return python


def use_cores(count):
    """Hold this process, and those it starts, to `count` cores. macOS cannot."""
    import psutil

    if hasattr(process := psutil.Process(), "cpu_affinity"):
        process.cpu_affinity(process.cpu_affinity()[:count])


def timed(work):
    began = time.perf_counter()
    result = work()
    return time.perf_counter() - began, result


def median_seconds(work, repeats=5):
    """The median time after one call to warm up, and that call's result."""
    result = work()
    return statistics.median(timed(work)[0] for _ in range(repeats)), result


def synthetic(rows, inputs):
    """Standardised inputs, and a noisy smooth target of the first four."""
    rng = np.random.default_rng(rows + inputs)
    X = rng.standard_normal((rows, inputs))
    y = np.sin(2 * X[:, 0]) + X[:, 1] * X[:, 2] + np.abs(X[:, 3]) + 0.2 * rng.standard_normal(rows)
    return X, (y - y.mean()) / y.std()


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def heading(*names):
    print()
    row(*names)
    row(*["---"] * len(names))
