"""One core: fits, RBM pre-training, Levenberg-Marquardt and prediction, each beside its peers.

python tests/benchmarks/fits.py [fit] [classes] [rbm] [lm] [predict]
"""

import json
import subprocess
import sys
import tempfile
import tracemalloc
from collections import defaultdict
from functools import partial
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import fit_peers
import numba
import numpy as np
from fit_peers import BATCH, RATE, measure, sklearn_network
from harness import heading, median_seconds, peer_python, row, synthetic, use_cores
from threadpoolctl import threadpool_limits

import hybridopt
from hybridopt.nets import Architecture, Training, spread_weights, train, train_rbm
from hybridopt.nets.simd import lanewise, start_of

SHAPES = (10,), (16, 8), (64, 32), (128, 128)
# Rows, inputs, hidden units and epochs, on a synthetic table. JAX's scan needs whole batches.
OTHER_FITS = (96, 4, (7,), 1000), (992, 200, (48, 24), 100), (45_024, 13, (50, 30, 20), 3)
ENVIRONMENTS = {"JAX": ("jax", "optax"), "PyTorch": ("numpy", "torch==2.13.0")}


def concrete(rows=832):
    table = np.loadtxt(files("hybridopt") / "data" / "concrete.csv", delimiter=",", skiprows=1)
    table = np.random.default_rng(0).permutation(table)[:rows]
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    return table[:, :-1], table[:, -1]


def network(hidden, epochs):
    same = {"batch_size": BATCH, "learning_rate": RATE, "schedule": "constant"}
    return hybridopt.get_model("bp", hidden=hidden, trainer="adam", epochs=epochs, **same)


def our_fit(X, y, hidden, epochs):
    return lambda seed: network(hidden, epochs).fit(X, y, seed).predict(X)[:, 0]


def peak_flops():
    """Of one core in single precision: independent fused multiply-adds on registers, and nothing else."""
    steps, values = 200, np.full((3, 2048), 0.5, np.float32)

    def twelve_chains(*cells):
        chains = [cell.get() for cell in cells]
        for _ in range(steps):
            chains = [chain * 0.5 + 0.5 for chain in chains]
        for cell, chain in zip(cells, chains, strict=True):
            cell.set(chain)

    loop = lanewise(twelve_chains, vectors=4)

    @numba.njit
    def work(a, b, c):
        for _ in range(1000):
            loop(len(a), (start_of(a), start_of(b), start_of(c)))

    return 2 * steps * values.size * 1000 / median_seconds(partial(work, *values), 25)[0]


def fit_flops(rows, sizes, epochs):
    """Forward, backward and gradient products. The first layer has no backward one."""
    products = [a * b for a, b in pairwise(sizes)]
    return 2 * (3 * sum(products) - products[0]) * rows * epochs


def fit():
    """JAX's speed varies between processes, so it and hybridopt take five turns each."""
    fits = [(*concrete(), hidden, 200) for hidden in SHAPES]
    fits += [(*synthetic(rows, inputs), *how) for rows, inputs, *how in OTHER_FITS]
    pythons = {name: peer_python(name.lower(), *needs) for name, needs in ENVIRONMENTS.items()}
    runs = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        tasks = [Path(folder, f"{number}.npz") for number in range(len(fits))]
        for task, (X, y, hidden, epochs) in zip(tasks, fits, strict=True):
            np.savez(task, X=X.astype(np.float32), y=y.astype(np.float32), hidden=hidden, epochs=epochs)
        for turn, seeds in enumerate(np.arange(15).reshape(5, 3).tolist()):
            runs["hybridopt"].append([measure(our_fit, task, seeds) for task in tasks])
            for name in ["JAX"] if turn else ["JAX", "scikit-learn", "PyTorch"]:
                command = [pythons.get(name, sys.executable), fit_peers.__file__, name, str(seeds), *tasks]
                runs[name].append(json.loads(subprocess.check_output(command)))
    medians, peak = [np.median(turns, axis=(0, 2)) for turns in runs.values()], peak_flops()
    heading("Rows, layers", *(f"{name}: ms (RMSE), ratio" for name in runs), "Ms at peak, and our share")
    for (X, _, hidden, epochs), *cells in zip(fits, *medians, strict=True):
        sizes, ours = (X.shape[1], *hidden, 1), cells[0][0]
        floor = fit_flops(len(X), sizes, epochs) / peak
        timings = (f"{1e3 * s:.1f} ({error:.3f}), {s / ours:.1f}x" for s, error in cells)
        row(f"{len(X):,}, {sizes}", *timings, f"{1e3 * floor:.1f}, {floor / ours:.0%}")
    print(f"\nThe core's peak: {peak / 1e9:.0f} GFLOP/s")


def classes(hidden=(16, 8), epochs=200):
    """The concrete rows in three grades of strength, with the same batches, rate and epochs on both sides."""
    X, strength = concrete()
    X, labels = X.astype(np.float32), np.digitize(strength, np.quantile(strength, [1 / 3, 2 / 3]))

    def ours():
        model = network(hidden, epochs).plugin
        return (
            model.fit(X, np.eye(3)[labels], np.random.default_rng(0), classify=True).predict(X).argmax(axis=1)
        )

    def theirs():
        return sklearn_network(hidden, epochs, classify=True).fit(X, labels).predict(X)

    timings = median_seconds(ours, 15), median_seconds(theirs, 3)
    heading("Rows, layers", "hybridopt: ms (training error rate)", "MLPClassifier", "Ratio")
    cells = (f"{1e3 * seconds:.1f} ({np.mean(found != labels):.3f})" for seconds, found in timings)
    row(f"{len(X):,}, {(X.shape[1], *hidden, 3)}", *cells, f"{timings[1][0] / timings[0][0]:.0f}x")


def rbm():
    from sklearn.neural_network import BernoulliRBM

    X = concrete()[0]
    X = ((X - X.min(axis=0)) / np.ptp(X, axis=0)).astype(np.float32)

    def ours(visible=X):
        rng = np.random.default_rng(0)
        for units in 16, 8:
            start = 0.01 * rng.standard_normal((visible.shape[1], units))
            layer = train_rbm(visible, start, rng, epochs=60, rate=0.01, batch_size=32)
            visible = layer.hidden_probabilities(visible)

    def theirs(visible=X):
        for units in 16, 8:
            visible = BernoulliRBM(units, learning_rate=0.01, batch_size=32, n_iter=60).fit_transform(visible)

    mine, peer = median_seconds(ours, 15)[0], median_seconds(theirs)[0]
    print(
        f"\nRBMs 8-16-8, 60 epochs: {1e3 * mine:.2f} ms, BernoulliRBM {1e3 * peer:.0f} ms, {peer / mine:.0f}x"
    )


def lm(steps=30):
    from scipy.optimize import least_squares

    X, y = concrete()
    padded = np.column_stack([X, np.ones(len(X))])

    def units(vector):
        count = len(vector) // 10
        return np.tanh(padded @ vector[: 9 * count].reshape(9, count)), vector[9 * count : -1]

    def errors(vector):
        hidden, outgoing = units(vector)
        return hidden @ outgoing + vector[-1] - y

    def jacobian(vector):
        hidden, outgoing = units(vector)
        first = padded[:, :, None] * ((1 - hidden**2) * outgoing)[:, None, :]
        return np.column_stack([first.reshape(len(X), -1), hidden, padded[:, -1]])

    heading("Weights", "Ours: ms per step (RMSE)", "SciPy lm", "SciPy trf")
    for width in 10, 50:
        shape, rng = Architecture((8, width, 1)), np.random.default_rng(0)
        start = spread_weights(shape, rng)
        seconds, net = median_seconds(partial(train, shape, start, X, y[:, None], rng, Training("lm", steps)))
        mine = seconds / len(net.losses)
        cells = [f"{1e3 * mine:.2f} ({net.losses[-1] ** 0.5:.3f})"]
        for method in "lm", "trf":
            solve = partial(least_squares, errors, start, jacobian, method=method, max_nfev=steps)
            seconds, found = median_seconds(solve, 3)
            each = seconds / found.njev
            cells.append(f"{1e3 * each:.2f} ({found.fun.std():.3f}), {each / mine:.1f}x")
        row(shape.weight_count, *cells)


def predict():
    X, y = synthetic(1_000_000, 8)
    heading("Hidden units", "Ours: ms, MB", "scikit-learn: ms, MB", "Ratio")
    for hidden in SHAPES[1:]:
        cells, times = [], []
        for model in network(hidden, 5), sklearn_network(hidden, 5):
            work = partial(model.fit(X[:1000], y[:1000]).predict, X)
            times.append(median_seconds(work, 3)[0])
            tracemalloc.start()
            work()
            cells.append(f"{1e3 * times[-1]:.0f}, {tracemalloc.get_traced_memory()[1] / 1e6:.0f}")
            tracemalloc.stop()
        row(hidden, *cells, f"{times[1] / times[0]:.1f}x")


if __name__ == "__main__":
    import scipy.linalg  # noqa: F401  (its BLAS has to be loaded before it can be limited)

    use_cores(1)
    with threadpool_limits(1):
        for part in sys.argv[1:] or ["fit", "classes", "rbm", "lm", "predict"]:
            {"fit": fit, "classes": classes, "rbm": rbm, "lm": lm, "predict": predict}[part]()
