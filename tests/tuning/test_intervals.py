import numpy as np
import pandas as pd
import pytest

import hybridopt
from hybridopt import InputError
from hybridopt.tasks.intervals import Calibration


def noisier_to_the_right(rows, seed):
    rng = np.random.default_rng(seed)
    x, other = rng.random((2, rows))
    y = np.sin(4 * x) + other + rng.normal(size=rows) * (0.05 + 0.5 * x)
    return pd.DataFrame({"x": x, "other": other, "y": y})


@pytest.fixture(scope="module", params=[1, 3], ids=["single", "ensemble"])
def run(request, tune):
    return tune(noisier_to_the_right(1000, 0), test=noisier_to_the_right(3000, 1), ensemble=request.param)


@pytest.mark.parametrize("level", [0.5, 0.9, 0.97])
def test_new_rows_are_covered_at_the_level(run, level):
    rows = run.model.predict_table(noisier_to_the_right(3000, 1), level)
    covered = rows["y"].between(rows["y_low"], rows["y_high"]).mean()
    assert covered == pytest.approx(level, abs=3 * np.sqrt(level * (1 - level) * (1 / 1000 + 1 / 3000)))
    assert (run.coverage["y"] == covered) == (level == 0.9)


def test_intervals_are_wider_where_the_data_is_noisier(run):
    rows = run.model.predict_table(noisier_to_the_right(3000, 2))
    quiet, noisy = rows[rows["x"] < 0.25], rows[rows["x"] > 0.75]
    assert (noisy["y_high"] - noisy["y_low"]).mean() > 2 * (quiet["y_high"] - quiet["y_low"]).mean()
    assert min(part["y"].between(part["y_low"], part["y_high"]).mean() for part in (quiet, noisy)) > 0.82
    assert "cover only" not in " ".join(run.notes)


def test_the_conformal_rank_by_hand():
    calibration = Calibration(None, np.arange(1.0, 20)[:, None], np.ones(1), np.array([[0.5], [2]]))
    zero = np.zeros((1, 1))
    down, up = np.hstack([calibration.reach(*[zero] * 4, level)[:, 0] for level in (0.5, 0.9, 0.95, 0.96)])
    np.testing.assert_array_equal([2 * down, up / 2], [[10, 18, 19, np.nan]] * 2)  # the ⌈20 level⌉-th of 19
    assert calibration.reach(zero, zero, zero, zero + 1, 0.5)[1] > 20


def test_too_few_rows_leave_the_intervals_blank_with_the_reason(make_table, tune):
    run = tune(make_table(10))
    assert run.predictions[["y_low", "y_high"]].isna().all(axis=None) and run.coverage == {"y": None}
    assert "need 9 cross-validated rows, and there are 8" in " ".join(run.notes)
    assert run.model.predict_table(make_table(10), 0.8)["y_low"].notna().all()


def test_a_shortfall_on_the_test_rows_is_said(table, make_table, tune):
    assert "cover only 0%" in " ".join(tune(table, test=make_table(20, 1).eval("y = y + 50")).notes)


def test_a_level_in_per_cent_is_refused(run):
    with pytest.raises(InputError, match="between 0 and 1"):
        run.model.predict_table(noisier_to_the_right(5, 0), 90)


def test_a_searched_start_that_trains_badly_gets_intervals_of_its_own_width():
    run = hybridopt.combine(recipe="ga-wnn", budget=80, jobs=1, settings={"model.weight_range": 3})
    assert run.start_comparison["random_starts_as_good"] >= 0.9 * run.start_comparison["random"]["starts"]
    assert run.coverage["compressive_strength"] > 0.8
