import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt import InputError, get_model
from hybridopt.nets import Architecture, Network
from hybridopt_bp.model import BP, nguyen_widrow

X = np.random.default_rng(0).uniform(-1, 1, (300, 2))
Y = np.column_stack([np.sin(3 * X[:, 0]) * X[:, 1], X[:, 0] ** 2])  # a plane explains neither


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"trainer": "bayes"},
        {"trainer": "momentum", "learning_rate": 0.5, "epochs": 4000, "validation_share": 0},
        {"trainer": "adam", "hidden": (16, 8, 8), "activation": "relu"},
        {"trainer": "adam", "hidden": 24, "activation": "silu"},
        {"activation": "sigmoid", "output_activation": "sigmoid"},
        {"output_activation": "tanh"},
    ],
    ids=str,
)
def test_learns_two_curved_targets(settings):
    y = Y * [1000, 0.01] - 50
    predicted = get_model("bp", **settings).fit(X[:200], y[:200]).predict(X[200:])
    assert (((predicted - y[200:]) ** 2).mean(axis=0) < 0.05 * y.var(axis=0)).all()


@pytest.mark.parametrize("targets", [1, 2])
def test_momentum_takes_the_steps_of_traingdm(targets):
    model, y = (
        BP(trainer="momentum", hidden=3, epochs=3, learning_rate=0.4, validation_share=0),
        Y[:, :targets],
    )
    architecture = Architecture((2, 3, targets))

    def mse(vector):
        return np.mean((Network(architecture, vector).predict(X) - y) ** 2)

    vector, step = nguyen_widrow(architecture, np.random.default_rng(0)), 0
    for _ in range(3):
        slope = np.array([mse(vector + h) - mse(vector - h) for h in 1e-6 * np.eye(len(vector))]) / 2e-6
        step = 0.9 * step - 0.4 * (1 - 0.9) * slope
        vector = vector + step
    assert_allclose(model.fit(X, y, np.random.default_rng(0)).vector, vector, atol=1e-5)


def test_the_nguyen_widrow_start():
    architecture = Architecture((2, 4, 1, 1))
    parts = architecture.parts(nguyen_widrow(architecture, np.random.default_rng(0)))
    assert_allclose(np.linalg.norm(parts["weights_1"], axis=0), 2.8)  # 1.4 · √4
    assert_allclose(parts["biases_1"] * np.sign(parts["weights_1"][0]), [-2.8, -2.8 / 3, 2.8 / 3, 2.8])
    assert parts["biases_2"] == 0


@pytest.mark.parametrize("typed", ["16,8", "16, 8", "(16, 8)", "[16 8]", "16-8", "16x8", "16，8", [16, 8]])
def test_layer_sizes_as_people_type_them(typed):
    assert BP(hidden=typed).hidden == (16, 8)


@pytest.mark.parametrize("typed", ["", "0", "-4", "8,many", "2.5"])
def test_impossible_layer_sizes_are_refused(typed):
    with pytest.raises(InputError, match="hidden cannot be"):
        BP(hidden=typed)


def test_inner_epochs_train_on_the_training_rows_only():
    model, train, judged = (
        BP(hidden=4, inner_epochs=5, weight_range=3, solve_output=False),
        np.arange(200),
        np.arange(200, 300),
    )
    spoilt = np.vstack([Y[train], Y[judged] + 9])
    weights, blind = (model.weight_space(X, y, np.random.default_rng(0)) for y in (Y, spoilt))
    vectors = np.random.default_rng(1).uniform(-1, 1, (2, 22))
    assert (weights.upper == 3).all() and (weights.lower == -3).all()
    predicted = weights.predict(vectors, train, judged)
    assert_allclose(predicted, blind.predict(vectors, train, judged))
    untrained = Network(weights.architecture, vectors[0]).predict(X[judged])
    assert abs(predicted[0] - Y[judged]).mean() < abs(untrained - Y[judged]).mean() / 2
