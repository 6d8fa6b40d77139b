import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge

from hybridopt import get_model
from hybridopt.nets import Architecture, Network
from hybridopt.nets.output_layer import solve_output

RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (70, 3))
Y = np.column_stack([np.sin(3 * X[:, 0]), X[:, 1] * X[:, 2] + 2])
TRAIN, JUDGED = np.arange(50), np.arange(50, 70)


@pytest.mark.parametrize("sample_weight", [None, RNG.uniform(0.2, 3, 70)])
def test_it_is_scikit_learns_ridge_on_the_hidden_units(sample_weight):
    shape = Architecture((3, 5, 2))
    hidden = np.random.default_rng(1).uniform(-1, 1, (200, 20))  # more than are solved at once
    vectors = solve_output(shape, hidden, X, Y, 0.3, sample_weight)
    for start, vector in zip(hidden[::199], vectors[::199], strict=True):
        units = np.tanh(X @ start[:15].reshape(3, 5) + start[15:])
        expected = Ridge(0.3).fit(units, Y, sample_weight).predict(units)
        assert_allclose(Network(shape, vector).predict(X), expected, atol=1e-10)


@pytest.mark.parametrize(("name", "searched"), [("bp", 40), ("dbn", 200), ("wnn", 36), ("elm", 200)])
def test_a_search_covers_the_hidden_layers_and_solves_on_the_training_rows(name, searched):
    model, spoilt = get_model(name).plugin, np.vstack([Y[TRAIN], Y[JUDGED] + 9])
    weights, blind = (model.weight_space(X, y, np.random.default_rng(0)) for y in (Y, spoilt))
    vectors = np.random.default_rng(1).uniform(weights.lower, weights.upper, (3, searched))
    assert_allclose(weights.predict(vectors, TRAIN, JUDGED), blind.predict(vectors, TRAIN, JUDGED))
    errors = weights.predict(vectors, TRAIN, TRAIN) - Y[TRAIN]
    assert abs(errors.mean(axis=1)).max() < 1e-4
    assert (errors.std(axis=1) < Y[TRAIN].std(axis=0)).all()
    assert weights.parts(vectors[0]).keys() == weights.architecture.shapes.keys()


def test_bounded_output_units_are_searched():
    weights = get_model("bp", output_activation="tanh").plugin.weight_space(X, Y, np.random.default_rng(0))
    assert len(weights.lower) == weights.architecture.weight_count


def test_an_elm_with_a_unit_per_row_interpolates():
    """Theorem 2.1 of Huang, Zhu and Siew (2006)."""
    elm = get_model("elm", hidden=12, weight_range=3, penalty=1e-8).plugin
    fitted = elm.fit(X[:12], Y[:12], np.random.default_rng(0))
    assert_allclose(fitted.predict(X[:12]), Y[:12], atol=1e-3)
    assert 2.5 < abs(fitted.vector[:48]).max() <= 3
