"""Trees tell apart any two inputs that double precision does."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import hybridopt

EXACT = {  # settings with which the trees can repeat every training row
    "gbdt": {"trees": 40, "depth": 16, "learning_rate": 1, "penalty": 0},
    "forest": {"trees": 3, "splits": "random"},
}
SPACINGS = {  # each rises with t, which runs from 0 to 1
    "twelve decades": lambda t: 10 ** (12 * t - 18),
    "past single precision": lambda t: 10 ** (180 * t - 90),
    "small steps on a large offset": lambda t: 1e9 + 1e-3 * t,
    "two bursts of Unix times": lambda t: 1.7e9 + 3e8 * (t > 0.5) + 60 * t,
    "beside a far value": lambda t: np.where(t < 0.002, -1e12, t),
}


@pytest.mark.parametrize("spacing", SPACINGS)
@pytest.mark.parametrize(
    ("name", "settings"), [("gbdt", {}), ("forest", {"trees": 20}), ("forest", EXACT["forest"])]
)
def test_the_spacing_of_an_input_does_not_blur_it(name, settings, spacing):
    t = np.random.default_rng(0).random(800)
    X = SPACINGS[spacing](t)[:, None]
    predicted = hybridopt.get_model(name, **settings).fit(X[:600], t[:600]).predict(X[600:])
    assert np.sqrt(np.mean((predicted[:, 0] - t[600:]) ** 2)) < 0.005  # rows are 1 / 600 apart


@pytest.mark.parametrize("name", EXACT)
@pytest.mark.parametrize("first", [1e9, -1.0, 1e-300, 0.0])
def test_neighbouring_doubles_are_parted(name, first):
    X, y = first + np.spacing(first) * np.arange(8.0)[:, None], np.arange(8.0)[:, None] % 3
    assert_allclose(hybridopt.get_model(name, **EXACT[name]).fit(X, y).predict(X), y, atol=0.01)


@pytest.mark.parametrize("name", EXACT)
def test_rounding_does_not_decide_for_a_row_midway_between_two(name):
    days = 19_000 + np.arange(49)[:, None] / 24
    trees = hybridopt.get_model(name, trees=10).fit(days[::2], np.arange(25) % 4)
    assert_array_equal(trees.predict(np.nextafter(days, 0)), trees.predict(np.nextafter(days, np.inf)))


@pytest.mark.parametrize("name", EXACT)
def test_format_1_compares_double_inputs_with_its_single_thresholds(name):
    threshold = np.float32([0.1, 0, 0])
    stump = {
        "roots": np.uint32([0]),
        "outlets": np.uint32([0]),
        "feature": np.uint32([0, 0, 0]),
        "threshold": threshold,
        "children": np.uint32([[1, 2], [1, 1], [2, 2]]),
        "value": np.float32([[0], [-1], [1]]),
    }
    edge = float(threshold[0])
    X = np.array([[0.1], [edge], [np.nextafter(edge, 1)]])
    assert_array_equal(hybridopt.get_model(name).restore(stump, 1).predict(X), [[-1], [-1], [1]])
