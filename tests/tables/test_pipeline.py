import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.preprocessing import MinMaxScaler, StandardScaler

from hybridopt import Preparation
from hybridopt.tables.pipeline import Pipeline

RNG = np.random.default_rng(0)
X, Y = RNG.normal(3, 2, (30, 3)), RNG.lognormal(size=(30, 2))


def column(*values):
    return np.array(values, dtype=float)[:, None]


@pytest.mark.parametrize(
    ("scaling", "peer"),
    [("standard", StandardScaler()), ("unit", MinMaxScaler()), ("symmetric", MinMaxScaler((-1, 1)))],
)
def test_scaling_agrees_with_scikit_learn_on_new_rows(scaling, peer):
    pipeline = Pipeline.fit(X[:20], Y[:20], Preparation(scaling))
    assert_allclose(pipeline.inputs(X[20:]), peer.fit(X[:20]).transform(X[20:]))
    assert_allclose(pipeline.targets(X[20:], Y[20:]), peer.fit(Y[:20]).transform(Y[20:]))


@settings(derandomize=True, deadline=None, max_examples=60)
@given(
    st.sampled_from(["standard", "symmetric", "unit", "none"]),
    st.sampled_from(["none", "sqrt", "log"]),
    st.sampled_from([1e-200, 1, -1, 1e200]),
)
def test_targets_of_any_scale_come_back(scaling, transform, scale):
    pipeline = Pipeline.fit(X, Y * scale, Preparation(scaling, 0, transform))
    prepared = pipeline.targets(X, Y * scale)
    assert 0.1 < prepared.std() < 10
    assert_allclose(pipeline.original_targets(X, prepared), Y * scale)


def test_gaps_get_the_training_median():
    pipeline = Pipeline.fit(column(1, 2, nan, 4, 100), Y[:5], Preparation("none"))
    assert_array_equal(pipeline.inputs(column(nan, 7)), column(3, 7))


def test_categories_are_one_hot_and_an_unknown_one_gets_their_shares():
    pipeline = Pipeline.fit(column(0, 0, 0, 1), Y[:4], Preparation("unit"), levels=[2])
    assert_array_equal(pipeline.inputs(column(0, 1, nan)), [[1, 0], [0, 1], [0.75, 0.25]])


def test_pieces_by_hand():
    pipeline = Pipeline.fit(column(0, 1, 2, 6, 10), Y[:5], Preparation("unit", pieces=2))
    assert_allclose(pipeline.inputs(column(1, 4, 20)), [[0.1, 0.5, 0], [0.4, 1, 0.25], [2, 1, 1]])


def test_constant_and_empty_columns_carry_nothing():
    features, constant = np.array([[0.1, nan]] * 3), np.full((3, 1), 0.1)
    pipeline = Pipeline.fit(features, constant, Preparation(pieces=4))
    assert not pipeline.inputs(np.array([[5.0, 5.0]])).any()
    assert_array_equal(pipeline.original_targets(features, column(1, 2, 3)), constant)


def test_a_series_learns_the_change_from_its_latest_value():
    latest = column(10, 20, 30)
    pipeline = Pipeline.fit(latest, column(11, 22, 33), Preparation("unit"), anchors=[0])
    assert_allclose(pipeline.targets(latest, column(11, 22, 33)), column(0, 0.5, 1))
    assert_allclose(pipeline.original_targets(column(500), column(0.5)), column(502))


def test_a_wild_value_stays_finite_on_the_way_in_and_out():
    pipeline = Pipeline.fit(X, Y, Preparation(target_transform="log"))
    assert np.isfinite(pipeline.inputs(np.full((1, 3), 1e300)).astype(np.float32) ** 2).all()
    assert np.isfinite(pipeline.original_targets(X[:1], np.full((1, 2), 1e9))).all()


def test_it_survives_as_arrays_and_refuses_ones_that_would_read_out_of_bounds():
    pipeline = Pipeline.fit(X, Y, Preparation(pieces=3))
    arrays = pipeline.arrays()
    assert_array_equal(Pipeline.from_arrays(arrays).inputs(X), pipeline.inputs(X))
    for damage in {"source": pipeline.source + 1}, {"numbers": pipeline.numbers[1:]}:
        with pytest.raises(ValueError, match="pipeline"):
            Pipeline.from_arrays({**arrays, **damage})
    with pytest.raises(ValueError, match="3 inputs"):
        pipeline.inputs(X[:, :2])


def test_the_stored_arrays_keep_their_names():
    pipeline = Pipeline.fit(X, Y, Preparation())
    scales = [f"target_{name}" for name in ("offset", "centre", "spread", "ceiling")]
    names = ["feature_count", "source", "level", "numbers", "anchors", "transform", *scales]
    assert list(pipeline.arrays()) == names
    again = Pipeline.from_arrays(dict(reversed(pipeline.arrays().items())))
    assert all(getattr(again, name) is pipeline.arrays()[name] is getattr(pipeline, name) for name in names)


@pytest.mark.filterwarnings("error")
def test_a_piece_too_narrow_to_scale_is_left_out():
    features = column(0, 0, 1e-320, 1, 2)  # as an underflow leaves it
    assert np.isfinite(Pipeline.fit(features, Y[:5], Preparation("unit", pieces=4)).inputs(features)).all()


def test_a_row_is_prepared_alike_in_any_batch():
    features = RNG.normal(size=(700, 3))
    pipeline = Pipeline.fit(features, features[:, :1], Preparation(pieces=4))
    assert_array_equal(pipeline.inputs(features), [pipeline.inputs(row[None])[0] for row in features])
