"""Predictions against NumPy, and gradients against finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from hybridopt import InputError
from hybridopt.nets import Architecture, Network, predict_population
from hybridopt.nets.activations import NAMES
from hybridopt.nets.descent import Descent
from hybridopt.nets.levenberg import normal_equations

# Sizes on both sides of the vector widths (2 to 16), of the tiles, and of the block of 32 or 64 rows.
SIZES = st.sampled_from([1, 2, 3, 4, 5, 7, 8, 9, 15, 16, 17, 31, 33, 48, 63, 64, 65, 81, 129])
SMALL = [
    *(Architecture((3, 5, 2), name) for name in NAMES),
    Architecture((1, 1, 1)),
    Architecture((4, 3), output_activation="sigmoid"),
    Architecture((2, 17, 3, 3), "silu", "tanh"),
    Architecture((2, 3, 2, 4, 1), "sigmoid", "sigmoid"),
    Architecture((5, 18, 3), "morlet"),
]


def batch_gradient(architecture, vector, X, y):
    run = Descent(
        architecture, vector, X, y, np.random.default_rng(0), rates=[0, 0], adam=False, batch_size=999
    )
    run.advance(1)
    return run.gradient


@pytest.mark.parametrize("architecture", SMALL, ids=str)
def test_every_partial_derivative(plain, architecture):
    vector, X, y = plain.task(architecture, rows=70)
    assert_allclose(
        batch_gradient(architecture, vector, X, y), plain.gradient(architecture, vector, X, y), atol=2e-5
    )


@pytest.mark.parametrize("architecture", SMALL, ids=str)
def test_the_normal_equations(plain, architecture):
    vector, X, y = plain.task(architecture, rows=70)
    J, errors = plain.jacobian(architecture, vector, X), plain.predict(architecture, vector, X) - y
    curvature, slope = normal_equations(architecture, vector, X, y)
    assert_allclose(np.tril(curvature), np.tril(J.T @ J), atol=1e-6)
    assert_allclose(slope, J.T @ errors.ravel(), atol=1e-6)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(SIZES, min_size=3, max_size=4), st.sampled_from(["tanh", "sigmoid", "silu", "morlet"]), SIZES)
def test_ragged_sizes(plain, sizes, activation, rows):
    architecture = Architecture(tuple(sizes), activation)
    vector, X, y = plain.task(architecture, rows)
    expected = plain.predict(architecture, vector, X)
    assert_allclose(Network(architecture, vector).predict(X), expected, atol=1e-11)
    assert_allclose(Network(architecture, vector.astype(np.float32)).predict(X), expected, atol=1e-4)

    directions = np.random.default_rng(1).standard_normal((3, len(vector)))
    gradient = batch_gradient(architecture, vector, X, y)
    slopes = plain.gradient(architecture, vector, X, y, directions)
    assert_allclose(directions @ gradient, slopes, atol=1e-4 * np.linalg.norm(gradient))


@pytest.mark.parametrize(("dtype", "bound"), [(np.float32, 1e-6), (np.float64, 5e-15)])
@pytest.mark.parametrize("name", NAMES)
def test_an_activation_keeps_its_error_bound(plain, name, dtype, bound):
    """The error is absolute up to |z| = 1, and relative to z beyond."""
    far = np.geomspace(1e-30, 1e30, 200)
    z = np.concatenate([np.linspace(-40, 40, 20_001), far, -far]).astype(dtype)[:, None].astype(float)
    unit = Network(Architecture((1, 1), output_activation=name), np.array([1, 0], dtype))
    scale = np.maximum(abs(z), 1) if name in ("linear", "relu", "silu") else 1
    assert (abs(unit.predict(z) - plain.functions[name](z)) / scale).max() < bound
    assert np.isnan(unit.predict(np.array([[np.nan]]))).all()


def test_a_population_is_scored_as_its_members_are(plain):
    architecture = Architecture((3, 5, 2), "morlet")
    vectors = np.array([plain.task(architecture, 1, seed)[0] for seed in range(4)])
    X = plain.task(architecture, 130)[1]
    vectors[1, 0] = np.nan
    together = predict_population(architecture, vectors, np.asfortranarray(X))
    assert np.isnan(together[1]).all()
    for vector, predicted in zip(vectors, together, strict=True):
        assert_allclose(predicted, plain.predict(architecture, vector, X), atol=1e-12)
        assert_array_equal(predicted[77:78], Network(architecture, vector).predict(X[77:78]))


def test_arrays_of_the_wrong_shape_never_reach_a_kernel():
    architecture = Architecture((3, 5, 2))
    for weights, inputs in (32, 4), (31, 3):
        with pytest.raises(InputError, match="takes 3 inputs and 32 weights"):
            predict_population(architecture, np.zeros((1, weights)), np.zeros((2, inputs)))


@pytest.mark.parametrize("sizes", [(3,), (3, 0, 1), (3000, 3000, 1)])
def test_an_impossible_network_is_refused(sizes):
    with pytest.raises(InputError, match=r"at least one unit|the limit is"):
        Architecture(sizes)
