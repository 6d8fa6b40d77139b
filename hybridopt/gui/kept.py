"""The models that a tab keeps: those that it trained, and those that were opened from a file."""

import secrets
import shutil
import time
from functools import partial
from pathlib import Path

from hybridopt.files import LOCK_FILE
from hybridopt.gui.gallery import Gallery
from hybridopt.gui.scratch import Scratch
from hybridopt.reports.run_figures import run_figures
from hybridopt.reports.run_folder import open_run_folder
from hybridopt.trained.model import TrainedModel
from hybridopt.tuning.run import Run


class KeptModel(Scratch):
    """Only one that `combine` trained here has a `run`."""

    def __init__(
        self, root: Path, trained: TrainedModel, title: str, run: Run | None = None, command: str = ""
    ) -> None:
        super().__init__(root)
        self.trained, self.run, self.command = trained, run, command
        self.key, self.title = secrets.token_urlsafe(8), f"{time.strftime('%H:%M:%S')} · {title}"
        names = [*trained.inputs, *trained.targets]
        self.galleries = {
            target: Gallery(partial(run_figures, run, [target]), names) for target in trained.targets if run
        }
        self._written = False

    def results_folder(self) -> Path:
        """The files that the command would have written. They are made when first asked for."""
        folder = self.folder / "results"
        if self.run and not self._written:
            with open_run_folder(folder, self.run.label, overwrite=True) as place:
                place.write(self.run, self.command)
            self._written = True
        return folder


def zipped(folder: Path) -> Path:
    """An archive of the folder, beside it."""
    (folder / LOCK_FILE).unlink(missing_ok=True)
    return Path(shutil.make_archive(str(folder), "zip", folder))
