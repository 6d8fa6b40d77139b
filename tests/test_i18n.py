"""Messages keep their data, and every one of them has a Chinese form."""

import ast
import errno
import io
import os
import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hybridopt
from hybridopt import InputError, speaking, tr
from hybridopt.errors import cause_of, describe_os_error
from hybridopt.i18n import Message, extract

catalogues = runpy.run_path(str(Path(__file__).with_name("catalogues.py")))
PACKAGES = catalogues["PACKAGES"]
SOURCES = [path for package in PACKAGES for path in package.rglob("*.py")]


def slots(text):
    return set(re.findall(r"\{\w+[^{}]*\}|%\(\w+\)s|@[a-z_]+", text, re.ASCII))


@pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)
def test_every_message_has_a_chinese_form_with_the_same_slots(package):
    """`python tests/catalogues.py` adds the new messages to the catalogues, for you to translate."""
    chinese, messages = catalogues["translations_of"](package), catalogues["messages_of"](package)
    assert [id for id in messages if not chinese.get(id)] == []
    assert [id for id in chinese if id not in messages or slots(id) != slots(chinese[id])] == []


def test_no_error_or_note_is_written_past_the_catalogue():
    sinks = re.compile(
        r"(Input|Plugin|Search|Hybridopt)Error|.*notes\.append|.*\.(warning|info)|unknown_name"
    )
    plain = [
        f"{path.name}:{call.lineno}"
        for path in SOURCES
        for call in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(call, ast.Call) and call.args and sinks.fullmatch(ast.unparse(call.func))
        if isinstance(call.args[0], ast.Constant | ast.JoinedStr | ast.BinOp)
    ]
    assert plain == []


def test_only_the_command_lines_messages_hold_a_flag():
    flagged = [
        id
        for package in PACKAGES
        for id, paths in catalogues["messages_of"](package).items()
        if re.search(r"(?<![\w-])--[a-z]", id) and not all(path.startswith("cli/") for path in paths)
    ]
    assert flagged == []


def test_the_extractor_finds_the_identifier_that_a_message_has():
    table, rows = pd.Series([1], name="t"), [1, 2]
    message = tr(t"{table.name:quoted} has {len(rows):,} rows, {rows[0]} first; {table.sum()} @lags={3}.")
    ids = [id for _, _, id, _ in extract(io.BytesIO(Path(__file__).read_bytes()))]
    assert message.id == "{name} has {rows} rows, {rows2} first; {table} @lags={value}." and message.id in ids


def test_each_reader_gets_an_option_in_their_own_way():
    message = tr(t"Use @header=none, @transpose=true or @test_size={0.2}.")
    assert message == "Use `header='none'`, `transpose=True` or `test_size=0.2`."
    assert message.options == ["header", "transpose", "test_size"]
    with speaking("en", lambda name, value: f"<{name}:{value}>"):
        assert f"{message}" == "Use <header:none>, <transpose:true> or <test_size:0.2>."


@pytest.mark.parametrize("name", ["Temp. max", "{0} {column} %s", "@target --sheet", "mean", "never changes"])
def test_a_users_text_comes_through_a_translation_unchanged(name):
    frame = pd.DataFrame(np.random.default_rng(0).random((30, 2)), columns=["a", "y"]).assign(**{name: 1.0})
    run = hybridopt.combine(frame, "random", "ridge", target="y", budget=1, jobs=1)
    assert run.notes[0] == f"Left out, because it never changes: '{name}'."
    with speaking("zh"):
        notes = [str(note) for note in pickle.loads(pickle.dumps(run.notes))]
    assert f"'{name}'" in notes[0] and not re.search(
        "[a-z]{3}", "".join(notes).replace(name, "").replace("ridge", "")
    )


def test_a_library_error_names_a_keyword_and_keeps_its_data():
    frame = pd.DataFrame({"a": np.sin(np.arange(30)), "y": np.arange(30.0) % 7})
    with pytest.raises(InputError, match="`limits=`") as caught:
        hybridopt.combine(frame, limits=(0, 5), test_size=0)
    message = caught.value.message
    assert (message.options, message.arguments) == (["limits"], {"column": "y", "value": 6, "row": 7})
    with speaking("zh"):
        assert "第 7 行" in str(caught.value)


def test_chinese_has_a_space_beside_latin_text_and_none_beside_its_own():
    def filled(text, value):
        with speaking("zh"):
            return str(Message(text, {"x": value}))

    assert filled("未知的{x}参数", "Hybrid") == filled("未知的 {x} 参数", "Hybrid") == "未知的 Hybrid 参数"
    assert filled("等于 {x} 的值", tr("Commands")) == filled("等于{x}的值", tr("Commands")) == "等于命令的值"
    assert filled("目标 {x} 的值", "强度") == "目标 强度 的值"
    assert filled("{x} is {x}", "强度") == "强度 is 强度"


def test_the_systems_common_errors_are_translated_and_its_other_words_kept(tmp_path):
    with pytest.raises(InputError, match="No such file") as caught:
        hybridopt.combine(tmp_path / "no.csv")
    full = describe_os_error(OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), "a.csv"))
    with speaking("zh"):
        assert str(caught.value).endswith("no.csv：文件或文件夹不存在。")
        assert str(full) == "磁盘空间不足（a.csv）"
    assert cause_of(OSError(errno.EACCES, "Another program has it open")) == "Another program has it open"
