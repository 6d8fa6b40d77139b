"""When training stops, and what it returns."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hybridopt import InputError, SearchError
from hybridopt.nets import Architecture, NetworkWeights, Training, train
from hybridopt.nets.training import _validation_rows

NETWORK = Architecture((2, 8, 1))


def trained(start, X, y, *how, architecture=NETWORK, **more):
    return train(architecture, start, X, y, np.random.default_rng(0), Training(*how, **more))


def mse(network, X, y):
    return np.mean((network.predict(X) - y) ** 2)


@pytest.mark.parametrize("trainer", ["adam", "momentum", "lm", "bayes"])
def test_the_goal_stops_at_the_first_epoch_that_reaches_it(plain, trainer):
    start, X, y = plain.task(NETWORK, 80)
    network = trained(start, X, y, trainer, 5000, goal=0.005)
    epochs = len(network.losses)
    assert mse(network, X, y) <= 0.005 < mse(trained(start, X, y, trainer, epochs - 1), X, y)
    assert_allclose(network.vector, trained(start, X, y, trainer, epochs).vector, atol=1e-5)


@pytest.mark.parametrize("trainer", ["adam", "lm"])
def test_the_validation_stop_waits_out_its_patience_and_returns_the_best_weights(plain, trainer):
    start, X, y = plain.task(NETWORK, 30)
    y += np.random.default_rng(1).normal(0, 0.5, y.shape)
    held = _validation_rows(X, 0.3, np.random.default_rng(0))
    network = trained(start, X, y, trainer, 1000, 0.05, validation_share=0.3, patience=4)
    path = [trained(start, X[~held], y[~held], trainer, n + 1, 0.05) for n in range(len(network.losses))]
    best = np.argmin([mse(stage, X[held], y[held]) for stage in path])
    assert held.sum() == 9 and best == len(path) - 1 - 4
    assert_allclose(network.vector, path[best].vector, atol=1e-5)


def test_equal_rows_are_held_out_together():
    X = np.tile(np.random.default_rng(0).random((20, 3)), (3, 1))
    held = _validation_rows(X, 0.25, np.random.default_rng(0)).reshape(3, 20)
    assert held[0].sum() == 5 and (held == held[0]).all()


def test_two_rows_are_too_few_to_spare_one(plain):
    start, X, y = plain.task(NETWORK, 2)
    assert mse(trained(start, X, y, "lm", 100, validation_share=0.15), X, y) < 1e-12


def test_a_vanishing_gradient_stops_descent(plain):
    line = Architecture((2, 1))
    start, X, y = plain.task(line, 30)
    network = trained(start, X, y, "momentum", 5000, 0.1, min_gradient=1e-4, architecture=line)
    assert len(network.losses) < 500
    assert_allclose(
        network.vector, np.linalg.lstsq(np.column_stack([X, np.ones(30)]), y)[0].ravel(), atol=0.01
    )


@pytest.mark.parametrize("trainer", ["adam", "lm"])
def test_no_epochs_leave_the_start_as_it_is(plain, trainer):
    start, X, y = plain.task(NETWORK, 30)
    assert_allclose(trained(start, X, y, trainer, 0).vector, start, atol=1e-7)


@pytest.mark.parametrize("share", [0, 0.2])
def test_divergence_is_an_error(plain, share):
    start, X, y = plain.task(NETWORK, 200)
    with pytest.raises(SearchError, match="diverged"):
        trained(start, X, y, "momentum", 500, 50.0, validation_share=share)


def test_a_start_that_diverges_in_its_inner_epochs_fails_alone(plain):
    start, X, y = plain.task(NETWORK, 30)
    rows, box = np.arange(30), np.ones(len(start))
    weights = NetworkWeights(NETWORK, X, y, Training("momentum", 500), -box, box, inner_epochs=5)
    predicted = weights.predict(np.array([1e30 * start, start]), rows, rows)
    assert np.isnan(predicted[0]).all()
    assert_array_equal(predicted[1], trained(start, X, y, "momentum", 5).predict(X))


def test_the_cosine_schedule_warms_up_and_falls_to_zero():
    rates = Training("adam", 100, 2.0, schedule="cosine").rates()
    assert_allclose(rates[[0, 3, 50, 100]], [0.2, 2, 1, 0], atol=0.01)


def test_what_a_trainer_cannot_take_is_refused(plain):
    start, X, y = plain.task(NETWORK, 30)
    with pytest.raises(ValueError, match="do not fit"):
        trained(start, X, y[:-1], "adam", 1)
    large = Architecture((2, 60, 60, 1))
    with pytest.raises(InputError, match="limited to 3,000 weights"):
        trained(np.zeros(large.weight_count), X, y, "lm", 1, architecture=large)
