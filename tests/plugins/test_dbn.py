import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from hybridopt import get_model
from hybridopt.nets import Network, train_rbm
from hybridopt_dbn.model import DBN

X = np.random.default_rng(0).random((300, 3))
Y = np.sin(4 * X[:, :1]) + (2 * X[:, 1:2] - 1) ** 2 * X[:, 2:]


@pytest.mark.parametrize("trainer", ["adam", "momentum"])
@pytest.mark.parametrize(
    ("x_scale", "x_shift", "y_scale", "y_shift"),
    [(1, 0, 1, 0), ([1e-9, 1, 1e9], 0, 1e-12, 0), (-40, [1e6, -3, 0], 1e15, -1e16), (1e100, 0, -1, 1e6)],
)
def test_learns_at_any_scale(trainer, x_scale, x_shift, y_scale, y_shift):
    inputs, y = X * x_scale + x_shift, Y * y_scale + y_shift
    predicted = get_model("dbn", trainer=trainer).fit(inputs[:220], y[:220]).predict(inputs[220:])
    assert np.mean((predicted - y[220:]) ** 2) < 0.15 * y.var()  # a plane leaves about half


@pytest.mark.parametrize("trainer", ["adam", "momentum"])
def test_the_start_is_the_stack_of_rbms_with_their_hidden_biases(trainer):
    model = DBN(trainer=trainer, hidden=(5, 4), scaling="unit", rbm_epochs=7, rbm_rate=0.3, epochs=0)
    rng, units = np.random.default_rng(0), X
    for size in 5, 4:
        reach = 4 * np.sqrt(6 / (units.shape[1] + size))
        start = rng.uniform(-reach, reach, (units.shape[1], size))
        rbm = train_rbm(units, start, rng, epochs=7, rate=0.3, batch_size=32)
        units = expit(units @ rbm.weights + rbm.hidden_biases)
    expected = units @ (0.01 * rng.standard_normal((4, 1)))
    assert_allclose(model.fit(X, Y, np.random.default_rng(0)).predict(X), expected, atol=1e-6)


def test_pre_training_learns_the_patterns_in_the_data():
    rng = np.random.default_rng(0)
    rows = rng.integers(0, 2, (4, 12))[rng.integers(0, 4, 20)].astype(float)  # fewer rows than a batch

    def reconstruction_error(epochs):
        rbm = train_rbm(rows, rng.normal(0, 0.1, (12, 8)), rng, epochs=epochs, rate=0.5, batch_size=32)
        return np.mean(
            (expit(rbm.hidden_probabilities(rows) @ rbm.weights.T + rbm.visible_biases) - rows) ** 2
        )

    assert reconstruction_error(300) < reconstruction_error(0) / 20


def test_a_weight_search_looks_around_the_pre_trained_weights():
    weights, rows = (
        DBN(hidden=(5, 4), solve_output=False).weight_space(X, Y, np.random.default_rng(0)),
        np.arange(20),
    )
    starts = weights.starts(40, np.random.default_rng(0))
    assert (weights.upper == 0.5).all() and (weights.lower == -0.5).all()
    assert not starts[0].any() and starts[1:].std() == pytest.approx(0.05 * 0.5, rel=0.1)
    for offset, predicted in zip(starts[:2], weights.predict(starts[:2], rows, rows), strict=True):
        assert_allclose(
            predicted, Network(weights.architecture, weights.origin + offset).predict(X[rows]), atol=1e-5
        )
