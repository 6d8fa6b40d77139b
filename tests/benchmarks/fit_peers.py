"""The peers' side of fits.py. Each trains a tanh network by Adam, and returns its training predictions.

python fit_peers.py jax|torch TASK.npz HIDDEN...     prints [[seconds, RMSE], ...]
"""

import json
import sys
import warnings
from itertools import pairwise

import numpy as np
from harness import median_seconds

EPOCHS, BATCH, RATE = 200, 32, 0.003


def sklearn_network(hidden, epochs=EPOCHS, rate=RATE):
    from sklearn.neural_network import MLPRegressor

    warnings.filterwarnings("ignore", "Stochastic Optimizer")
    return MLPRegressor(
        hidden_layer_sizes=hidden,
        activation="tanh",
        alpha=0,
        batch_size=BATCH,
        learning_rate_init=rate,
        max_iter=epochs,
        n_iter_no_change=epochs,
        random_state=0,
    )


def jax_fit(X, y, hidden):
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

    def fit():
        rng = np.random.default_rng(0)
        layers = [
            tuple(rng.uniform(-1, 1, shape).astype(np.float32) / a**0.5 for shape in ((a, b), b))
            for a, b in pairwise((X.shape[1], *hidden, 1))
        ]
        order = rng.permuted(np.tile(np.arange(len(X), dtype=np.int32), (EPOCHS, 1)), axis=1)
        return np.asarray(train(layers, order.reshape(-1, BATCH)))

    return fit


def torch_fit(X, y, hidden):
    import torch

    torch.set_num_threads(1)
    X, y = torch.from_numpy(X), torch.from_numpy(y)[:, None]

    def fit():
        torch.manual_seed(0)
        sizes = pairwise((X.shape[1], *hidden, 1))
        net = torch.nn.Sequential(
            *[m for a, b in sizes for m in (torch.nn.Linear(a, b), torch.nn.Tanh())][:-1]
        )
        adam = torch.optim.Adam(net.parameters(), RATE, fused=True)
        for _ in range(EPOCHS):
            order = torch.randperm(len(X))
            for rows, targets in zip(X[order].split(BATCH), y[order].split(BATCH), strict=True):
                adam.zero_grad()
                torch.nn.functional.mse_loss(net(rows), targets).backward()
                adam.step()
        return net(X).detach().numpy()[:, 0]

    return fit


def measure(fit, y, repeats):
    seconds, predicted = median_seconds(fit, repeats)
    return seconds, float(np.sqrt(np.mean((predicted - y) ** 2)))


if __name__ == "__main__":
    library, task, *shapes = sys.argv[1:]
    X, y = (np.load(task)[name].astype(np.float32) for name in "Xy")
    make, repeats = {"jax": (jax_fit, 5), "torch": (torch_fit, 3)}[library]
    print(json.dumps([measure(make(X, y, json.loads(hidden)), y, repeats) for hidden in shapes]))
