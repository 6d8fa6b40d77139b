import json
import pickle

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.compose import TransformedTargetRegressor
from sklearn.ensemble import BaggingRegressor, VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVR
from sklearn.tree import ExtraTreeRegressor

from hybridopt import HybridRegressor, InputError, Integer, Real, SklearnModel


def test_a_nested_parameter_is_tuned_and_reported(table, tune):
    given = make_pipeline(StandardScaler(), SVR(C=0.01))
    model = SklearnModel(given, {"svr__C": Real(0.01, 100, log=True), "svr__kernel": ["linear", "rbf"]})
    run = tune(table, model=model, budget=20, ensemble=1)
    best = run.chosen[0]["settings"]
    assert best["svr__C"] > 1 and best["svr__kernel"] == "rbf" and "SVR" in best["sklearn"]
    assert best["svr__C"] == run.model.members[0].predictor.estimator[-1].C and given[-1].C == 0.01
    assert run.metrics["y"]["test"]["r2"] > 0.8 > run.baselines["untuned SklearnModel"]["y"]["test"]["r2"]
    json.dumps(run.summary())


def test_the_first_candidate_is_the_estimator_as_given(table):
    X, y = table[["a", "b", "c"]], table["y"]
    model = SklearnModel(Ridge(alpha=7), {"alpha": Real(0.1, 100, log=True)})
    regressor = clone(HybridRegressor("woa", model, budget=1, ensemble=1)).fit(X, y)
    assert_allclose(
        regressor.predict(X), make_pipeline(StandardScaler(), Ridge(alpha=7)).fit(X, y).predict(X)
    )


def test_random_estimators_are_seeded(table, tune):
    trees = make_pipeline(BaggingRegressor(ExtraTreeRegressor(), n_estimators=2))
    model = SklearnModel(trees, {"baggingregressor__estimator__max_depth": Integer(2, 6)})
    first, again = (tune(table, model=model, budget=2, jobs=jobs).predictions for jobs in (1, 2))
    assert first.equals(again)
    X, y = table[["a", "b"]].to_numpy(), table[["y"]].to_numpy()
    assert (
        model.fit(X, y, np.random.default_rng(0)).predict(X)
        != model.fit(X, y, np.random.default_rng(1)).predict(X)
    ).any()


def test_options_may_be_estimators_and_are_left_unfitted(table, tune):
    options = [Ridge(), SVR()]
    run = tune(table, model=SklearnModel(Pipeline([("step", Ridge())]), {"step": options}), ensemble=1)
    assert run.chosen[0]["settings"]["step"] == "SVR()"
    assert not any(hasattr(option, "n_features_in_") for option in options)


def test_a_single_output_estimator_takes_several_targets(table, tune):
    run = tune(table, model=SklearnModel(SVR()), target=["c", "y"])
    assert run.model.predict(table).shape == (80, 2) and run.stop_reason == "nothing to search"


def test_it_is_pickled_rather_than_saved(table, tune, tmp_path):
    model = tune(table, model=SklearnModel(Ridge())).model
    with pytest.raises(InputError, match=r"joblib.dump"):
        model.save(tmp_path / "model")
    assert not list(tmp_path.iterdir())
    assert_array_equal(pickle.loads(pickle.dumps(model)).predict(table), model.predict(table))


@pytest.mark.parametrize(
    ("estimator", "space", "message"),
    [
        (SVR, {}, "needs a scikit-learn regressor"),
        (StandardScaler(), {}, "needs a scikit-learn regressor"),
        (SVR(), {"gama": [1]}, "Did you mean 'gamma'"),
        (SVR(), {"C": (1, 10)}, "Give C as Real"),
        (SVR(), {"C": Real(10, 1)}, "reversed"),
    ],
)
def test_mistakes_are_refused_at_once(estimator, space, message):
    with pytest.raises(InputError, match=message):
        SklearnModel(estimator, space)


def test_an_untuned_model_that_raises_costs_only_its_baseline(table, tune):
    run = tune(table, model=SklearnModel(KNeighborsRegressor(500), {"n_neighbors": Integer(1, 9)}))
    assert list(run.baselines) == ["linear fit", "mean"]
    assert any("is left out. ValueError" in note for note in run.notes)


def test_a_candidate_that_raises_in_the_final_fits_is_dropped(table, tune):
    """The search's two folds train on 32 rows, and the final ones on 48."""

    class Fussy(Ridge):
        def fit(self, X, y):
            if self.alpha == 2 and len(X) > 40:
                raise ValueError("too many rows")
            return super().fit(X, y)

    run = tune(table, "random", SklearnModel(Fussy(), {"alpha": [1.0, 2.0]}), folds=2, budget=8)
    assert [(one["settings"]["alpha"], one["weight"]) for one in run.chosen] == [(1, 1)]


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize("targets", [1, 2])
@pytest.mark.parametrize(
    "wrap",
    [
        lambda inner: inner,
        lambda inner: make_pipeline("passthrough", make_pipeline(inner)),
        lambda inner: TransformedTargetRegressor(make_pipeline(inner)),
        lambda inner: GridSearchCV(inner, {"tol": [1e-4]}),
        lambda inner: make_pipeline(VotingRegressor([("one", inner), ("none", "drop")])),
    ],
    ids=["bare", "pipelines", "transformed target", "grid search", "voting"],
)
def test_sample_weights_reach_the_estimator(wrap, targets, routing):
    rng = np.random.default_rng(0)
    X, y, w = rng.normal(size=(40, 3)), rng.normal(size=(40, targets)), rng.uniform(0.1, 1.9, 40)
    with config_context(enable_metadata_routing=routing):
        predicted = SklearnModel(wrap(Ridge())).fit(X, y, rng, sample_weight=w).predict(X)
    assert_allclose(predicted, Ridge().fit(X, y, sample_weight=w).predict(X).reshape(y.shape))


@pytest.mark.parametrize(
    "estimator",
    [
        KNeighborsRegressor(),
        make_pipeline(StandardScaler(), KNeighborsRegressor()),
        VotingRegressor([("line", Ridge()), ("near", KNeighborsRegressor())]),
    ],
)
def test_an_estimator_that_takes_no_sample_weights_is_named(estimator):
    X = np.eye(6)
    with pytest.raises(InputError, match="KNeighborsRegressor takes no sample weights"):
        SklearnModel(estimator).fit(X, X[:, :1], np.random.default_rng(0), sample_weight=np.ones(6))
