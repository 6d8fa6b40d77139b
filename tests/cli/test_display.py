import io
import logging
import sys
from threading import Thread

import pytest

from hybridopt.cli import display
from hybridopt.i18n import speaking, tr


def test_users_text_is_neither_markup_nor_an_escape_code(capsys):
    display.show_table(["[/bold]"], [["[red]a :smile: \x1b[2J"]])
    display.show_notes(["[/x]"])
    out, err = capsys.readouterr()
    assert "[/bold]" in out and "[red]a :smile:" in out and "\x1b" not in out
    assert err == "Note: [/x]\n"


@pytest.mark.parametrize(("encoding", "name"), [("gbk", "强度"), ("cp1252", "\\u5f3a\\u5ea6")])
def test_a_legacy_code_page_gets_a_table(encoding, name, monkeypatch):
    stream = io.TextIOWrapper(io.BytesIO(), encoding)
    monkeypatch.setattr(sys, "stdout", stream)
    display.show_table(["Target", "R²"], [["强度", 0.5]])
    header, _, row = stream.buffer.getvalue().decode(encoding).splitlines()
    assert (header.split(), row.split()) == (["Target", "R2"], [name, "0.5000"])


def test_a_pipe_gets_plain_progress_and_the_librarys_log_once(capsys):
    display.show_log()
    with display.progress_bar("woa-bp") as update:
        logging.getLogger("hybridopt").info("Compiling.")
        for done in range(1, 100):
            update(done, 100, "[b]")
    out, err = capsys.readouterr()
    assert not out and err.startswith("Compiling.\nwoa-bp 1/100 [b]\n") and err.count("\n") < 10


def test_another_threads_log_and_progress_are_in_the_readers_language(capsys):
    def work():
        logging.getLogger("hybridopt").warning(tr("Interrupted."))
        update(1, 2, tr("Interrupted."))

    with speaking("zh"), display.progress_bar("x") as update:
        (thread := Thread(target=work)).start()
        thread.join()
    assert capsys.readouterr().err == "警告：已中断。\nx 1/2 已中断。\n"
