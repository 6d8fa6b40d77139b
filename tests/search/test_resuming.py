"""What may change between the start of stored work and its end."""

import numpy as np
import pytest

import hybridopt
from hybridopt import InputError, Settings, setting
from hybridopt.search.journal import open_journal
from hybridopt.search.resuming import at_default, changes


def versions(ours="1.0", numpy="2.0", plugin="theirs 1.0"):
    built_in = f"hybridopt-toolkit {ours}"
    return {"hybridopt-toolkit": ours, "numpy": numpy, "model bp": built_in, "optimizer own": plugin}


def add_one(path, versions, settings=None, defaults=()):
    with open_journal(path, settings or {}, versions, defaults) as journal:
        journal.replay(np.zeros((9, 1)))
        journal.append(np.zeros((1, 1)), [[1.0]])
        return "".join(journal.notes)


def test_a_journal_names_every_other_version_that_added_to_it(tmp_path):
    path = tmp_path / "journal"
    assert add_one(path, versions()) == add_one(path, versions()) == ""
    with open_journal(path, {}, versions(ours="9.0")):  # adds nothing
        pass
    later = add_one(path, versions("1.1", "2.1"))
    assert "version: hybridopt-toolkit 1.0 (now 1.1), numpy 2.0 (now 2.1). " in later
    assert "version: hybridopt-toolkit 1.1 (now 1.0), numpy 2.1 (now 2.0). " in add_one(path, versions())


def test_another_authors_plugin_must_keep_its_version(tmp_path):
    add_one(tmp_path / "journal", versions())
    with pytest.raises(InputError, match=r"optimizer own was theirs 1\.0 and is now theirs 1\.1"):
        add_one(tmp_path / "journal", versions(plugin="theirs 1.1"))


def test_a_replay_that_diverges_names_the_version_to_finish_with(tmp_path):
    add_one(path := tmp_path / "journal", versions())
    before = path.read_bytes()
    refusal = pytest.raises(InputError, match=r"begun with hybridopt-toolkit 1\.0")
    with refusal, open_journal(path, {}, versions("1.1")) as journal:
        journal.replay(np.ones((1, 1)))
    assert path.read_bytes() == before


def sampler(**fields):
    """An optimizer as one release declares it."""

    def search(self, problem, rng):
        while True:
            yield problem.sample(rng, 5)

    declared = {name: setting(default=value) for name, value in fields.items()}
    annotations = dict.fromkeys(fields, int)
    return type("Own", (Settings,), {"search": search, "__annotations__": annotations, **declared})


def test_a_new_setting_is_no_change_to_a_journal_while_it_has_its_default(tmp_path):
    add_one(path := tmp_path / "journal", {}, {"old": 1})
    later = sampler(old=1, new=2)
    add_one(path, {}, {"old": 1, "new": 2}, at_default(later(new=2)))
    with pytest.raises(InputError, match="new was None and is now 3"):
        add_one(path, {}, {"old": 1, "new": 3}, at_default(later(new=3)))


def test_a_new_setting_is_no_change_to_a_study_while_it_has_its_default(tmp_path):
    def fresh_runs(optimizer):
        options = {"functions": "sphere", "shift": False, "dim": 2, "budget": 10, "runs": 1, "jobs": 1}
        return hybridopt.bench(optimizer, out=tmp_path, **options).fresh_runs

    assert [fresh_runs(sampler(old=1)()), fresh_runs(sampler(old=1, new=2)())] == [2, 0]
    with pytest.raises(InputError, match=r"opt\.new was None and is now 3"):
        fresh_runs(sampler(old=1, new=2)(new=3))
    with pytest.raises(InputError, match=r"opt\.old was 1 and is now 4"):
        fresh_runs(sampler(old=4)())


def test_another_plugin_is_named_without_its_settings():
    earlier, now = {"optimizer": "dbo", "opt.light": 0.3}, {"optimizer": "woa", "opt.greedy": False}
    assert changes(earlier, now) == ["optimizer was dbo and is now woa"]
