import json
import math

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner
from scipy import signal, stats

import hybridopt
from hybridopt.cli import main
from hybridopt.studies import experiment
from hybridopt.studies.statistics import diebold_mariano_test

QUICK = {"runs": 2, "budget": 3, "effort": "quick", "jobs": 1, "winner_model": False}


def dated(**columns):
    return pd.DataFrame({"day": pd.date_range("2020-01-01", periods=len(columns["y"])), **columns})


@pytest.fixture(scope="module")
def walk():
    return dated(y=np.random.default_rng(0).normal(size=300).cumsum())


def test_the_statistic_is_the_textbook_one():
    a, b = np.random.default_rng(0).normal(size=(2, 30)) ** 2
    gaps, count, span = a - b, 30, 7  # a horizon of 4 gives six lags
    mean = gaps.mean()
    variance = sum(
        max(0, 1 - abs(i - j) / span) * (gaps[i] - mean) * (gaps[j] - mean) for i, j in np.ndindex(30, 30)
    )
    correction = math.sqrt((count + 1 - 2 * span + span * (span - 1) / count) / count)
    statistic = correction * mean / math.sqrt(variance / count**2)
    found = diebold_mariano_test(a[None, None], b[None, None], 3)
    assert found.p == pytest.approx(2 * stats.t.sf(abs(statistic), 29))
    assert found.effect == pytest.approx(a.mean() ** 0.5 - b.mean() ** 0.5)
    assert diebold_mariano_test(a[None, None], a[None, None], 3).p == 1
    assert diebold_mariano_test(a[None, None], b[None, None], 15).p is None


def test_overlapping_errors_fool_a_plain_test_but_not_this_one():
    noise = np.random.default_rng(0).normal(size=(500, 2, 1, 1, 110))
    pairs = signal.lfilter(np.ones(6), 1, noise)[..., 10:] ** 2
    assert np.mean([stats.ttest_rel(a.ravel(), b.ravel()).pvalue < 0.05 for a, b in pairs]) > 0.25
    assert 0.02 < np.mean([diebold_mariano_test(a, b, 5).p < 0.05 for a, b in pairs]) < 0.09


def test_a_winner_that_cannot_beat_the_last_value_is_said_so_first(walk):
    found = hybridopt.compare(walk, "woa", "ridge", horizon=2, **QUICK)
    assert found.beats_simple_methods is False and found.verdict.startswith(f"The winner, {found.winner} (")
    assert "a simple method" in found.standing and "repeat the last value (" in found.standing
    last = next(one for one in found.simple_methods if one.method == "repeat the last value")
    changes = walk["y"].diff(2).tail(len(last.record.actual[0]))
    assert last.mean == pytest.approx((changes**2).mean() ** 0.5)
    winner = next(one for one in found.results if one.method == found.winner)
    assert last.contrast.effect == pytest.approx(winner.mean - last.mean)
    assert last.contrast.test == "Diebold-Mariano test"
    json.dumps(found.summary(), allow_nan=False)


def test_a_loss_opens_the_terminal_and_the_report(tmp_path):
    rng = np.random.default_rng(0)
    y = signal.lfilter([1], [1, -1.6, 0.9], rng.normal(size=300))  # a line predicts it, and one unit cannot
    dated(y=y).to_csv(tmp_path / "data.csv", index=False)
    weak = "--set model.hidden=1 --set model.trainer=adam --set model.epochs=1 --no-winner-model"
    options = f"--horizon 1 --opt woa --runs 2 --budget 2 --effort quick --jobs 1 {weak} --out".split()
    shown = CliRunner().invoke(main, ["compare", str(tmp_path / "data.csv"), *options, str(tmp_path / "out")])
    words = " ".join(shown.stdout.split())
    assert words.startswith("The winner, ") and words.index("loses to a simple method") < 70
    assert "loses to a simple method" in (tmp_path / "out" / "comparison.html").read_text(encoding="utf-8")
    sheet = pd.read_excel(tmp_path / "out" / "comparison.xlsx", "simple_methods", engine="openpyxl")
    assert sheet["finding"][0] == "worse"


def test_a_real_gain_is_found_on_many_rows():
    rng = np.random.default_rng(0)
    x = rng.uniform(-2, 2, 1500)
    frame = dated(x=x, y=np.roll(x, 1) ** 2 + rng.normal(0, 0.1, 1500))
    found = hybridopt.compare(frame, "woa", "gbdt", horizon=1, lags=1, test_size=0.3, **QUICK)
    assert found.beats_simple_methods and "beats every simple method" in found.standing
    record = found.results[0].records[0]
    assert len(record.squares[0]) == 400 and np.mean(record.squares) ** 0.5 == pytest.approx(record.score)


def test_stored_runs_give_the_same_verdict(walk, tmp_path):
    first, again = (hybridopt.compare(walk, "woa", "ridge", horizon=1, out=tmp_path, **QUICK) for _ in "12")
    assert again.fresh_runs == 0 and again.summary()["simple_methods"] == first.summary()["simple_methods"]


def test_runs_that_were_stored_without_their_errors_get_the_jackknife(walk, tmp_path, monkeypatch):
    monkeypatch.setattr(experiment, "_STORED_KEYS", set(experiment._STORED_KEYS) - {"squares"})
    _, again = (hybridopt.compare(walk, "woa", "ridge", horizon=1, out=tmp_path, **QUICK) for _ in "12")
    assert {one.contrast.test for one in again.simple_methods} == {"t-test over seeds and test rows"}


def test_random_splits_and_several_tables(walk):
    tables = [walk, walk.assign(y=walk["y"] ** 2)]
    found = hybridopt.compare(tables, "woa", "ridge", lags=2, split="random", **QUICK)
    assert {one.contrast.test for one in found.simple_methods} == {"corrected t-test"}
    assert found.standing.count("] The winner, ") == 2


def test_rows_that_are_no_series_have_no_simple_methods(curved):
    found = hybridopt.compare(curved, "woa", "ridge", **QUICK)
    assert (found.simple_methods, found.beats_simple_methods, found.standing) == ([], None, "")
