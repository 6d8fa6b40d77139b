from concurrent.futures import ThreadPoolExecutor

import pytest

from hybridopt import InputError
from hybridopt.files import atomic_path, locked_folder, new_run_folder, require_free


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    with pytest.raises(OSError, match="disk full"), atomic_path(tmp_path / "a.txt") as draft:
        draft.write_text("half")
        raise OSError("disk full")
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"a.txt": "old"}


def test_run_folders_count_on_from_the_highest_and_stay_under_their_parent(tmp_path):
    (tmp_path / "007-woa-bp").mkdir()
    assert new_run_folder("../强度:x", tmp_path) == tmp_path / "008-强度_x"


def test_runs_that_start_together_get_folders_of_their_own(tmp_path):
    with ThreadPoolExecutor(8) as pool:
        assert len(set(pool.map(lambda _: new_run_folder("a", tmp_path), range(24)))) == 24


def test_a_folder_has_one_user_at_a_time(tmp_path):
    def enter():
        with locked_folder(tmp_path) as folder:
            return folder

    with locked_folder(tmp_path), ThreadPoolExecutor(1) as pool:
        assert "Another hybridopt process" in str(pool.submit(enter).exception())
    assert enter() == tmp_path


def test_an_input_is_never_free_under_any_spelling(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "data.csv").touch()
    with pytest.raises(InputError, match="is an input"):
        require_free(tmp_path / "sub" / ".." / "data.csv", overwrite=True, inputs=[tmp_path / "data.csv"])
