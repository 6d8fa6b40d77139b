"""The stored forms of ridge, svr, forest and gbdt give the answers of the libraries that trained them."""

import numpy as np
import pytest
import xgboost
from sklearn import ensemble, linear_model, svm
from sklearn.tree import DecisionTreeRegressor

import hybridopt
from hybridopt.predictors.trees import TreeSum
from hybridopt_forest.growing import Grower


@pytest.fixture(params=[1, 2], ids=["one target", "two targets"])
def rows(request):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(150, 4))
    y = np.column_stack([np.sin(X[:, 0]) + X[:, 1] * X[:, 2], 3 + X[:, 3] ** 2])
    return X, y[:, : request.param], rng.normal(size=(50, 4))


def restored(name, X, y, **settings):
    model = hybridopt.get_model(name, **settings).plugin
    return model.restore(model.fit(X, y, np.random.default_rng(5)).arrays(), model.format_version)


def library_seed():
    return int(np.random.default_rng(5).integers(2**31))


def test_ridge_agrees_with_scikit_learn(rows):
    X, y, new = rows
    expected = linear_model.Ridge(3.0).fit(X, y).predict(new).reshape(len(new), -1)
    np.testing.assert_allclose(restored("ridge", X, y, penalty=3).predict(new), expected, atol=1e-12)


def test_svr_agrees_with_scikit_learn(rows):
    X, y, new = rows
    expected = np.column_stack([svm.SVR(C=5, gamma=0.3).fit(X, column).predict(new) for column in y.T])
    np.testing.assert_allclose(restored("svr", X, y, c=5, gamma=0.3).predict(new), expected, atol=1e-9)


@pytest.mark.parametrize("leaf_rows", [1, 7])
def test_a_tree_is_the_one_that_scikit_learn_grows(rows, leaf_rows):
    (X, y, _), rng = rows, np.random.default_rng(0)
    weights = rng.poisson(1, len(X)) * rng.uniform(0.5, 2, len(X))
    peer = DecisionTreeRegressor(min_samples_leaf=leaf_rows).fit(X, y, weights)
    (tree,) = Grower(X, y, True, leaf_rows, X.shape[1]).grow(weights[None], np.array([0]))
    ours = TreeSum.of([len(tree.feature)], *tree).predict(X[weights > 0])
    np.testing.assert_allclose(ours.squeeze(), peer.predict(X[weights > 0]), atol=1e-5)
    assert len(tree.feature) == peer.tree_.node_count


@pytest.mark.parametrize(
    ("splits", "peer"), [("best", ensemble.RandomForestRegressor), ("random", ensemble.ExtraTreesRegressor)]
)
def test_forest_differs_from_scikit_learn_only_as_two_seeds_do(rows, splits, peer):
    X, y, new = rows
    one, other = (
        peer(150, max_features=0.5, min_samples_leaf=2, random_state=seed).fit(X, y.squeeze()).predict(new)
        for seed in (0, 1)
    )
    ours = restored("forest", X, y, trees=150, splits=splits, input_share=0.5, leaf_rows=2).predict(new)
    assert np.std(ours.squeeze() - one) < 1.3 * np.std(other - one)


def test_gbdt_agrees_with_xgboost_on_the_training_rows(rows):
    X, y, _ = rows
    peer = xgboost.XGBRegressor(n_estimators=30, max_depth=3, base_score=0.0, n_jobs=1)
    expected = peer.fit(X, y - y.mean(axis=0)).predict(X).reshape(y.shape) + y.mean(axis=0)
    np.testing.assert_allclose(restored("gbdt", X, y, trees=30, depth=3).predict(X), expected, atol=1e-4)


def test_gbdt_splits_midway_between_training_values():
    X, y = np.array([[0.0], [1.0], [9.0], [10.0]]), np.array([[0.0], [0.0], [1.0], [1.0]])
    stump = restored("gbdt", X, y, trees=1, depth=1, learning_rate=1, penalty=0)
    np.testing.assert_allclose(stump.predict(np.array([[4.9], [5.1]])), [[0], [1]], atol=1e-6)


@pytest.mark.parametrize("child", [0, 10**6], ids=["a cycle", "past the end"])
def test_altered_trees_are_refused(rows, child):
    X, y, _ = rows
    arrays = dict(restored("gbdt", X, y, trees=2).arrays())
    arrays["children"][1, 0] = child
    with pytest.raises(ValueError, match="do not fit together"):
        TreeSum.from_arrays(arrays)


def test_svr_says_that_its_file_holds_rows_and_stays_out_of_auto(rows):
    X, y, _ = rows
    table = np.column_stack([X, y[:, 0]])
    assert any(
        "holds training rows" in note for note in hybridopt.combine(table, "random", "svr", budget=2).notes
    )
    portfolio = hybridopt.combine(table[:40], "random", budget=6, effort="quick").settings["portfolio"]
    assert set(portfolio.split(",")) == {"bp", "dbn", "forest", "gbdt", "ridge", "sgp", "wnn"}


def test_gbdt_grows_in_proportion_to_its_targets():
    X = np.random.default_rng(0).normal(size=(100, 2))

    def size(targets):
        trees = restored("gbdt", X, np.tile(X[:, :1], targets), trees=3)
        return sum(array.nbytes for array in trees.arrays().values())

    assert size(20) == 20 * size(1)
