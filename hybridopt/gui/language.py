"""English and Chinese. The English text is the key, so whatever has no translation stays English.

zh/page.toml and zh/settings.toml hold whole texts. zh/messages.toml holds the library's sentences, in which
{} stands for any text, {w} for a word and {n} for a number. A translation places those as {0}, {1} and so
on, or as {t0}, {t1} if they are the library's own words, to be translated in turn.
"""

import re
import tomllib
from functools import cache, lru_cache
from importlib.resources import files

LANGUAGES = {"en": "English", "zh": "中文"}

_LABELS = {
    "c": "C",
    "cut": "Early dropping",
    "decimal": "Decimal mark",
    "ensemble": "Ensemble size",
    "fix": "Hold at",
    "goal": "Error goal",
    "header": "Row of names",
    "hidden": "Hidden units",
    "ignore": "Input",
    "inputs": "Input",
    "level": "Interval level",
    "jobs": "Cores",
    "limits": "Target limits",
    "next": "Next steps",
    "opt": "Optimizer",
    "outliers": "Odd values",
    "rbm_epochs": "RBM epochs",
    "rbm_rate": "RBM learning rate",
    "test": "Test file",
    "test_size": "Test share",
    "time": "Time column",
    "time_limit": "Time limit (s)",
    "transpose": "Samples in columns",
    "weights": "Weight column",
    "where": "Constraints",
}
_FLAG = re.compile(r"(?<![\w'-])--([a-z]+(?:-[a-z]+)?)\b", re.ASCII)
_BETWEEN_SENTENCES = re.compile(r"(?<=[.?]) ")
_BLANKS = {"{}": "(.+?)", "{w}": r"(\S+)", "{n}": r"([-+]?\d[\d,.e+-]*%?)"}


def preferred_language(accept_language: str) -> str:
    """The first of the browser's languages that the page has."""
    wanted = (part.strip()[:2].lower() for part in accept_language.split(","))
    return next((language for language in wanted if language in LANGUAGES), "en")


def label_of(setting: str) -> str:
    """What the page calls a setting or an option, in English."""
    return _LABELS.get(setting) or setting.replace("_", " ").capitalize()


def text(language: str, english: str, /, **values: object) -> str:
    """One of the page's own texts, or a plugin's."""
    found = english if language == "en" else catalogue(language).get(english, english)
    return found.format(**values) if values else found


@lru_cache(maxsize=2000)
def message(language: str, english: str) -> str:
    """What the library said, with the page's labels in place of the command's flags."""

    def label(flag: re.Match[str]) -> str:
        name = label_of(flag[1].replace("-", "_"))
        return f"“{text(language, name)}”" if name in catalogue("zh") else flag[0]  # it has every label

    return _FLAG.sub(label, english if language == "en" else _translated(language, english))


def _translated(language: str, english: str) -> str:
    if whole := catalogue(language).get(english):
        return whole
    sentences = [_sentence(language, sentence) for sentence in _BETWEEN_SENTENCES.split(english)]
    return re.sub("(?<=[。？]) ", "", " ".join(sentences))


def _sentence(language: str, english: str) -> str:
    if whole := catalogue(language).get(english):
        return whole
    for pattern, translation in _patterns(language):
        if found := pattern.fullmatch(english):
            parts = found.groups()
            nested = {
                f"t{i}": _sentence(language, p) for i, p in enumerate(parts) if f"{{t{i}}}" in translation
            }
            return translation.format(*parts, **nested)
    return english


@cache
def _read(language: str, name: str) -> dict[str, str]:
    return tomllib.loads((files("hybridopt.gui") / language / f"{name}.toml").read_text(encoding="utf-8"))


@cache
def catalogue(language: str) -> dict[str, str]:
    return _read(language, "messages") | _read(language, "settings") | _read(language, "page")


@cache
def _patterns(language: str) -> list[tuple[re.Pattern[str], str]]:
    """In the file's order, so a special case goes above the general one."""
    return [
        (re.compile("".join(_BLANKS.get(part) or re.escape(part) for part in parts)), translation)
        for english, translation in _read(language, "messages").items()
        if len(parts := re.split(r"(\{[wn]?\})", english)) > 1
    ]
