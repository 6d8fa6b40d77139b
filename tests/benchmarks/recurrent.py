"""One core: LSTM and GRU fits beside PyTorch and JAX, with a window of 24 steps, 8 inputs and batches of 32.

python tests/benchmarks/recurrent.py [TURNS]
"""

import json
import subprocess
import sys
import tempfile
from collections import defaultdict
from itertools import product
from pathlib import Path

import numpy as np
import recurrent_peers
from fit_peers import BATCH, RATE
from harness import heading, peer_python, row, use_cores
from recurrent_peers import measure

import hybridopt

ROWS, STEPS, INPUTS, EPOCHS = 1024, 24, 8, 8
FITS = list(product(("lstm", "gru"), (16, 32, 128)))
ENVIRONMENTS = {"PyTorch": ("numpy", "torch"), "JAX": ("jax", "optax")}


def windows():
    """Slowly moving inputs, and a noisy target of their recent and their older values."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((ROWS, STEPS, INPUTS))
    for step in range(1, STEPS):
        X[:, step] = 0.8 * X[:, step - 1] + 0.6 * X[:, step]
    y = (
        np.sin(X[:, -1, 0])
        + X[:, -3, 1] * X[:, -1, 2]
        + X[:, -12:, 3].mean(axis=1)
        + rng.normal(0, 0.3, ROWS)
    )
    return X.astype(np.float32), ((y - y.mean()) / y.std()).astype(np.float32)


def our_fit(X, y, cell, units, epochs):
    same = {"batch_size": BATCH, "learning_rate": RATE, "schedule": "constant"}
    model = hybridopt.get_model(cell, hidden=units, epochs=epochs, **same).plugin
    return lambda seed: model.fit(X, y[:, None], np.random.default_rng(seed)).predict(X)[:, 0]


def main(turns=3):
    """The libraries take turns, with three seeds in each."""
    pythons = {name: peer_python(name.lower(), *needs) for name, needs in ENVIRONMENTS.items()}
    (X, y), runs = windows(), defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        tasks = [Path(folder, f"{number}.npz") for number in range(len(FITS))]
        for task, (cell, units) in zip(tasks, FITS, strict=True):
            np.savez(task, X=X, y=y, cell=cell, units=units, epochs=EPOCHS)
        for seeds in np.arange(3 * turns).reshape(turns, 3).tolist():
            runs["hybridopt"].append([measure(our_fit, task, seeds) for task in tasks])
            for name, python in pythons.items():
                command = [python, recurrent_peers.__file__, name, str(seeds), *tasks]
                runs[name].append(json.loads(subprocess.check_output(command)))
    heading("Cell, units", *(f"{name}: CPU ms (RMSE), ratio" for name in runs))
    for (cell, units), *cells in zip(
        FITS, *(np.median(own, axis=(0, 2)) for own in runs.values()), strict=True
    ):
        row(
            f"{cell}, {units}",
            *(f"{1e3 * s:.0f} ({error:.3f}), {s / cells[0][0]:.1f}x" for s, error in cells),
        )


if __name__ == "__main__":
    use_cores(1)
    main(*map(int, sys.argv[1:]))
