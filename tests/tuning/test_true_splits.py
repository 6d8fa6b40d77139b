"""Test rows never meet their replicates or their future among the training rows."""

import json

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

import hybridopt
from hybridopt import InputError
from hybridopt.cli import main
from hybridopt.options import DataOptions
from hybridopt.tables.replicates import near_identities
from hybridopt.tuning.dataset import prepare

STEPS = np.arange(300)
DAYS = pd.date_range("2024-01-01", periods=300)
CLOCK = pd.date_range("2024-01-01 22:00", periods=300, freq="min")


def dataset_of(data, test=None, **options):
    return prepare(data, DataOptions(**options), test)


def walks(seed=0):
    """Unrelated random walks: no input says anything about y."""
    return pd.DataFrame(np.random.default_rng(seed).normal(size=(300, 4)).cumsum(axis=0), columns=[*"abcy"])


def scattered(seed=0, rows=300):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 10, (rows, 3)), columns=[*"abc"])
    return frame.assign(y=10 * np.sin(frame["a"]) + frame["b"] ** 2 / 5 + rng.normal(0, 0.3, rows))


def replicated(seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.uniform(0, 10, (50, 4)), columns=[*"abcy"]).iloc[np.arange(150) // 3]
    return frame.assign(y=frame["y"] + rng.normal(0, 0.05, 150)).reset_index(drop=True)


def first(name, values, frame):
    return pd.concat([pd.DataFrame({name: values}), frame], axis=1)


def every_split(dataset):
    folds = dataset.rows.folds(4, np.random.default_rng(0))
    return [
        (dataset.train, dataset.test),
        *((dataset.train[f.train], dataset.train[f.judged]) for f in folds),
    ]


def assert_forward(dataset, times):
    assert dataset.split == "ordered"
    for train, judged in every_split(dataset):
        assert times[train.row_numbers - 1].max() < times[judged.row_numbers - 1].min()


@pytest.mark.parametrize("split", [None, "ordered"])
@pytest.mark.parametrize("seed", range(3))
def test_replicates_stay_on_one_side_whatever_their_targets(seed, split):
    frame = pd.concat([replicated(seed), replicated(seed)[:30:3].assign(y=1.5)])
    for one, other in every_split(dataset_of(frame, split=split, seed=seed)):
        assert len(other) and not np.intersect1d(one.X[:, 0], other.X[:, 0]).size


def test_replicates_of_noise_get_no_score_and_no_gain():
    run = hybridopt.combine(replicated(), "random", "forest", budget=2, effort="quick", jobs=1)
    assert run.metrics["y"]["test"]["r2"] < 0.2 and run.metrics["y"]["cv"]["r2"] < 0.2
    study = hybridopt.compare(replicated(), "pso", "forest", budget=2, runs=2, jobs=1, winner_model=False)
    assert min(min(result.scores) for result in study.results) > 1.5  # a leak gives under 1


def jittered(seed=0):
    return replicated(seed) + np.random.default_rng(seed + 1).normal(0, 0.02, (150, 4))


@pytest.mark.parametrize("layout", ["together", "rounds", "named", "grouped"])
@pytest.mark.parametrize("seed", range(3))
def test_replicates_whose_inputs_differ_a_little_stay_on_one_side(seed, layout):
    frame = jittered(seed)
    if layout in ("named", "grouped"):
        frame = first("sample", [f"S{row // (3 if layout == 'named' else 1)}" for row in range(150)], frame)
    frame = frame.iloc[np.argsort(np.arange(150) % 3, kind="stable")] if layout == "rounds" else frame
    specimens = frame.index.to_numpy() // 3
    for one, other in every_split(dataset_of(frame, group="sample" if layout == "grouped" else None)):
        assert not np.intersect1d(specimens[one.row_numbers - 1], specimens[other.row_numbers - 1]).size


def test_near_replicates_in_a_test_file_or_of_few_settings():
    frame = jittered()
    dataset = dataset_of(frame[:120].drop(index=[0, 3]), frame.loc[[0, 3, *range(120, 150)]])
    assert dataset.test.y[:, 0].tolist() == frame["y"][120:].tolist()
    assert "only 8 different settings" in " ".join(dataset_of(frame[:24]).notes)


def test_near_replicates_are_found_in_a_long_table():
    rng = np.random.default_rng(0)
    inputs = pd.DataFrame(
        rng.uniform(0, 10, (10_000, 6)).repeat(5, axis=0) + rng.normal(0, 0.01, (50_000, 6))
    )
    settings = near_identities(inputs).reshape(-1, 5)
    assert not np.ptp(settings, axis=1).any() and settings.max() > 9_990


@pytest.mark.parametrize("levels", [np.linspace(1, 2, 60), 10.0 ** np.arange(-4, 2), [0, 1, 2, 50, 100]])
def test_the_close_levels_of_a_factorial_are_no_replicates(levels):
    factors = [[20.0, 40, 60], levels, [1.0, 2, 3, 4], [*"pqr"]]
    frame = pd.MultiIndex.from_product(factors, names=[*"abcd"]).to_frame(index=False).astype({"b": float})
    dataset = dataset_of(frame.assign(y=np.sqrt(frame["a"] * frame["b"]) + (frame["d"] == "q") * frame["c"]))
    assert dataset.split == "random" and dataset.rows.units.max() + 1 == len(dataset.train)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("kinds", [3, 100])
def test_a_plain_category_makes_neither_replicates_nor_a_log(kinds, seed):
    frame, offsets = scattered(seed), np.random.default_rng(seed).normal(0, 20, (kinds, 4))
    for table in frame[["a", "y"]], frame + offsets[STEPS % kinds] * (kinds == 3):
        dataset = dataset_of(first("kind", [f"k{row % kinds}" for row in STEPS], table))
        assert dataset.split == "random" and dataset.rows.units.max() + 1 == len(dataset.train)


def test_with_few_settings_the_score_is_said_to_be_for_repeats():
    dataset = dataset_of(replicated()[:15].loc[np.arange(60) % 15].assign(y=np.sin(np.arange(60))))
    assert len(dataset.test) == 12 and "repeats of known settings" in " ".join(dataset.notes)


def test_a_setting_that_is_most_of_the_table_always_trains():
    frame = scattered(rows=60)
    frame.loc[:39, ["a", "b", "c"]] = 1.0
    assert {len(dataset_of(frame, seed=seed).test) for seed in range(30)} == {12}


def test_a_test_file_is_scored_on_its_new_settings_alone():
    train, new = scattered(), scattered(1, rows=20)
    dataset = dataset_of(train, pd.concat([train[:5], train[5:9].assign(y=3.0), new]))
    assert dataset.split == "separate" and dataset.test.y[:, 0].tolist() == new["y"].tolist()
    assert "repeats of known settings" in " ".join(dataset_of(train, train[:9].assign(y=3.0)).notes)
    with pytest.raises(InputError, match="copy of a training row"):
        dataset_of(train, train[:9])


TIMES = {
    "date": DAYS,
    "year": 1700 + STEPS,
    "年份": 1700 + STEPS,
    "timestamp": 1_700_000_000 + 60 * STEPS,
    "ts": 1_700_000_000_000 + 500 * STEPS,
    "time_h": STEPS / 2,
    "Elapsed (s)": STEPS * 2.5,
    "id": STEPS + 1,
    "x0": 1_700_000_000 + 60 * STEPS,
}
ORDERS = {
    "sorted": STEPS,
    "newest first": STEPS[::-1],
    "two swapped": np.r_[:10, 200, 11:200, 10, 201:300],
    "shuffled": np.random.default_rng(0).permutation(300),
}


@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.parametrize("name", TIMES)
def test_a_time_column_sorts_the_rows_and_splits_them_forward(name, order):
    dataset = dataset_of(first(name, TIMES[name], walks()).iloc[ORDERS[order]])
    assert_forward(dataset, ORDERS[order])
    assert len(dataset.test) == 60 and "Split: forward in time, because" in dataset.reading[-2]
    assert name == "x0" or [column.name for column in dataset.schema.inputs] == [*"abc"]


@pytest.mark.parametrize("form", ["%H:%M", "%H:%M:%S", "%I:%M %p"])
def test_clock_times_run_on_past_midnight(form):
    assert_forward(dataset_of(first("at", CLOCK.strftime(form), scattered())), STEPS)


@pytest.mark.parametrize("name", ["date", "year", "time_h"])
def test_stacked_sites_are_tested_on_the_future_of_all(name):
    sites = [first("site", [site] * 300, first(name, TIMES[name], walks(i))) for i, site in enumerate("PQ")]
    assert_forward(dataset_of(pd.concat(sites)), np.tile(STEPS, 2))
    series = dataset_of(pd.concat(sites), lags=1)
    assert_forward(series, np.tile(STEPS, 2))
    earlier = pd.concat(sites)["y"].to_numpy()[series.train.row_numbers - 2]
    np.testing.assert_array_equal(series.train.X[:, series.schema.anchors[0]], earlier)


def test_a_test_file_is_scored_from_the_end_of_the_training_rows_on():
    log = first("date", DAYS, walks())
    assert dataset_of(log[:200:2], log[181::2]).test.y[:, 0].tolist() == log["y"][199::2].tolist()


def test_the_time_option_settles_doubt():
    frame = first("lot", ORDERS["shuffled"] * 1.5, scattered())
    assert dataset_of(frame).split == "random"
    assert_forward(dataset_of(frame, time="lot"), ORDERS["shuffled"])
    with pytest.raises(InputError, match="dates, clock times or numbers"):
        dataset_of(first("lot", ["p", "q"] * 150, scattered()), time="lot")


@pytest.mark.parametrize("seed", range(10))
def test_a_log_without_a_time_is_split_forward(seed):
    assert_forward(dataset_of(walks(seed)), STEPS)
    assert dataset_of(walks(seed).round(0), inputs="1-3").split == "ordered"


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("layout", ["in turn", "unnamed", "irregular"])
def test_a_log_of_interleaved_sites_is_split_forward(layout, seed):
    rng = np.random.default_rng(seed)
    sites = rng.integers(0, 4, 300) if layout == "irregular" else STEPS % 4
    log = pd.DataFrame(rng.normal(size=(300, 4)), columns=[*"abcy"]).groupby(sites).cumsum()
    log = log if layout == "unnamed" else first("where", np.array([*"PQRS"])[sites], log)
    assert_forward(dataset_of(log), STEPS)


def test_unrelated_walks_get_no_score():
    run = hybridopt.combine(walks(), "random", "forest", budget=2, effort="quick", jobs=1)
    assert run.summary()["split"] == "ordered" and run.metrics["y"]["test"]["r2"] < 0.3


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("by", [[], ["y"], ["a"], ["b"], ["level", "y"], ["level", "a"]], ids=str)
def test_a_sorted_table_stays_random(by, seed):
    frame = scattered(seed)
    frame.insert(0, "level", (frame["c"] // 2.5))
    frame.insert(0, "echo", frame["a"] + frame["c"] / 10)
    assert dataset_of(frame.sort_values(by) if by else frame).split == "random"


@pytest.mark.parametrize("seed", range(10))
def test_a_factorial_with_derived_columns_and_lost_rows_stays_random(seed):
    rng = np.random.default_rng(seed)
    frame = pd.MultiIndex.from_product([range(7), range(12), range(4)], names=[*"abc"]).to_frame(index=False)
    frame["area"] = rng.permutation(12)[frame["b"]]
    frame["y"] = np.exp(frame["area"] / 4) * (1 + frame["a"]) + rng.normal(0, 0.1, 336)
    assert dataset_of(frame[rng.random(336) < 0.9]).split == "random"


def test_a_short_log_with_a_running_total_is_split_forward():
    logs = (first("total", np.arange(60) * 1.5, walks(seed)[:60]) for seed in range(20))
    assert [dataset_of(log).split for log in logs].count("ordered") >= 16


def test_a_designed_experiment_with_a_time_factor_stays_random():
    levels = [[20, 40, 60, 80], [0.1, 0.2, 0.5], np.arange(5, 80, 5)]
    frame = pd.MultiIndex.from_product(levels, names=["heat", "dose", "time"]).to_frame(index=False)
    dataset = dataset_of(frame.assign(y=np.exp(frame["time"] / 20) * frame["dose"] + frame["heat"] / 9))
    assert dataset.split == "random" and len(dataset.schema.inputs) == 3


@pytest.mark.parametrize(("name", "start"), [("temperature", 20), ("T", 20), ("phi", 0), ("角度", 1)])
def test_a_first_column_that_sweeps_a_quantity_is_an_input(name, start):
    frame = scattered(rows=60)
    dataset = dataset_of(
        first(name, start + np.arange(60), frame.assign(y=frame["c"] + (np.arange(60) / 9) ** 2))
    )
    assert dataset.split == "random" and dataset.schema.inputs[0].name == name


@pytest.mark.parametrize("start", [1, 101])
def test_a_counter_is_no_input_where_it_would_leak(start):
    for frame in scattered().sort_values("y", ignore_index=True), replicated():
        dataset = dataset_of(first("piece", start + np.arange(len(frame)), frame))
        assert dataset.split == "random" and [column.name for column in dataset.schema.inputs] == [*"abc"]


def test_inspect_names_the_split(tmp_path):
    def split(frame, *options):
        frame.to_csv(tmp_path / "t.csv", index=False)
        result = CliRunner().invoke(main, ["inspect", str(tmp_path / "t.csv"), "--json", *options])
        return json.loads(result.stdout)["split"]

    scattered(1).to_csv(tmp_path / "new.csv", index=False)
    assert (split(walks()), split(walks(), "--split", "random")) == ("ordered", "random")
    assert (split(scattered()), split(scattered(), "--test", str(tmp_path / "new.csv"))) == (
        "random",
        "separate",
    )


@pytest.mark.parametrize("seed", range(17, 20))
def test_repeated_sweeps_with_gaps_are_not_sites_that_take_turns(seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.integers(3, size=(22, 5)).repeat(14, axis=0), columns=[*"abcde"])
    frame["speed"] = np.tile(np.linspace(1, 3, 14), 22)
    frame["y"] = frame["speed"] ** 4 * (1 + rng.normal(0, 0.02, len(frame)))
    assert dataset_of(frame[rng.random(len(frame)) > 0.1]).split == "random"
