"""`update`, and test rows that are scored with refits."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import KNeighborsRegressor

import hybridopt
from hybridopt import InputError

STORED = Path(__file__).parents[1] / "stored"
QUICK = {"effort": "quick", "budget": 4, "jobs": 1}
RESULTS = ["y_pred", "y_low", "y_high"]


def table(rows=80, kinds="pq", slope=3, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.uniform(0, 5, rows), "kind": rng.choice(list(kinds), rows)})
    return frame.assign(y=slope * frame["a"] + 8 * (frame["kind"] == "r") + rng.normal(0, 0.1, rows))


def series(rows=150, seed=0):
    """The effect of x drifts."""
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"day": pd.date_range("2024-01-01", periods=rows), "x": rng.normal(size=rows)})
    effect = np.linspace(0, 4, rows) * np.roll(frame["x"], 3)
    return frame.assign(y=30 + 3 * np.sin(np.arange(rows) / 3) + effect + rng.normal(0, 0.1, rows))


def settings(model):
    return [(one["model"], one["settings"]) for one in model.about["chosen"]]


def weights(model):
    return [one["weight"] for one in model.about["chosen"]]


def of_the_test(run):
    return run.predictions.query("part == 'test'").set_index("row")[RESULTS]


def test_an_update_learns_from_the_new_rows_alone_and_knows_their_categories():
    old = hybridopt.combine(table(), model="ridge", select="off", **QUICK).model
    before, newer = old.predict(table()), table(kinds="qr", slope=-2, seed=1)
    new = hybridopt.update(old, newer[["y", "kind", "a"]].rename(columns={"a": "A"}), jobs=1)
    assert new.schema.categories == {"kind": ("q", "r")}
    assert new.predict(pd.DataFrame({"a": [1, 3], "kind": ["r", "q"]})) == pytest.approx([6, -6], abs=0.5)
    assert old.test_scores and not new.test_scores and (old.predict(table()) == before).all()


@pytest.mark.parametrize(
    ("data", "options"), [(table().eval("y = sin(2 * a)"), {}), (series(), {"horizon": 3})]
)
def test_a_blend_keeps_its_settings_from_a_file_or_from_memory_on_any_workers(data, options, tmp_path):
    old = hybridopt.combine(data[:-20], **QUICK, **options).model
    new = hybridopt.update(old, data, jobs=1)
    again = hybridopt.update(old.save(tmp_path / "old.hybridopt"), data, jobs=2)
    assert len(settings(old)) > 1 and settings(old) == settings(new) == settings(again)
    assert weights(new) == pytest.approx(weights(old)) and new.schema.features == old.schema.features
    assert [one.preprocessing for one in new.members] == [one.preprocessing for one in old.members]
    again = hybridopt.load(again.save(tmp_path / "new.hybridopt"))
    first, second = (one.predict_table(data, next_steps=bool(options)) for one in (new, again))
    pd.testing.assert_frame_equal(first, second, check_exact=True)


@pytest.mark.parametrize(
    "options",
    [{"group": "batch"}, {"weights": "w"}, {"limits": "-1:30"}, {"split": "ordered"}, {"ensemble": 1}],
)
def test_an_update_on_the_same_rows_is_the_same_model(options):
    data = table().assign(batch=np.arange(80) // 5, w=np.resize([1, 4, 2], 80))
    chosen = {"target": "y", "inputs": "a,kind", "test_size": 0, "seed": 4, "level": 0.8}
    old = hybridopt.combine(data, model="ridge", **QUICK, **chosen, **options).model
    new = hybridopt.update(old, data, jobs=1)
    np.testing.assert_allclose(*(one.predict_table(data)[RESULTS] for one in (old, new)), rtol=1e-9)
    np.testing.assert_array_equal(old.limits, new.limits)


def test_a_missing_column_of_weights_or_groups_is_noted(caplog):
    data = table().assign(batch=np.arange(80) // 5, w=np.resize([1, 4, 2], 80))
    old = hybridopt.combine(data, model="ridge", target="y", group="batch", weights="w", **QUICK).model
    hybridopt.update(old, table(), jobs=1)
    assert "no values of 'batch', 'w'" in caplog.text


def test_models_of_arrays_of_scikit_learn_and_of_searched_weights_update_too(caplog):
    data = table()[["a", "y"]].to_numpy()
    neighbours = hybridopt.SklearnModel(KNeighborsRegressor(), {"n_neighbors": [2, 3]})
    regressor = hybridopt.HybridRegressor(model="ridge", budget=2, n_jobs=1).fit(data[:, :1], data[:, 1])
    for old in (
        hybridopt.combine(data, model=neighbours, **QUICK).model,
        hybridopt.combine(data, model="bp", search="weights", **QUICK).model,
        regressor.model_,
    ):
        new = hybridopt.update(old, data * [1, 2], jobs=1)
        assert new.predict([[2.0]]) == pytest.approx([12], abs=1) and settings(new) == settings(old)
    assert "starting weights are not kept" in caplog.text


def test_the_files_of_an_earlier_release_update(tmp_path, caplog):
    with zipfile.ZipFile(STORED / "0.2.0.zip") as archive:
        archive.extractall(tmp_path)
    old, data = hybridopt.load(tmp_path / "run-auto"), tmp_path / "data.csv"
    new = hybridopt.update(old.save(tmp_path / "saved again.hybridopt"), data, jobs=1)
    assert settings(new) == settings(old) and weights(new) == pytest.approx(weights(old))
    assert "no tuned settings" not in caplog.text
    winner = hybridopt.update(tmp_path / "compare-finished", data, jobs=1)
    assert "no tuned settings of ridge" in caplog.text and np.isfinite(winner.predict(data)).all()


def test_too_little_is_refused_and_much_less_is_noted(caplog):
    data = series(500)
    old = hybridopt.combine(data, model="ridge", lags=4, horizon=2, **QUICK).model
    with pytest.raises(InputError, match=r": 31\. .* at least 32\. .* old rows and the new ones together"):
        hybridopt.update(old, data[-36:])
    with pytest.raises(InputError, match="lacks the column 'y'"):
        hybridopt.update(old, data.drop(columns="y"))
    hybridopt.update(old, data[-37:], jobs=1)
    assert "more than twice as many rows" in caplog.text


def test_a_refit_is_an_update_on_what_was_known_and_the_baselines_get_it_too():
    data, options = series(), {"model": "ridge", "lags": 2, "horizon": 3, **QUICK}
    once, run = hybridopt.combine(data, **options), hybridopt.combine(data, refit_every=10, **options)
    first, y = len(data) - len(of_the_test(run)), data["y"].to_numpy()
    pd.testing.assert_frame_equal(of_the_test(run)[:10], of_the_test(once)[:10])
    means = [y[4 : first - 3].mean()] * 10
    for start in first + 10, first + 20:
        known = data[: start - 2]  # up to 3 rows before the block's first
        expected = hybridopt.update(run.model, known, jobs=1).predict_table(data)[RESULTS][start : start + 10]
        found, expected = of_the_test(run)[start - first :][:10].to_numpy(), expected.to_numpy()
        np.testing.assert_allclose(found[:, 0], expected[:, 0], rtol=1e-9)
        # The run's intervals also remember the errors from before the refit.
        ratios = (found[:, 1:] - found[:, :1]) / (expected[:, 1:] - expected[:, :1])
        np.testing.assert_allclose(ratios[:, 0], ratios[:, 1], rtol=1e-9)
        np.testing.assert_allclose(ratios, 1, atol=0.25)
        means += [known["y"][4:].mean()] * 10
    assert run.baselines["mean"]["y"]["test"]["mae"] == pytest.approx(np.abs(y[first:] - means).mean())
    assert run.metrics["y"]["test"]["rmse"] < once.metrics["y"]["test"]["rmse"]
    assert run.metrics["y"]["cv"] == once.metrics["y"]["cv"]


@pytest.mark.parametrize(
    ("sites", "options"),
    [(1, {"horizon": 4}), (2, {"horizon": 4}), (1, {"lags": "auto"}), (1, {"split": "ordered"})],
)
def test_changing_later_rows_moves_no_earlier_forecast(sites, options):
    parts = [series(seed=n).assign(**({"site": "ab"[n]} if sites > 1 else {})) for n in range(sites)]
    data, change = pd.concat(parts, ignore_index=True), pd.Timestamp("2024-05-17")
    changed = data.assign(y=data["y"] + 5 * (data["day"] >= change))
    both = [
        of_the_test(hybridopt.combine(one, model="ridge", target="y", refit_every=5, **QUICK, **options))
        for one in (data, changed)
    ]
    made = data["day"].to_numpy()[both[0].index - both[0].index.max() - 1]
    earlier = made - np.timedelta64(options.get("horizon", 1), "D") < change
    pd.testing.assert_frame_equal(both[0][earlier], both[1][earlier], check_exact=True)
    assert earlier.sum() > 15 and (both[0] != both[1])["y_pred"].iloc[-1]


def test_refits_that_cannot_be_done_are_refused_before_the_search():
    steps = []
    with pytest.raises(InputError, match=r"119 more times, and the limit is 100\. .* use 2 or more"):
        hybridopt.combine(series(600), split="ordered", refit_every=1, progress=steps.append)
    for data, options in (table(), {}), (series(), {"horizon": 1, "test_size": 0}):
        with pytest.raises(InputError, match="last rows of the same table"):
            hybridopt.combine(data, refit_every=5, progress=steps.append, **options)
    with pytest.raises(InputError, match="cannot take `refit_every"):
        hybridopt.compare(series(), refit_every=5)
    assert not steps
