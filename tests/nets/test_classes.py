"""Softmax and cross-entropy, against finite differences and scikit-learn."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.linear_model import LogisticRegression, Ridge

from hybridopt import Shape, get_model
from hybridopt.nets import Architecture, Network, Training, train
from hybridopt.nets.descent import Descent
from hybridopt.nets.levenberg import normal_equations
from hybridopt.nets.output_layer import solve_output
from hybridopt.protocols import capabilities_of
from hybridopt.space import Space

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (150, 2))
LABELS = (4 * X @ [[1, -1, 0], [0, 0, 1.5]] + RNG.gumbel(size=(150, 3))).argmax(axis=1)
Y, WEIGHTS = np.eye(3)[LABELS], RNG.uniform(0.2, 1.8, 150)
MODELS = "bp", "dbn", "wnn", "elm"


def differences(function, vector):
    steps = 1e-6 * np.eye(len(vector))
    return np.stack([(function(vector + h) - function(vector - h)) / 2e-6 for h in steps], axis=-1)


@pytest.mark.parametrize("shape", [Architecture((2, 5, 4, 3)), Architecture((2, 4, 2), "morlet")])
@pytest.mark.parametrize("sample_weight", [None, WEIGHTS])
def test_gradients_and_curvature_agree_with_finite_differences(shape, sample_weight):
    rng, classes = np.random.default_rng(1), shape.sizes[-1]
    vector, y = rng.uniform(0.3, 1, shape.weight_count), np.eye(classes)[LABELS % classes]
    w = np.ones(len(X)) if sample_weight is None else sample_weight

    def scores(vector):
        return Network(shape, vector).predict(X)

    slope = differences(lambda v: -w @ (y * log_softmax(scores(v), axis=1)).sum(axis=1), vector)
    how = {"rates": [0, 0], "adam": True, "batch_size": len(X), "sample_weight": sample_weight}
    descent = Descent(shape, vector, X, y, rng, classify=True, **how)
    descent.advance(1)
    assert_allclose(descent.gradient, slope / len(X), atol=2e-6)

    curvature, gradient = normal_equations(shape, vector, X, y, sample_weight, classify=True)
    assert_allclose(gradient, slope, atol=1e-6)
    p, J = softmax(scores(vector), axis=1), differences(scores, vector)
    spread = p[:, :, None] * (np.eye(classes) - p[:, None, :])
    expected = np.einsum("r,rai,rab,rbj->ij", w, J, spread, J, optimize=True)
    assert_allclose(np.tril(curvature), np.tril(expected), atol=1e-6)


@pytest.mark.parametrize("trainer", ["lm", "adam", "momentum"])
def test_without_hidden_units_it_is_logistic_regression(trainer):
    how = Training(trainer, 1000, learning_rate=0.3, batch_size=len(X), schedule="cosine", classify=True)
    fitted = train(Architecture((2, 3)), np.zeros(9), X, Y, np.random.default_rng(0), how)
    expected = LogisticRegression(alpha=0, tol=1e-8).fit(X, LABELS).predict_proba(X)
    assert_allclose(softmax(fitted.predict(X), axis=1), expected, atol=2e-3)
    assert fitted.losses[-1] == pytest.approx(np.mean((expected - Y) ** 2), rel=1e-2)


def test_a_solved_layer_is_scaled_on_rows_left_out_one_by_one():
    shape, rows = Architecture((2, 6, 3)), np.arange(40)
    hidden, y, w = np.random.default_rng(2).uniform(-2, 2, (1, 18)), Y[rows], WEIGHTS[rows]
    units = Network(shape.hidden_layers, hidden[0]).predict(X[rows])
    left_out = np.vstack(
        [Ridge(0.1).fit(units[rows != i], y[rows != i], w[rows != i]).predict(units[[i]]) for i in rows]
    )
    soft = (40 * y + 1 / 3) / 41
    best = minimize_scalar(lambda f: -w @ (soft * log_softmax(f * left_out, axis=1)).sum(axis=1)).x
    plain, scaled = (
        solve_output(shape, hidden, X[rows], y, 0.1, w, classify)[0] for classify in (False, True)
    )
    assert_allclose(scaled[18:], best * plain[18:], rtol=0.02)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *((name, {"trainer": one}) for name in MODELS[:3] for one in ("adam", "lm", "bayes")),
        ("bp", {"trainer": "momentum", "learning_rate": 1, "output_activation": "sigmoid"}),
        ("dbn", {"trainer": "momentum"}),
        ("wnn", {}),
        ("elm", {}),
    ],
)
def test_every_model_and_trainer_classifies_though_a_class_has_no_row(name, settings):
    model, y = get_model(name, **settings).plugin, np.eye(4)[LABELS]
    assert "classification" in capabilities_of(model).tasks
    rng, rows = np.random.default_rng(0), np.arange(len(X))
    weights = model.weight_space(X, y, rng, classify=True)
    start = rng.uniform(weights.lower, weights.upper)
    for fitted in model.fit(X, y, rng, classify=True), weights.train(start, rows, rng):
        p = softmax(fitted.predict(X), axis=1)
        assert ((p - y) ** 2).sum(axis=1).mean() < 0.35  # the classes' shares give 0.66
        assert p[:, 3].mean() < 0.05


@pytest.mark.parametrize("name", MODELS)
def test_a_space_for_classes_holds_its_starts_and_no_target_transform(name):
    model, shape = get_model(name).plugin, Shape(200, 7, 3, classify=True)
    space = Space(model.space(shape))
    assert "target_transform" not in space.variables
    points = np.array([space.encode(start) for start in model.starts(shape)])
    assert len(points) > 1
    assert ((space.lower <= points) & (points <= space.upper)).all()
