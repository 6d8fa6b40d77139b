"""The library's figures for the page: drawn once per language, with their labels translated."""

import secrets
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, NamedTuple

from hybridopt.gui.language import message
from hybridopt.gui.tabs import Tab
from hybridopt.reports.figures import render, shortened
from hybridopt.reports.page import Picture

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_PIXELS_PER_INCH = 104


class Shown(NamedTuple):
    address: str
    caption: str
    width: int
    subject: str | None


class Gallery:
    """`draw` gives each figure after its subject and its caption. `names` are the user's, and stay."""

    def __init__(
        self, draw: "Callable[[], Iterable[tuple[str | None, str, Figure]]]", names: Collection[str]
    ) -> None:
        self._draw, self._key = draw, secrets.token_urlsafe(8)
        self._names = {shortened(name) for name in names}
        self._subjects: list[str | None] = []
        self.drawn: dict[str, list[Picture]] = {}

    def pictures(self, language: str) -> list[Picture]:
        if language not in self.drawn:
            pictures, subjects = [], []
            for subject, caption, figure in self._draw():
                if language != "en":
                    self._translate(figure, language)
                pictures.append(Picture(render(figure), caption, float(figure.get_figwidth())))
                subjects.append(subject)
            self._subjects, self.drawn[language] = subjects, pictures
        return self.drawn[language]

    def shown_in(self, tab: Tab) -> list[Shown]:
        tab.galleries[self._key] = self
        address, pictures = f"/{tab.key}/figure/{self._key}/{tab.language}", self.pictures(tab.language)
        return [
            Shown(f"{address}/{number}", picture.caption, round(picture.inches * _PIXELS_PER_INCH), subject)
            for number, (picture, subject) in enumerate(zip(pictures, self._subjects, strict=True))
        ]

    def _translate(self, figure: "Figure", language: str) -> None:
        from matplotlib.text import Text

        for label in figure.findobj(Text):
            if label.get_text() not in self._names:
                label.set_text(message(language, label.get_text()))
