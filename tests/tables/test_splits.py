import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hybridopt import InputError
from hybridopt.tables.splits import RowSplitter, join_units, row_identities

quick = settings(derandomize=True, deadline=None, max_examples=60)
UNITS = (
    st.lists(st.integers(0, 15), min_size=2, max_size=60)
    .filter(lambda labels: len(set(labels)) > 1)
    .map(lambda labels: pd.factorize(np.array(labels))[0])
)


def rng(seed=0):
    return np.random.default_rng(seed)


def as_lists(split):
    return split.train.tolist(), split.judged.tolist()


@quick
@given(UNITS, st.booleans(), st.floats(0.01, 0.9), st.integers(2, 10))
def test_no_split_parts_a_unit_or_leaves_a_side_empty(units, ordered, share, count):
    rows = RowSplitter(units, ordered)
    for split in [rows.holdout(share, rng()), *rows.folds(count, rng())]:
        assert len(split.train) and len(split.judged)
        assert not set(units[split.train]) & set(units[split.judged])


@quick
@given(UNITS, st.integers(2, 10))
def test_random_folds_judge_every_row_once(units, count):
    folds = RowSplitter(units).folds(count, rng())
    assert len(folds) == min(count, units.max() + 1)
    assert sorted(np.concatenate([fold.judged for fold in folds])) == list(range(len(units)))
    assert all(len(fold.train) + len(fold.judged) == len(units) for fold in folds)


@quick
@given(st.integers(10, 80), st.integers(0, 5), st.integers(2, 10))
def test_ordered_folds_train_only_on_the_past_before_the_gap(rows, gap, count):
    for fold in RowSplitter(np.arange(rows), True, gap).folds(count, rng()):
        assert fold.train.tolist() == list(range(fold.judged[0] - gap))


def test_ordered_splits_by_hand():
    rows = RowSplitter(np.arange(10), ordered=True, gap=2)
    assert as_lists(rows.holdout(0.3, rng())) == ([0, 1, 2, 3, 4], [7, 8, 9])
    assert list(map(as_lists, rows.folds(2, rng()))) == [([0, 1, 2, 3], [6, 7]), ([0, 1, 2, 3, 4, 5], [8, 9])]


@pytest.mark.parametrize(
    ("rows", "share", "held"), [(12, 0.2, 3), (100, 0.2, 20), (100, 0.07, 7), (5, 0.9, 4)]
)
def test_the_held_out_share_is_rounded_up(rows, share, held):
    assert len(RowSplitter(np.arange(rows)).holdout(share, rng()).judged) == held


def test_the_seed_decides_a_random_split():
    first, again, other = (as_lists(RowSplitter(np.arange(30)).holdout(0.2, rng(s))) for s in (1, 1, 2))
    assert first == again != other


def test_a_subset_keeps_its_units_order_and_gap():
    subset = RowSplitter(np.array([0, 1, 2, 1, 3]), True, 4).subset(np.array([1, 3, 4]))
    assert (subset.units.tolist(), subset.ordered, subset.gap) == ([0, 0, 1], True, 4)


def test_impossible_splits_are_refused():
    with pytest.raises(InputError, match="cannot be split"):
        RowSplitter(np.zeros(9, dtype=int)).folds(3, rng())
    with pytest.raises(InputError, match="shorter `horizon=`"):
        RowSplitter(np.arange(10), True, 8).holdout(0.2, rng())


def test_duplicates_are_found_across_gaps_text_and_signed_zeros():
    frame = pd.DataFrame({"a": [5, np.nan, 0.0, -np.nan, -0.0, 5], "b": ["x", None, "y", None, "y", "z"]})
    assert row_identities(frame).tolist() == [0, 1, 2, 1, 2, 3]


def test_units_are_joined_through_chains():
    assert join_units(np.array([0, 0, 1, 1, 2]), np.array([0, 1, 1, 2, 3])).tolist() == [0, 0, 0, 0, 1]
