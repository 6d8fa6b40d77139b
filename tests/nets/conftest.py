"""The networks in plain NumPy and double precision, as the standard that the kernels are held to."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit

FUNCTIONS = {
    "linear": lambda z: z,
    "tanh": np.tanh,
    "sigmoid": expit,
    "relu": lambda z: np.maximum(z, 0),
    "silu": lambda z: z * expit(z),
    "morlet": lambda z: np.cos(1.75 * z) * np.exp(-(z**2) / 2),
}


def predict(architecture, vector, X):
    """It reads the vector by the documented order, not through `Architecture.parts`."""
    used = 0

    def take(*shape):
        nonlocal used
        used += np.prod(shape)
        return vector[used - np.prod(shape) : used].reshape(shape)

    for layer, (inputs, outputs) in enumerate(pairwise(architecture.sizes), 2):
        z = X @ take(inputs, outputs) + take(outputs)
        last = layer == len(architecture.sizes)
        if architecture.activation == "morlet" and layer == 2:
            dilations = take(outputs)
            z = (z - take(outputs)) / dilations
        X = FUNCTIONS[architecture.output_activation if last else architecture.activation](z)
    assert used == len(vector)
    return X


def differences(function, vector, directions=None, step=1e-6):
    """Central differences along each direction, by default the axes, stacked on the last axis."""
    steps = step * (np.eye(len(vector)) if directions is None else directions)
    return np.stack([function(vector + h) - function(vector - h) for h in steps], axis=-1) / (2 * step)


def jacobian(architecture, vector, X):
    return differences(lambda v: predict(architecture, v, X).ravel(), vector)


def gradient(architecture, vector, X, y, directions=None):
    """Of E = Σe² / (2 · rows)."""
    return differences(
        lambda v: ((predict(architecture, v, X) - y) ** 2).sum() / 2 / len(X), vector, directions
    )


def task(architecture, rows, seed=0):
    """Weights, inputs and targets."""
    rng = np.random.default_rng(seed)
    vector = rng.uniform(-1, 1, architecture.weight_count)
    for name, part in architecture.parts(vector).items():
        if name == "dilations":
            part[:] = 1.25 + 0.75 * part
        elif part.ndim == 2:
            part *= 2 / len(part) ** 0.5
    X = rng.uniform(-1, 1, (rows, architecture.sizes[0]))
    return vector, X, np.sin(X @ rng.uniform(-2, 2, (X.shape[1], architecture.sizes[-1])))


@pytest.fixture(scope="session")
def plain():
    return SimpleNamespace(
        functions=FUNCTIONS, predict=predict, jacobian=jacobian, gradient=gradient, task=task
    )
