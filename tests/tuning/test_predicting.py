import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from hybridopt import InputError
from hybridopt.tables.io.read import read_table


@pytest.fixture(scope="module")
def rows(make_table):
    table = make_table()
    table.insert(0, "kind", ["甲", "乙"] * 40)
    table.loc[::7, "b"] = np.nan
    return table.assign(y=table["y"] + 20 * (table["kind"] == "甲"))


@pytest.fixture(scope="module")
def model(rows, tune):
    return tune(rows, test_size=0, ensemble=1).model


def test_columns_are_matched_by_name_and_missing_ones_are_named(model, rows):
    assert_array_equal(model.predict(rows[["c", "kind", "b", "a"]].assign(extra=1)), model.predict(rows))
    with pytest.raises(InputError, match="kind"):
        model.predict(rows.drop(columns="kind"))


def test_a_rows_prediction_does_not_depend_on_the_others(model, rows):
    assert_allclose(model.predict(rows[5:6]), model.predict(rows)[5:6], rtol=1e-12)


def test_an_empty_cell_gets_the_training_median(model, rows):
    assert_allclose(model.predict(rows), model.predict(rows.fillna({"b": rows["b"].median()})))


def test_every_row_is_kept_and_odd_ones_are_flagged(model):
    new = pd.DataFrame(
        {"kind": ["甲", "乙", "丙", "甲"], "a": [0, 0, 0, 99], "b": [0, 0, 0, np.nan], "c": 0.5}
    )
    result = model.predictions(read_table(new))
    frame = result.frame
    assert frame["outside_training_range"].tolist() == ["", "", "", "a"]
    assert frame["filled_inputs"].tolist() == ["", "", "kind", "b"]
    assert frame["y_pred"][1] < frame["y_pred"][2] < frame["y_pred"][0]  # an unseen category lies between
    assert ((frame["y_low"] < frame["y_pred"]) & (frame["y_pred"] < frame["y_high"]))[:2].all()
    assert frame["why_blank"][2:].tolist() == [
        "new or empty category: kind",
        "far outside the training range: a",
    ]
    assert frame[["y_low", "y_high"]][2:].isna().all(axis=None)
    assert "unseen category" in " ".join(result.counts) and not result.metrics


def test_known_targets_are_scored_and_an_earlier_prediction_is_kept(model, rows):
    result = model.predictions(read_table(rows.assign(y=rows["y"].where(rows.index > 9), y_pred=-1.0)))
    errors = (result.frame["y_pred"] - rows["y"])[10:]
    assert result.metrics["y"]["mae"] == pytest.approx(errors.abs().mean())
    assert (result.frame["y_pred_earlier"] == -1).all()


def test_a_model_trained_on_an_array_predicts_by_position(table, tune):
    run = tune(table.to_numpy(), test_size=0)
    assert_allclose(run.model.predict(table.to_numpy()[:, :3]), run.predictions.iloc[:, 3])


def test_only_a_series_has_a_next_step(model, rows):
    with pytest.raises(InputError, match="needs a model of a series"):
        model.predict_table(rows, next_steps=True)


def test_a_mistyped_cell_is_named_in_the_log(model, rows, tmp_path, caplog):
    typed = rows.astype(object)
    typed.iloc[3, 0] = "#DIV/0!"
    typed.to_csv(tmp_path / "new.csv", index=False)
    assert len(model.predict(tmp_path / "new.csv")) == len(rows)
    assert "#DIV/0!" in caplog.text


def test_a_table_that_lies_on_its_side_gets_a_hint(tune, table):
    model = tune(table.to_numpy(), model="ridge").model
    with pytest.raises(InputError, match="add .?transpose=True"):
        model.predict(table.to_numpy().T)


@pytest.mark.filterwarnings("error")
def test_a_wide_table_is_predicted_without_warnings(tune, tmp_path):
    values = np.random.default_rng(0).random((130, 120))
    pd.DataFrame(values).add_prefix("x").to_csv(path := tmp_path / "wide.csv", index=False)
    assert tune(path, model="ridge", budget=1).model.predict_table(path).shape == (130, 124)
