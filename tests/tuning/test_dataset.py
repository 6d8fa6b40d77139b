"""What is set aside for the test, and what is refused before any training."""

import numpy as np
import pandas as pd
import pytest

from hybridopt import InputError
from hybridopt.options import DataOptions
from hybridopt.tuning.dataset import prepare


def dataset_of(data, test=None, **options):
    return prepare(data, DataOptions(**options), test)


def every_split(dataset):
    """Pairs of samples that must have nothing in common."""
    folds = dataset.rows.folds(4, np.random.default_rng(0))
    return [
        (dataset.train, dataset.test),
        *((dataset.train[f.train], dataset.train[f.judged]) for f in folds),
    ]


@pytest.mark.parametrize("split", ["random", "ordered"])
def test_duplicates_stay_on_one_side(table, split):
    for one, other in every_split(dataset_of(pd.concat([table, table[::2], table[::5]]), split=split)):
        assert not np.intersect1d(one.y, other.y).size


@pytest.mark.parametrize("split", ["random", "ordered"])
def test_groups_stay_on_one_side_and_are_no_input(table, split):
    table.insert(0, "batch", [f"b{row % 13}" for row in range(len(table))])
    dataset, batch_of = dataset_of(table, group="batch", split=split), table.set_index("y")["batch"]
    assert dataset.train.X.shape[1] == 3
    for one, other in every_split(dataset):
        assert not set(batch_of[one.y[:, 0]]) & set(batch_of[other.y[:, 0]])


def test_a_row_copied_into_another_group_joins_the_two(table):
    table.iloc[1] = table.iloc[0]
    table.insert(0, "batch", [f"b{row % 8}" for row in range(len(table))])
    assert dataset_of(table, group="batch", test_size=0).rows.units[:8].tolist() == [0, 0, 1, 2, 3, 4, 5, 6]


def test_curves_that_all_start_at_the_origin_can_still_be_split(table):
    table.iloc[::8] = 0.0
    table.insert(0, "specimen", [f"s{row // 8}" for row in range(len(table))])
    dataset = dataset_of(table, group="specimen")
    assert len(dataset.test) == 16 and "rows in common" in " ".join(dataset.notes)


def test_a_gap_in_the_group_column_is_refused(table):
    table.insert(0, "batch", [None if row % 4 else f"b{row}" for row in range(len(table))])
    with pytest.raises(InputError, match="'batch' is empty in row 2"):
        dataset_of(table, group="batch")


def test_rows_without_a_target_are_left_out_and_counted(table):
    table.loc[[3, 9], "y"] = np.nan
    dataset = dataset_of(table)
    assert len(dataset.train) + len(dataset.test) == 78
    assert any("without a target" in note and note.endswith("2.") for note in dataset.notes)


def test_categories_come_from_the_training_rows_alone(table):
    table.insert(0, "kind", ["p", "q"] * 38 + ["late"] * 4)
    dataset = dataset_of(table, split="ordered")
    assert dataset.schema.categories == {"kind": ("p", "q")}
    assert np.isnan(dataset.test.X[-4:, 0]).all()


def test_a_test_file_is_matched_by_name_and_its_copies_are_left_out(table, make_table):
    test = pd.concat([make_table(10, seed=1), table[:3]])
    dataset = dataset_of(table, test[["y", "c", "b", "a"]])
    assert (
        len(dataset.train) == 80 and dataset.test.X.tolist() == test[["a", "b", "c"]][:10].to_numpy().tolist()
    )
    assert any("copies of training rows" in note and note.endswith("3.") for note in dataset.notes)


def test_the_digest_follows_the_data(table):
    changed = table.copy()
    changed.loc[5, "b"] += 1e-9
    assert dataset_of(table).digest == dataset_of(table.copy()).digest != dataset_of(changed).digest


def test_too_few_rows_are_refused(table):
    with pytest.raises(InputError, match="Only 4 training rows"):
        dataset_of(table[:6])


def test_lags_and_categories_past_the_limit_are_refused(table, monkeypatch):
    monkeypatch.setattr("hybridopt.tuning.dataset.MAX_FEATURE_CELLS", 1000)
    with pytest.raises(InputError, match="fewer lags"):
        dataset_of(table, lags=10)
    table.insert(0, "part", [f"p{row % 20}" for row in range(len(table))])
    with pytest.raises(InputError, match="'part', which has 20 categories"):
        dataset_of(table)


def test_a_mistyped_cell_of_the_test_file_is_named(table, make_table, tmp_path):
    test = make_table(40, seed=1).astype(object)
    test.loc[3, "b"] = "#DIV/0!"
    test.to_csv(tmp_path / "later.csv", index=False)
    notes = dataset_of(table, tmp_path / "later.csv").notes
    assert any(note.startswith("Test table:") and "#DIV/0!" in note for note in notes)


def test_the_test_rows_can_be_another_sheet(table, tmp_path):
    with pd.ExcelWriter(book := tmp_path / "both.xlsx") as writer:
        table[:50].to_excel(writer, sheet_name="Train", index=False)
        table[50:].to_excel(writer, sheet_name="Test", index=False)
    for dataset in (
        dataset_of(book, sheet="Train", test_sheet="Test"),
        dataset_of(table[:50], book, test_sheet=2),
    ):
        assert len(dataset.train) == 50 and dataset.test.y[:, 0] == pytest.approx(table["y"][50:])
    with pytest.raises(InputError, match="Choose one with .?test_sheet="):
        dataset_of(book, book, sheet="Train")
    with pytest.raises(InputError, match="needs a workbook"):
        dataset_of(table, test_sheet="Test")
