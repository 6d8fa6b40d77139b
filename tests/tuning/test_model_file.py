import errno
import io
import json
import os
import subprocess
import sys
import tracemalloc
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from hybridopt import HybridoptError, InputError, load
from hybridopt.registry import installed
from hybridopt.trained import archive


@pytest.fixture(scope="module")
def rows(make_table):
    table = make_table(130)
    table.insert(0, "类别", ["甲", "乙"] * 65)
    return table


@pytest.fixture(scope="module")
def model(rows, tune):
    return tune(rows, "nrbo", "dbn").model


@pytest.fixture
def path(model, tmp_path):
    return model.save(tmp_path / "model.hybridopt")


def entries_of(path):
    with zipfile.ZipFile(path) as stored:
        return {name: stored.read(name) for name in stored.namelist()}


def rewrite(path, changes=(), *, seal=True, method=zipfile.ZIP_STORED, **manifest):
    """Zip the file again with some changes. With `seal`, its checksum is made to match them."""
    entries = entries_of(path) | dict(changes)
    if manifest:
        entries["manifest.json"] = json.dumps(json.loads(entries["manifest.json"]) | manifest).encode()
    if seal:
        entries["checksum"] = archive._checksum({k: v for k, v in entries.items() if k != "checksum"})
    with zipfile.ZipFile(path, "w", method) as stored:
        for name, content in entries.items():
            stored.writestr(name, content)
    return path


def manifest_of(path):
    return json.loads(entries_of(path)["manifest.json"])


def npy(array):
    np.save(buffer := io.BytesIO(), array)
    return buffer.getvalue()


def in_a_new_process(code, *arguments):
    return subprocess.run([sys.executable, "-c", code, *arguments], check=True, stdout=subprocess.PIPE).stdout


def test_a_new_process_predicts_the_same(model, rows, path, tmp_path):
    rows.to_pickle(tmp_path / "rows.pickle")
    code = """
import sys, hybridopt, pandas
table = hybridopt.load(sys.argv[1]).predict_table(pandas.read_pickle(sys.argv[2]))
sys.stdout.buffer.write(table[["y_pred", "y_low", "y_high"]].to_numpy().tobytes())"""
    expected = model.predict_table(rows)[["y_pred", "y_low", "y_high"]].to_numpy()
    assert in_a_new_process(code, path, tmp_path / "rows.pickle") == expected.tobytes()


@pytest.mark.parametrize("name", [one.name for one in installed().plugins("model") if one.name != "svm"])
def test_every_model_of_a_series_with_two_targets_comes_back_exactly(rows, tune, tmp_path, name):
    model = tune(rows[:40], model=name, target=["c", "y"], lags=1, budget=2, ensemble=1).model
    again = load(model.save(tmp_path / "first"))
    assert again.predict_table(rows).equals(model.predict_table(rows))
    assert again.save(tmp_path / "second").read_bytes() == (tmp_path / "first").read_bytes()


def test_a_run_folder_stands_for_its_model(path, model):
    assert load(path.parent).schema == model.schema
    with pytest.raises(InputError, match="no model file"):
        load(path.parent / "absent")


def test_it_holds_no_training_rows(rows, path):
    """A column's extremes and quantiles are kept, but no array gives a column or a row back."""
    numbers = rows[["a", "b", "c", "y"]].to_numpy()
    for name, content in entries_of(path).items():
        if name.endswith(".npy"):
            stored = np.load(io.BytesIO(content), allow_pickle=False)
            found = np.isin(numbers.astype(np.float32), stored.astype(np.float32))
            assert not found.all(axis=1).any() and found.mean(axis=0).max() < 0.6, name
    assert not any(f"{value:.5f}"[:-1] in json.dumps(manifest_of(path)) for value in numbers[:, 3])


def test_a_file_cut_off_anywhere_is_refused(path):
    whole = path.read_bytes()
    for length in np.linspace(0, len(whole) - 1, 25).astype(int):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match="cut off or altered"):
            load(path)


def test_a_flipped_byte_never_changes_a_prediction(path, model, rows):
    whole, refused = path.read_bytes(), 0
    for place in np.random.default_rng(0).integers(len(whole), size=40):
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 0x55]) + whole[place + 1 :])
        try:
            assert_array_equal(load(path).predict(rows), model.predict(rows))
        except InputError:
            refused += 1
    assert refused > 30


def test_an_edit_that_was_zipped_again_is_refused(path, model):
    assert load(rewrite(path, seal=False)).level == model.level
    with pytest.raises(InputError, match="checksum"):
        load(rewrite(path, seal=False, level=0.5))


def test_foreign_files_are_refused(path, tmp_path):
    np.savez(tmp_path / "arrays.npz", a=np.ones(3))
    (tmp_path / "text.csv").write_text("a,b\n1,2\n")
    for foreign in tmp_path / "arrays.npz", tmp_path / "text.csv", rewrite(path, format="other"):
        with pytest.raises(InputError, match="not a hybridopt model"):
            load(foreign)


def test_a_newer_format_is_named_as_such_whatever_else_changed(path):
    with pytest.raises(InputError, match="newer hybridopt"):
        load(rewrite(path, seal=False, version=archive.FORMAT_VERSION + 1, columns=None))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"plugin_format": 99}, "newer version of the plugin 'dbn'"),
        ({"plugin": "os:getcwd"}, "plugin 'os:getcwd', which is not installed"),
        ({"weight": 7}, "do not sum to 1"),
    ],
)
def test_a_member_that_cannot_be_restored_is_refused(path, change, message):
    with pytest.raises(InputError, match=message):
        load(rewrite(path, members=[member | change for member in manifest_of(path)["members"]]))


def test_pickled_arrays_are_refused(path):
    with pytest.raises(InputError, match="Python objects"):
        load(rewrite(path, {"summary/low.npy": npy(np.array([{}]))}))


@pytest.mark.parametrize("claim", ["array", "network", "pipeline", "lags"])
def test_a_huge_declared_size_is_refused_without_allocating_it(path, claim):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(header, {"descr": "<f8", "fortran_order": False, "shape": (10**8,)})
    changes = {
        "array": {"changes": {"summary/low.npy": header.getvalue()}},
        "network": {"changes": {"members/0/model/sizes.npy": npy([5, 10**6, 10**6, 1])}},
        "pipeline": {"changes": {"members/0/pipeline/feature_count.npy": npy(10**7)}},
        "lags": {"columns": manifest_of(path)["columns"] | {"lags": 10**6}},
    }
    rewrite(path, **changes[claim])
    tracemalloc.start()
    try:
        with pytest.raises(InputError):
            load(path)
        assert tracemalloc.get_traced_memory()[1] < 30e6
    finally:
        tracemalloc.stop()


def test_the_size_limit_holds_for_reading_and_writing(path, model, monkeypatch):
    monkeypatch.setattr(archive, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(InputError, match="limit"):
        load(path)
    with pytest.raises(HybridoptError, match="limit"):
        model.save(path.with_name("other"))


def test_packing_whose_size_cannot_be_bounded_is_refused(path):
    with pytest.raises(InputError, match="another method"):
        load(rewrite(path, method=zipfile.ZIP_BZIP2))


@pytest.mark.parametrize(("owner", "step"), [(zipfile.ZipFile, "writestr"), (os, "fsync")])
def test_a_full_disk_leaves_the_earlier_file_and_no_other(path, model, monkeypatch, owner, step):
    def full(*arguments, **keywords):
        raise OSError(errno.ENOSPC, "No space left on device")

    before = path.read_bytes()
    monkeypatch.setattr(owner, step, full)
    for target in path, path.with_name("new"):
        with pytest.raises(OSError, match="No space"):
            model.save(target)
    assert list(path.parent.iterdir()) == [path] and path.read_bytes() == before


def test_kernels_run_when_no_folder_can_hold_their_cache():
    """As in a read-only install. Permissions would not bind an administrator, so numba's probe is refused."""
    code = """
import tempfile, numpy

def refuse(*arguments, **keywords):
    raise PermissionError("Read-only file system")

tempfile.TemporaryFile = refuse
from hybridopt import Preparation
from hybridopt.tables import pipeline
X = numpy.array([[1.0], [3.0]])
print(pipeline.Pipeline.fit(X, X, Preparation()).inputs(X).tolist(), pipeline._prepare.stats.cache_path)"""
    assert in_a_new_process(code).strip() == b"[[-1.0], [1.0]] None"


def test_a_comparisons_folder_stands_for_its_winner(model, tmp_path):
    assert load(model.save(tmp_path / "winner.hybridopt").parent).schema == model.schema


def test_a_table_in_the_models_place_is_called_that(rows, tmp_path):
    rows.to_excel(tmp_path / "new.xlsx")
    with pytest.raises(InputError, match=r"is a table.*Give a .hybridopt file"):
        load(tmp_path / "new.xlsx")


@pytest.mark.parametrize("version", range(1, archive.FORMAT_VERSION + 1))
def test_a_file_of_each_released_format_predicts_as_it_did(version):
    """Each holds a member of every bundled model, trained on made-up rows. They are never written again."""
    stored = Path(__file__).parents[1] / "stored" / f"format-{version}"
    model, then = load(stored.with_suffix(".hybridopt")), pd.read_csv(stored.with_suffix(".csv"))
    now = model.predict_table(then[model.inputs])
    results = [name for name in then if name not in model.inputs]
    np.testing.assert_allclose(now[results], then[results], rtol=1e-4)
