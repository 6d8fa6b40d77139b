"""The peers' side of fits.py. Each trains a tanh network by Adam, and returns its training predictions.

python fit_peers.py LIBRARY SEEDS TASK.npz...     prints each task's [[seconds, RMSE], ...]
"""

import json
import sys
import warnings
from functools import partial
from itertools import pairwise

import numpy as np
from harness import timed

BATCH, RATE = 32, 0.003


def sklearn_network(hidden, epochs, rate=RATE, seed=0, classify=False):
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    return (MLPClassifier if classify else MLPRegressor)(
        hidden_layer_sizes=hidden,
        activation="tanh",
        alpha=0,
        batch_size=BATCH,
        learning_rate_init=rate,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=seed,
    )


def sklearn_fit(X, y, hidden, epochs):
    return lambda seed: sklearn_network(hidden, epochs, seed=seed).fit(X, y).predict(X)


def jax_fit(X, y, hidden, epochs):
    """One jitted scan over every step, which is JAX at its fastest."""
    import jax
    import jax.numpy as jnp
    import optax

    adam, X, y = optax.adam(RATE), jnp.asarray(X), jnp.asarray(y)

    def predict(layers, rows):
        for weights, biases in layers[:-1]:
            rows = jnp.tanh(rows @ weights + biases)
        return (rows @ layers[-1][0] + layers[-1][1])[:, 0]

    def step(state, picks):
        layers, moments = state
        slopes = jax.grad(lambda layers: jnp.mean((predict(layers, X[picks]) - y[picks]) ** 2))(layers)
        changes, moments = adam.update(slopes, moments)
        return (optax.apply_updates(layers, changes), moments), None

    @jax.jit
    def train(layers, batches):
        return predict(jax.lax.scan(step, (layers, adam.init(layers)), batches)[0][0], X)

    def fit(seed):
        rng = np.random.default_rng(seed)
        layers = [
            tuple(rng.uniform(-1, 1, shape).astype(np.float32) / a**0.5 for shape in ((a, b), b))
            for a, b in pairwise((X.shape[1], *hidden, 1))
        ]
        order = rng.permuted(np.tile(np.arange(len(X), dtype=np.int32), (epochs, 1)), axis=1)
        return np.asarray(train(layers, order.reshape(-1, BATCH)))

    return fit


def torch_fit(X, y, hidden, epochs):
    import torch

    torch.set_num_threads(1)
    X, y = torch.from_numpy(X), torch.from_numpy(y)[:, None]

    def fit(seed):
        torch.manual_seed(seed)
        sizes = pairwise((X.shape[1], *hidden, 1))
        net = torch.nn.Sequential(
            *[m for a, b in sizes for m in (torch.nn.Linear(a, b), torch.nn.Tanh())][:-1]
        )
        adam = torch.optim.Adam(net.parameters(), RATE, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(X))
            for rows, targets in zip(X[order].split(BATCH), y[order].split(BATCH), strict=True):
                adam.zero_grad()
                torch.nn.functional.mse_loss(net(rows), targets).backward()
                adam.step()
        return net(X).detach().numpy()[:, 0]

    return fit


def measure(make, task, seeds):
    """The seconds and the training RMSE for each seed, after one fit to warm up."""
    X, y, hidden, epochs = (np.load(task)[name] for name in ("X", "y", "hidden", "epochs"))
    fit = make(X, y, tuple(hidden.tolist()), int(epochs))
    fit(0)
    runs = [timed(partial(fit, seed)) for seed in seeds]
    return [(seconds, float(np.sqrt(np.mean((predicted - y) ** 2)))) for seconds, predicted in runs]


if __name__ == "__main__":
    library, seeds, *tasks = sys.argv[1:]
    make = {"JAX": jax_fit, "PyTorch": torch_fit, "scikit-learn": sklearn_fit}[library]
    print(json.dumps([measure(make, task, json.loads(seeds)) for task in tasks]))
