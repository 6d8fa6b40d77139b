import numpy as np
import pytest
from numpy.testing import assert_allclose

from hybridopt import InputError, get_fitness
from hybridopt.tables.splits import RowSplitter

ACTUAL = np.array([[1.0], [2], [3], [4]])
PREDICTED = ACTUAL + np.array([[[1], [-1], [3], [-3]], [[0], [0], [2], [2]]])
TRAINED = np.array([True, True, False, False])


def splits(name, **settings):
    return get_fitness(name, **settings).splits(RowSplitter(np.arange(20)), np.random.default_rng(0))


def test_cv_judges_every_row_once_by_all_the_others():
    folds = splits("cv", folds=5, repeats=1)
    assert len(folds) == 5 and sorted(np.concatenate([fold.judged for fold in folds])) == list(range(20))
    assert all(sorted([*fold.train, *fold.judged]) == list(range(20)) for fold in folds)


def test_holdout_judges_its_share():
    (split,) = splits("holdout", share=0.25)
    assert len(split.judged) == 5 and sorted([*split.train, *split.judged]) == list(range(20))


def test_train_and_blend_judge_every_row():
    (whole,), (blend,) = splits("train"), splits("blend", share=0.25)
    assert list(whole.train) == list(whole.judged) == list(blend.judged) == list(range(20))
    assert len(blend.train) == 15


@pytest.mark.parametrize("name", ["cv", "holdout", "train"])
def test_the_cost_is_the_rmse_unless_told_otherwise(name):
    assert_allclose(get_fitness(name).costs(ACTUAL, PREDICTED, TRAINED), np.sqrt([5, 2]))
    assert_allclose(get_fitness(name, metric="ee").costs(ACTUAL, PREDICTED, TRAINED), [8, 4])


@pytest.mark.parametrize(("weight", "costs"), [(0, [3, 2]), (0.25, [2.5, 1.5]), (1, [1, 0])])
def test_blend_weighs_training_against_validation_error(weight, costs):
    assert_allclose(get_fitness("blend", train_weight=weight).costs(ACTUAL, PREDICTED, TRAINED), costs)


def test_mape_on_a_target_with_zeros_is_refused():
    with pytest.raises(InputError, match="the target has zeros"):
        get_fitness("cv", metric="mape").costs(ACTUAL - 1, PREDICTED, TRAINED)
