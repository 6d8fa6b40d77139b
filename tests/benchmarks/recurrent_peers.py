"""The peers' side of recurrent.py. Each trains one recurrent layer by Adam, and predicts its training rows.

python recurrent_peers.py LIBRARY SEEDS TASK.npz...     prints each task's [[CPU seconds, RMSE], ...]

They do not clip their gradients, which spares them work that hybridopt does.
"""

import json
import sys
import time

import numpy as np
from fit_peers import BATCH, RATE


def torch_fit(X, y, cell, units, epochs):
    import torch

    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    X, y = torch.from_numpy(X), torch.from_numpy(y)[:, None]

    def fit(seed):
        torch.manual_seed(seed)
        layer = getattr(torch.nn, cell.upper())(X.shape[2], units, batch_first=True)
        output = torch.nn.Linear(units, 1)
        adam = torch.optim.Adam([*layer.parameters(), *output.parameters()], RATE, fused=True)
        for _ in range(epochs):
            order = torch.randperm(len(X))
            for rows, targets in zip(X[order].split(BATCH), y[order].split(BATCH), strict=True):
                adam.zero_grad()
                torch.nn.functional.mse_loss(output(layer(rows)[0][:, -1]), targets).backward()
                adam.step()
        with torch.no_grad():
            return output(layer(X)[0][:, -1]).numpy()[:, 0]

    return fit


def jax_fit(X, y, cell, units, epochs):
    """One jitted scan over every batch, which is JAX at its fastest."""
    import jax
    import jax.numpy as jnp
    import optax
    from jax.nn import sigmoid

    adam, X, y = optax.adam(RATE), jnp.asarray(X), jnp.asarray(y)

    def predict(weights, rows):
        of_input, input_bias, of_state, state_bias, output, bias = weights

        def lstm(state, sums):
            i, f, g, o = jnp.split(sums + state[0] @ of_state + state_bias, 4, axis=1)
            memory = sigmoid(f) * state[1] + sigmoid(i) * jnp.tanh(g)
            return (sigmoid(o) * jnp.tanh(memory), memory), None

        def gru(state, sums):
            a, b = jnp.split(sums, 3, axis=1), jnp.split(state[0] @ of_state + state_bias, 3, axis=1)
            candidate = jnp.tanh(a[2] + sigmoid(a[0] + b[0]) * b[2])
            return (candidate + sigmoid(a[1] + b[1]) * (state[0] - candidate),), None

        step, states = (lstm, 2) if cell == "lstm" else (gru, 1)
        first = (jnp.zeros((len(rows), units)),) * states
        return jax.lax.scan(step, first, rows.swapaxes(0, 1) @ of_input + input_bias)[0][0] @ output + bias

    def descend(state, picks):
        weights, moments = state
        slopes = jax.grad(lambda weights: jnp.mean((predict(weights, X[picks]) - y[picks]) ** 2))(weights)
        changes, moments = adam.update(slopes, moments)
        return (optax.apply_updates(weights, changes), moments), None

    @jax.jit
    def train(weights, batches):
        return predict(jax.lax.scan(descend, (weights, adam.init(weights)), batches)[0][0], X)

    def fit(seed):
        rng, sums = np.random.default_rng(seed), units * (4 if cell == "lstm" else 3)
        shapes = (X.shape[2], sums), sums, (units, sums), sums, units, 1
        weights = [(rng.uniform(-1, 1, shape) / units**0.5).astype(np.float32) for shape in shapes]
        order = rng.permuted(np.tile(np.arange(len(X), dtype=np.int32), (epochs, 1)), axis=1)
        return np.asarray(train(weights, order.reshape(-1, BATCH)))

    return fit


def measure(make, task, seeds):
    """The CPU seconds and the training RMSE for each seed, after one fit to warm up."""
    X, y, *how = (np.load(task)[name] for name in ("X", "y", "cell", "units", "epochs"))
    fit, runs = make(X, y, *(one.item() for one in how)), []
    for seed in 0, *seeds:
        began, predicted = time.process_time(), fit(seed)
        runs.append((time.process_time() - began, float(np.sqrt(np.mean((predicted - y) ** 2)))))
    return runs[1:]


if __name__ == "__main__":
    library, seeds, *tasks = sys.argv[1:]
    make = {"JAX": jax_fit, "PyTorch": torch_fit}[library]
    print(json.dumps([measure(make, task, json.loads(seeds)) for task in tasks]))
