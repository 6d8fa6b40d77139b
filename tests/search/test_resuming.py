"""What may change between the start of stored work and its end."""

import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from hybridopt import InputError
from hybridopt.search.journal import JournalEmptied, open_journal
from hybridopt.search.resuming import changes, require_same
from hybridopt.tuning.combine import run_plan
from hybridopt.tuning.dataset import prepare
from hybridopt.tuning.plan import make_plan

BEGUN = {"budget": 40, "data": "digest", "model.epochs": 7}
CHANGES = {
    "budget 40, now 60": BEGUN | {"budget": 60},
    "the data has changed": BEGUN | {"data": "another"},
    "model.patience not set, now 3": BEGUN | {"model.patience": 3},
    "model.epochs 7, now not set": {"budget": 40, "data": "digest"},
}


def versions(ours="1.0", numpy="2.0", plugin="theirs 1.0"):
    built_in = f"hybridopt-toolkit {ours}"
    return {"hybridopt-toolkit": ours, "numpy": numpy, "model bp": built_in, "optimizer own": plugin}


def add_one(path, versions, settings=BEGUN):
    """How many entries were replayed before it, and the notes."""
    with open_journal(path, settings, versions) as journal:
        replayed = journal.replay(np.zeros((9, 1)))
        journal.append(np.zeros((1, 1)), [[1.0]])
        return len(replayed), "".join(journal.notes)


@pytest.fixture
def path(tmp_path):
    """A journal with one entry, from release 1.0."""
    assert add_one(tmp_path / "journal", versions()) == (0, "")
    return tmp_path / "journal"


def test_only_the_keys_that_both_hold_are_compared():
    earlier = {"gone": 1, "budget": 40, "target": ["y"], "ignore": []}
    now = {"new": 1, "budget": 60, "target": ("y",), "ignore": ("a", "b")}
    assert changes(earlier, now) == ["budget 40, now 60", "ignore not set, now a, b"]
    with pytest.raises(InputError, match=r"^out was started with other settings: budget 40, now 60; ignore "):
        require_same(earlier, now, "out")


def test_a_journal_names_every_other_version_that_added_to_it(path):
    assert add_one(path, versions()) == (1, "")
    with open_journal(path, BEGUN, versions(ours="9.0")):  # adds nothing
        pass
    replayed, notes = add_one(path, versions("1.1", "2.1"), BEGUN | {"a new option": 0})
    assert replayed == 2 and "version: hybridopt-toolkit 1.0 (now 1.1), numpy 2.0 (now 2.1). " in notes
    assert "version: hybridopt-toolkit 1.1 (now 1.0), numpy 2.1 (now 2.0). " in add_one(path, versions())[1]


@pytest.mark.parametrize("change", CHANGES)
def test_within_a_release_a_change_is_refused_by_name(path, change):
    before = path.read_bytes()
    with pytest.raises(InputError, match=f"was started with other settings: {change}\\. Undo"):
        add_one(path, versions(), CHANGES[change])
    assert path.read_bytes() == before


def test_another_authors_plugin_must_keep_its_version(path):
    with pytest.raises(InputError, match=r"optimizer own theirs 1\.0, now theirs 1\.1"):
        add_one(path, versions(plugin="theirs 1.1"))


@pytest.mark.parametrize("change", CHANGES)
def test_after_an_upgrade_a_change_searches_again_and_every_later_result_says_so(path, change):
    for expected in 0, 1:
        replayed, notes = add_one(path, versions("1.1"), CHANGES[change])
        assert replayed == expected and "searched again" in notes and "another version" not in notes


def test_once_this_release_has_added_to_a_journal_a_change_is_refused_again(path):
    add_one(path, versions("1.1"))
    with pytest.raises(InputError, match="budget 40, now 60"):
        add_one(path, versions("1.1"), BEGUN | {"budget": 60})


def test_within_a_release_a_replay_that_diverges_names_the_version_to_finish_with(path):
    before, refusal = path.read_bytes(), pytest.raises(InputError, match=r"started with numpy 2\.0")
    with refusal, open_journal(path, BEGUN, versions(numpy="2.1")) as journal:
        journal.replay(np.ones((1, 1)))
    assert path.read_bytes() == before


def test_after_an_upgrade_a_replay_that_diverges_empties_the_journal(path):
    with open_journal(path, BEGUN, versions("1.1")) as journal:
        with pytest.raises(JournalEmptied):
            journal.replay(np.ones((1, 1)))
        assert journal.replay(np.zeros((1, 1))) == []


@pytest.mark.parametrize("diverges_at", [0, 8])
def test_an_older_run_that_diverges_ends_as_an_unbroken_one(tmp_path, diverges_at):
    def interrupt(progress):
        if progress.done >= 11:
            raise KeyboardInterrupt

    table = pd.DataFrame(np.random.default_rng(0).random((40, 3)), columns=[*"aby"])
    plan, path = make_plan("pso", "ridge", budget=16, effort="quick", jobs=1), tmp_path / "journal"
    dataset = prepare(table, plan.options)
    with pytest.raises(KeyboardInterrupt):
        run_plan(dataset, plan, progress=interrupt, journal=path)
    with closing(sqlite3.connect(path)) as stored, stored:
        release = '$."the version of hybridopt-toolkit"'
        stored.execute("UPDATE run SET identity = json_set(identity, ?, '0.0')", [release])
        stored.execute("UPDATE evaluations SET outcome = json_set(outcome, '$[0]', 2 * (outcome ->> 0))")
        stored.execute("UPDATE evaluations SET point = x'00' WHERE number = ?", [diverges_at])
    resumed, unbroken = run_plan(dataset, plan, journal=path), run_plan(dataset, plan)
    assert resumed.history.equals(unbroken.history) and resumed.predictions.equals(unbroken.predictions)
    assert ["searched again" in note for note in resumed.notes if note not in unbroken.notes] == [True]
