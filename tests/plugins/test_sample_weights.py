"""Every bundled model weighs rows."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn import linear_model, svm

import hybridopt

ADAM = {"trainer": "adam", "epochs": 300}


def fitted(name, X, y, w, **settings):
    return hybridopt.get_model(name, **settings).plugin.fit(X, y, np.random.default_rng(0), sample_weight=w)


@pytest.fixture
def conflict():
    """Each row twice, with targets 1 above and 1 below a plane; and the weighted mean of each pair."""
    X = np.random.default_rng(0).uniform(-1, 1, (40, 2))
    plane = X @ [[0.5, 0.1], [-0.3, 0.4]]
    return np.vstack([X, X]), np.vstack([plane + 1, plane - 1]), np.repeat([1.6, 0.4], 40), plane + 0.6


@pytest.fixture
def rows():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(80, 3))
    return X, np.sin(X[:, :2]) + rng.normal(0, 0.3, (80, 2)), rng.integers(1, 5, 80)


@pytest.mark.parametrize(
    ("name", "settings", "tolerance"),
    [
        ("bp", {}, 0.02),
        ("bp", {"trainer": "bayes"}, 0.15),
        ("dbn", ADAM, 0.05),
        ("wnn", ADAM, 0.05),
        ("ridge", {"penalty": 1e-9}, 1e-9),
        ("gbdt", {}, 0.01),
        ("forest", {"splits": "random"}, 1e-6),
        ("forest", {"trees": 300}, 0.1),
    ],
)
def test_rows_that_disagree_give_their_weighted_mean(conflict, name, settings, tolerance):
    X, y, w, mean = conflict
    assert abs(fitted(name, X, y, w, **settings).predict(X[:40]) - mean).mean() < tolerance


@pytest.mark.parametrize("name", ["bp", "dbn", "wnn"])
def test_a_weight_space_weighs_the_rows_that_it_trains_on(conflict, name):
    X, y, w, mean = conflict
    rng, model = np.random.default_rng(0), hybridopt.get_model(name, **ADAM, inner_epochs=300).plugin
    weights = model.weight_space(X, y, rng, sample_weight=w)
    vector, judged = rng.uniform(weights.lower, weights.upper), np.arange(30)
    train = rng.permutation(np.append(judged, judged + 40))
    inner = weights.predict(vector[None], train, judged)[0]
    for predicted in inner, weights.train(vector, train, rng).predict(X[judged]):
        assert abs(predicted - mean[judged]).mean() < 0.05


def test_ridge_agrees_with_scikit_learn(rows):
    X, y, counts = rows
    w = counts / counts.mean()
    expected = linear_model.Ridge(3.0).fit(X, y, sample_weight=w).predict(X)
    assert_allclose(fitted("ridge", X, y, w, penalty=3).predict(X), expected, atol=1e-12)


def test_svr_agrees_with_scikit_learn_on_repeated_rows(rows):
    X, y, counts = rows
    peer = svm.SVR(C=1 / counts.mean(), gamma=0.3).fit(X.repeat(counts, 0), y[:, 0].repeat(counts))
    predicted = fitted("svr", X, y, counts / counts.mean(), gamma=0.3).predict(X)
    assert_allclose(predicted[:, 0], peer.predict(X), atol=0.005)


def test_gbdt_counts_a_row_as_its_weight(rows):
    X, y, counts = rows
    settings = {"trees": 10, "depth": 3, "leaf_rows": 6}
    repeated = fitted("gbdt", X.repeat(counts, 0), y.repeat(counts, 0), None, **settings)
    assert_allclose(fitted("gbdt", X, y, 1.0 * counts, **settings).predict(X), repeated.predict(X), atol=1e-5)
