import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt import InputError, get_model
from hybridopt.nets import Architecture, Network, Training, train
from hybridopt_wnn.model import WNN

X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
Y = np.column_stack([np.cos(4 * X[:, 0]), X[:, 0] * X[:, 1]])  # a plane explains neither


@pytest.mark.parametrize(("trainer", "unexplained"), [("momentum", 0.2), ("adam", 0.05), ("lm", 0.01)])
def test_learns_two_curved_targets(trainer, unexplained):
    predicted = get_model("wnn", trainer=trainer, hidden=10).fit(X[:200], Y[:200]).predict(X[200:])
    assert (((predicted - Y[200:]) ** 2).mean(axis=0) < unexplained * Y.var(axis=0)).all()


def test_the_textbook_step_from_its_written_derivatives():
    x, y = X[0], Y[0]
    before, after = (WNN(epochs=n).fit(X[:1], Y[:1], np.random.default_rng(0)) for n in (0, 1))
    W, b, a, tau, V, c = before.architecture.parts(before.vector.astype(float)).values()
    z = (x @ W + b - tau) / a
    psi = np.cos(1.75 * z) * np.exp(-(z**2) / 2)
    slope = -(1.75 * np.sin(1.75 * z) + z * np.cos(1.75 * z)) * np.exp(-(z**2) / 2)
    e = psi @ V + c - y
    D = slope * (V @ e) / a
    steps = 0.01 * np.outer(x, D), 0.01 * D, -0.001 * D * z, -0.001 * D, 0.01 * np.outer(psi, e), 0.01 * e
    assert_allclose(before.vector - after.vector, np.concatenate([step.ravel() for step in steps]), atol=5e-7)


@pytest.mark.parametrize("trainer", ["adam", "lm"])
def test_a_dilation_that_wants_to_vanish_stops_at_its_floor(trainer):
    architecture, x = Architecture((1, 1, 1), "morlet"), np.linspace(-1, 1, 101)[:, None]
    spike = Network(architecture, np.array([9, 0, 0.1, 0, 1, 0])).predict(x)
    start = np.array([1, 0, 0.11, 0, 1, 0])
    network = train(
        architecture, start, x, spike, np.random.default_rng(0), Training(trainer, 20, batch_size=101)
    )
    assert architecture.parts(network.vector)["dilations"] == pytest.approx(0.1)


def test_a_weight_search_covers_dilations_and_translations():
    weights = WNN(hidden=5, weight_range=3, solve_output=False).weight_space(X, Y, np.random.default_rng(0))
    assert len(weights.lower) == 2 * 5 + 3 * 5 + 5 * 2 + 2
    for bound, dilation, other in (weights.lower, 0.5, -3), (weights.upper, 2, 3):
        for name, part in weights.parts(bound).items():
            assert (part == (dilation if name == "dilations" else other)).all()


def test_it_has_one_layer():
    with pytest.raises(InputError, match="hidden cannot be"):
        WNN(hidden="6,6")
