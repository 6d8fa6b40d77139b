import re
import string
from importlib.resources import files

import pytest

from hybridopt.gui.forms import declared
from hybridopt.gui.language import catalogue, label_of, message, preferred_language
from hybridopt.options import RunOptions
from hybridopt.registry import KINDS, installed, plugin_class

CHINESE = catalogue("zh")


@pytest.mark.parametrize(
    ("header", "language"),
    [
        ("zh-CN,zh;q=0.9,en;q=0.8", "zh"),
        ("en-US,zh;q=0.5", "en"),
        ("ja, zh-TW;q=0.8", "zh"),
        ("de", "en"),
        ("", "en"),
    ],
)
def test_the_browsers_first_known_language_is_used(header, language):
    assert preferred_language(header) == language


def test_every_text_of_the_page_is_translated_with_its_blanks():
    def blanks(text):
        return {name for _, name, _, _ in string.Formatter().parse(text) if name}

    source = "".join(
        one.read_text(encoding="utf-8") for one in (files("hybridopt.gui") / "templates").iterdir()
    )
    texts = [text for _, text in re.findall(r"""\b_\((["'])(.+?)\1""", source)]
    assert len(texts) > 100 and [text for text in texts if text not in CHINESE] == []
    assert [text for text in texts if blanks(text) != blanks(CHINESE[text])] == []


def test_the_options_and_bundled_plugins_are_translated():
    """A reworded description needs its line in hybridopt/gui/zh/settings.toml mended."""
    registry = installed()
    ours = [p for kind in KINDS for p in registry.plugins(kind) if "hybridopt-toolkit" in registry.origin(p)]
    settings = [
        one for name, one in declared(RunOptions).items() if name not in ("target", "inputs", "ignore")
    ]
    for plugin in ours:
        own = declared(plugin_class(plugin.kind, plugin.name))
        settings += [one for name, one in own.items() if name not in ("population", "folds")]
    texts = (
        {p.summary for p in ours} | {one.help for one in settings} | {label_of(one.name) for one in settings}
    )
    assert sorted(texts - CHINESE.keys()) == []


def test_every_sentence_pattern_can_be_filled():
    for english in (text for text in CHINESE if re.search(r"\{[wn]?\}", text)):
        sample = english.replace("{}", "x").replace("{w}", "w").replace("{n}", "1")
        assert message("zh", sample) != message("en", sample), english


@pytest.mark.parametrize(
    ("language", "said", "shown"),
    [
        ("en", "Choose one with --sheet.", "Choose one with “Sheet”."),
        ("en", "The column '--sheet' or --unknown.", "The column '--sheet' or --unknown."),
        ("zh", "8 rows train; 2 test (the last).", "训练集 8 行，测试集 2 行（取最后若干行）。"),
        ("zh", "Target: numbers", "目标：numbers"),
        ("zh", "Target: {0} {x}", "目标：{0} {x}"),
        ("zh", "Something new. Choose one with --sheet.", "Something new. 请在“工作表”中选择一个。"),
    ],
)
def test_the_librarys_words_are_translated_but_not_the_users(language, said, shown):
    assert message(language, said) == shown
