"""What a tab keeps: the models that it trained or opened, and figures."""

import secrets
import shutil
import threading
import time
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

from hybridopt.files import LOCK_FILE
from hybridopt.gui.language import on_the_page
from hybridopt.gui.scratch import Scratch
from hybridopt.reports.figures import NamedFigure, render
from hybridopt.reports.html import Picture
from hybridopt.reports.run_figures import run_figures
from hybridopt.reports.run_folder import open_run_folder
from hybridopt.trained.model import TrainedModel
from hybridopt.tuning.run import Run


class Gallery:
    """Figures, drawn once for each language."""

    def __init__(self, draw: Callable[[], Iterable[NamedFigure]]) -> None:
        self.key, self._draw, self._drawing = secrets.token_urlsafe(8), draw, threading.Lock()
        self.drawn: dict[str, list[Picture]] = {}

    def pictures(self, language: str) -> list[Picture]:
        with self._drawing, on_the_page(language):
            if language not in self.drawn:
                self.drawn[language] = [
                    Picture(render(one.figure), one.caption, one.figure.get_figwidth())
                    for one in self._draw()
                ]
        return self.drawn[language]


class KeptModel(Scratch):
    """Only one that `combine` trained here has a `run`."""

    def __init__(
        self, root: Path, trained: TrainedModel, title: str, run: Run | None = None, command: str = ""
    ) -> None:
        super().__init__(root)
        self.trained, self.run, self.command = trained, run, command
        self.key, self.title = secrets.token_urlsafe(8), f"{time.strftime('%H:%M:%S')} · {title}"
        self.galleries = {name: Gallery(partial(run_figures, run, [name])) for name in trained.targets if run}
        self._written: set[str] = set()

    def results_folder(self, language: str) -> Path:
        """The files that the command would have written. They are made when first asked for."""
        folder = self.folder / language / "results"
        if self.run and language not in self._written:
            with open_run_folder(folder, self.run.label, overwrite=True) as place:
                place.write(self.run, self.command)
            self._written.add(language)
        return folder


def zipped(folder: Path) -> Path:
    """An archive of the folder, beside it."""
    (folder / LOCK_FILE).unlink(missing_ok=True)
    return Path(shutil.make_archive(str(folder), "zip", folder))
