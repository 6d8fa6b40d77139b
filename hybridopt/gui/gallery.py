"""The library's figures for the page: drawn once per language, with their labels translated."""

import secrets
import threading
from collections.abc import Callable, Collection, Iterable

from matplotlib.figure import Figure
from matplotlib.text import Text

from hybridopt.gui.language import message
from hybridopt.gui.tabs import Tab
from hybridopt.reports.figures import NamedFigure, render, shortened
from hybridopt.reports.html import Picture


class Gallery:
    """`names` are the user's, and stay as they are."""

    def __init__(self, draw: Callable[[], Iterable[NamedFigure]], names: Collection[str] = ()) -> None:
        self._draw, self._key = draw, secrets.token_urlsafe(8)
        self._names = {shortened(name) for name in names}
        self._drawing = threading.Lock()
        self.drawn: dict[str, list[Picture]] = {}

    def pictures(self, language: str) -> list[Picture]:
        with self._drawing:
            if language not in self.drawn:
                self.drawn[language] = [self._picture(one, language) for one in self._draw()]
        return self.drawn[language]

    def draw_ahead(self, language: str) -> None:
        threading.Thread(target=self.pictures, args=(language,), daemon=True).start()

    def shown_in(self, tab: Tab) -> dict[str, Picture]:
        """The pictures by their addresses."""
        tab.galleries[self._key] = self
        folder = f"/{tab.key}/figure/{self._key}/{tab.language}"
        return {f"{folder}/{number}": one for number, one in enumerate(self.pictures(tab.language))}

    def _picture(self, drawn: NamedFigure, language: str) -> Picture:
        if language != "en":
            self._translate(drawn.figure, language)
        return Picture(render(drawn.figure), drawn.caption, float(drawn.figure.get_figwidth()))

    def _translate(self, figure: Figure, language: str) -> None:
        for label in figure.findobj(Text):
            if label.get_text() not in self._names:
                label.set_text(message(language, label.get_text()))
