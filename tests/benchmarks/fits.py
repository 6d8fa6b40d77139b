"""One core: fits, RBM pre-training, Levenberg-Marquardt and prediction, each beside its peers.

python tests/benchmarks/fits.py [fit] [rbm] [lm] [predict]
"""

import json
import subprocess
import sys
import tempfile
import tracemalloc
from functools import partial
from importlib.resources import files
from itertools import pairwise
from pathlib import Path

import fit_peers
import numpy as np
from fit_peers import BATCH, EPOCHS, RATE, measure, sklearn_network
from harness import heading, median_seconds, peer_python, row, synthetic, use_cores
from threadpoolctl import threadpool_limits

import hybridopt
from hybridopt.nets import Architecture, Training, spread_weights, train, train_rbm

SHAPES = (10,), (16, 8), (64, 32), (128, 128)
ENVIRONMENTS = {"jax": ("jax", "optax"), "torch": ("numpy", "torch==2.13.0")}


def concrete(rows=832):
    table = np.loadtxt(files("hybridopt") / "data" / "concrete.csv", delimiter=",", skiprows=1)
    table = np.random.default_rng(0).permutation(table)[:rows]
    table = (table - table.mean(axis=0)) / table.std(axis=0)
    return table[:, :-1], table[:, -1]


def network(hidden, epochs=EPOCHS):
    same = {"batch_size": BATCH, "learning_rate": RATE, "schedule": "constant"}
    return hybridopt.get_model("bp", hidden=hidden, trainer="adam", epochs=epochs, **same)


def fit():
    X, y = concrete()
    single = X.astype(np.float32), y.astype(np.float32)
    results = {
        "hybridopt": [measure(lambda h=h: network(h).fit(X, y).predict(X)[:, 0], y, 15) for h in SHAPES],
        "scikit-learn": [
            measure(lambda h=h: sklearn_network(h).fit(*single).predict(X), y, 3) for h in SHAPES
        ],
    }
    with tempfile.TemporaryDirectory() as folder:
        np.savez(task := Path(folder, "task.npz"), X=X, y=y)
        for name, requirements in ENVIRONMENTS.items():
            command = [peer_python(name, *requirements), fit_peers.__file__, name, task]
            results[name] = json.loads(subprocess.check_output([*command, *map(json.dumps, SHAPES)]))
    heading("Hidden units", *(f"{name}: ms (RMSE), ratio" for name in results), "Our GFLOP/s")
    for hidden, *cells in zip(SHAPES, *results.values(), strict=True):
        products = [a * b for a, b in pairwise((X.shape[1], *hidden, 1))]
        flops = 2 * (3 * sum(products) - products[0]) * len(X) * EPOCHS
        ours = cells[0][0]
        row(
            hidden,
            *(f"{1e3 * s:.1f} ({e:.3f}), {s / ours:.1f}x" for s, e in cells),
            f"{flops / ours / 1e9:.0f}",
        )
    square = np.ones((1024, 1024), np.float32)
    print(f"\nLarge BLAS: {2 * 1024**3 / median_seconds(lambda: square @ square)[0] / 1e9:.0f} GFLOP/s")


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
        for part in sys.argv[1:] or ["fit", "rbm", "lm", "predict"]:
            {"fit": fit, "rbm": rbm, "lm": lm, "predict": predict}[part]()
