"""The recurrent kernels against PyTorch's stored answers (record_pytorch.py) and finite differences."""

from itertools import product
from pathlib import Path

import numpy as np
import pytest

from hybridopt.errors import SearchError
from hybridopt.nets import Training
from hybridopt.nets.recurrent import RecurrentArchitecture, RecurrentNetwork, train_recurrent
from hybridopt.nets.recurrent.training import RecurrentDescent
from hybridopt.testing.models import _evaluate

with np.load(Path(__file__).with_name("pytorch_recurrent.npz")) as file:
    PYTORCH = dict(file)
CASES = [
    (cell, *case) for cell, case in product(("lstm", "gru"), [(1, 1, False), (2, 2, False), (2, 1, True)])
]


def gradient_of(architecture, start, X, y, classify=False, limit=np.inf, sample_weight=None):
    how = Training("adam", 1, batch_size=len(X), classify=classify)
    run = RecurrentDescent(architecture, start, X, y, how, limit, sample_weight)
    for _ in range(2):  # at a rate of 0, the second must not depend on what the first left behind
        run.epoch((0.0, 0.0), np.random.default_rng(0))
    return run.gradient


@pytest.mark.parametrize("case", CASES, ids=str)
def test_outputs_gradients_and_clipped_adam_agree_with_pytorch(case):
    (cell, layers, directions, classify), X, y = case, PYTORCH["X"], PYTORCH["y"]
    start, outputs, gradient, trained = (
        PYTORCH[f"{'-'.join(map(str, case))} {key}"] for key in ("start", "outputs", "gradient", "trained")
    )
    architecture = RecurrentArchitecture(cell, *X.shape[1:], 3, y.shape[1], layers, directions)
    np.testing.assert_allclose(RecurrentNetwork(architecture, start).predict(X), outputs, atol=1e-6)
    np.testing.assert_allclose(gradient_of(architecture, start, X, y, classify), gradient, atol=1e-6)

    epochs, rate, decay, limit = PYTORCH["training"].tolist()
    assert np.linalg.norm(gradient) > limit
    how = Training("adam", int(epochs), batch_size=len(X), weight_decay=decay, classify=classify)
    run = RecurrentDescent(architecture, start, X, y, how, limit)
    for _ in range(how.epochs):
        run.epoch((rate, rate), np.random.default_rng(0))
    # Our Adam adds its epsilon before the bias correction, which shortens the steps of tiny gradients.
    np.testing.assert_allclose(RecurrentNetwork(architecture, run.vector).predict(X), trained, atol=3e-3)
    assert np.abs(trained - outputs).max() > 0.1


@pytest.mark.parametrize("cell", ["lstm", "gru"])
@pytest.mark.parametrize("sizes", [(1, 1, 1, 1, 1, 1), (5, 9, 45, 2, 2, 2), (3, 2, 16, 70, 1, 2)], ids=str)
def test_each_matrix_has_the_gradient_of_finite_differences(cell, sizes):
    architecture, rng = RecurrentArchitecture(cell, *sizes), np.random.default_rng(0)
    X, y = rng.normal(size=(35, *sizes[:2])), rng.normal(size=(35, architecture.outputs))
    start, weights = 2 * architecture.starting_weights(rng), rng.uniform(0.2, 3, len(X))

    def loss(vector):
        errors = _evaluate(RecurrentNetwork(architecture, vector).graph(), X) - y
        return weights @ np.square(errors).sum(axis=1) / (2 * len(X))

    gradient = gradient_of(architecture, start, X, y, sample_weight=weights)
    for number, own in enumerate(architecture.matrices(gradient)):
        step = np.zeros_like(start)
        architecture.matrices(step)[number][:] = rng.normal(size=own.shape)
        slope = (loss(start + 1e-6 * step) - loss(start - 1e-6 * step)) / 2e-6
        assert gradient @ step == pytest.approx(slope, abs=1e-4 * float(np.linalg.norm(own)))
    limit = np.linalg.norm(gradient) / 4
    clipped = gradient_of(architecture, start, X, y, limit=limit, sample_weight=weights)
    np.testing.assert_allclose(clipped, gradient / 4, rtol=1e-4, atol=1e-9)


@pytest.mark.parametrize("cell", ["lstm", "gru"])
def test_it_learns_to_remember_the_first_step(cell):
    rng = np.random.default_rng(0)
    X, how = rng.normal(size=(400, 8, 1)), Training("adam", 40, 0.02, schedule="cosine")
    network = train_recurrent(RecurrentArchitecture(cell, 8, 1, 8, 1), X[:300], X[:300, 0], rng, how)
    assert np.std(network.predict(X[300:]) - X[300:, 0]) < 0.25


def test_a_diverged_fit_is_an_error():
    rng, how = np.random.default_rng(0), Training("adam", 50, 100, weight_decay=100)
    X = rng.normal(size=(40, 3, 1))
    with pytest.raises(SearchError, match="diverged"):
        train_recurrent(RecurrentArchitecture("lstm", 3, 1, 4, 1), X, X[:, 0], rng, how)


@pytest.mark.parametrize("sizes", [(3, 1, 5, 1, 1, 1), (-3, 1, 4, 1, 1, 1), (3, 1, 4, 1, 10**12, 1)])
def test_stored_sizes_that_do_not_fit_the_weights_are_refused(sizes):
    architecture = RecurrentArchitecture("gru", 3, 1, 4, 1)
    arrays = RecurrentNetwork(architecture, np.zeros(architecture.weight_count)).arrays()
    with pytest.raises(ValueError, match="size"):
        RecurrentNetwork.from_arrays(arrays | {"sizes": np.array(sizes)})
